"""The refs of a repository."""

import html
from typing import NamedTuple, cast

from flask import Response, redirect, request

from revtrail.browse.trees import to_display_path
from revtrail.history.commits import Commit, find_commits
from revtrail.history.refs import Ref, RefSet, list_refs, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import get_read_connection
from revtrail.web.gitiles.responses import (
    JsonObject,
    build_json_response,
    build_text_response,
    drop_none_values,
    select_format,
)
from revtrail.web.gitiles.urls import ParsedUrl
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls


class RefRow(NamedTuple):
    ref: Ref
    # None if the ref points to a tree or a blob.
    commit: Commit | None
    # The number of commits only on this branch, and only on the tracked branch.
    ahead: int = 0
    behind: int = 0
    is_unrelated: bool = False


def show_refs(url: ParsedUrl, repo: Repository) -> Response:
    name = to_display_path(url.rest.strip("/"))
    response_format = select_format("JSON", "TEXT") if name else select_format("HTML", "JSON", "TEXT")
    ref_set = load_ref_set(get_read_connection(), repo)
    if response_format == "HTML":
        return _render_refs_page(url, repo, ref_set)
    refs = _find_refs_by_prefix(repo, name) if name else _load_all_refs(repo, ref_set)
    if response_format == "JSON":
        return build_json_response({key: _serialize_ref(key, ref) for key, ref in refs.items()})
    return build_text_response("".join(_format_ref_lines(ref.name if name else key, ref) for key, ref in refs.items()))


def redirect_to_comparison(url: ParsedUrl, repo: Repository) -> Response:
    """Redirect `+log?from=A&to=B` and `+diff?from=A&to=B`, from the refs page's form, to the range URL."""
    names = (request.args.get(end, "").strip() or "HEAD" for end in ("from", "to"))
    old, new = (resolve_revision(get_read_connection(), repo, name).name for name in names)
    urls = get_urls(repo, url.mount)
    range_url = urls.build_log_url(f"{old}..{new}") if url.command == "log" else urls.build_diff_url(new, base=old)
    return cast("Response", redirect(range_url))


def _load_all_refs(repo: Repository, ref_set: RefSet) -> dict[str, Ref]:
    head = {"HEAD": ref_set.tracked} if ref_set.tracked else {}
    return head | {ref.name: ref for ref in list_refs(get_read_connection(), repo)}


def _find_refs_by_prefix(repo: Repository, name: str) -> dict[str, Ref]:
    """Return the refs at or below `refs/{name}`, keyed by suffix. An exact match is keyed by its full name."""
    full_name = f"refs/{name}"
    return {
        ref.name.removeprefix(f"{full_name}/"): ref
        for ref in list_refs(get_read_connection(), repo, full_name)
        if f"{ref.name}/".startswith(f"{full_name}/")
    }


def _serialize_ref(key: str, ref: Ref) -> JsonObject:
    is_symbolic = key == "HEAD" and not ref.name.endswith("/HEAD")
    return drop_none_values(
        value=ref.target, peeled=ref.peeled if ref.is_annotated else None, target=ref.name if is_symbolic else None
    )


def _format_ref_lines(name: str, ref: Ref) -> str:
    name = html.escape(name, quote=False)
    return f"{ref.target} {name}\n" + (f"{ref.peeled} {name}^{{}}\n" if ref.is_annotated else "")


def _render_refs_page(url: ParsedUrl, repo: Repository, ref_set: RefSet) -> Response:
    commits = find_commits(get_read_connection(), repo, {ref.peeled for ref in ref_set.by_name.values()})

    def build_branch_row(branch: Ref) -> RefRow:
        if not ref_set.tracked:
            return RefRow(branch, commits.get(branch.peeled))
        reachable_numbers = ref_set.get_reachable_numbers(branch)
        union_count = len(reachable_numbers | ref_set.merged_numbers)
        ahead, behind = union_count - len(ref_set.merged_numbers), union_count - len(reachable_numbers)
        return RefRow(branch, commits.get(branch.peeled), ahead, behind, is_unrelated=ahead == len(reachable_numbers))

    return render_page(
        "gitiles/refs.html",
        repo=repo,
        urls=get_urls(repo, url.mount),
        branches=[build_branch_row(branch) for branch in ref_set.branches],
        tags=[RefRow(tag, commits.get(tag.peeled)) for tag in ref_set.tags],
    )
