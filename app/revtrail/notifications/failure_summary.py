"""Formats the failing tests of a run, and the commits that are suspected of breaking them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from revtrail.formatting import format_count
from revtrail.history.commits import Commit, list_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import build_number_filter
from revtrail.history.repositories import Repository
from revtrail.notifications.formatting import format_commit_line
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Line, truncate_text
from revtrail.results.baseline import compare_with_baseline
from revtrail.results.history import load_timelines
from revtrail.results.listing import Result, RunTests
from revtrail.results.queries import Run
from revtrail.results.series import SeriesStatus

_MAX_LISTED_TESTS = 10
_MAX_LISTED_SUSPECTS = 10


@dataclass(frozen=True)
class Failure:
    commit: Commit
    series: SeriesStatus
    run: Run
    # The failing tests of `run` that have not been announced.
    test_numbers: Sequence[int]


def format_failure(connection: Connection, repo: Repository, tip: Commit, failure: Failure) -> Iterator[Line]:
    """Yield the suspects before the tests, whose long names may exceed the size limit of a chat message."""
    run = failure.run
    yield Line()
    yield Line(
        f"{run.series.config}: {failure.series.counts.format_summary()}", build_page_path(repo, f"+run/{run.id}")
    )
    comparison = compare_with_baseline(connection, repo, run)
    newly_failing = sorted(set(comparison.changes.newly_failing) & set(failure.test_numbers)) if comparison else []
    numbers = newly_failing or failure.test_numbers
    results = RunTests(connection, run).load_results(numbers[:_MAX_LISTED_TESTS])
    yield from _format_suspects(connection, repo, tip, failure, results)
    if results:
        yield Line(f"{format_count(len(numbers), 'newly failing test' if newly_failing else 'failing test')}:")
    yield from (Line(f"  {truncate_text(result.test.name)}") for result in results)
    if omitted_count := len(numbers) - len(results):
        yield Line(f"  … and {omitted_count:,} more")


def _format_suspects(
    connection: Connection, repo: Repository, tip: Commit, failure: Failure, results: Sequence[Result]
) -> Iterator[Line]:
    suspect_numbers = IntervalSet.from_union(
        timeline.regression.suspects
        for result in results
        for timeline in load_timelines(connection, repo, result.test, tip)
        if timeline.regression and timeline.series.key == failure.run.series.key
    )
    if not suspect_numbers:
        yield Line("No earlier pass of these tests is on record, so there are no suspects. The tested commit:")
        yield format_commit_line(repo, failure.commit)
        return
    suspects = list_commits(connection, repo, build_number_filter(repo, suspect_numbers), _MAX_LISTED_SUSPECTS)
    yield Line(f"{format_count(len(suspect_numbers), 'suspect commit')}:")
    yield from (format_commit_line(repo, suspect) for suspect in suspects)
    if omitted_count := len(suspect_numbers) - len(suspects):
        yield Line(f"… and {omitted_count:,} more", build_page_path(repo, f"+test/{results[0].test.number}"))
