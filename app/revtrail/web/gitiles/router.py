"""Dispatches a Gitiles URL to its view."""

from collections.abc import Callable
from dataclasses import replace

from flask import Blueprint, Response, request
from werkzeug.routing import PathConverter

from revtrail.browse.trees import to_display_path
from revtrail.errors import RevtrailError, UnavailableError
from revtrail.git.command import ClientDisconnectedError
from revtrail.history.repositories import Repository, load_sync_statuses
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.web.diffs.views import COMMANDS, send_text_diff, show_diff
from revtrail.web.errors import build_error_response
from revtrail.web.gitiles.blame import show_blame
from revtrail.web.gitiles.commit import show_commit
from revtrail.web.gitiles.downloads import download_archive, download_raw_file, parse_archive_suffix
from revtrail.web.gitiles.errors import GitilesError, get_error_reason
from revtrail.web.gitiles.feeds import show_search_feed
from revtrail.web.gitiles.file import show_markdown, show_path
from revtrail.web.gitiles.log import show_log
from revtrail.web.gitiles.refs import redirect_to_comparison, show_refs
from revtrail.web.gitiles.repository import show_host_index, show_repository
from revtrail.web.gitiles.request import ResolvedRequest, abbreviate_revision, resolve_view
from revtrail.web.gitiles.responses import (
    redirect_with_query,
    select_format,
    set_cache_headers,
    set_default_cache_headers,
)
from revtrail.web.gitiles.search import show_content_search, show_file_search
from revtrail.web.gitiles.urls import ParsedUrl, parse_url, quote_path
from revtrail.web.templating import render_page

_RETRY_AFTER_SECONDS = 5


class _AnyPathConverter(PathConverter):
    """Path converter that, unlike Werkzeug's, matches line breaks, which file names may contain."""

    # Excludes API paths, or GET would appear to be allowed on all of them.
    regex = r"(?!api/)[^/](?s:.*?)"
    part_isolating = False


blueprint = Blueprint("gitiles", __name__)
blueprint.record_once(lambda state: state.app.url_map.converters.update(any_path=_AnyPathConverter))
blueprint.add_app_template_filter(to_display_path)
blueprint.add_app_template_filter(abbreviate_revision)
blueprint.add_app_template_filter(quote_path)
blueprint.add_url_rule("/-/feed", view_func=show_search_feed)


@blueprint.get("/")
@blueprint.get("/<any_path:_path>")
def dispatch_request(_path: str = "") -> Response:
    url = parse_url(request.environ["PATH_INFO"].encode("latin-1").decode(errors="surrogateescape"))
    repo = get_repositories().get(url.repo)
    if repo is None:
        return set_default_cache_headers(show_host_index(url))
    if repo.index_digest is None and (url.command is not None or select_format("HTML", "JSON") == "HTML"):
        sync = load_sync_statuses(get_read_connection())[repo.id]
        return render_page("first_sync.html", status=200 if url.command is None else 503, repo=repo, sync=sync)
    if diff_handler := COMMANDS.get(url.command or ""):
        return diff_handler(url, repo)
    return set_default_cache_headers(_dispatch_command(url, repo))


@blueprint.errorhandler(RevtrailError)
def _handle_error(error: RevtrailError) -> Response:
    response = set_default_cache_headers(build_error_response(error))
    if reason := get_error_reason(error):
        response.headers["X-Gitiles-Error"] = reason
    if isinstance(error, UnavailableError):
        response.headers["Retry-After"] = str(_RETRY_AFTER_SECONDS)
    return response


@blueprint.errorhandler(ClientDisconnectedError)
def _handle_disconnect(error: ClientDisconnectedError) -> Response:
    return Response(status=error.status)


def _dispatch_command(url: ParsedUrl, repo: Repository) -> Response:
    match url.command:
        case None:
            return show_repository(url, repo)
        case "refs":
            return show_refs(url, repo)
        case "diff" | "log" if not url.rest and "from" in request.args:
            return redirect_to_comparison(url, repo)
        case "log":
            return show_log(resolve_view(url if url.rest else replace(url, rest="HEAD"), repo))
        case "archive":
            suffix = parse_archive_suffix(url.rest)
            view = resolve_view(replace(url, rest=url.rest.removesuffix(suffix)), repo)
            return _redirect_to_id(view, suffix) or download_archive(view, suffix)
        case command if command == "diff" or command in _SINGLE_REVISION_VIEWS:
            view = resolve_view(url, repo)
            if command == "diff" or (command == "" and view.operator):
                return _show_diff(view)
            return _redirect_to_id(view) or _SINGLE_REVISION_VIEWS[command](view)
    raise GitilesError("CANNOT_PARSE_GITILES_VIEW")


def _redirect_to_id(view: ResolvedRequest, suffix: str = "") -> Response | None:
    """For single-revision views: reject a range, and redirect `R^` and `R~2` to the commit id."""
    if view.operator:
        raise GitilesError("CANNOT_PARSE_GITILES_VIEW", "Only a log or a diff accepts a range.")
    if "^" not in view.name and "~" not in view.name:
        return None
    command = "" if view.url.command == "show" else view.url.command or ""
    return redirect_with_query(view.urls.build_command_url(command, view.commit.sha, view.path) + suffix)


def _show_diff(view: ResolvedRequest) -> Response:
    if view.operator == "...":
        raise GitilesError("CANNOT_PARSE_GITILES_VIEW", "A diff needs A..B. Only a log accepts A...B.")
    if select_format("HTML", "TEXT") == "TEXT":
        return set_cache_headers(view, send_text_diff(view.repo, view.old, view.revision, view.path or ""))
    return set_cache_headers(view, show_diff(view))


def _show_commit_or_path(view: ResolvedRequest) -> Response:
    return show_commit(view) if view.path is None else show_path(view)


_SINGLE_REVISION_VIEWS: dict[str, Callable[[ResolvedRequest], Response]] = {
    "": _show_commit_or_path,
    "show": _show_commit_or_path,
    "blame": show_blame,
    "doc": show_markdown,
    "find": show_file_search,
    "grep": show_content_search,
    "raw": download_raw_file,
}
