"""The log, as a page, JSON or a feed."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from flask import Response, request
from markupsafe import Markup

from revtrail.browse.commits import list_changed_paths, list_changes_per_commit
from revtrail.browse.log.queries import LogPage, load_log_page
from revtrail.browse.tags_and_notes import read_note
from revtrail.browse.trees import to_display_path
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import NotFoundError
from revtrail.git.command import ClientDisconnectedError
from revtrail.history.commits import Commit, find_commit, load_commits, parse_commit_message
from revtrail.history.refs import Ref, load_ref_set
from revtrail.http.context import get_read_connection
from revtrail.releases.logs import LogDifference, find_log_difference
from revtrail.shas import FULL_SHA
from revtrail.summaries.commits import CommitRow, load_commit_rows
from revtrail.web.commit_table import build_commit_list
from revtrail.web.diffs.components import FILES_PER_PAGE
from revtrail.web.formatting import linkify_message
from revtrail.web.gitiles.components import render_changed_files
from revtrail.web.gitiles.feeds import FEED_SIZE, build_feed_response
from revtrail.web.gitiles.log_options import (
    build_query_string,
    parse_page_size,
    read_filters,
    read_walk,
    render_log_form,
)
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    build_json_response,
    drop_none_values,
    parse_flag,
    select_format,
    serialize_commit,
    set_cache_headers,
    watch_client,
)

PAGE_SIZE = 100
_MAX_FAST_PAGE_SIZE = 1000
# The commits of a page share this many listed files equally, which keeps a page of 100 under 1 MB.
_MAX_LISTED_FILES = 2000
_MIN_FILES_PER_COMMIT = 5


class DetailedLogEntry(NamedTuple):
    row: CommitRow
    commit: Commit
    refs: list[Ref]
    # Names the previous path of a followed file, if this commit renamed or copied it.
    move: str | None
    message_html: Markup
    note: str | None
    files: Markup


class LogUrls(NamedTuple):
    previous: str | None
    next: str | None
    json: str
    feed: str
    # The first page by git's ancestry, and by the releases' contents.
    ancestry: str
    contents: str


def show_log(view: ResolvedRequest) -> Response:
    response_format = select_format("HTML", "JSON", "ATOM")
    difference = None
    if response_format == "HTML" and view.operator != "^!":
        difference = find_log_difference(get_read_connection(), view.repo, read_walk(view).range)
    page = _find_page(view, parse_page_size(FEED_SIZE if response_format == "ATOM" else PAGE_SIZE), difference)
    is_slow = len(page.commit_ids) > _MAX_FAST_PAGE_SIZE or "name-status" in request.args
    with acquire_slow_request_slot() if is_slow or request.args.get("pretty") == "fuller" else nullcontext():
        if response_format == "JSON":
            return set_cache_headers(view, _build_json_log(view, page))
        return _build_log_feed(view, page) if response_format == "ATOM" else _render_log_page(view, page, difference)


def _uses_release_contents(difference: LogDifference | None) -> bool:
    return bool(difference and difference.walk_range) and not parse_flag("ancestry")


def _find_page(view: ResolvedRequest, limit: int, difference: LogDifference | None) -> LogPage:
    start = None
    if start_ids := request.args.getlist("s"):
        start = find_commit(get_read_connection(), view.repo, start_ids[0])
        is_full_id = FULL_SHA.fullmatch(start_ids[0])
        if len(start_ids) > 1 or not (start or is_full_id):
            raise NotFoundError("s must be the id of one commit: the first on the page.")
        if not start:
            return LogPage()
    walk, filters = read_walk(view), read_filters()
    if difference and difference.walk_range and _uses_release_contents(difference):
        walk, filters = replace(walk, range=difference.walk_range), replace(filters, numbers=difference.numbers)
    return load_log_page(
        get_read_connection(), view.repo, walk, filters, page_size=limit, start=start, reverse=parse_flag("reverse")
    )


def _build_json_log(view: ResolvedRequest, page: LogPage) -> Response:
    commits = load_commits(get_read_connection(), [view.repo], page.commit_ids)
    if request.args.get("name-status") in ("", "1"):
        changes = list_changes_per_commit(get_read_connection(), view.repo, commits, watch_client())
        log = [serialize_commit(view.repo, commit, files) for commit, files in zip(commits, changes, strict=True)]
    else:
        log = [serialize_commit(view.repo, commit, None) for commit in commits]
    return build_json_response(drop_none_values(log=log, previous=page.previous, next=page.next))


def _build_log_feed(view: ResolvedRequest, page: LogPage) -> Response:
    title = " ".join(filter(None, [view.repo.name, view.name, to_display_path(view.path or "")]))
    page_url = view.urls.build_log_url(view.name, view.path or "") + build_query_string(format=None)
    return build_feed_response(title, page_url, [view.repo], page.commit_ids, view.url.mount)


def _render_log_page(view: ResolvedRequest, page: LogPage, difference: LogDifference | None) -> Response:
    pretty = request.args.get("pretty", "")
    rows = load_commit_rows(get_read_connection(), [view.repo], page.commit_ids)
    if pretty == "committeroneline":
        commits = load_commits(get_read_connection(), [view.repo], page.commit_ids)
        rows = list(map(_replace_author_with_committer, rows, commits, strict=True))
    notes = {
        commit_id: f"{'Renamed' if move.type == 'rename' else 'Copied'} from {move.old_label}"
        for commit_id, move in page.moves.items()
    }
    entries = _build_full_entries(view, rows, notes, pretty) if pretty in ("full", "fuller") else None
    keeps_ancestry = bool(difference and difference.walk_range) and not _uses_release_contents(difference)
    return view.render_page(
        "gitiles/log.html",
        commits=None if entries else build_commit_list([view.repo], rows, view.url.mount, notes),
        entries=entries,
        pretty=pretty,
        form=render_log_form(has_path=bool(view.path), keeps_ancestry=keeps_ancestry),
        difference=difference,
        uses_release_contents=_uses_release_contents(difference),
        log_urls=_build_log_urls(view, page),
    )


def _build_log_urls(view: ResolvedRequest, page: LogPage) -> LogUrls:
    log_url = view.urls.build_log_url(view.name, view.path or "")
    previous = log_url + build_query_string(s=None if page.previous_is_first else page.previous)
    return LogUrls(
        previous=previous if page.previous else None,
        next=log_url + build_query_string(s=page.next) if page.next else None,
        json=log_url + build_query_string(format="JSON"),
        feed=log_url + build_query_string(format="ATOM", s=None, pretty=None, reverse=None),
        ancestry=log_url + build_query_string(s=None, ancestry="1"),
        contents=log_url + build_query_string(s=None, ancestry=None),
    )


def _replace_author_with_committer(row: CommitRow, commit: Commit) -> CommitRow:
    return row._replace(author_name=commit.committer_name)


def _build_full_entries(
    view: ResolvedRequest, rows: list[CommitRow], moves: dict[int, str], pretty: str
) -> list[DetailedLogEntry]:
    connection, repo, is_fuller = get_read_connection(), view.repo, pretty == "fuller"
    commits = load_commits(connection, [repo], [row.id for row in rows])
    file_lists = _render_file_lists(view, commits) if is_fuller else [Markup()] * len(rows)
    labels = load_ref_set(get_read_connection(), repo).labels
    return [
        DetailedLogEntry(
            row,
            commit,
            labels.get(commit.sha, []),
            moves.get(commit.id),
            linkify_message(commit.message, parse_commit_message(repo, commit), view.urls),
            read_note(repo.git, repo.notes, commit.sha),
            files,
        )
        for row, commit, files in zip(rows, commits, file_lists, strict=True)
    ]


def _render_file_lists(view: ResolvedRequest, commits: list[Commit]) -> Iterator[Markup]:
    limit = min(max(_MAX_LISTED_FILES // (len(commits) or 1), _MIN_FILES_PER_COMMIT), FILES_PER_PAGE)
    is_disconnected = watch_client()
    for commit in commits:
        if is_disconnected():
            raise ClientDisconnectedError
        # A rename is two paths, so a commit with more than twice `limit` is not listed completely in any case.
        listing = list_changed_paths(get_read_connection(), view.repo, commit, limit, max_rename_paths=2 * limit)
        yield render_changed_files(view.urls, commit, listing, limit)
