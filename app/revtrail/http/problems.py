"""API errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus

from flask import Response
from pydantic import BaseModel, Field
from pydantic_core import ErrorDetails

from revtrail.errors import RevtrailError
from revtrail.search.grammar import QueryError

MEDIA_TYPE = "application/problem+json"

_log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    position: int | None = Field(
        default=None, description="For an invalid query, the index of the first invalid character."
    )
    length: int | None = Field(default=None, description="The number of invalid characters.")
    suggestion: str | None = Field(default=None, description="A suggested replacement for them.")


def format_validation_error(error: ErrorDetails) -> str:
    """Format a pydantic validation error as `location: message.`"""
    return f"{'.'.join(map(str, error['loc'])) or 'body'}: {error['msg']}."


def get_public_message(error: RevtrailError) -> str:
    """Return the message of `error` that clients may see. Log the full message if it differs."""
    if error.public_text != str(error):
        _log.error("%s", error)
    return error.public_text


def build_problem_response(error: RevtrailError) -> Response:
    problem = Problem(title=HTTPStatus(error.status).phrase, status=error.status, detail=get_public_message(error))
    if isinstance(error, QueryError):
        problem.position, problem.length, problem.suggestion = (error.start, error.end - error.start, error.suggestion)
    response = Response(problem.model_dump_json(exclude_none=True), error.status, mimetype=MEDIA_TYPE)
    if error.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
