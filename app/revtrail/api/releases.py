"""The endpoints for releases and their notes."""

from typing import Literal, Self

import flask
from flask import Blueprint, request
from pydantic import BaseModel, Field, RootModel
from spectree import Response

from revtrail.api.openapi import PageSchema, PaginatedRepositoryParams, RepositoryParams, spec
from revtrail.api.release_lookup import look_up_reference
from revtrail.formatting import format_iso_time
from revtrail.http.context import get_read_connection, get_repository
from revtrail.pagination import paginate_items
from revtrail.release_notes.markdown import format_markdown
from revtrail.release_notes.membership import Membership
from revtrail.release_notes.models import ReleaseNotes
from revtrail.release_notes.regressions import Regression, list_known_regressions
from revtrail.release_notes.services import build_notes
from revtrail.releases.models import BaseEvidence, Release
from revtrail.releases.queries import get_release, list_releases

blueprint = Blueprint("releases", __name__)


class ReleaseSchema(BaseModel):
    tag: str
    sha: str = Field(description="The tagged commit.")
    date: str
    prerelease: bool
    base: str | None = Field(description="The commit of the tracked branch that it was cut from. Null if unknown.")
    base_evidence: BaseEvidence
    previous: str | None = Field(description="The tag of the release that it follows.")
    range: str | None = Field(description="What it adds, for `/audit` and `/notes`. Null if unknown.")
    commit_count: int | None = Field(description="The size of `range`.")

    @classmethod
    def from_release(cls, release: Release, **extra_fields: object) -> Self:
        fields = {
            "tag": release.tag,
            "sha": release.sha,
            "date": format_iso_time(release.time),
            "prerelease": release.is_prerelease,
            "base": release.base,
            "base_evidence": release.base_evidence,
            "previous": release.previous,
            "range": release.range_text,
            "commit_count": release.commit_count,
        }
        return cls.model_validate(fields | extra_fields)


class ReleaseList(PageSchema):
    items: list[ReleaseSchema]


class BackportSchema(BaseModel):
    sha: str = Field(description="The commit on the tracked branch.")
    matched_by: str
    copy_sha: str | None = Field(description="Its copy on the release branch. Null in a snapshot.")


class KnownRegressionSchema(BaseModel):
    sha: str = Field(description="The commit that caused it.")
    subject: str
    fix_sha: str
    fix_subject: str
    implied: bool = Field(description="The fix describes the commit as the cause, without a `Fixes:` or the like.")
    introduced_in: str | None
    fixed_in: str | None = Field(description="Null if no later release has the fix.")

    @classmethod
    def from_regression(cls, regression: Regression) -> Self:
        reference = regression.reference
        return cls(
            sha=reference.target_sha,
            subject=reference.target_subject,
            fix_sha=reference.sha,
            fix_subject=reference.subject,
            implied=regression.is_implied,
            introduced_in=regression.introduced_in.tag if regression.introduced_in else None,
            fixed_in=regression.fixed_in.tag if regression.fixed_in else None,
        )


class ReleaseDetailSchema(ReleaseSchema):
    base_explanation: str
    backports: list[BackportSchema]
    omissions: list[str] = Field(description="The ancestors of `base` that the release lacks.")
    known_regressions: list[KnownRegressionSchema]


class NotesQuery(RepositoryParams):
    range: str = Field(default="HEAD", description="`A..B`, or a revision for what it adds to the release before it.")
    format: Literal["json", "markdown"] = "json"


class NotesSchema(RootModel[ReleaseNotes]):
    pass


class ReleaseLookupQuery(RepositoryParams):
    q: str = Field(min_length=1, description="A sha, a Change-Id, a review's URL, a pull request or a ticket.")
    release: str | None = Field(default=None, description="By default the latest release.")


class MembershipList(BaseModel):
    items: list[Membership] = Field(description="One for each commit, change or ticket that `q` names.")


@blueprint.get("/releases")
@spec.validate(resp=Response(HTTP_200=ReleaseList), tags=["Releases"])
def get_releases(query: PaginatedRepositoryParams) -> ReleaseList:
    """List releases

    Newest first.
    """
    releases = list_releases(get_read_connection(), get_repository(query.repo))
    return ReleaseList.from_page(paginate_items(releases, query.limit, query.cursor), ReleaseSchema.from_release)


@blueprint.get("/releases/<path:tag>")
@spec.validate(
    resp=Response(HTTP_200=ReleaseDetailSchema),
    tags=["Releases"],
    path_parameter_descriptions={"tag": "Such as v53.0.0."},
)
def get_release_detail(tag: str, query: RepositoryParams) -> ReleaseDetailSchema:
    """Get one release

    With its backports, omissions and known regressions.
    """
    connection, repo = get_read_connection(), get_repository(query.repo)
    release = get_release(connection, repo, tag)
    return ReleaseDetailSchema.from_release(
        release,
        base_explanation=release.contents.explanation,
        backports=[
            BackportSchema(sha=backport.sha, matched_by=backport.matched_by, copy_sha=backport.copy)
            for backport in release.contents.backports.values()
        ],
        omissions=list(release.contents.omissions.values()),
        known_regressions=list(
            map(KnownRegressionSchema.from_regression, list_known_regressions(connection, repo, release))
        ),
    )


@blueprint.get("/release-lookup")
@spec.validate(resp=Response(HTTP_200=MembershipList), tags=["Releases"])
def look_up_in_release(query: ReleaseLookupQuery) -> MembershipList:
    """Check whether a release contains a change

    Yes, no or unknown, and from which release on. Returns 404 if `q` names nothing.
    """
    repo = get_repository(query.repo)
    return MembershipList(items=look_up_reference(get_read_connection(), repo, query.q, query.release))


@blueprint.get("/notes")
@spec.validate(resp=Response(HTTP_200=NotesSchema), tags=["Releases"])
def get_notes(query: NotesQuery) -> NotesSchema | flask.Response:
    """Get release notes

    Of a release or any range; by default, of the unreleased commits. Returns 409 if its commits are unknown.
    """
    notes = build_notes(get_read_connection(), get_repository(query.repo), query.range)
    if query.format == "markdown":
        return flask.Response(format_markdown(notes, request.root_url), mimetype="text/markdown")
    return NotesSchema.model_construct(notes)
