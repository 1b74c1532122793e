"""The steps that both search boxes share: opening references, reading pasted text, and explaining no matches."""

from collections.abc import Callable
from typing import NamedTuple

from flask import redirect
from werkzeug import Response

from revtrail.history.repositories import Repository, load_sync_statuses
from revtrail.http.context import get_read_connection
from revtrail.reviews.queries import find_changes_by_name
from revtrail.search.changes import ChangeSearch
from revtrail.search.commit_operators import MIN_BARE_ID_LENGTH
from revtrail.search.commits import CommitSearch
from revtrail.search.compiler import OperatorSet, QueryContext
from revtrail.search.diagnosis import EmptyTerm, find_empty_terms, suggest_keyword_query
from revtrail.search.first_sync import has_no_index, list_unindexed
from revtrail.web.references import NO_LOOKUP, Lookup, build_target_url, look_up_reference
from revtrail.web.templating import render_page


class SearchNotices(NamedTuple):
    """What `search/_notices.html` shows with the results."""

    lookup: Lookup
    unindexed_repos: list[Repository]
    # The query with `OR` for `or`.
    keyword_query: str | None
    empty_terms: list[EmptyTerm]


def render_first_sync(repo: Repository | None, repos: list[Repository], text: str) -> Response | None:
    """Return the progress page if none of `repos` can be searched yet. It reloads when the sync ends."""
    if not has_no_index(repos):
        return None
    sync = load_sync_statuses(get_read_connection())[repos[0].id]
    return render_page("first_sync.html", status=503, repo=repo or repos[0], sync=sync, query=text)


def look_up_change_reference(repos: list[Repository], text: str) -> Lookup:
    """Resolve `text` for a list of changes. As in Gerrit, a bare sha or Change-Id there means its change."""
    is_commit_id = len(text) >= MIN_BARE_ID_LENGTH and not text.isdigit()
    if is_commit_id and find_changes_by_name(get_read_connection(), repos, text):
        return NO_LOOKUP
    return look_up_reference(repos, text)


def open_reference(repo: Repository | None, lookup: Lookup, text: str) -> Response | None:
    """Redirect to the exact target of `lookup`, or offer a choice if it has several."""
    if not lookup.is_exact:
        return None
    if len(lookup.targets) == 1:
        return redirect(build_target_url(lookup.targets[0]))
    return render_page("search/choices.html", repo=repo, query=text, links=lookup.links)


def build_notices(
    repos: list[Repository],
    lookup: Lookup,
    query: str,
    operator_set: OperatorSet,
    build_search: Callable[[str], CommitSearch | ChangeSearch],
    *,
    is_empty: bool,
) -> SearchNotices:
    """Build the notices for the valid `query`. `build_search` searches the same list."""
    needs_diagnosis = is_empty and not lookup.targets and not lookup.missing_message
    scope = QueryContext(get_read_connection(), repos)
    empty_terms = (
        find_empty_terms(scope, query, operator_set, lambda other: build_search(other).has_matches())
        if needs_diagnosis
        else []
    )
    return SearchNotices(lookup, list_unindexed(repos), suggest_keyword_query(query), empty_terms)
