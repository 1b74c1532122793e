import os
import tempfile

from tests.support.gitiles_helpers import get_html, get_texts


def test_diff_and_merge_check_write_nothing_to_system_temporary_directory(service, source, tmp_path, monkeypatch):
    source.create_commit(files={"a.txt": "one\n"})
    source.run_git("switch", "--quiet", "--create", "topic")
    source.create_commit(files={"a.txt": "two\n"})
    source.run_git("switch", "--quiet", "main")
    source.merge_branch("topic")
    (system_directory := tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(system_directory))
    service.add_repository(source)
    assert get_texts(get_html(service, "/demo/+/main^..main/"), "//td[contains(@class, 'code')]") == ["one", "two"]
    assert list(system_directory.iterdir()) == []
    assert {path.name for path in service.data_directory.glob("repositories/*/scratch/*")} == {"merges", "objects"}


def test_sync_deletes_only_stale_scratch_files(service, source):
    source.create_commit()
    service.add_repository(source)
    [store] = service.data_directory.glob("repositories/*")
    paths = {name: store / "scratch" / name for name in ("objects/ab/stale", "objects/ab/fresh", "merges/stale/HEAD")}
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for path in (paths["objects/ab/stale"], store / "scratch/merges/stale"):
        os.utime(path, (0, 0))
    service.run_command("sync")
    assert [name for name, path in paths.items() if path.exists()] == ["objects/ab/fresh"]
