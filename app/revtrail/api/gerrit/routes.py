"""Routing for the Gerrit API.

Gerrit's ids contain `%2F`, which WSGI decodes before Flask routes the request. Flask therefore matches only the path
prefixes, and this module matches the raw path.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, unquote_plus

from flask import Blueprint, Response, request
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import Map, Rule

from revtrail.api.gerrit import accounts, changes, projects, revisions
from revtrail.api.gerrit.lookup import get_repository_by_project_name, load_change
from revtrail.api.gerrit.protocol import build_json_response, build_text_response, get_raw_path
from revtrail.db.database import to_unavailable_error
from revtrail.errors import NotFoundError, NotSignedInError, RevtrailError
from revtrail.http.problems import get_public_message

blueprint = Blueprint("gerrit", __name__)

_CHANGE_PATH = "/changes/<change>"
_REVISION_PATH = f"{_CHANGE_PATH}/revisions/<revision>"
_PROJECT_PATH = "/projects/<project>"
_CHANGE_AND_REVISION_ROUTES: dict[str, Callable[..., object]] = {
    "comments": changes.list_comments,
    "drafts": changes.get_empty_comment_map,
    "robotcomments": changes.get_empty_comment_map,
    "reviewers": changes.list_reviewers,
    "reviewers/<account>": changes.list_reviewers,
    "reviewers/<account>/votes": changes.list_votes,
}
_GET_ROUTES: dict[str, Callable[..., object]] = {
    "/changes": changes.query_changes,
    _CHANGE_PATH: changes.get_change,
    f"{_CHANGE_PATH}/detail": changes.get_detail,
    f"{_CHANGE_PATH}/topic": changes.get_topic,
    f"{_CHANGE_PATH}/hashtags": changes.get_hashtags,
    f"{_CHANGE_PATH}/in": changes.get_included_in,
    f"{_CHANGE_PATH}/messages": changes.list_messages,
    f"{_CHANGE_PATH}/messages/<name>": changes.get_message,
    **{
        f"{owner}/{path}": view
        for owner in (_CHANGE_PATH, _REVISION_PATH)
        for path, view in _CHANGE_AND_REVISION_ROUTES.items()
    },
    f"{_REVISION_PATH}/comments/<name>": changes.get_comment,
    f"{_REVISION_PATH}/commit": revisions.get_commit,
    f"{_REVISION_PATH}/description": revisions.get_description,
    f"{_REVISION_PATH}/review": revisions.get_review,
    f"{_REVISION_PATH}/files": revisions.list_files,
    f"{_REVISION_PATH}/files/<path>/content": revisions.get_content,
    f"{_REVISION_PATH}/files/<path>/diff": revisions.get_diff,
    f"{_REVISION_PATH}/patch": revisions.get_patch,
    "/projects": projects.list_projects,
    _PROJECT_PATH: projects.get_project,
    f"{_PROJECT_PATH}/branches": projects.list_branches,
    f"{_PROJECT_PATH}/branches/<name>": projects.get_branch,
    f"{_PROJECT_PATH}/tags": projects.list_tags,
    f"{_PROJECT_PATH}/tags/<name>": projects.get_tag,
    f"{_PROJECT_PATH}/commits/<sha>": projects.get_commit,
    f"{_PROJECT_PATH}/commits/<sha>/in": projects.get_included_in,
    f"{_PROJECT_PATH}/commits/<sha>/files": projects.list_files,
    "/accounts": accounts.query_accounts,
    "/accounts/<account>": accounts.get_account,
    "/accounts/<account>/detail": accounts.get_account,
    "/config/server/version": projects.get_version,
    "/config/server/info": projects.get_server_info,
}
ROUTES = Map(
    [
        *(Rule(path, endpoint=view, methods=["GET"]) for path, view in _GET_ROUTES.items()),
        Rule(f"{_REVISION_PATH}/review", endpoint=changes.post_review, methods=["POST"]),
    ],
    merge_slashes=False,
).bind("")
_METHODS = ["GET", "POST", "PUT", "DELETE", "PATCH"]
_COLLECTION = "<any(changes, projects, accounts, config):collection>"


def _dispatch_request(**_: str) -> Response:
    path = get_raw_path()
    if path.startswith("/a/"):
        accounts.authenticate_caller()
        path = path.removeprefix("/a")
    try:
        view, encoded_arguments = ROUTES.match(path, request.method)
    except HTTPException:
        if request.method in ("GET", "HEAD"):
            raise NotFoundError(f"Not found: {path}") from None
        raise MethodNotAllowed(
            ["GET"], "Revtrail never writes to the upstream repository. Only posting a review is supported."
        ) from None
    result = view(**{name: _parse_path_argument(name, text) for name, text in encoded_arguments.items()})
    return result if isinstance(result, Response) else build_json_response(result)


for _prefix in (f"/{_COLLECTION}", f"/a/{_COLLECTION}"):
    for _rest in ("", "/", "/<path:rest>"):
        blueprint.add_url_rule(_prefix + _rest, "dispatch_request", _dispatch_request, methods=_METHODS)


def _parse_path_argument(name: str, encoded: str) -> Any:
    # Clients encode a space as "+", but do not escape a "+" in an email.
    decode = unquote if name == "account" and "@" in encoded else unquote_plus
    text = decode(encoded, errors="surrogateescape" if name == "path" else "replace")
    loaders: dict[str, Callable[[str], object]] = {"change": load_change, "project": get_repository_by_project_name}
    return loaders.get(name, str)(text)


@blueprint.errorhandler(RevtrailError)
def _handle_app_error(error: RevtrailError) -> Response:
    response = build_text_response(get_public_message(error), error.status)
    if isinstance(error, NotSignedInError):
        response.headers["WWW-Authenticate"] = 'Basic realm="Revtrail"'
    return response


@blueprint.errorhandler(OperationalError)
def _handle_database_error(error: OperationalError) -> Response:
    return _handle_app_error(to_unavailable_error(error))


@blueprint.errorhandler(HTTPException)
def _handle_http_error(error: HTTPException) -> Response:
    response = build_text_response(error.description or error.name, error.code or 500)
    if isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response
