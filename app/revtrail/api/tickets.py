"""The endpoints for tickets."""

from flask import Blueprint
from pydantic import BaseModel, Field
from spectree import Response

from revtrail.api.openapi import PageSchema, PaginatedRepositoryParams, PaginationParams, RepositoryParams, spec
from revtrail.formatting import format_iso_time
from revtrail.http.context import get_read_connection, get_repository
from revtrail.messages.tickets import Relation
from revtrail.pagination import paginate_items
from revtrail.releases.schemas import ReleaseStatusSchema
from revtrail.search.commits import CommitCount
from revtrail.summaries.commits import load_commit_rows
from revtrail.tickets.queries import list_tickets, load_ticket
from revtrail.tickets.status import State

blueprint = Blueprint("tickets", __name__)


class TicketsQuery(RepositoryParams, PaginationParams):
    q: str = Field(default="", description="Only tickets that these commits reference, as in `range:v23.08..main`.")
    state: State | None = Field(default=None, description="Only tickets in this state on the tracked branch.")


class TicketSummarySchema(BaseModel):
    key: str
    state: State = Field(description="On the tracked branch.")
    commits: CommitCount


class TicketList(PageSchema):
    items: list[TicketSummarySchema]


class TicketCommitSchema(BaseModel):
    sha: str
    subject: str
    author_name: str
    author_time: str
    relation: Relation
    reverted_by: list[str]


class RefGroupSchema(BaseModel):
    branches: list[str]
    tags: list[str] = Field(description="Oldest first.")
    state: State
    commits: CommitCount
    changes: int


class TicketDetailSchema(PageSchema, TicketSummarySchema):
    tracker_url: str | None
    changes: int = Field(description="Commits that share a Change-Id count once.")
    first_release: str | None = Field(description="The first release in which it is resolved.")
    release_status: ReleaseStatusSchema | None = Field(description="That of its last full or partial fix.")
    holders: list[RefGroupSchema] = Field(description="Refs that contain the same commits of the ticket are grouped.")
    items: list[TicketCommitSchema] = Field(description="Oldest first.")


@blueprint.get("/tickets")
@spec.validate(resp=Response(HTTP_200=TicketList), tags=["Tickets"])
def get_tickets(query: TicketsQuery) -> TicketList:
    """List tickets

    Most recently active first.
    """
    repo = get_repository(query.repo)
    page = list_tickets(get_read_connection(), repo, query.q, query.state, query.limit, query.cursor)
    items = [TicketSummarySchema(key=ticket.key, state=ticket.state, commits=ticket.commits) for ticket in page.items]
    return TicketList(items=items, total=page.total, next=page.next)


@blueprint.get("/tickets/<path:key>")
@spec.validate(
    resp=Response(HTTP_200=TicketDetailSchema),
    tags=["Tickets"],
    path_parameter_descriptions={"key": "Such as COMPMID-4003, or #1303 with the # encoded as %23."},
)
def get_ticket(key: str, query: PaginatedRepositoryParams) -> TicketDetailSchema:
    """Get one ticket

    With its commits in order, and the branches and tags that contain them.
    """
    repo = get_repository(query.repo)
    ticket = load_ticket(get_read_connection(), repo, key)
    page = paginate_items(ticket.ticket_commits, query.limit, query.cursor)
    rows = load_commit_rows(get_read_connection(), [repo], [ticket_commit.id for ticket_commit in page.items])
    items = [
        TicketCommitSchema(
            sha=row.sha,
            subject=row.subject,
            author_name=row.author_name,
            author_time=format_iso_time(row.author_time, row.author_offset),
            relation=ticket_commit.relation,
            reverted_by=[revert.sha for revert in ticket.reverts if revert.target_id == ticket_commit.id],
        )
        for ticket_commit, row in zip(page.items, rows, strict=True)
    ]
    ref_groups = [
        RefGroupSchema(
            branches=[ref.short_name for ref in group.refs if not ref.is_tag],
            tags=[ref.short_name for ref in group.refs if ref.is_tag],
            state=group.state,
            commits=group.commits,
            changes=group.change_count,
        )
        for group in ticket.ref_groups
    ]
    return TicketDetailSchema(
        key=ticket.key,
        state=ticket.state,
        commits=ticket.commits,
        tracker_url=ticket.tracker_url,
        changes=ticket.change_count,
        first_release=ticket.first_release.tag if ticket.first_release else None,
        release_status=ReleaseStatusSchema.from_status(ticket.release_status),
        holders=ref_groups,
        items=items,
        total=page.total,
        next=page.next,
    )
