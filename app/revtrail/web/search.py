"""The search page, and the suggestions of the search boxes."""

from functools import partial
from typing import Any

from flask import Blueprint, jsonify, redirect, request
from werkzeug import Response

from revtrail.errors import NotAllowedError
from revtrail.formatting import format_iso_date
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories, get_repository, select_repositories
from revtrail.resolver.models import CommitTarget
from revtrail.reviews.models import build_user_account
from revtrail.search.change_operators import CHANGE_OPERATOR_SET, is_only_for_changes
from revtrail.search.changes import ChangeSearch
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.commits import CommitSearch
from revtrail.search.free_text import InputInterpreter
from revtrail.search.grammar import QueryError, list_terms, parse_query
from revtrail.search.participant_operators import ChangeScope
from revtrail.search.suggestions import suggest_completions
from revtrail.summaries.commits import CommitRow, load_commit_rows
from revtrail.web.accounts.session import get_current_user
from revtrail.web.commit_table import build_commit_list
from revtrail.web.references import NO_LOOKUP, Lookup, look_up_reference
from revtrail.web.search_box import build_notices, open_reference, render_first_sync
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("search", __name__)

_PAGE_SIZE = 50
# A commit among this many first rows is not also offered above them.
_PROMINENT_ROW_COUNT = 3


@blueprint.get("/-/search")
def show_search() -> Response:
    text, name, cursor = request.args.get("q", "").strip(), request.args.get("repo"), request.args.get("cursor")
    repo, repos = get_repository(name) if name else None, select_repositories(name)
    if not text:
        return _render_help(repo, text)
    if response := render_first_sync(repo, repos, text):
        return response
    lookup = NO_LOOKUP if cursor else look_up_reference(repos, text)
    if response := open_reference(repo, lookup, text):
        return response
    build_search = partial(CommitSearch, get_read_connection(), repos)
    try:
        query, search = InputInterpreter(get_read_connection(), repos).build_search(text, build_search)
    except QueryError as error:
        return _handle_query_error(repo, repos, text, error, lookup)
    page = search.fetch_id_page(_PAGE_SIZE, cursor)
    rows = load_commit_rows(get_read_connection(), repos, page.items)
    lookup = _drop_listed_commits(lookup, rows[:_PROMINENT_ROW_COUNT])
    return render_page(
        "search/results.html",
        repo=repo,
        query=text,
        effective_query=query,
        page=page,
        commits=build_commit_list(repos, rows, notes=_build_date_notes(query, rows)),
        notices=build_notices(
            repos, lookup, query, COMMIT_OPERATOR_SET, build_search, is_empty=not (page.items or cursor)
        ),
        is_first_page=not cursor,
        has_other_repos=len(repos) < len(get_repositories()),
    )


def _render_help(repo: Repository | None, text: str, lookup: Lookup = NO_LOOKUP, **values: Any) -> Response:
    values = {"error": None, "operators": COMMIT_OPERATOR_SET.operators, **values}
    return render_page("search/help.html", repo=repo, query=text, lookup=lookup, **values)


def _handle_query_error(
    repo: Repository | None, repos: list[Repository], text: str, error: QueryError, lookup: Lookup
) -> Response:
    """Redirect a query about changes to their list. Otherwise show the error that is most likely the user's."""
    try:
        ChangeSearch(get_read_connection(), repos, text)
    except QueryError as change_error:
        if _is_better_error(text, change_error, error):
            error = change_error
    except NotAllowedError:  # The query is valid, and only requires a signed-in user.
        return redirect(get_urls(repo).build_change_list_url(text))
    else:
        # A mistyped branch is valid there too, but is not about changes.
        if any(is_only_for_changes(term) for term in list_terms(parse_query(text))):
            return redirect(get_urls(repo).build_change_list_url(text))
    return _render_help(repo, text, lookup, status=error.status, error=error)


def _is_better_error(text: str, change_error: QueryError, commit_error: QueryError) -> bool:
    """Return whether the commit search stopped at an operator, spelled correctly or not, that only changes have."""
    name = text[commit_error.start :].partition(":")[0]
    if COMMIT_OPERATOR_SET.find_operator(name) or not name.isalpha():
        return False
    is_misspelled = not COMMIT_OPERATOR_SET.find_similar_name(name) and CHANGE_OPERATOR_SET.find_similar_name(name)
    return bool(is_misspelled) or (change_error.start > commit_error.start and name not in COMMIT_OPERATOR_SET.hints)


def _drop_listed_commits(lookup: Lookup, rows: list[CommitRow]) -> Lookup:
    """Drop the offer of commits that are the first of `rows` anyway, unless other rows have the same subject."""
    commits = [target.commit for target in lookup.targets if isinstance(target, CommitTarget)]
    subjects = {commit.subject for commit in commits}
    listed_ids = {row.id for row in rows if row.subject in subjects}
    is_listed = len(commits) == len(lookup.targets) and listed_ids == {commit.id for commit in commits}
    return lookup._replace(targets=[]) if is_listed else lookup


def _build_date_notes(query: str, rows: list[CommitRow]) -> dict[int, str]:
    """Return the author date of each row if `query` filters by it. The date column has the commit date."""
    if not any(term.field == "authored" for term in list_terms(parse_query(query))):
        return {}
    return {row.id: f"authored {format_iso_date(row.author_time)}" for row in rows}


@blueprint.get("/-/suggest")
def list_suggestions() -> Response:
    """Complete `q`, the text before the caret. This serves the search boxes, and is not a stable API."""
    user, repos = get_current_user(), select_repositories(request.args.get("repo"))
    scope = ChangeScope(get_read_connection(), repos, build_user_account(user) if user else None)
    operator_set = CHANGE_OPERATOR_SET if request.args.get("list") == "changes" else COMMIT_OPERATOR_SET
    suggestions = suggest_completions(scope, operator_set, request.args.get("q", ""))
    return jsonify([suggestion._asdict() for suggestion in suggestions])
