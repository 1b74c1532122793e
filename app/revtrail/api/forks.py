"""The endpoints for fork comparison."""

from typing import Literal

import flask
from flask import Blueprint
from pydantic import Field
from spectree import Response

from revtrail.api.commits import CommitList
from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.forks.comparison import Comparison, compare_with_upstream
from revtrail.forks.schemas import ForkCommit, ForkReport, Group
from revtrail.forks.services import (
    build_fork_report,
    build_rebase_todo,
    group_fork_commits,
    list_missing_upstream_commits,
    serialize_fork_commits,
)
from revtrail.http.context import get_read_connection, get_repository
from revtrail.pagination import paginate_items
from revtrail.summaries.commits import STATUS_PROJECTION, load_commit_summaries
from revtrail.summaries.schemas.commits import CommitSchema

blueprint = Blueprint("forks", __name__)


class ComparisonQuery(RepositoryParams, PaginationParams):
    base: str = Field(default="HEAD", min_length=1, description="Upstream. By default the tracked branch.")
    head: str = Field(min_length=1, description="The fork.")
    head_repo: str | None = Field(default=None, description="The fork's repository, if `repo` has only upstream.")

    def load_comparison(self) -> Comparison:
        upstream = get_repository(self.repo)
        fork = get_repository(self.head_repo or upstream.name)
        return compare_with_upstream(get_read_connection(), upstream, self.base, fork, self.head)


class ForkQuery(ComparisonQuery):
    show: Group = Field(default="own", description="Which of the `counts` to list.")
    format: Literal["json", "plain"] = Field(default="json", description="`plain` returns the pick list.")


class ForkComparison(ForkReport, PageSchema):
    items: list[ForkCommit]


@blueprint.get("/compare")
@spec.validate(resp=Response(HTTP_200=ForkComparison), tags=["Forks"])
def compare_fork(query: ForkQuery) -> ForkComparison | flask.Response:
    """Compare a fork with its upstream

    The fork-only commits, newest first, each with its upstream match. Returns 409 without common history.
    """
    comparison = query.load_comparison()
    if query.format == "plain":
        return flask.Response(build_rebase_todo(get_read_connection(), comparison), mimetype="text/plain")
    page = paginate_items(group_fork_commits(comparison)[query.show], query.limit, query.cursor)
    items = serialize_fork_commits(get_read_connection(), comparison, page.items)
    report = build_fork_report(get_read_connection(), comparison)
    return ForkComparison(items=items, total=page.total, next=page.next, **dict(report))


@blueprint.get("/compare/missing")
@spec.validate(resp=Response(HTTP_200=CommitList), tags=["Forks"])
def list_missing_commits(query: ComparisonQuery) -> CommitList:
    """List what a fork lacks

    The upstream commits that the fork contains neither directly nor as a copy, newest first.
    """
    comparison, connection = query.load_comparison(), get_read_connection()
    page = list_missing_upstream_commits(connection, comparison, STATUS_PROJECTION, query.limit, query.cursor)
    summaries = load_commit_summaries(connection, [comparison.divergence.upstream.repo], page.items)
    items = [CommitSchema.from_summary(summary) for summary in summaries]
    return CommitList(items=items, total=page.total, next=page.next)
