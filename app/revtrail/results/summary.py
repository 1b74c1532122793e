"""The overview on a run's page. It is computed once, at upload, because it requires a pass over every test."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from revtrail.results.grouping import compute_message_signature, extract_headline, get_suite_name
from revtrail.results.models import FAILING, Counts, Outcome, Report, ReportMetadata
from revtrail.results.parsers.junit_reruns import group_failures_by_scope

MAX_SUITES = 300
MAX_GROUPS = 50
MAX_EXAMPLES = 5
_GROUPED_OUTCOMES = FAILING | {Outcome.NOT_RUN}


@dataclass(frozen=True)
class FailureExample:
    number: int
    name: str


@dataclass
class FailureGroup:
    """Tests of one suite with the same outcome and message signature. `message` and `report` are of the first."""

    suite: str
    outcome: Outcome
    message: str
    report: int
    count: int = 0
    examples: list[FailureExample] = field(default_factory=list)

    @property
    def headline(self) -> str:
        return extract_headline(self.message)

    @property
    def signature(self) -> str:
        return compute_message_signature(self.message)


@dataclass(frozen=True)
class Suite:
    name: str
    counts: Counts


@dataclass(frozen=True)
class ReportSummary:
    file: str
    origin: ReportMetadata
    tests: int


@dataclass(frozen=True)
class Overview:
    # One for each report.
    sources: list[ReportSummary]
    groups: list[FailureGroup]
    group_count: int
    # Suites with failures first.
    suites: list[Suite]
    suite_count: int
    # The test numbers of the failing JUnit cases, by scope label.
    failures_by_scope: dict[str, list[int]] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return zlib.compress(_JSON.dump_json(self, exclude_defaults=True))

    @staticmethod
    def from_bytes(packed: bytes) -> Overview:
        return _JSON.validate_json(zlib.decompress(packed))


_JSON = TypeAdapter(Overview)


def build_overview(reports: Sequence[Report], numbers: Sequence[Sequence[int]]) -> Overview:
    outcomes_by_suite: dict[str, bytearray] = defaultdict(bytearray)
    groups: dict[tuple[str, int, str], FailureGroup] = {}
    for index, report in enumerate(reports):
        for test_index, (name, outcome) in enumerate(zip(report.names, report.outcomes, strict=True)):
            suite = get_suite_name(name)
            outcomes_by_suite[suite].append(outcome)
            if outcome not in _GROUPED_OUTCOMES:
                continue
            message = report.messages.get(test_index, "")
            if (key := (suite, outcome, compute_message_signature(message))) not in groups:
                groups[key] = FailureGroup(suite, Outcome(outcome), message, index)
            group = groups[key]
            group.count += 1
            if group.count <= MAX_EXAMPLES:
                group.examples.append(FailureExample(numbers[index][test_index], name))

    def get_sort_key(suite: str) -> tuple[int, str]:
        return -sum(outcomes_by_suite[suite].count(outcome) for outcome in _GROUPED_OUTCOMES), suite

    suites = sorted(outcomes_by_suite, key=get_sort_key)
    rank = {suite: suite_index for suite_index, suite in enumerate(suites)}
    top_groups = sorted(groups.values(), key=lambda group: (group.outcome not in FAILING, -group.count))[:MAX_GROUPS]
    return Overview(
        sources=[ReportSummary(report.source, report.origin, len(report.names)) for report in reports],
        groups=sorted(top_groups, key=lambda group: rank[group.suite]),
        group_count=len(groups),
        suites=[Suite(suite, Counts.from_outcomes(outcomes_by_suite[suite])) for suite in suites[:MAX_SUITES]],
        suite_count=len(suites),
        failures_by_scope=group_failures_by_scope(reports, numbers),
    )
