"""A sync stores the renames of new commits, so that pages need not compare file contents."""

from tests.support.gitiles_helpers import get_html, get_log_shas, get_text

LINES = "".join(f"line {number}\n" for number in range(20))


def create_rename(source):
    original = source.create_commit(files={"old.c": LINES})
    return original, source.create_commit(files={"old.c": None, "new.c": LINES + "more\n"})


def test_later_sync_stores_rename(service, source):
    source.create_commit()
    service.add_repository(source)
    original, rename = create_rename(source)
    service.run_command("sync")
    source.delete_object(f"{original}:old.c")
    assert get_log_shas(service, "/demo/+log/main/new.c") == [rename, original]
    assert "Renamed from old.c" in get_text(get_html(service, f"/demo/+/{rename}"))


def test_rename_is_detected_once_missing_content_arrives(service, source):
    original, rename = create_rename(source)
    source.delete_object(f"{original}:old.c")
    service.add_repository(source)
    source.run_git("hash-object", "-w", "--stdin", stdin=LINES)
    assert get_log_shas(service, "/demo/+log/main/new.c") == [rename, original]
