import time

import pytest

from tests.support.gerrit_mirror import ALICE, GerritChange, build_note_comment
from tests.support.repositories import build_signed_message


@pytest.fixture
def change(service, source):
    """Change 7 of `demo` is open, with two patch sets and an unresolved thread on the first."""
    source.clock = int(time.time()) - 86_400
    source.create_commit(build_signed_message("Start"), {"a.txt": "one\ntwo\n", "other.txt": "x\n"})
    change = GerritChange(source, 7, "Rework it", files={"a.txt": "one\n2\n"})
    change.write_comments(build_note_comment("first", "Spell it out", line=2))
    change.upload_patch_set(files={"a.txt": "one\nTwo\n"})
    change.add_vote("Code-Review=+1", by=ALICE)
    service.add_repository(source)
    return change
