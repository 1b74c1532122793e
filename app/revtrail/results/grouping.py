"""Groups tests by suite, and failures by cause."""

import re

_PARAMETERS = re.compile(r"[@\[(]")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|(?<![A-Za-z\d_])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# GoogleTest starts every message with the source location of the assertion.
_LOCATION_LINE = re.compile(r"(?:\S+:\d+|unknown file)\n")
_PYTEST_CAUSE = re.compile(r"^E {3}(\S.*)", re.MULTILINE)


def get_suite_name(name: str) -> str:
    """Return the suite of the test `name`: `CPP/Permute` for `CPP/Permute/Run@Shape=1,7`, `a.BTest` for `a.BTest.c`."""
    case = _PARAMETERS.split(name, maxsplit=1)[0]
    return case.rpartition("." if "." in case else "/")[0]


def extract_headline(message: str) -> str:
    """Return the line of `message` that states the cause of the failure."""
    if cause := _PYTEST_CAUSE.search(message):
        return cause[1][:300]
    if location := _LOCATION_LINE.match(message):
        message = message[location.end() :]
    return message.partition("\n")[0][:300]


def compute_message_signature(message: str) -> str:
    """Return a key that is equal for messages whose headlines differ only in numbers and memory addresses."""
    return _NUMBER.sub("#", extract_headline(message))
