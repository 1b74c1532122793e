"""The diff page, its text formats, and the fragments that its script requests."""

import base64
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import IO

from flask import Response, jsonify, request, send_file

from revtrail.browse.commits import has_rename_candidates
from revtrail.browse.diffs.file_diff import MAX_DIFF_LINES, MAX_PAGE_FILES, read_text_lines
from revtrail.browse.diffs.hunks import Gap, expand_gap
from revtrail.browse.diffs.patches import build_commit_patch, build_text_diff
from revtrail.browse.highlight import highlight_blob
from revtrail.browse.trees import TreeEntry, find_entry, to_display_path
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.git.diff_prefetch import prefetch_diff
from revtrail.history.commits import Commit, load_changed_paths, parse_commit_message
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Revision, find_revision, resolve_revision
from revtrail.http.context import close_read_connection, get_read_connection
from revtrail.shas import CANONICAL_SHA, abbreviate_sha
from revtrail.web.diffs.components import Comparison, render_diff, render_file
from revtrail.web.diffs.options import DiffOptions, parse_int_parameter
from revtrail.web.diffs.rows import EXPAND_LINE_COUNT
from revtrail.web.formatting import linkify_message
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.urls import ParsedUrl
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

# A multiple of three, so that only the last base64 chunk needs padding.
_BASE64_CHUNK_BYTES = 3 * 16_384
_CACHE_HEADERS = {"Cache-Control": "private, max-age=7200"}


def show_diff(view: ResolvedRequest) -> Response:
    repo, old, new, path = view.repo, view.old, view.revision, view.path or ""
    commit, urls, base = new.commit, view.urls, old.commit if old else None
    can_prefetch = not path and _is_prefetchable(base, commit)
    close_read_connection()
    if not view.has_path_on_either_side():
        names = " or ".join(side.name for side in (old, new) if side)
        raise NotFoundError(f"There is no “{to_display_path(path)}” in {names}.")
    # True for a commit against one of its parents, or for a root commit against the empty tree.
    is_commit = old.commit.sha in commit.parent_shas if old else not commit.parent_shas
    comparison = _build_comparison(repo, base, commit, path)

    def build_path_url(filter_path: str) -> str:
        return urls.build_command_url(view.url.command or "", view.name, filter_path)

    # Git computes the diff while the top of the page is rendered.
    prefetch = prefetch_diff(repo.git, comparison.old_tree, commit.tree) if can_prefetch else nullcontext(lambda: None)
    with prefetch as wait_for_prefetch:
        message = parse_commit_message(repo, commit) if is_commit else None
        return render_page(
            "diffs/page.html",
            repo=repo,
            urls=urls,
            old=old,
            new=new,
            commit=commit,
            path=path,
            build_path_url=build_path_url,
            tab_revision=view.tab_revision,
            is_commit=is_commit,
            message_html=None if message is None else linkify_message(commit.message, message, urls),
            render_diff=lambda: render_diff(
                comparison, urls, prefetched_diff=wait_for_prefetch(), build_path_url=build_path_url
            ),
        )


def _is_prefetchable(base: Commit | None, commit: Commit) -> bool:
    """Return whether this is the complete diff of a non-merge commit with few files and no possible rename."""
    options = DiffOptions.from_request()
    is_complete_diff = options.file is None and options.page == 1 and not options.ignore_whitespace
    if not is_complete_diff or commit.parents != (base.sha if base else ""):
        return False
    status_by_path = load_changed_paths(get_read_connection(), commit)
    return 0 < len(status_by_path) <= MAX_PAGE_FILES and not has_rename_candidates(status_by_path.values())


def send_text_diff(repo: Repository, old: Revision | None, new: Revision, path: str) -> Response:
    close_read_connection()
    text = build_text_diff(repo.git, old.commit.tree if old else None, new.commit.tree, path)
    response = Response(_encode_base64(text), mimetype="text/plain", headers={"Content-Disposition": "attachment"})
    response.call_on_close(text.close)
    return response


def _encode_base64(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_BASE64_CHUNK_BYTES):
        yield base64.b64encode(chunk)


def _build_comparison(repo: Repository, old: Commit | None, new: Commit, path: str) -> Comparison:
    return Comparison(repo.git, old.sha if old else None, old.tree if old else None, new.sha, new.tree, path)


def _send_patch(url: ParsedUrl, repo: Repository) -> Response:
    """Handle `+patch/R`: the commit as an email for `git am`."""
    commit = resolve_revision(get_read_connection(), repo, url.rest.removesuffix("/")).commit
    if commit.author_time + commit.author_offset * 60 < 0:
        raise InvalidInputError(
            "This commit is dated before 1970, which git cannot write in an email. Its diff alone is at "
            f"+/{commit.sha}^!/?format=TEXT."
        )
    parent = find_revision(get_read_connection(), repo, f"{commit.sha}^")
    close_read_connection()
    mail = build_commit_patch(repo.git, commit.sha, parent.commit.tree if parent else None, commit.tree)
    return send_file(mail, "text/plain", download_name=f"{abbreviate_sha(commit.sha)}.patch")


def _show_hunks(url: ParsedUrl, repo: Repository) -> Response:
    """Handle `+hunks/[A..]B/P?file=N`: one file of that diff."""
    ids, _, path = url.rest.partition("/")
    old_id, dots, new_id = ids.rpartition("..")
    old = _resolve_commit(repo, old_id) if dots else None
    comparison = _build_comparison(repo, old, _resolve_commit(repo, new_id), path)
    if bases := request.args.get("bases"):
        old_base, _, new_base = bases.partition("..")
        comparison = replace(comparison, bases=(_resolve_commit(repo, old_base), _resolve_commit(repo, new_base)))
    close_read_connection()
    return Response(render_file(comparison, get_urls(repo, url.mount)))


def _show_lines(url: ParsedUrl, repo: Repository) -> Response:
    """Handle `+lines/R/P?file=&old=&new=&length=&part=`: the rows that replace a gap, with `part` expanded."""
    entry, _ = _resolve_file(url, repo)
    options = DiffOptions.from_request()
    old, new = parse_int_parameter("old", 1) or 1, parse_int_parameter("new", 1) or 1
    gap = Gap(old, new, parse_int_parameter("length", 1))
    match part := request.args.get("part"):
        case "start":
            line_range = range(new, new + EXPAND_LINE_COUNT)
        case "end" if gap.length:
            line_range = range(new + gap.length - EXPAND_LINE_COUNT, new + gap.length)
        case "all":
            line_range = range(new, new + MAX_DIFF_LINES)
        case _:
            raise InvalidInputError(f"“part” must be “start”, “all” or, with “length”, “end”; got {part!r}.")
    rows = options.layout(options.file or 0, options.build_query(context="all"), {})
    return Response(rows.render_sections(expand_gap(gap, read_text_lines(repo.git, entry.id), [line_range])))


def _send_highlighting(url: ParsedUrl, repo: Repository) -> Response:
    """Handle `+highlight/R/P`: a JSON list of each line's highlighted HTML."""
    entry, path = _resolve_file(url, repo)
    response = jsonify(highlight_blob(repo.git, entry.id, path))
    response.headers.update(_CACHE_HEADERS)
    return response


def _resolve_commit(repo: Repository, full_id: str) -> Commit:
    """Resolve `full_id`. Only a full id is accepted, so that a fragment matches its page even if a branch moved."""
    if not CANONICAL_SHA.fullmatch(full_id):
        raise NotFoundError(f"This URL requires a full commit id; got {full_id!r}.")
    return resolve_revision(get_read_connection(), repo, full_id).commit


def _resolve_file(url: ParsedUrl, repo: Repository) -> tuple[TreeEntry, str]:
    full_id, _, path = url.rest.partition("/")
    commit = _resolve_commit(repo, full_id)
    close_read_connection()
    entry = find_entry(repo.git, commit.tree, path)
    if not entry or entry.type != "blob":
        raise NotFoundError(f"There is no file “{to_display_path(path)}” in {full_id}.")
    return entry, path


COMMANDS: dict[str, Callable[[ParsedUrl, Repository], Response]] = {
    "highlight": _send_highlighting,
    "hunks": _show_hunks,
    "lines": _show_lines,
    "patch": _send_patch,
}
