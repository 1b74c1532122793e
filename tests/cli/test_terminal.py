"""Control characters in untrusted text never reach a terminal."""

import os
import pty
from contextlib import suppress

import pytest

pytestmark = pytest.mark.slow

SUBJECT = "Title \x1b]0;x\x07 \x9b2J \u202e end"
UNSAFE_SEQUENCES = ["\x1b]", "\x07", "\x9b", "\u202e"]
BRANCH = "fork\x9b2J"


@pytest.fixture(autouse=True)
def repository(service, source):
    source.create_commit()
    source.run_git("checkout", "--quiet", "-b", BRANCH)
    source.create_commit(f"{SUBJECT}\n")
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source)


def run_in_terminal(service, *args):
    primary, secondary = pty.openpty()
    output = b""
    with service.start_command(*args, stdout=secondary, stderr=secondary):
        os.close(secondary)
        with suppress(OSError):  # Linux reports the end of output as EIO.
            while chunk := os.read(primary, 65536):
                output += chunk
    os.close(primary)
    return output.decode()


@pytest.mark.parametrize(
    ("args", "expected_text"),
    [
        (["query", "Title"], "Title"),
        (["query", "Title", "--format=csv"], "Title"),
        (["query", "Title", "--format=json"], "Title"),
        (["compare", "main", BRANCH], "of its own"),
        (["compare", "main", BRANCH, "--format=picks"], "Title"),
        (["compare", "main", f"{BRANCH}-absent"], "Error"),
    ],
    ids=ascii,
)
def test_command_output_on_terminal_has_no_control_characters(service, args, expected_text):
    output = run_in_terminal(service, *args)
    assert expected_text in output
    assert [sequence for sequence in UNSAFE_SEQUENCES if sequence in output] == []


def test_query_csv_in_pipe_is_unchanged(service):
    assert SUBJECT in service.run_command("query", "Title", "--format=csv").stdout
