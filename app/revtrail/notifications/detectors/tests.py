"""Detects that tests of the tracked branch have started to fail, or that all pass again.

The cursor has the numbers of the tests that are known to fail, by series. A number is removed when that test passes.
"""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from revtrail.history.commits import Commit, load_commit
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.notifications.failure_summary import Failure, format_failure
from revtrail.notifications.formatting import format_commit_line
from revtrail.notifications.models import Detection, DetectorInput
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Event, Line, Notification
from revtrail.results.history import load_latest_series
from revtrail.results.listing import RunTests, iter_test_numbers
from revtrail.results.models import FAILING, PASSING, RunStatus
from revtrail.results.series import SeriesStatus, get_overall_status

_MAX_LISTED_SERIES = 5

type _LatestSeries = Sequence[tuple[Commit, SeriesStatus]]


def detect_events(detector_input: DetectorInput) -> Detection:
    connection, repo, cursor = detector_input.connection, detector_input.repo, detector_input.cursor
    branch = load_ref_set(connection, repo).tracked
    if not (branch and branch.commit_id):
        return Detection(cursor)
    latest = load_latest_series(connection, repo, tip := load_commit(connection, repo, branch.commit_id))
    status = get_overall_status(series for _, series in latest) if latest else None
    previous = cursor if cursor and cursor["branch"] == branch.name else None
    # Only a pass ends a failure: an incomplete run, or no run, is not evidence of a fix.
    was_failing = bool(previous and previous["is_failing"])
    is_failing = status is RunStatus.FAILED or (was_failing and status is not RunStatus.PASSED)
    known_numbers = previous["failing_tests"] if previous and is_failing else {}
    failures: list[Failure] = []
    if status is RunStatus.FAILED:
        failures, known_numbers = _find_new_failures(connection, latest, known_numbers)
    if was_failing:
        failures = [failure for failure in failures if failure.test_numbers]
    new_cursor = {"branch": branch.name, "is_failing": is_failing, "failing_tests": known_numbers}
    event = Event.TESTS_FAILED if is_failing else Event.TESTS_FIXED
    subscription_ids = [subscriber.id for subscriber in detector_input.subscribers if subscriber.event == event]
    if not (previous and subscription_ids and (failures or is_failing != was_failing)):
        return Detection(new_cursor)
    if is_failing:
        failing_count = sum(series.status is RunStatus.FAILED for _, series in latest)
        summary = f"Failing configurations: {failing_count:,} of {len(latest):,}"
        lines = [Line(summary, build_page_path(repo, "+tests"))]
        for failure in failures[:_MAX_LISTED_SERIES]:
            lines += format_failure(connection, repo, tip, failure)
        title = f"[{repo.name}] {'More tests' if was_failing else 'Tests'} are failing on {branch.short_name}"
        notification = Notification(title, lines, "failure")
    else:
        notification = _build_fix_notification(repo, branch, latest[0][0])
    return Detection(new_cursor, [(subscription_id, notification) for subscription_id in subscription_ids])


def _find_new_failures(
    connection: Connection, latest: _LatestSeries, known_numbers: Mapping[str, Sequence[int]]
) -> tuple[list[Failure], dict[str, list[int]]]:
    """Return a `Failure` for each failing series, and the new value of `known_numbers`."""
    all_known_numbers = {number for numbers in known_numbers.values() for number in numbers}
    failures, new_known_numbers = [], {}
    for commit, series in latest:
        key = series.run.series.key
        if numbers := set(known_numbers.get(key, ())):
            run_tests = RunTests(connection, series.run)
            numbers = {number for number in numbers if run_tests.get_outcome(number) not in PASSING}
        run_failures = []
        for run in series.open_runs:
            if run.resolution.status is RunStatus.FAILED:
                failing_numbers = set(iter_test_numbers(RunTests(connection, run).blocks, FAILING))
                run_failures.append(Failure(commit, series, run, sorted(failing_numbers - all_known_numbers)))
                numbers |= failing_numbers
        if run_failures:
            failures.append(max(run_failures, key=lambda failure: bool(failure.test_numbers)))
        if numbers:
            new_known_numbers[key] = sorted(numbers)
    return failures, new_known_numbers


def _build_fix_notification(repo: Repository, branch: Ref, commit: Commit) -> Notification:
    lines = [
        Line("Every configuration passes. The latest tested commit:"),
        format_commit_line(repo, commit),
        Line("Test history:", build_page_path(repo, "+tests")),
    ]
    return Notification(f"[{repo.name}] Tests pass again on {branch.short_name}", lines, "success")
