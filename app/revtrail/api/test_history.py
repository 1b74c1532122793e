"""Endpoints for test history and branch health."""

from flask import Blueprint
from pydantic import BaseModel, Field
from spectree import Response

from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.api.run_loaders import OffsetPaging, load_test
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import get_read_connection, get_repository
from revtrail.pagination import limit_total_count
from revtrail.results import history
from revtrail.results.history import load_branch_health
from revtrail.results.schemas import SeriesStatusSchema
from revtrail.results.storage import TestRecord, search_tests
from revtrail.summaries.commits import STATUS_PROJECTION, load_commit_summaries
from revtrail.summaries.schemas.commits import CommitSchema

blueprint = Blueprint("history", __name__)


class BranchQuery(RepositoryParams):
    rev: str = Field(default="HEAD", description="A branch, tag or sha. By default the tracked branch.")


class NameQuery(OffsetPaging, RepositoryParams):
    q: str = Field(default="", max_length=1000, description="Words that the name must contain, ignoring case.")


class NamedTestSchema(BaseModel):
    test: int
    name: str
    occurrence: int = Field(description="Above 1 where a run has several tests of this name.")


class NamedTestList(PageSchema):
    items: list[NamedTestSchema]


@blueprint.get("/tests")
@spec.validate(resp=Response(HTTP_200=NamedTestList), tags=["Test results"])
def find_tests(query: NameQuery) -> NamedTestList:
    """Find tests by name"""
    repo = get_repository(query.repo)
    tests, total = search_tests(get_read_connection(), repo, query.q, query.start, query.limit)
    items = [NamedTestSchema(test=test.number, name=test.name, occurrence=test.occurrence) for test in tests]
    return NamedTestList(items=items, total=limit_total_count(total), next=query.get_next_cursor(total))


class TimingSchema(BaseModel):
    timer: str
    microseconds: float
    deviation: float
    samples: int
    slowdown: float | None = Field(description="The ratio to the previous level, if the increase exceeds noise.")


class HistoryPoint(BaseModel):
    commit: str
    run: int
    status: str
    flaky: bool = Field(description="It both passed and failed on this commit and configuration.")
    timings: list[TimingSchema]


class RegressionSchema(BaseModel):
    first_bad: str
    last_good: str | None
    suspect_count: int
    suspects: list[CommitSchema] = Field(description="The newest 50.")


class SeriesHistory(BaseModel):
    config: str
    mode: str
    filter: str
    variant: str = Field(description="The build options and CPU features that differ within this `config`.")
    flaky: bool
    breakage: RegressionSchema | None = Field(description="Null unless the test is failing now.")
    history: list[HistoryPoint] = Field(description="The newest 100 commits with a run, newest first.")


class HistorySchema(NamedTestSchema):
    series: list[SeriesHistory]


@blueprint.get("/tests/<int:test>")
@spec.validate(
    resp=Response(HTTP_200=HistorySchema),
    tags=["Test results"],
    path_parameter_descriptions={"test": "The `test` of a result."},
)
def get_test(test: int, query: BranchQuery) -> HistorySchema:
    """Get a test's history

    Along a branch, for each configuration, mode and filter.
    """
    repo = get_repository(query.repo)
    named_test, tip = load_test(repo, test), resolve_revision(get_read_connection(), repo, query.rev).commit
    timelines = history.load_timelines(get_read_connection(), repo, named_test, tip)
    series = [_build_series_history(repo, named_test, timeline) for timeline in timelines]
    return HistorySchema(test=test, name=named_test.name, occurrence=named_test.occurrence, series=series)


def _build_series_history(repo: Repository, test: TestRecord, timeline: history.Timeline) -> SeriesHistory:
    points = {
        point.run_id: HistoryPoint(
            commit=point.sha, run=point.run_id, status=point.outcome.status, flaky=point.flaky, timings=[]
        )
        for point in reversed(timeline.visible_points)
    }
    for timer, timed_points in history.load_timings(get_read_connection(), test, timeline).items():
        for timed_point in timed_points:
            timing = TimingSchema(
                timer=timer,
                microseconds=timed_point.timing.mean,
                deviation=timed_point.timing.deviation,
                samples=timed_point.timing.samples,
                slowdown=timed_point.slowdown,
            )
            points[timed_point.point.run_id].timings.append(timing)
    return SeriesHistory(
        config=timeline.series.config,
        mode=timeline.series.mode,
        filter=timeline.series.filter,
        variant=timeline.variant,
        flaky=bool(timeline.flaky_points),
        breakage=_build_regression_schema(repo, timeline.regression) if timeline.regression else None,
        history=list(points.values()),
    )


def _build_regression_schema(repo: Repository, regression: history.Regression) -> RegressionSchema:
    rows = regression.load_newest_suspects(get_read_connection(), repo, STATUS_PROJECTION.build_query([repo]))
    suspects = load_commit_summaries(get_read_connection(), [repo], list(map(STATUS_PROJECTION.build_item, rows)))
    return RegressionSchema(
        first_bad=regression.first_bad.sha,
        last_good=regression.last_good.sha if regression.last_good else None,
        suspect_count=len(regression.suspects),
        suspects=[CommitSchema.from_summary(summary) for summary in suspects],
    )


class HealthQuery(PaginationParams, BranchQuery):
    pass


class CommitHealthSchema(BaseModel):
    commit: str
    subject: str
    series: list[SeriesStatusSchema]
    pass_rates: dict[str, float | None] = Field(description="By configuration, from 0 to 1. Null for a truncated run.")


class BranchHealthSchema(PageSchema):
    items: list[CommitHealthSchema]


@blueprint.get("/branch-health")
@spec.validate(resp=Response(HTTP_200=BranchHealthSchema), tags=["Test results"])
def get_branch_health(query: HealthQuery) -> BranchHealthSchema:
    """Get a branch's health

    Its tip, and then its commits that have runs, newest first. `total` is always null.
    """
    repo = get_repository(query.repo)
    tip = resolve_revision(get_read_connection(), repo, query.rev).commit
    start = resolve_revision(get_read_connection(), repo, query.cursor).commit if query.cursor else tip
    health = load_branch_health(get_read_connection(), repo, tip, start, query.limit)
    items = [
        CommitHealthSchema(
            commit=row.commit.sha,
            subject=row.commit.subject,
            series=[SeriesStatusSchema.from_status(status) for status in row.series],
            pass_rates={status.run.series.config: row.get_pass_rate(status.run.series.config) for status in row.series},
        )
        for row in health.commits
    ]
    return BranchHealthSchema(items=items, total=None, next=health.next_page_sha)
