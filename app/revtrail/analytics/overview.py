"""A repository's overview: the open problems of the tracked branch, and its trends.

Trends use the author date, because a rebase or an import gives thousands of commits the same committer date.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from revtrail.analytics.aggregation import AggregationPendingError, BlockCounts, choose_periods, list_top_reviewers
from revtrail.analytics.aliases import PersonRef, load_display_names
from revtrail.analytics.contributors import (
    CommitStats,
    PersonQueries,
    build_commit_stats,
    build_tracked_branch_query,
    group_by_period,
    restrict_to_period,
)
from revtrail.history.commits import load_commit
from revtrail.history.identities import load_identity_variants
from revtrail.history.refs import load_ref_set, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.results.history import load_latest_series
from revtrail.results.models import RunStatus
from revtrail.reviews.evidence.coverage import load_covered_ranges
from revtrail.search.changes import ChangeSearch
from revtrail.search.commits import CommitCount, CommitSearch, join_queries_with_and
from revtrail.search.periods import MONTH, Period
from revtrail.summaries.commits import ROW_PROJECTION

_MAX_LATEST_ITEMS = 3
_PENDING_CHANGES_QUERY = "status:open -is:wip"

_REVIEW_LOAD_MONTHS = 12
_MAX_REVIEWERS = 5


class FailingCommit(BaseModel):
    sha: str
    subject: str


class DcoFailures(BaseModel):
    commits: int | None = Field(description="Those without a waiver. Null above 10,000.")
    query: str
    latest: list[FailingCommit]


class LatestRun(BaseModel):
    run: int
    config: str
    selection: str = Field(description="The run's mode and filter.")
    status: RunStatus
    failing: int = Field(description="How many tests failed or crashed.")
    truncated: bool = Field(description="The output is not complete, so more tests may have failed.")
    sha: str
    is_on_tip: bool


class PendingChange(BaseModel):
    number: int
    pull_number: int | None
    subject: str


class PendingChanges(BaseModel):
    changes: int | None = Field(description="Open, and not work in progress. Null above 10,000.")
    query: str = Field(description="A search for changes.")
    latest: list[PendingChange]


class ActionItems(BaseModel):
    dco: DcoFailures
    tests: list[LatestRun] = Field(description="The newest run of each series on the branch; those that passed last.")
    waiting: PendingChanges


def load_action_items(connection: Connection, repo: Repository) -> ActionItems:
    return ActionItems(
        dco=_load_dco_failures(connection, repo),
        tests=_load_latest_runs(connection, repo),
        waiting=_load_pending_changes(connection, repo),
    )


def _load_dco_failures(connection: Connection, repo: Repository) -> DcoFailures:
    query = join_queries_with_and(build_tracked_branch_query(repo), "dco:fail -waived:dco-fail")
    page = CommitSearch(connection, [repo], query).fetch_page(ROW_PROJECTION, _MAX_LATEST_ITEMS)
    latest = [FailingCommit(sha=row.sha, subject=row.subject) for row in page.items]
    return DcoFailures(commits=page.total, query=query, latest=latest)


def _load_latest_runs(connection: Connection, repo: Repository) -> list[LatestRun]:
    tracked = load_ref_set(connection, repo).tracked
    if not (tracked and tracked.commit_id):
        return []
    tip = load_commit(connection, repo, tracked.commit_id)
    runs = [
        LatestRun(
            run=series.run.id,
            config=series.run.series.config,
            selection=series.run.series.selection,
            status=series.status,
            failing=series.failure_count,
            truncated=series.is_truncated,
            sha=commit.sha,
            is_on_tip=commit == tip,
        )
        for commit, series in load_latest_series(connection, repo, tip)
    ]
    return sorted(runs, key=lambda run: (run.status is RunStatus.PASSED, run.status is not RunStatus.FAILED))


def _load_pending_changes(connection: Connection, repo: Repository) -> PendingChanges:
    page = ChangeSearch(connection, [repo], _PENDING_CHANGES_QUERY).fetch_page(_MAX_LATEST_ITEMS)
    latest = [PendingChange.model_validate(change, from_attributes=True) for change in page.items]
    return PendingChanges(changes=page.total, query=_PENDING_CHANGES_QUERY, latest=latest)


class PeriodStats(CommitStats):
    period: str = Field(description="A month, quarter or year of author dates, in UTC.")

    @property
    def is_review_gap(self) -> bool:
        """Whether most of its commits have no source of reviews, so that a rate would not represent the period."""
        return self.without_review_source.commits > self.covered_count


class ReviewLoad(PersonRef):
    months: dict[str, CommitCount] = Field(description="The commits by others that they reviewed, by author month.")


class Trends(BaseModel):
    total: CommitStats
    periods: list[PeriodStats]
    review_load: list[ReviewLoad] = Field(
        description=f"The {_MAX_REVIEWERS} top reviewers of the last {_REVIEW_LOAD_MONTHS} months that have commits."
    )
    review_load_gaps: list[str] = Field(
        description="Those of its months in which most commits have no source of reviews."
    )


# Stored counts do not change within a generation.
_trends_cache: WeakKeyDictionary[Repository, Trends] = WeakKeyDictionary()


def load_trends(connection: Connection, repo: Repository) -> Trends:
    if (trends := _trends_cache.get(repo)) is None:
        block_counts = BlockCounts(connection, repo)
        trends = _compute_trends(connection, repo, block_counts)
        if not block_counts.uncounted_blocks:
            _trends_cache[repo] = trends
    return trends


def _compute_trends(connection: Connection, repo: Repository, block_counts: BlockCounts) -> Trends:
    query = build_tracked_branch_query(repo)
    rows = connection.execute(select(block_counts.select_commit_counts())).all()
    months = sorted({row.month for row in rows})
    recent_months = months[-_REVIEW_LOAD_MONTHS:]
    covered_ranges = load_covered_ranges(connection, repo.id)

    def build_period_stats(periods: list[Period], selected_rows: Iterable[Row[Any]]) -> list[PeriodStats]:
        return [
            PeriodStats(
                period=period.name, **dict(build_commit_stats(group, restrict_to_period(query, period), covered_ranges))
            )
            for period, group in group_by_period(selected_rows, periods).items()
        ]

    recent_rows = (row for row in rows if row.month in recent_months)
    recent_stats = build_period_stats([Period(month, MONTH) for month in recent_months], recent_rows)
    return Trends(
        total=build_commit_stats(rows, query, covered_ranges),
        periods=build_period_stats(choose_periods(months), rows),
        review_load=_compute_review_load(connection, repo, block_counts, recent_months) if months else [],
        review_load_gaps=[stats.period for stats in recent_stats if stats.is_review_gap],
    )


def _compute_review_load(
    connection: Connection, repo: Repository, block_counts: BlockCounts, months: list[int]
) -> list[ReviewLoad]:
    reviewer_keys = list_top_reviewers(connection, block_counts, months[0], _MAX_REVIEWERS)
    people = load_identity_variants(connection, repo, reviewer_keys)
    person_by_identity = {variant.id: key for key, variants in people.items() for variant in variants}
    rows = block_counts.select_person_counts(months[0]).c
    reviews: Counter[tuple[str, int]] = Counter()
    for identity_id, month, reviewed in connection.execute(
        select(rows.identity_id, rows.month, rows.reviewed).where(rows.identity_id.in_(person_by_identity))
    ):
        reviews[person_by_identity[identity_id], month] += reviewed
    names, periods = load_display_names(connection, repo, reviewer_keys), [Period(month, MONTH) for month in months]
    return [
        ReviewLoad(
            id=key,
            name=names[key],
            months={
                period.name: CommitCount(
                    commits=reviews[key, period.first_month],
                    query=restrict_to_period(PersonQueries(repo, key).reviewed_query, period),
                )
                for period in periods
            },
        )
        for key in reviewer_keys
    ]


class Overview(BaseModel):
    repo: str
    branch: str | None = Field(description="The tracked branch, the only branch that is counted.")
    commits: CommitCount = Field(description="Those of the tracked branch.")
    attention: ActionItems
    trends: Trends | None = Field(description="Null while a sync is still counting a long history.")


def load_overview(connection: Connection, repo: Repository) -> Overview:
    try:
        trends = load_trends(connection, repo)
    except AggregationPendingError:
        trends = None
    branch = repo.tracked and shorten_ref_name(repo.tracked)
    commits = CommitCount(
        commits=len(load_ref_set(connection, repo).merged_numbers), query=build_tracked_branch_query(repo)
    )
    return Overview(
        repo=repo.name, branch=branch, commits=commits, attention=load_action_items(connection, repo), trends=trends
    )
