"""The change lists and the dashboard."""

import re
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_plus

from flask import Blueprint, redirect, request
from werkzeug import Response

from revtrail.api.gerrit.protocol import get_raw_path, parse_int_parameter
from revtrail.errors import NotAllowedError
from revtrail.history.repositories import Repository
from revtrail.http.context import (
    get_read_connection,
    get_repositories,
    get_repository,
    get_repository_by_id,
)
from revtrail.reviews.models import (
    build_user_account,
)
from revtrail.search.change_operators import CHANGE_OPERATOR_SET
from revtrail.search.changes import ChangeSearch
from revtrail.search.free_text import InputInterpreter
from revtrail.search.grammar import QueryError
from revtrail.summaries.changes import (
    ChangeRow,
    load_change_rows,
)
from revtrail.triage.models import NextStep
from revtrail.triage.queries import TriageRow, has_recent_unknown_change, load_triage_rows
from revtrail.web.accounts.session import build_sign_in_url, get_current_user, require_user
from revtrail.web.references import NO_LOOKUP
from revtrail.web.search_box import build_notices, look_up_change_reference, open_reference, render_first_sync
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("change_lists", __name__)

PAGE_SIZE = 25
_OPEN, _MERGED, _UNKNOWN = "status:open", "status:merged", "status:unknown"
_TRIAGE_QUERIES = (_OPEN, "is:open", _UNKNOWN)
_STEP_TITLES = {
    NextStep.MERGE: "Ready to merge",
    NextStep.REVIEW: "Needs a reviewer",
    NextStep.AUTHOR: "Needs its author",
}
_QUERY_AND_OFFSET = re.compile(r"(.*?)(?:,([0-9]{1,9}))?", re.DOTALL)
_SECTION_SIZE = 10
_INCOMING_REVIEWS_QUERY = "is:open reviewer:self -owner:self"
_NO_VOTE = "label:Code-Review=0,user=self"
# (title, query, empty message). An empty section without a message is hidden.
_DASHBOARD_SECTIONS = (
    ("Waiting for me", f"{_INCOMING_REVIEWS_QUERY} {_NO_VOTE}", "Nobody is waiting for your vote."),
    ("Unpublished drafts", "has:draft", None),
    ("Mine", "is:open owner:self", "You have no open change."),
    ("Following", f"({_INCOMING_REVIEWS_QUERY} -{_NO_VOTE}) OR (is:open cc:self -owner:self)", None),
    ("Recently merged", "is:merged (owner:self OR reviewer:self OR cc:self)", "None that you took part in."),
)


class _Section(NamedTuple):
    title: str
    query: str
    rows: list[ChangeRow]
    has_more: bool
    empty_message: str | None


def search_changes(repos: list[Repository], query: str) -> ChangeSearch:
    user = get_current_user()
    return ChangeSearch(get_read_connection(), repos, query, build_user_account(user) if user else None)


@blueprint.get("/q/", strict_slashes=False)
def list_all_changes() -> Response:
    return _render_list(None, request.args.get("q", "").strip(), parse_int_parameter("S"))


@blueprint.get("/q/<path:_query>")
def show_gerrit_query(_query: str) -> Response:
    """Show the changes for a query in the path. Gerrit writes a space as `+`, and URL-encodes once or twice."""
    match = _QUERY_AND_OFFSET.fullmatch(get_raw_path().removeprefix("/q/"))
    assert match
    query = unquote(unquote_plus(match[1])).replace("\0", " ")
    return _render_list(None, query.strip(), int(match[2] or 0), is_gerrit_url=True)


@blueprint.get("/<repo:name>/+changes", strict_slashes=False)
def list_repository_changes(name: str) -> Response:
    return _render_list(get_repository(name), request.args.get("q", "").strip(), parse_int_parameter("S"))


def _render_list(repo: Repository | None, text: str, offset: int, *, is_gerrit_url: bool = False) -> Response:
    repos = [repo] if repo else list(get_repositories().values())
    if response := render_first_sync(repo, repos, text):
        return response
    lookup = NO_LOOKUP if is_gerrit_url or offset else look_up_change_reference(repos, text)
    if response := open_reference(repo, lookup, text):
        return response
    build_search = partial(search_changes, repos)
    try:
        query, search = InputInterpreter(get_read_connection(), repos).build_search(text or _OPEN, build_search)
    except QueryError as error:
        return _render_help(repo, status=error.status, query=text, error=error, lookup=lookup)
    except NotAllowedError:
        return redirect(build_sign_in_url())
    if exact_match := search.find_exact_match():
        return redirect(get_urls(get_repository_by_id(exact_match.repo_id)).build_change_url(exact_match))
    changes, has_more = search.fetch_at_offset(offset, PAGE_SIZE)
    # A repository whose changes all come from trailers never has an open change.
    if none_open := not (text or changes):
        query, search = _MERGED, search_changes(repos, _MERGED)
        changes, has_more = search.fetch_at_offset(offset, PAGE_SIZE)
    connection = get_read_connection()
    triage_rows = load_triage_rows(connection, repos, changes) if query in _TRIAGE_QUERIES else []
    has_unknown = text in ("", _OPEN) and has_recent_unknown_change(connection, repos)
    return render_page(
        "reviews/list.html",
        repo=repo,
        query=query,
        rows=[row.summary for row in triage_rows] or load_change_rows(connection, repos, changes),
        sections=_group_by_next_step(triage_rows, has_known_status=query != _UNKNOWN),
        unknown_query=_UNKNOWN if has_unknown else None,
        offset=offset,
        page_size=min(PAGE_SIZE, search.limit or PAGE_SIZE),
        has_more=has_more,
        # The total is known only on the last page: counting would cost as much as the search itself.
        total=None if has_more or (offset and not changes) else offset + len(changes),
        none_open=none_open,
        notices=build_notices(
            repos, lookup, query, CHANGE_OPERATOR_SET, build_search, is_empty=not (changes or offset)
        ),
        shows_repo=len(repos) > 1,
    )


def _group_by_next_step(rows: list[TriageRow], *, has_known_status: bool) -> list[tuple[str, list[TriageRow]]]:
    """Return the title and rows of each section. A change of unknown status is not said to need anyone."""
    if rows and not has_known_status:
        return [("Not merged; open or closed", rows)]
    sections = ((title, [row for row in rows if row.next_step is step]) for step, title in _STEP_TITLES.items())
    return [(title, section_rows) for title, section_rows in sections if section_rows]


@blueprint.get("/-/change-search")
def show_search_help() -> Response:
    name = request.args.get("repo")
    return _render_help(get_repository(name) if name else None, query="", error=None, lookup=NO_LOOKUP)


def _render_help(repo: Repository | None, **values: Any) -> Response:
    return render_page("reviews/help.html", repo=repo, operators=CHANGE_OPERATOR_SET.operators, **values)


@blueprint.get("/dashboard/self", strict_slashes=False)
@blueprint.get("/dashboard/", strict_slashes=False)
def show_dashboard() -> Response:
    require_user()
    repos = list(get_repositories().values())
    sections = []
    for title, query, empty_message in _DASHBOARD_SECTIONS:
        changes, has_more = search_changes(repos, query).fetch_at_offset(0, _SECTION_SIZE)
        if changes or empty_message:
            rows = load_change_rows(get_read_connection(), repos, changes)
            sections.append(_Section(title, query, rows, has_more, empty_message))
    return render_page("reviews/dashboard.html", sections=sections, shows_repo=len(repos) > 1)


@blueprint.get("/open", defaults={"query": _OPEN}, strict_slashes=False)
@blueprint.get("/all", defaults={"query": _MERGED}, strict_slashes=False)
def redirect_to_status_list(query: str) -> Response:
    return redirect(get_urls(None).build_change_list_url(query))


@blueprint.get("/p/<repo:name>", strict_slashes=False)
def redirect_to_project_changes(name: str) -> Response:
    return redirect(get_urls(get_repository(name)).build_change_list_url())
