"""Code shared by ComputeLibrary's two formats. Neither states a test's outcome, so it is inferred from the messages."""

import math
import re
from collections.abc import Sequence

from revtrail.results import models
from revtrail.results.models import Counts, Outcome, Report
from revtrail.results.parsers import signatures

RUNNER = "ComputeLibrary"
SUMMARY = re.compile(signatures.SUMMARY)
MICROSECONDS_BY_UNIT = {"us": 1.0, "ms": 1e3, "s": 1e6}
MAX_HEADER_ENTRIES = 1_000

_ASSERTION = b"ERROR: "
# Such as "Device does not support SVE. Test SKIPPED." and "cl_arm_matrix_multiply not supported. TEST skipped".
_TEST_SKIPPED = re.compile(rb"\btest skipped\b", re.IGNORECASE)
# The test omitted some of its checks and ran the others.
_CHECK_SKIPPED = re.compile(rb"' Skipped: asserts disabled|Skip supported datatype test")
_ITERATION_LABEL = re.compile(r"Iteration-\d+\s+")


def decode_text(text: bytes) -> str:
    return text.decode(errors="replace")


def read_summary(line: re.Match[bytes]) -> Counts:
    executed, passed, expected, failed, crashed, disabled = map(int, line.groups())
    # A test whose asset is missing counts as executed, and in no other total.
    not_run = executed - passed - expected - failed - crashed - disabled
    return Counts(passed, failed, crashed, expected, disabled, max(not_run, 0), unknown=max(-not_run, 0))


class MessageCollector:
    """The messages of one test, and the outcome that they imply."""

    def __init__(self) -> None:
        self.outcome = Outcome.PASSED
        self._errors = b""
        self._info = b""

    def add_error(self, message: bytes, *, expected: bool) -> None:
        # The message is empty if the JSON printer lost its text, and a partial prefix if the output is truncated.
        is_assertion = message.startswith(_ASSERTION) or _ASSERTION.startswith(message)
        if not is_assertion or message.startswith(b"ERROR: Received unknown exception"):
            self.outcome = Outcome.CRASHED
        elif self.outcome is not Outcome.CRASHED:
            self.outcome = Outcome.EXPECTED_FAILURE if expected else Outcome.FAILED
        if len(self._errors) <= models.MAX_MESSAGE_LENGTH:
            self._errors += message.removeprefix(_ASSERTION).rstrip() + b"\n\n"

    def add_info(self, message: bytes) -> None:
        if message.startswith(b"Could not load ") and self.outcome in (Outcome.PASSED, Outcome.SKIPPED):
            self.outcome = Outcome.NOT_RUN
            self._info = message
        else:
            # Before v52.8.0 the framework has no warnings, and prints a skip as an INFO.
            self.add_warning(message)

    def add_warning(self, message: bytes) -> None:
        if self.outcome is Outcome.PASSED and _TEST_SKIPPED.search(message):
            self.outcome = Outcome.SKIPPED
            self._info = message.removeprefix(b"CONTEXT:")
        # One INFO is printed for every element that differs. The first identifies the kind of failure.
        self._info = self._info or message

    @property
    def message(self) -> str:
        if self.outcome is Outcome.PASSED and not _CHECK_SKIPPED.search(self._info):
            return ""
        return decode_text(self._errors + self._info).strip()


def add_samples(report: Report, test_index: int, timer: str, samples: Sequence[float]) -> None:
    if len(samples) == 1:
        report.add_timing(test_index, timer, samples[0])
        return
    mean = sum(samples) / len(samples)
    deviation = math.dist(samples, [mean] * len(samples)) / math.sqrt(len(samples))
    report.add_timing(test_index, timer, mean, deviation / mean if mean else 0, len(samples))


def parse_timer_name(label: str) -> str | None:
    """Return the timer name in `label`, without the iteration prefix of --print_iterations_figures, or None."""
    name = label[:200].strip()
    if "timestamps/" in name.lower() or not name.isprintable():
        return None
    return _ITERATION_LABEL.sub("", name) if name.startswith("Iteration-") else name
