"""Results along a branch: one test's outcomes, flakiness, regressions and timings, and each configuration's status."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, select

from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.reachability import build_number_filter, get_reachable_numbers, load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.results.baseline import select_commit_runs
from revtrail.results.comparison import CONCLUSIVE, detect_slowdowns
from revtrail.results.invocation import describe_difference
from revtrail.results.models import FAILING, PASSING, Counts, Outcome, Timing
from revtrail.results.queries import Run, Series, find_runs
from revtrail.results.series import SeriesStatus, load_commit_series, sort_by_severity
from revtrail.results.status import has_runs
from revtrail.results.storage import BLOCK_SIZE, TestRecord, unpack_outcomes, unpack_timings
from revtrail.results.tables import commit_tests, run_blocks, runs
from revtrail.results.tree_check import TreeCheck

MAX_TIMELINE_RUNS = 2_000
MAX_CHART_COMMITS = 100
MAX_SUSPECTS = 50
_OUTCOMES = sorted(Outcome)  # Indexed by stored value, which is faster than calling the enum.

_RECENT_RUN_COUNT = 50
_MAX_OFF_BRANCH_RUNS = 10
# A configuration without a run on this many recent tested commits is considered retired.
_RECENT_TESTED_COMMIT_COUNT = 50


class TimelinePoint(NamedTuple):
    """A test's outcome on one commit, from the newest run of a series with a result, else the newest listing it."""

    commit_id: int
    commit_number: int
    sha: str
    run_id: int
    outcome: Outcome
    flaky: bool


@dataclass(frozen=True)
class Regression:
    first_bad: TimelinePoint
    # None if no passing ancestor is known.
    last_good: TimelinePoint | None
    suspects: IntervalSet

    def load_newest_suspects(
        self, connection: Connection, repo: Repository, base_query: Select[Any]
    ) -> Sequence[Row[Any]]:
        """Return the newest suspect commits, with the columns of `base_query`."""
        query = base_query.where(build_number_filter(repo, self.suspects))
        return connection.execute(query.order_by(COMMIT.id.desc()).limit(MAX_SUSPECTS)).all()


@dataclass(frozen=True)
class Timeline:
    series: Series
    # Newest first.
    points: list[TimelinePoint]
    regression: Regression | None
    # As in `SeriesStatus`.
    variant: str

    @property
    def visible_points(self) -> list[TimelinePoint]:
        """The points to chart, oldest first."""
        return self.points[:MAX_CHART_COMMITS][::-1]

    @property
    def flaky_points(self) -> list[TimelinePoint]:
        return [point for point in self.points if point.flaky]


@dataclass(frozen=True)
class TimedPoint:
    point: TimelinePoint
    timing: Timing
    # The ratio to the previous level, if the increase exceeds noise.
    slowdown: float | None


def load_timelines(connection: Connection, repo: Repository, test: TestRecord, tip: Commit) -> list[Timeline]:
    """Return a timeline for each series that ran `test` on `tip` or its ancestors, failing series first."""
    block, offset = divmod(test.number, BLOCK_SIZE)
    run_columns = COMMIT.sha, *runs.c["id", "series"], runs.c.config + runs.c.environment, run_blocks.c.outcomes
    query = (
        select_commit_runs(repo, get_reachable_numbers(connection, tip.id), COMMIT.id, COMMIT.number, *run_columns)
        .join(run_blocks, run_blocks.c.run_id == runs.c.id)
        .where(run_blocks.c.block == block)
        .order_by(disable_index(COMMIT.id).desc(), runs.c.id.desc())
        .limit(MAX_TIMELINE_RUNS)
    )
    rows = connection.execute(query).all()
    outcomes = [_OUTCOMES[unpack_outcomes(row[-1])[offset]] for row in rows]
    commit_outcomes: dict[tuple[int, str], set[Outcome]] = defaultdict(set)
    for (commit_id, _, _, _, _, config, _), outcome in zip(rows, outcomes, strict=True):
        commit_outcomes[commit_id, config].add(outcome)

    points: dict[str, list[TimelinePoint]] = defaultdict(list)
    for (commit_id, number, sha, run_id, series, config, _), outcome in zip(rows, outcomes, strict=True):
        if not outcome:
            continue
        point = TimelinePoint(commit_id, number, sha, run_id, outcome, _is_flaky(commit_outcomes[commit_id, config]))
        series_points = points[series]
        if not series_points or series_points[-1].commit_id != commit_id:
            series_points.append(point)
        elif outcome in CONCLUSIVE and series_points[-1].outcome not in CONCLUSIVE:
            series_points[-1] = point
    run_ids = [series_points[0].run_id for series_points in points.values()]
    series_query = select(*runs.c["series", "config", "mode", "filter", "environment"]).where(runs.c.id.in_(run_ids))
    all_series = [Series(*row) for row in connection.execute(series_query)]
    results = []
    for item in all_series:
        environments = [other.environment for other in all_series if other.config == item.config]
        variant = describe_difference(item.environment, environments)
        results.append(Timeline(item, points[item.key], _find_regression(connection, points[item.key]), variant))
    return sorted(results, key=lambda item: (item.regression is None, -item.points[0].commit_id, item.series.label))


def _is_flaky(outcomes: set[Outcome]) -> bool:
    return Outcome.PASSED_ON_RETRY in outcomes or bool(outcomes & FAILING and outcomes & PASSING)


def _find_regression(connection: Connection, points: Sequence[TimelinePoint]) -> Regression | None:
    """Locate a current failure as `git bisect` would: a pass on a side branch excludes only its ancestors."""
    conclusive_points = [point for point in points if point.outcome in FAILING or point.outcome in PASSING]
    if not conclusive_points or conclusive_points[0].outcome in PASSING:
        return None
    reachability = load_reachabilities(connection, [point.commit_id for point in conclusive_points])
    first_bad, *earlier = conclusive_points
    ancestors, excluded, good_points = reachability[first_bad.commit_id].to_interval_set(), IntervalSet(), []
    for point in earlier:
        if point.commit_number not in ancestors or point.commit_number in excluded:
            continue
        if point.outcome in FAILING:
            first_bad, ancestors = point, reachability[point.commit_id].to_interval_set()
        else:
            good_points.append(point)
            excluded |= reachability[point.commit_id].to_interval_set()
    if not good_points:
        return Regression(first_bad, None, IntervalSet())
    last_good = next((point for point in good_points if point.commit_number in ancestors), good_points[-1])
    return Regression(first_bad, last_good, ancestors - excluded)


def load_timings(connection: Connection, test: TestRecord, timeline: Timeline) -> dict[str, list[TimedPoint]]:
    """Return the timings by timer, oldest first. Only passes count, because a failing test may stop early."""
    block, offset = divmod(test.number, BLOCK_SIZE)
    passes = [point for point in timeline.visible_points if point.outcome in PASSING]
    query = select(run_blocks.c.run_id, run_blocks.c.timings).filter_by(block=block)
    packed = dict(connection.execute(query.where(run_blocks.c.run_id.in_([point.run_id for point in passes]))).all())
    by_timer: dict[str, list[tuple[TimelinePoint, Timing]]] = defaultdict(list)
    for point in passes:
        for timing in unpack_timings(packed[point.run_id], offset):
            by_timer[timing.timer].append((point, timing))
    result = {}
    for timer, measurements in by_timer.items():
        ratios = detect_slowdowns([timing for _, timing in measurements])
        result[timer] = [
            TimedPoint(point, timing, ratios.get(index)) for index, (point, timing) in enumerate(measurements)
        ]
    return result


@dataclass(frozen=True)
class CommitHealth:
    commit: Commit
    series: list[SeriesStatus]
    # How many commits without a run lie between this one and the next in the list, and the search that lists them.
    untested_commit_count: int
    untested_query: str

    def get_config_series(self, config: str) -> list[SeriesStatus]:
        return [status for status in self.series if status.run.series.config == config]

    def sum_counts(self, config: str) -> Counts:
        return sum((status.counts for status in self.get_config_series(config)), Counts())

    def get_pass_rate(self, config: str) -> float | None:
        """Return None if a run is truncated or tested another tree, because the rate could be too high."""
        runs = [run for series in self.get_config_series(config) for run in (series.run, *series.open_runs)]
        is_reliable = all(run.is_complete and run.tree_check is TreeCheck.SAME for run in runs)
        return self.sum_counts(config).pass_rate if is_reliable else None


@dataclass(frozen=True)
class BranchHealth:
    # The start commit, then the older commits of the branch that have runs, newest first.
    commits: list[CommitHealth]
    # The sha that starts the next page.
    next_page_sha: str | None

    @property
    def configs(self) -> list[str]:
        return sorted({status.run.series.config for commit in self.commits for status in commit.series})

    @property
    def latest_series_statuses(self) -> list[tuple[Commit, SeriesStatus]]:
        """The newest run of each series among `commits`: the most recently tested first, then the worst."""
        newest: dict[str, tuple[Commit, SeriesStatus]] = {}
        for row in self.commits:
            for status in sort_by_severity(row.series):
                newest.setdefault(status.run.series.key, (row.commit, status))
        return list(newest.values())


def load_branch_health(
    connection: Connection, repo: Repository, tip: Commit, start: Commit, limit: int
) -> BranchHealth:
    """Return one page of the branch's health. `start` is `tip`, or the commit at the previous `next_page_sha`."""
    query = (
        select_commits_by_number(repo, get_reachable_numbers(connection, tip.id), COMMIT.sha)
        .where(disable_index(COMMIT.id) < start.id, has_runs(commit_tests.c.repo_id == repo.id))
        .order_by(COMMIT.id.desc())
        .limit(limit)
    )
    shas = [start.sha, *connection.scalars(query)]
    commits_by_sha = find_commits(connection, repo, shas)
    page_commits = [commits_by_sha[sha] for sha in shas]
    series = load_commit_series(connection, repo.id, shas[:limit])
    reachability = load_reachabilities(connection, [commit.id for commit in page_commits])

    # The count is defined only if one commit is an ancestor of the other.
    gaps = {}
    for later, earlier in pairwise(page_commits):
        later_ancestors = reachability[later.id].to_interval_set()
        if earlier.number in later_ancestors:
            between = later_ancestors - reachability[earlier.id].to_interval_set()
            exclusions = [f"-commit:{commit.sha}" for commit in page_commits if commit.number in between]
            gaps[later.id] = (
                len(between) - len(exclusions),
                " ".join([f"range:{earlier.sha}..{later.sha}", *exclusions]),
            )
    rows = [CommitHealth(commit, series.get(commit.sha, []), *gaps.get(commit.id, (0, ""))) for commit in page_commits]
    return BranchHealth(rows[:limit], shas[limit] if len(shas) > limit else None)


def load_latest_series(connection: Connection, repo: Repository, tip: Commit) -> list[tuple[Commit, SeriesStatus]]:
    """Return the status of the branch at `tip`: each series, with the latest commit that it tested."""
    return load_branch_health(connection, repo, tip, tip, _RECENT_TESTED_COMMIT_COUNT).latest_series_statuses


def find_off_branch_runs(connection: Connection, repo: Repository, tip: Commit) -> list[Run]:
    """Return the recent runs that are not on the branch. No other page links to a run of an unsynced commit."""
    recent_runs = find_runs(connection, repo, limit=_RECENT_RUN_COUNT)
    branch_numbers = get_reachable_numbers(connection, tip.id)
    commits_by_sha = find_commits(connection, repo, {run.sha for run in recent_runs})
    branch_shas = {sha for sha, commit in commits_by_sha.items() if commit.number in branch_numbers}
    return [run for run in recent_runs if run.sha not in branch_shas][:_MAX_OFF_BRANCH_RUNS]
