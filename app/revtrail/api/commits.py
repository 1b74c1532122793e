"""The endpoints for commits."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import flask
from flask import Blueprint
from pydantic import Field
from spectree import Response
from sqlalchemy import Connection

from revtrail.api.exports import build_export_response
from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.history.commits import load_changed_paths
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import get_read_connection, get_repository, select_repositories
from revtrail.search.commits import CommitSearch
from revtrail.search.first_sync import require_index
from revtrail.summaries.commits import STATUS_PROJECTION, load_commit_detail, load_commit_summaries
from revtrail.summaries.csv_export import stream_commits_csv
from revtrail.summaries.schemas.commit_details import CommitDetailSchema
from revtrail.summaries.schemas.commits import CommitSchema

blueprint = Blueprint("commits", __name__)


class CommitQuery(PaginationParams):
    q: str = Field(default="", description="A search, such as `branch:main dco:fail`. Empty matches every commit.")
    repo: str | None = Field(default=None, description="Search only this repository.")
    format: Literal["json", "csv"] = Field(default="json", description="`csv` returns every match, without paging.")


class CommitList(PageSchema):
    items: list[CommitSchema]


@blueprint.get("/commits")
@spec.validate(resp=Response(HTTP_200=CommitList), tags=["Commits"])
def search_commits(query: CommitQuery) -> CommitList | flask.Response:
    """Search commits

    Newest first, and never a commit before its descendants.
    """
    repos = select_repositories(query.repo)
    require_index(repos)
    search = CommitSearch(get_read_connection(), repos, query.q)
    if query.format == "csv":
        write_export = partial(_stream_csv, query.q, {repo.id for repo in repos})
        return build_export_response(write_export, "commits.csv", "text/csv")
    page = search.fetch_page(STATUS_PROJECTION, query.limit, query.cursor)
    summaries = load_commit_summaries(get_read_connection(), repos, page.items)
    items = [CommitSchema.from_summary(summary) for summary in summaries]
    return CommitList(items=items, total=page.total, next=page.next)


def _stream_csv(
    query: str, repo_ids: set[int], connection: Connection, all_repos: dict[str, Repository]
) -> Iterator[bytes]:
    repos = [repo for repo in all_repos.values() if repo.id in repo_ids]
    batches = CommitSearch(connection, repos, query).iter_batches(STATUS_PROJECTION)
    return map(str.encode, stream_commits_csv(load_commit_summaries(connection, repos, batch) for batch in batches))


@blueprint.get("/commits/<path:rev>")
@spec.validate(
    resp=Response(HTTP_200=CommitDetailSchema),
    tags=["Commits"],
    path_parameter_descriptions={"rev": "A sha or sha prefix, a branch or a tag, with any `^N` or `~N`."},
)
def get_commit(rev: str, query: RepositoryParams) -> CommitDetailSchema:
    """Get one commit

    With the branches and tags that contain it, its paths, and the commits related to it.
    """
    repo, connection = get_repository(query.repo), get_read_connection()
    commit = resolve_revision(connection, repo, rev).commit
    detail = load_commit_detail(connection, repo, commit)
    return CommitDetailSchema.from_detail(detail, list(load_changed_paths(connection, commit)))
