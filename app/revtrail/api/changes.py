"""The endpoints for changes."""

from flask import Blueprint
from pydantic import BaseModel, Field
from spectree import Response

from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.repositories import Repository
from revtrail.http.context import find_request_user, get_read_connection, get_repository, select_repositories
from revtrail.matching.models import Evidence
from revtrail.reviews import models
from revtrail.reviews.pulls import load_pull_match
from revtrail.reviews.queries import find_changes_by_name, load_activities, load_pull
from revtrail.search.changes import ChangeSearch
from revtrail.search.first_sync import require_index
from revtrail.summaries.changes import load_change_detail
from revtrail.summaries.schemas.activity import AccountSchema
from revtrail.summaries.schemas.changes import ChangeDetailSchema, ChangeSchema

blueprint = Blueprint("changes", __name__)


class OptionalRepositoryParams(BaseModel):
    repo: str | None = Field(None, description="Search only this repository.")


class ChangeQuery(PaginationParams, OptionalRepositoryParams):
    q: str = Field("", description="A search, such as `status:open has:unresolved`. Empty matches every change.")


class ChangeList(PageSchema):
    items: list[ChangeSchema]


class PullMatchSchema(BaseModel):
    commits: list[str] = Field(description="The commits on the branch, newest first.")
    evidence: Evidence
    differs: bool | None = Field(description="Whether a merged patch differs from the request's. Null if unknown.")


class MatchedChangeSchema(ChangeDetailSchema):
    merged_by: AccountSchema | None = Field(None, description="Null if it is not merged, or git does not record who.")
    superseded_by: int | None = Field(None, description="The pull request that its commit was merged through instead.")
    match: PullMatchSchema | None = Field(None, description="Of a merged or superseded pull request.")


@blueprint.get("/changes")
@spec.validate(resp=Response(HTTP_200=ChangeList), tags=["Changes"])
def search_changes(query: ChangeQuery) -> ChangeList:
    """Search changes

    Most recently updated first.
    """
    repos = {repo.id: repo for repo in select_repositories(query.repo)}
    require_index(repos.values())
    viewer = models.build_user_account(user) if (user := find_request_user()) else None
    search = ChangeSearch(get_read_connection(), list(repos.values()), query.q, viewer)
    page = search.fetch_page(query.limit, query.cursor)
    activities = load_activities(get_read_connection(), repos.values(), page.items, include_discussion=False)
    items = [ChangeSchema.from_change(repos[change.repo_id], change, activities[change.id]) for change in page.items]
    return ChangeList(items=items, total=page.total, next=page.next)


@blueprint.get("/changes/<name>")
@spec.validate(
    resp=Response(HTTP_200=MatchedChangeSchema),
    tags=["Changes"],
    path_parameter_descriptions={"name": "Its number, its Change-Id, or the sha of one of its commits."},
)
def get_change(name: str, query: OptionalRepositoryParams) -> MatchedChangeSchema:
    """Get one change

    With its patch sets, messages and threads.
    """
    repos = {repo.id: repo for repo in select_repositories(query.repo)}
    matches = find_changes_by_name(get_read_connection(), repos.values(), name)
    if not matches:
        raise NotFoundError(f"There is no change {name}.")
    if len(matches) > 1:
        choices = ", ".join(f"{change.number} in {repos[change.repo_id].name}" for change in matches[:10])
        raise InvalidInputError(f"{name} names several changes: {choices}. Give a number and `repo`.")
    return _build_change_detail(repos[matches[0].repo_id], matches[0])


@blueprint.get("/pulls/<int:number>")
@spec.validate(
    resp=Response(HTTP_200=MatchedChangeSchema),
    tags=["Changes"],
    path_parameter_descriptions={"number": "The number that GitHub or GitLab gave it."},
)
def get_pull(number: int, query: RepositoryParams) -> MatchedChangeSchema:
    """Get the change of a pull or merge request

    `status` is `merged` with `merged_commits`, `open`, `abandoned` with `superseded_by` where known, or `unknown`.
    """
    repo = get_repository(query.repo)
    return _build_change_detail(repo, load_pull(get_read_connection(), repo, number))


def _build_change_detail(repo: Repository, change: models.Change) -> MatchedChangeSchema:
    schema = MatchedChangeSchema.from_detail(load_change_detail(get_read_connection(), repo, change))
    if change.submitter:
        schema.merged_by = AccountSchema.from_account(change.submitter)
    if match := load_pull_match(get_read_connection(), repo, change):
        shas = [commit.sha for commit in match.commits]
        schema.match = PullMatchSchema(commits=shas, evidence=match.evidence, differs=match.differs)
        schema.superseded_by = match.superseded_by
    return schema
