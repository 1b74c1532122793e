import json

import pytest

from revtrail.reviews.notedb.notes import parse_note
from tests.support.gerrit_mirror import build_note_comment


@pytest.mark.parametrize(
    "written_on",
    ["Feb 7, 2017 2:20:30 AM", "Feb 7, 2017, 2:20:30 AM", "Feb 7, 2017, 2:20:30\u202fAM", "2017-02-07T02:20:30Z"],
)
def test_parse_note_reads_date_of_each_java_version(written_on):
    note = json.dumps({"comments": [build_note_comment("a", "Why?", writtenOn=written_on)]}).encode()
    assert [comment.time for comment in parse_note(note, "server")] == [1_486_434_030]
