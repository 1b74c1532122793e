"""The endpoint for the triage of unmerged changes."""

from typing import Literal

from flask import Blueprint
from pydantic import BaseModel, Field
from spectree import Response

from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.formatting import format_iso_time
from revtrail.http.context import get_read_connection, get_repository
from revtrail.search.changes import ChangeSearch
from revtrail.triage.models import ChangeAnalysis, NextStep
from revtrail.triage.queries import ChangeTriage, TriageRow, load_triage_rows

blueprint = Blueprint("triage", __name__)


class TriageQuery(RepositoryParams, PaginationParams):
    status: Literal["open", "unknown"] = Field("open", description="The status of the changes.")


class TriageOverlap(BaseModel):
    sha: str = Field(description="The merged commit, or the current patch set of the unmerged change.")
    pull_request: int | None
    is_merged: bool
    paths: list[str]
    is_certain: bool = Field(description="False if both edit these files, whose lines cannot be read.")


class TriageItem(BaseModel):
    number: int
    pull_request: int | None
    sha: str
    subject: str
    owner_name: str
    created: str
    next_step: NextStep
    reasons: list[str]
    dco: str | None
    tests: str
    is_analysed: bool = Field(description="If false, the remaining fields are unknown.")
    file_count: int | None
    added_line_count: int | None
    removed_line_count: int | None
    is_first_contribution: bool
    rule_violations: list[str]
    conflicting_paths: list[str] | None = Field(description="Empty if it merges cleanly, and null if that is unknown.")
    overlaps: list[TriageOverlap]


class TriageList(PageSchema):
    items: list[TriageItem]


@blueprint.get("/triage")
@spec.validate(resp=Response(HTTP_200=TriageList), tags=["Changes"])
def list_triage_items(query: TriageQuery) -> TriageList:
    """List what unmerged changes need

    Most recently updated first.
    """
    connection, repos = get_read_connection(), [get_repository(query.repo)]
    page = ChangeSearch(connection, repos, f"status:{query.status}").fetch_page(query.limit, query.cursor)
    items = [_build_item(row) for row in load_triage_rows(connection, repos, page.items)]
    return TriageList(items=items, total=page.total, next=page.next)


def _build_item(row: TriageRow) -> TriageItem:
    change, triage = row.summary.change, row.triage or ChangeTriage(ChangeAnalysis())
    overlaps = [
        TriageOverlap(sha=other.sha, pull_request=other.pull_number, is_merged=False, **overlap._asdict())
        for other, overlap in triage.change_overlaps
    ]
    overlaps += [
        TriageOverlap(sha=commit.sha, pull_request=pull_number, is_merged=True, **overlap._asdict())
        for commit, pull_number, overlap in triage.commit_overlaps
    ]
    return TriageItem(
        number=change.number,
        pull_request=change.pull_number,
        sha=change.sha,
        subject=change.subject,
        owner_name=change.owner.name,
        created=format_iso_time(change.created),
        next_step=row.next_step,
        reasons=row.reasons,
        dco=row.summary.dco,
        tests=row.summary.tests,
        is_analysed=row.triage is not None,
        file_count=triage.analysis.file_count,
        added_line_count=triage.analysis.added_line_count,
        removed_line_count=triage.analysis.removed_line_count,
        is_first_contribution=triage.analysis.is_first_contribution,
        rule_violations=triage.analysis.rule_violations,
        conflicting_paths=triage.analysis.conflicting_paths,
        overlaps=overlaps,
    )
