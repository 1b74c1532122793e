import pytest

from tests.support.gerrit_mirror import ALICE, BOB, PROJECT, GerritChange, build_note_comment, format_ident
from tests.support.repositories import Repository, build_signed_message
from tests.support.service import create_service


def create_changes(source):
    """Return change 7, which is open with two patch sets and a thread.

    Change 8 is merged, 9 is abandoned, and 4892 is from a trailer.
    """
    source.create_commit(build_signed_message("Start"), {"a.txt": "one\ntwo\n", "src/old name.txt": "kept\n" * 20})
    source.create_commit(
        build_signed_message("Linked", "Reviewed-on: https://review.example.org/4892"), {"b.txt": "b\n"}
    )
    merged = GerritChange(source, 8, files={"c.txt": "c\n"})
    merged.add_vote("Code-Review=+2")
    merged.merge_change()
    source.run_git("tag", "v1")
    GerritChange(source, 9).add_update("Status: abandoned")
    change = GerritChange(source, 7, "Rework it", "Topic: tidy", "Hashtags: b,a", files={"a.txt": "one\n2\n"})
    change.write_comments(build_note_comment("first", "Spell it out", line=2))
    change.upload_patch_set(files={"a.txt": "one\nTwo\n", "src/old name.txt": None, "src/new+name.txt": "kept\n" * 20})
    change.add_vote("Code-Review=+1", by=ALICE)
    change.add_update(f"CC: {format_ident(BOB)}")
    return change


@pytest.fixture
def mirror(service, source):
    """Change 7 of `create_changes`, tracked by `service`."""
    change = create_changes(source)
    service.add_repository(source, name=PROJECT)
    return change


@pytest.fixture(scope="module")
def mirror_change(tmp_path_factory):
    """Change 7 of `mirror_service`."""
    return create_changes(Repository(tmp_path_factory.mktemp("mirror") / "source"))


@pytest.fixture(scope="module")
def mirror_service(mirror_change, tmp_path_factory):
    """A service that tracks the changes of `create_changes`, shared by read-only tests."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(mirror_change.source, name=PROJECT)
        yield service
