"""The URLs of a change: those that show its page, and those that redirect to it."""

import re
from urllib.parse import quote

from flask import Blueprint, redirect, request
from werkzeug import Response

from revtrail.browse.trees import find_entry
from revtrail.errors import NotFoundError
from revtrail.git.objects import MissingObjectError
from revtrail.history.commits import find_commit
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import (
    get_read_connection,
    get_repositories,
    get_repository,
)
from revtrail.reviews.models import (
    COMMIT_MESSAGE_PATH,
    PATCH_SET_LEVEL_PATH,
    Change,
)
from revtrail.reviews.queries import (
    find_changes_by_number,
    find_changes_for_commit,
    load_activity,
    load_change_by_url_name,
    load_pull,
)
from revtrail.reviews.threads import find_thread
from revtrail.shas import abbreviate_sha
from revtrail.web.gitiles.urls import quote_path
from revtrail.web.reviews.change_page import render_change_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("change_pages", __name__)

_CHANGE_URL_PATTERN = re.compile(r"(?:(?P<project>.+?)/\+/)?(?P<number>[0-9]{1,10})(?:/(?P<rest>.*))?", re.DOTALL)
_PATCH_SETS = re.compile(r"(?:(?P<base>[0-9]{1,5})\.\.)?(?P<number>[0-9]{1,5})(?:/(?P<path>.*))?", re.DOTALL)
# Gerrit's link to a line. A letter selects the old side.
_PATH_AND_LINE = re.compile(r"(?P<path>.+)@(?P<line>[ab]?[0-9]{1,9})", re.DOTALL)
_COMMENT = re.compile(r"comments?/(.+)")


@blueprint.get("/c/<path:written>")
def show_gerrit_change(written: str) -> Response:
    """Show a change by its Gerrit URL. Reviewed-on URLs often omit the project, or use another name for it."""
    if not (parts := _CHANGE_URL_PATTERN.fullmatch(written)):
        raise NotFoundError(f"A change URL must have the form /c/PROJECT/+/NUMBER; got /c/{written}.")
    repo = get_repositories().get(parts["project"] or "")
    return _resolve_change_number(repo, int(parts["number"]), parts["rest"] or "")


@blueprint.get("/<int:number>/", strict_slashes=False)
@blueprint.get("/<int:number>/<path:rest>")
def show_change_by_number(number: int, rest: str = "") -> Response:
    return _resolve_change_number(None, number, rest)


def _resolve_change_number(requested_repo: Repository | None, number: int, rest: str) -> Response:
    repos = {repo.id: repo for repo in ([requested_repo] if requested_repo else get_repositories().values())}
    changes = find_changes_by_number(get_read_connection(), repos.values(), number)
    if not changes:
        raise NotFoundError(f"There is no change {number}.")
    if changes[1:]:
        return redirect(get_urls(requested_repo).build_change_list_url(f"change:{number}"))
    repo, change = repos[changes[0].repo_id], changes[0]
    if requested_repo and change.number == number and not change.pull_number:
        return _dispatch_subpath(repo, change, rest)
    subpath = f"/{quote_path(rest)}" if rest else ""
    return redirect(get_urls(repo).build_change_url(change) + subpath + _get_query_suffix())


@blueprint.get("/<repo:name>/+pull/<int:number>/", strict_slashes=False)
@blueprint.get("/<repo:name>/+pull/<int:number>/<path:rest>")
def show_pull_request(name: str, number: int, rest: str = "") -> Response:
    repo = get_repository(name)
    return _dispatch_subpath(repo, load_pull(get_read_connection(), repo, number), rest)


@blueprint.get("/<repo:name>/+change/<key>/", strict_slashes=False)
@blueprint.get("/<repo:name>/+change/<key>/<path:rest>")
def show_change_by_key(name: str, key: str, rest: str = "") -> Response:
    repo = get_repository(name)
    return _dispatch_subpath(repo, load_change_by_url_name(get_read_connection(), repo, key), rest)


def _dispatch_subpath(repo: Repository, change: Change, rest: str) -> Response:
    rest = rest.rstrip("/")
    if not rest and "patch_set" in request.args:
        return _redirect_to_patch_sets(repo, change)
    if not rest:
        return render_change_page(repo, change)
    if comment := _COMMENT.fullmatch(rest):
        return redirect(_resolve_comment_url(repo, change, comment[1]))
    if not (match := _PATCH_SETS.fullmatch(rest)):
        raise NotFoundError(f"The change number must be followed by a patch set, A..B or comment/ID; got {rest!r}.")
    # Gerrit's special paths, such as /COMMIT_MSG, start with a slash. Every view of the change shows them.
    path = "" if (match["path"] or "/").startswith("/") else match["path"]
    number, base_number = int(match["number"]), int(match["base"] or 0) or None
    if (line_link := _PATH_AND_LINE.fullmatch(path)) and not _has_file(repo, change, number, path):
        url = get_urls(repo).build_patch_set_url(change, number, base_number, line_link["path"])
        return redirect(f"{url}{_get_query_suffix()}#{line_link['line']}")
    return render_change_page(repo, change, number, base_number, path)


def _has_file(repo: Repository, change: Change, number: int, path: str) -> bool:
    """Return whether patch set `number` has an entry at `path`, such as `icon@2`, which then is not a line link."""
    patch_sets = load_activity(get_read_connection(), repo, change).patch_sets
    sha = next((patch_set.sha for patch_set in patch_sets if patch_set.number == number), change.sha)
    commit = find_commit(get_read_connection(), repo, sha)
    try:
        return bool(commit and find_entry(repo.git, commit.tree, path))
    except MissingObjectError:
        return False


def _get_query_suffix() -> str:
    return f"?{request.query_string.decode('latin-1')}" if request.query_string else ""


def _redirect_to_patch_sets(repo: Repository, change: Change) -> Response:
    """Handle the patch set selection form above the diff."""
    number = request.args.get("patch_set", change.patch_set, type=int)
    base = request.args.get("base", type=int)
    return redirect(get_urls(repo).build_patch_set_url(change, number, None if base == number else base) + "#files")


def _resolve_comment_url(repo: Repository, change: Change, comment_id: str) -> str:
    urls, activity = get_urls(repo), load_activity(get_read_connection(), repo, change)
    if not (thread := find_thread(activity.comments, comment_id)):
        raise NotFoundError(f"This change has no comment with the id {comment_id!r}.")
    first = thread.root_comment
    path = "" if first.path == COMMIT_MESSAGE_PATH else first.path
    is_inline = first.patch_set and first.path != PATCH_SET_LEVEL_PATH
    page = urls.build_patch_set_url(change, first.patch_set, path=path) if is_inline else urls.build_change_url(change)
    return f"{page}#c-{quote(comment_id)}"


@blueprint.get("/<repo:name>/+review/<sha>")
def redirect_to_commit_change(name: str, sha: str) -> Response:
    """Redirect to the change of commit `sha`, so that the commit page need not look the change up."""
    repo = get_repository(name)
    commit = resolve_revision(get_read_connection(), repo, sha).commit
    if not (changes := find_changes_for_commit(get_read_connection(), repo, commit)):
        raise NotFoundError(f"{abbreviate_sha(commit.sha)} is on no branch and in no change, so it has no review.")
    change, urls = changes[0], get_urls(repo)
    patch_sets = () if change.sha == commit.sha else load_activity(get_read_connection(), repo, change).patch_sets
    numbers = [patch_set.number for patch_set in patch_sets if patch_set.sha == commit.sha]
    return redirect(urls.build_patch_set_url(change, numbers[0]) if numbers else urls.build_change_url(change))


@blueprint.get("/r/<sha>")
def redirect_to_commit_search(sha: str) -> Response:
    return redirect(get_urls(None).build_change_list_url(sha))


@blueprint.get("/admin/<any(repos, projects):_word>/<repo:name>", strict_slashes=False)
def redirect_to_repository(_word: str, name: str) -> Response:
    """Redirect to the repository page. Gerrit appends a project's sub-page to `name` after a comma."""
    return redirect(get_urls(get_repository(name if name in get_repositories() else name.partition(",")[0])).repository)
