"""The list of tickets, and a ticket's page."""

import re

from flask import Blueprint, redirect, request
from werkzeug import Response

from revtrail.history.refs import load_ref_set
from revtrail.history.reverts import find_effective_reverts
from revtrail.http.context import get_read_connection, get_repository
from revtrail.messages.issues import normalize_ticket_key
from revtrail.pagination import Page, paginate_items
from revtrail.search.grammar import QueryError
from revtrail.shas import abbreviate_sha
from revtrail.summaries.commits import load_commit_rows
from revtrail.tickets.queries import list_tickets, load_ticket
from revtrail.tickets.status import load_ticket_commits
from revtrail.web.commit_table import build_commit_list
from revtrail.web.components import render_badge
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("tickets", __name__)

_PAGE_SIZE = 50
_COMMIT_PAGE_SIZE = 100
_BADGES = {
    "resolved": render_badge("success", "resolved", "The last commit to make a claim says that it resolves the ticket"),
    "partial": render_badge("warning", "partial", "The last commit to make a claim says that it resolves a part"),
    "reverted": render_badge("danger", "reverted", "Every commit that resolved it, or a part, was reverted"),
    "mentioned": render_badge("unverified", "mentioned", "Commits name it, and none says that it resolves it"),
    "unmerged": render_badge("none", "unmerged", "None of its commits is on the tracked branch"),
}
_RELATION_LABELS = {"resolves": "resolves it", "partial": "resolves a part", "mentions": "mentions it"}


@blueprint.get("/<repo:name>/+tickets")
def show_tickets(name: str) -> Response:
    repo, args = get_repository(name), request.args
    text, state = args.get("q", "").strip(), args.get("state") or None
    key = normalize_ticket_key(text, repo.issue_project)
    if re.fullmatch(r"(?:\w+-|[\w./-]*#)[0-9]+", key) and load_ticket_commits(get_read_connection(), repo, [key]):
        return redirect(get_urls(repo).build_ticket_url(key))
    error = None
    try:
        page = list_tickets(get_read_connection(), repo, text, state, _PAGE_SIZE, args.get("cursor"))
    except QueryError as query_error:
        page, error = Page([], 0, None), query_error
    return render_page(
        "tickets/list.html",
        status=error.status if error else 200,
        repo=repo,
        page=page,
        error=error,
        text=text,
        state=state,
        badges=_BADGES,
        tracked=load_ref_set(get_read_connection(), repo).tracked,
        is_first_page="cursor" not in args,
    )


@blueprint.get("/<repo:name>/+ticket/<path:key>")
def show_ticket(name: str, key: str) -> Response:
    repo = get_repository(name)
    ticket, refs = load_ticket(get_read_connection(), repo, key), load_ref_set(get_read_connection(), repo)
    page = paginate_items(ticket.ticket_commits, _COMMIT_PAGE_SIZE, request.args.get("cursor"))
    effective_reverts = find_effective_reverts(ticket.reverts, refs.merged_numbers)
    notes = {}
    for step in page.items:
        note_parts = [_RELATION_LABELS[step.relation]]
        if revert := effective_reverts.get(step.sha):
            note_parts.append(f"reverted by {abbreviate_sha(revert.sha)}")
        if refs.tracked and step.number not in refs.merged_numbers:
            note_parts.append(f"not on {refs.tracked.short_name}")
        notes[step.id] = " · ".join(note_parts)
    return render_page(
        "tickets/ticket.html",
        repo=repo,
        ticket=ticket,
        page=page,
        commits=build_commit_list([repo], load_commit_rows(get_read_connection(), [repo], list(notes)), notes=notes),
        badges=_BADGES,
        tracked=refs.tracked,
        is_first_page="cursor" not in request.args,
    )
