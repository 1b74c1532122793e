"""Badges and formatting for test outcomes, statuses and durations, and the results card of the commit page."""

from dataclasses import dataclass

from markupsafe import Markup

from revtrail.http.context import get_read_connection
from revtrail.results.baseline import Comparison, compare_with_baseline
from revtrail.results.comparison import Change
from revtrail.results.models import FAILING, Outcome, RunStatus
from revtrail.results.queries import Run, load_overview
from revtrail.results.series import SeriesStatus, sort_by_severity
from revtrail.results.status import PASSED_ON_RETRY
from revtrail.results.storage import TestRecord, load_named_tests
from revtrail.summaries.commits import CommitSummary
from revtrail.web.components import TEST_BADGES, render_badge

_OUTCOMES = {
    Outcome.ABSENT: ("none", "The test is not in this run"),
    Outcome.PASSED: ("success", "It passed"),
    Outcome.FAILED: ("danger", "A check in the test failed"),
    Outcome.CRASHED: ("danger", "It threw an exception, or its set-up failed"),
    Outcome.EXPECTED_FAILURE: ("none", "It failed, and is marked as expected to"),
    Outcome.SKIPPED: ("none", "It is disabled, or chose to skip"),
    Outcome.NOT_RUN: ("warning", "An asset that it needs is missing"),
    Outcome.UNKNOWN: ("warning", "The output does not show its outcome"),
    Outcome.PASSED_ON_RETRY: ("success", "It failed, and passed when the runner retried it"),
}
OUTCOME_CSS_CLASSES = {outcome: css_class for outcome, (css_class, _) in _OUTCOMES.items()}
OUTCOME_BADGES = {
    outcome: render_badge(css_class, outcome.label, tooltip) for outcome, (css_class, tooltip) in _OUTCOMES.items()
}
RUN_BADGES = {
    RunStatus.PASSED: render_badge("success", "passed", "The run finished, and every test passed"),
    RunStatus.FAILED: render_badge("danger", "failed", "A test failed or crashed"),
    RunStatus.INCOMPLETE: render_badge("warning", "incomplete", "The run cannot show that every test passed"),
}
CHANGE_TITLES: dict[Change, str] = {
    "newly_failing": "newly failing",
    "fixed": "fixed",
    "still_failing": "still failing",
    "added": "added",
    "removed": "removed",
}

_MAX_COMPARISONS = 3
_MAX_EXAMPLES = 3


def get_series_badge(series: SeriesStatus) -> Markup:
    return TEST_BADGES[PASSED_ON_RETRY] if series.on_retry else RUN_BADGES[series.status]


def format_duration(microseconds: float) -> str:
    for unit_microseconds, unit in ((1e6, "s"), (1e3, "ms")):
        if microseconds >= unit_microseconds:
            return f"{microseconds / unit_microseconds:.4g} {unit}"
    return f"{microseconds:.4g} µs" if microseconds else "0"


@dataclass(frozen=True)
class SeriesDetail:
    status: SeriesStatus
    comparison: Comparison | None
    # At most `_MAX_EXAMPLES` of the newly failing tests or, without a comparison, of all failing tests.
    failing_tests: list[TestRecord]


def _list_failing_numbers(run: Run, comparison: Comparison | None) -> list[int]:
    if comparison:
        return comparison.changes.newly_failing
    groups = load_overview(get_read_connection(), run).groups
    return [example.number for group in groups if group.outcome in FAILING for example in group.examples]


def load_series_details(summary: CommitSummary) -> list[SeriesDetail]:
    """Return the series of `summary`, worst first. For speed, only failed and truncated runs are compared."""
    details = []
    for index, series in enumerate(sort_by_severity(summary.test_series)):
        # After a partial rerun, the failures are in an earlier run.
        run = next((run for run in series.open_runs if run.status is RunStatus.FAILED), series.run)
        is_compared = (run.status is RunStatus.FAILED or run.is_truncated) and index < _MAX_COMPARISONS
        comparison = compare_with_baseline(get_read_connection(), summary.repo, run) if is_compared else None
        numbers = _list_failing_numbers(run, comparison)[:_MAX_EXAMPLES] if is_compared else []
        examples = load_named_tests(get_read_connection(), summary.repo.id, numbers) if numbers else {}
        details.append(SeriesDetail(series, comparison, [examples[number] for number in numbers]))
    return details
