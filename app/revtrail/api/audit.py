"""The endpoints for release audits, waivers and snapshot mappings."""

from collections.abc import Iterator
from typing import Literal

import flask
from flask import Blueprint
from pydantic import BaseModel, ConfigDict, Field
from spectree import Response
from sqlalchemy import Connection

from revtrail.accounts.services import Role
from revtrail.api.exports import build_export_response
from revtrail.api.openapi import TOKEN_SECURITY, PageSchema, PaginatedRepositoryParams, RepositoryParams, spec
from revtrail.audit.exports import MEDIA_TYPES, build_export_file_name, export_audit
from revtrail.audit.models import REQUIREMENTS, Requirement
from revtrail.audit.schemas import (
    AuditedCommitSchema,
    AuditSummary,
    FormerMappingSchema,
    SnapshotCandidate,
    SnapshotSchema,
    WaiverSchema,
)
from revtrail.audit.services import Audit
from revtrail.audit.totals import FINDING_STATUSES, FindingStatus
from revtrail.audit.waivers import record_withdrawal, waive_findings
from revtrail.db.database import Database
from revtrail.history.repositories import Repository, choose_repository
from revtrail.http.auth import authenticate_bearer
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repository
from revtrail.pagination import paginate_items
from revtrail.releases.mappings import list_former_mappings, list_snapshots, map_by_name, unmap_snapshot
from revtrail.releases.ranges import resolve_range
from revtrail.releases.similarity import suggest_development_commits
from revtrail.waivers.queries import list_waivers

blueprint = Blueprint("audit", __name__)

_START_POINT_DESCRIPTION = "A revision or a date: `{}` applies only to later commits."
_TAG_DESCRIPTIONS = {"tag": "The snapshot: a tag, or any other name of its commit."}


class AuditQuery(PaginatedRepositoryParams):
    range: str = Field(default="HEAD", description="`A..B`, or a revision with all its history.")
    require: list[str] = Field(
        default=[], description="Any of `dco,review,tests`, repeated or with commas. By default all three."
    )
    dco_since: str | None = Field(default=None, description=_START_POINT_DESCRIPTION.format("dco"))
    review_since: str | None = Field(default=None, description=_START_POINT_DESCRIPTION.format("review"))
    tests_since: str | None = Field(default=None, description=_START_POINT_DESCRIPTION.format("tests"))
    standing: FindingStatus | None = Field(default=None, description="List only these commits. Not for exports.")
    format: Literal["json", "csv", "html"] = Field(default="json", description="`csv` and `html` are always exports.")
    export: bool = Field(default=False, description="Returns a file with every commit, without paging.")

    def build_audit(self, database: Database, connection: Connection, repo: Repository) -> Audit:
        since = {"dco": self.dco_since, "review": self.review_since, "tests": self.tests_since}
        return Audit(database, connection, resolve_range(connection, repo, self.range), self.require, since)


class AuditReport(PageSchema, AuditSummary):
    items: list[AuditedCommitSchema]


@blueprint.get("/audit")
@spec.validate(resp=Response(HTTP_200=AuditReport), tags=["Audits"])
def get_audit(query: AuditQuery) -> AuditReport | flask.Response:
    """Audit a range

    Is each commit signed off, reviewed by someone else, and tested? Open findings come first, then waived ones.
    A range whose ends have no common history returns 409.
    """
    database = get_app_state().database
    audit = query.build_audit(database, get_read_connection(), get_repository(query.repo))

    def write_export(connection: Connection, repos: dict[str, Repository]) -> Iterator[bytes]:
        return export_audit(query.build_audit(database, connection, choose_repository(repos, query.repo)), query.format)

    if query.export or query.format != "json":
        file_name = build_export_file_name(audit, query.format)
        return build_export_response(write_export, file_name, MEDIA_TYPES[query.format])
    page = audit.get_page(query.limit, query.cursor, [query.standing] if query.standing else FINDING_STATUSES)
    items = [AuditedCommitSchema.from_commit(commit) for commit in page.items]
    return AuditReport.from_audit(audit, items=items, total=page.total, next=page.next)


class WaiverList(PageSchema):
    items: list[WaiverSchema]


class NewWaiver(BaseModel):
    # A misspelled `require` would otherwise waive all findings.
    model_config = ConfigDict(extra="forbid")

    target: str = Field(pattern=r"^[^\x00]+$", description="One commit, or a range `A..B`.")
    reason: str
    require: list[Requirement] = Field(default=[], description="Waive findings under these only. By default all.")
    since: str | None = Field(
        default=None, pattern=r"^[^\x00]+$", description="An audit's start point: only later commits are covered."
    )


@blueprint.get("/waivers")
@spec.validate(resp=Response(HTTP_200=WaiverList), tags=["Audits"])
def get_waivers(query: PaginatedRepositoryParams) -> WaiverList:
    """List waivers

    Oldest first, the withdrawn ones included.
    """
    page = paginate_items(list_waivers(get_read_connection(), get_repository(query.repo)), query.limit, query.cursor)
    return WaiverList.from_page(page, WaiverSchema.from_waiver)


@blueprint.post("/waivers")
@spec.validate(resp=Response(HTTP_201=WaiverSchema), tags=["Audits"], security=TOKEN_SECURITY)
def add_waiver(query: RepositoryParams, json: NewWaiver) -> tuple[WaiverSchema, int]:
    """Waive findings

    Requires the maintainer role. It covers the kinds of finding now open in the target, and changes no verdict.
    """
    user, repo = authenticate_bearer(), get_repository(query.repo)
    user.require_role("waive findings", Role.MAINTAINER)
    close_read_connection()
    since: dict[str, str | None] = dict.fromkeys(REQUIREMENTS, json.since)
    [waiver] = waive_findings(
        get_app_state().database, repo, json.target, json.require, json.reason, user.name, since=since
    )
    return WaiverSchema.from_waiver(waiver), 201


@blueprint.delete("/waivers/<int:waiver_id>")
@spec.validate(
    resp=Response(HTTP_200=WaiverSchema),
    tags=["Audits"],
    security=TOKEN_SECURITY,
    path_parameter_descriptions={"waiver_id": "The waiver's id."},
)
def withdraw_waiver(waiver_id: int, query: RepositoryParams) -> WaiverSchema:
    """Withdraw a waiver

    Requires the maintainer role. Its findings are open again, and it stays on record.
    """
    user, repo = authenticate_bearer(), get_repository(query.repo)
    user.require_role("withdraw a waiver", Role.MAINTAINER)
    close_read_connection()
    return WaiverSchema.from_waiver(record_withdrawal(get_app_state().database, repo, waiver_id, user.name))


class SnapshotList(PageSchema):
    items: list[SnapshotSchema]
    former: list[FormerMappingSchema] = Field(description="Mappings that were removed or replaced, the latest first.")


class ForkParams(RepositoryParams):
    fork: str | None = Field(default=None, description="The repository that has the tag, if it is not `repo`.")


class CandidateQuery(ForkParams):
    tag: str = Field(description=_TAG_DESCRIPTIONS["tag"])
    branch: str | None = Field(default=None, description="The branch to search. By default the tracked branch.")


class CandidateList(PageSchema):
    items: list[SnapshotCandidate]


class NewMapping(BaseModel):
    commit: str = Field(pattern=r"^[^\x00]+$", description="The development commit, in `repo`.")


@blueprint.get("/snapshots")
@spec.validate(resp=Response(HTTP_200=SnapshotList), tags=["Audits"])
def get_snapshots(query: PaginatedRepositoryParams) -> SnapshotList:
    """List snapshots

    Mapped snapshots, then the other tags that share no history with the tracked branch.
    """
    repo = get_repository(query.repo)
    page = paginate_items(list_snapshots(get_read_connection(), repo), query.limit, query.cursor)
    former = map(FormerMappingSchema.from_former_mapping, list_former_mappings(get_read_connection(), repo))
    return SnapshotList.from_page(page, SnapshotSchema.from_snapshot, former=list(former))


@blueprint.get("/snapshot-candidates")
@spec.validate(resp=Response(HTTP_200=CandidateList), tags=["Audits"])
def get_candidates(query: CandidateQuery) -> CandidateList:
    """Suggest a snapshot's development commit

    The commits whose trees differ from the snapshot in the fewest files, closest first.
    """
    repo = get_repository(query.repo)
    snapshot_repo = get_repository(query.fork or repo.name)
    _, candidates = suggest_development_commits(get_read_connection(), repo, snapshot_repo, query.tag, query.branch)
    items = [SnapshotCandidate.from_candidate(candidate) for candidate in candidates]
    return CandidateList(items=items, total=len(items), next=None)


@blueprint.put("/snapshots/<path:tag>")
@spec.validate(
    resp=Response(HTTP_200=SnapshotSchema),
    tags=["Audits"],
    security=TOKEN_SECURITY,
    path_parameter_descriptions=_TAG_DESCRIPTIONS,
)
def put_mapping(tag: str, query: ForkParams, json: NewMapping) -> SnapshotSchema:
    """Map a snapshot

    Requires the maintainer role. It replaces an earlier mapping. Audits and comparisons use it from then on.
    """
    user, repo = authenticate_bearer(), get_repository(query.repo)
    user.require_role("map a snapshot", Role.MAINTAINER)
    snapshot_repo = get_repository(query.fork or repo.name)
    close_read_connection()
    mapping = map_by_name(get_app_state().database, repo, snapshot_repo, tag, json.commit, user.name)
    return SnapshotSchema.from_mapping(mapping)


@blueprint.delete("/snapshots/<path:tag>")
@spec.validate(
    resp=Response("HTTP_204"), tags=["Audits"], security=TOKEN_SECURITY, path_parameter_descriptions=_TAG_DESCRIPTIONS
)
def delete_mapping(tag: str, query: RepositoryParams) -> tuple[str, int]:
    """Unmap a snapshot

    Requires the maintainer role.
    """
    user, repo = authenticate_bearer(), get_repository(query.repo)
    user.require_role("unmap a snapshot", Role.MAINTAINER)
    close_read_connection()
    with get_app_state().database.open_transaction() as connection:
        unmap_snapshot(connection, repo, tag, user.name)
    return "", 204
