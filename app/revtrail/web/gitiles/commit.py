"""The commit page: metadata, changed files, tree and README."""

from typing import NamedTuple

from flask import Response
from markupsafe import Markup

from revtrail.browse.commits import list_changed_paths, list_commit_changes
from revtrail.browse.markdown import Readme, render_readme
from revtrail.browse.tags_and_notes import read_note, read_tags
from revtrail.errors import UnavailableError
from revtrail.git.objects import MissingObjectError, read_object
from revtrail.http.context import get_read_connection
from revtrail.summaries.commits import load_commit_detail
from revtrail.web.diffs.components import FILES_PER_PAGE
from revtrail.web.formatting import linkify_message
from revtrail.web.gitiles.components import render_changed_files
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    build_base64_response,
    build_json_response,
    select_format,
    serialize_commit,
    set_cache_headers,
)
from revtrail.web.gitiles.tree import render_listing


class CommitContents(NamedTuple):
    listing: Markup
    file_count: int
    files: Markup
    readme: Readme | None


def show_commit(view: ResolvedRequest) -> Response:
    match select_format("HTML", "JSON", "TEXT"):
        case "JSON":
            changes = list_commit_changes(get_read_connection(), view.repo, view.commit)
            return set_cache_headers(view, build_json_response(serialize_commit(view.repo, view.commit, changes)))
        case "TEXT":
            return set_cache_headers(view, _build_raw_response(view))
    repo, commit = view.repo, view.commit
    detail = load_commit_detail(get_read_connection(), repo, commit)
    return view.render_page(
        "gitiles/commit.html",
        commit=commit,
        detail=detail,
        tags=read_tags(repo.git, view.revision.ref),
        message_html=linkify_message(commit.message, detail.summary.message, view.urls, detail.relations.named_shas),
        note=read_note(repo.git, repo.notes, commit.sha),
        contents=_load_contents(view),
    )


def _build_raw_response(view: ResolvedRequest) -> Response:
    if view.revision.ref and view.revision.ref.is_annotated:
        raise GitilesError("UNSUPPORTED_OBJECT_TYPE", "An annotated tag has no TEXT form. Name its commit.")
    response = build_base64_response(read_object(view.repo.git, view.commit.sha).data)
    response.headers["X-Gitiles-Object-Type"] = "commit"
    return response


def _load_contents(view: ResolvedRequest) -> CommitContents | None:
    """Return None if git cannot read the trees, as when a local source was moved. The page then uses only the index."""
    repo, commit = view.repo, view.commit
    try:
        listing = list_changed_paths(get_read_connection(), repo, commit, FILES_PER_PAGE)
        return CommitContents(
            render_listing(view, commit.tree),
            listing.total_count,
            render_changed_files(view.urls, commit, listing),
            render_readme(repo.git, commit.tree, "", view.urls.build_path_url(view.name)),
        )
    except MissingObjectError, UnavailableError:
        return None
