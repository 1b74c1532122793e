"""Converts exceptions to error responses."""

from http import HTTPStatus

from flask import Flask, Response, g, request
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException, InternalServerError, MethodNotAllowed

from revtrail.db.database import to_unavailable_error
from revtrail.errors import RevtrailError, to_disk_full_error
from revtrail.http.problems import build_problem_response, get_public_message
from revtrail.web.accounts.session import InvalidCsrfTokenError
from revtrail.web.resubmission import is_resubmittable, render_resubmission
from revtrail.web.templating import render_page


def register_error_handlers(app: Flask) -> None:
    app.register_error_handler(RevtrailError, build_error_response)
    app.register_error_handler(OperationalError, lambda error: build_error_response(to_unavailable_error(error)))
    app.register_error_handler(OSError, _handle_os_error)
    app.register_error_handler(HTTPException, _handle_http_exception)


def build_error_response(error: RevtrailError) -> Response:
    if request.path.startswith("/api/"):
        return build_problem_response(error)
    # A message may quote a file name that is not UTF-8.
    detail = get_public_message(error).encode(errors="backslashreplace").decode()
    if is_resubmittable():
        return render_resubmission(detail, error.status)
    if isinstance(error, InvalidCsrfTokenError):
        detail += " Reload it and try again."
    # Use only an already loaded repository: the database may be unavailable, or the user unauthenticated.
    repo = g.get("repositories", {}).get(request.path.partition("/+")[0].strip("/"))
    title = HTTPStatus(error.status).phrase
    return render_page("error.html", status=error.status, repo=repo, title=title, detail=detail)


def _handle_os_error(error: OSError) -> Response:
    if disk_error := to_disk_full_error(error):
        return build_error_response(disk_error)
    raise error


def _handle_http_exception(exception: HTTPException) -> Response:
    is_internal_error = isinstance(exception, InternalServerError)
    message = "Internal error in Revtrail. See the server log." if is_internal_error else exception.description
    error = RevtrailError(message)
    error.status = exception.code or error.status
    response = build_error_response(error)
    if isinstance(exception, MethodNotAllowed):
        response.allow.update(exception.valid_methods or ())
    return response
