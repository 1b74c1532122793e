"""Outcomes, counts, timings, parsed reports and upload limits. docs/limits.md describes each limit.

A report stores its tests in columns, because one object per test would not fit in memory.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from revtrail.errors import TooLargeError

MB = 1024 * 1024

MAX_UPLOAD_BYTES = 128 * MB
MAX_UNPACKED_BYTES = 256 * MB
MAX_REPORTS = 5_000  # Surefire writes a file for every class.
MAX_TESTS = 500_000
MAX_NAME_LENGTH = 4_096
MAX_XML_DEPTH = 100
MAX_HEADER_VALUE_BYTES = 16_384

MAX_MESSAGE_LENGTH = 4_000
MAX_TOTAL_MESSAGE_LENGTH = 16 * MB
MAX_OVERFLOW_MESSAGE_LENGTH = 200  # Applies once the total message length of a run is at its limit.
MAX_TIMINGS = 2_000_000
MAX_TIMERS = 10_000


_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
_MAX_TIMING_MICROSECONDS = 1e15  # Thirty years.


class Outcome(IntEnum):
    """The outcome of one test. The values are stored, one byte per test."""

    ABSENT = 0
    PASSED = 1
    FAILED = 2
    CRASHED = 3
    EXPECTED_FAILURE = 4
    SKIPPED = 5
    NOT_RUN = 6
    UNKNOWN = 7
    PASSED_ON_RETRY = 8

    @property
    def status(self) -> str:
        """The public name, which is also a field of `Counts`."""
        return "passed" if self is Outcome.PASSED_ON_RETRY else self.name.lower()

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


FAILING = frozenset({Outcome.FAILED, Outcome.CRASHED})
PASSING = frozenset({Outcome.PASSED, Outcome.PASSED_ON_RETRY})


class RunStatus(StrEnum):
    """Worst first."""

    FAILED = "failed"
    INCOMPLETE = "incomplete"
    PASSED = "passed"


def get_worst_status(statuses: Iterable[RunStatus]) -> RunStatus:
    return min(statuses, key=list(RunStatus).index)


@dataclass(frozen=True, slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    crashed: int = 0
    expected_failure: int = 0
    skipped: int = 0
    not_run: int = 0
    unknown: int = 0

    @classmethod
    def from_outcomes(cls, outcomes: bytes | bytearray) -> Counts:
        totals: Counter[str] = Counter()
        for outcome in Outcome:
            if outcome is not Outcome.ABSENT:
                totals[outcome.status] += outcomes.count(outcome)
        return cls(**totals)

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(left + right for left, right in zip(astuple(self), astuple(other), strict=True)))

    @property
    def failing_count(self) -> int:
        return self.failed + self.crashed

    @property
    def total(self) -> int:
        inconclusive_count = self.skipped + self.not_run + self.unknown
        return self.passed + self.failing_count + self.expected_failure + inconclusive_count

    @property
    def pass_rate(self) -> float | None:
        """The fraction of the tests that passed, excluding skips and expected failures."""
        eligible_count = self.total - self.skipped - self.expected_failure
        return self.passed / eligible_count if eligible_count else None

    def format_summary(self) -> str:
        """Return text such as "8 failed, 72 crashed, 786 passed"."""
        counts_by_label = {
            "failed": self.failed,
            "crashed": self.crashed,
            "not run": self.not_run,
            "unknown": self.unknown,
            "passed": self.passed,
            "failed as expected": self.expected_failure,
            "skipped": self.skipped,
        }
        return ", ".join(f"{count:,} {label}" for label, count in counts_by_label.items() if count) or "no tests"


WALL_CLOCK = "Wall clock/Wall clock time"
DURATION = "Duration"


@dataclass(frozen=True, slots=True)
class Timing:
    """What one timer measured for one test, in microseconds."""

    timer: str
    mean: float
    deviation: float = 0.0
    samples: int = 1


@dataclass(frozen=True, slots=True)
class ReportMetadata:
    """Metadata of the process that wrote a report."""

    format: str
    runner: str
    header: dict[str, str]


@dataclass
class UploadBudget:
    """The remainder of the limits that all reports of one upload share."""

    reports: int = MAX_REPORTS
    tests: int = MAX_TESTS
    unpacked_bytes: int = MAX_UNPACKED_BYTES
    message_characters: int = MAX_TOTAL_MESSAGE_LENGTH
    timings: int = MAX_TIMINGS
    timers: dict[str, str] = field(default_factory=dict)
    dropped_timings: bool = False


@dataclass
class Timings:
    """Parallel columns, with an entry for each timer of each test. `spreads` is the coefficient of variation."""

    tests: array[int] = field(default_factory=lambda: array("I"))
    timers: list[str] = field(default_factory=list)
    means: array[float] = field(default_factory=lambda: array("f"))
    spreads: array[float] = field(default_factory=lambda: array("f"))
    samples: array[int] = field(default_factory=lambda: array("B"))


class Scope(NamedTuple):
    """The location of a JUnit case, which distinguishes it from other cases of the same name."""

    # The names of its suites and of its source file.
    label: str
    # The index of its suite element in the document.
    suite_index: int


@dataclass
class Report:
    origin: ReportMetadata
    budget: UploadBudget
    source: str = ""
    names: list[str] = field(default_factory=list)
    outcomes: bytearray = field(default_factory=bytearray)
    messages: dict[int, str] = field(default_factory=dict)
    timings: Timings = field(default_factory=Timings)
    # JUnit only: the scope of each test, parallel to `names`, and the SHA-256 of the document.
    scopes: list[Scope] = field(default_factory=list)
    digest: bytes = b""
    # The totals that the runner printed.
    summary: Counts | None = None
    # Whether the end of the output was seen.
    closed: bool = False
    is_listing: bool = False
    # Whether the tests were printed without their errors.
    names_only: bool = False
    # The number of tests that the report declares and does not contain.
    missing_test_count: int = 0
    # The reasons why the run cannot pass.
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add_test(self, name: str, outcome: Outcome, message: str = "") -> int:
        self.budget.tests -= 1
        if self.budget.tests < 0:
            raise TooLargeError(f"The upload contains more than {MAX_TESTS:,} tests. Send it as several runs.")
        if len(name) > MAX_NAME_LENGTH:
            raise TooLargeError(f"A test name is longer than {MAX_NAME_LENGTH:,} characters: {name[:80]}…")
        index = len(self.names)
        self.names.append(name if name.isprintable() else _CONTROL_CHARACTER.sub(" ", name))
        self.outcomes.append(outcome)
        if message:
            self.set_message(index, message)
        return index

    def set_message(self, index: int, message: str) -> None:
        has_budget = self.budget.message_characters > 0
        max_length = MAX_MESSAGE_LENGTH if has_budget else MAX_OVERFLOW_MESSAGE_LENGTH
        if len(message) > max_length:
            message = message[: max_length - 1] + "…"
        self.budget.message_characters -= len(message)
        self.messages[index] = message

    def add_timing(self, index: int, timer: str, mean: float, spread: float = 0, samples: int = 1) -> None:
        if not 0 <= mean < _MAX_TIMING_MICROSECONDS:
            return
        budget = self.budget
        too_many_timers = timer not in budget.timers and len(budget.timers) >= MAX_TIMERS
        if budget.timings <= 0 or too_many_timers:
            budget.dropped_timings = True
            return
        budget.timings -= 1
        timings = self.timings
        timings.tests.append(index)
        timings.timers.append(budget.timers.setdefault(timer, timer))
        timings.means.append(mean)
        timings.spreads.append(spread if 0 <= spread < 60 else 0)
        timings.samples.append(min(samples, 255))

    def add_problem(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
