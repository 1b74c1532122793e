"""Request validation and the OpenAPI description of /api/v1."""

from collections.abc import Callable
from threading import Condition
from typing import Any, Self

from cachetools import cached
from flask import Response, make_response, request
from pydantic import BaseModel, Field, ValidationError
from spectree import SpecTree
from spectree.plugins.flask_plugin import FlaskPlugin
from werkzeug.exceptions import BadRequest, UnsupportedMediaType

from revtrail.errors import InvalidInputError
from revtrail.http.problems import MEDIA_TYPE, Problem, format_validation_error
from revtrail.pagination import Page

PREFIX = "/api/v1"
MAX_PAGE_SIZE = 1000
# For `spec.validate(security=...)` on an endpoint that writes.
TOKEN_SECURITY: dict[str, list[str]] = {"token": []}


class RepositoryParams(BaseModel):
    repo: str | None = Field(None, description="The repository's name. May be omitted when there is only one.")


class PaginationParams(BaseModel):
    limit: int = Field(default=100, ge=1, le=MAX_PAGE_SIZE, description="The page size.")
    cursor: str | None = Field(default=None, description="The `next` of the previous page.")


class PaginatedRepositoryParams(RepositoryParams, PaginationParams):
    pass


class PageSchema(BaseModel):
    """Subclasses add `items`."""

    total: int | None = Field(description="Null above 10,000.")
    next: str | None = Field(description="The cursor of the following page, if there is one.")

    @classmethod
    def from_page[T](
        cls, page: Page[T], serialize: Callable[[T], object] = lambda item: item, **fields: object
    ) -> Self:
        items = [serialize(item) for item in page.items]
        return cls.model_validate({"items": items, "total": page.total, "next": page.next, **fields})


class _Plugin(FlaskPlugin):
    """A custom `backend`, because no spectree option or hook covers these two cases."""

    def request_validation(self, request: Any, query: Any, json: Any, form: Any, headers: Any, cookies: Any) -> None:
        """Reject a body that is not JSON. `FlaskPlugin` treats malformed JSON as `{}`, and passes None for a form."""
        if json:
            try:
                request.get_json()
            except BadRequest, UnsupportedMediaType, RecursionError:
                raise InvalidInputError("The body must be JSON, sent with Content-Type: application/json.") from None
        super().request_validation(request, query, json, form, headers, cookies)  # type: ignore[no-untyped-call]

    def validate_response(self, resp: Any, *_: Any, **__: Any) -> tuple[Response, None]:
        """Serialize a model, with an optional status, and pass a `Response` through.

        `FlaskPlugin` rebuilds a `Response`, which buffers streamed exports and drops `call_on_close` callbacks.
        """
        body, status = resp if isinstance(resp, tuple) else (resp, None)
        if isinstance(body, BaseModel):
            body = Response(body.model_dump_json(), mimetype="application/json")
        return make_response(body, status), None


def _reject_invalid_request(_request: Any, _response: Any, error: Exception | None, *_: Any) -> None:
    if isinstance(error, ValidationError):
        raise InvalidInputError(" ".join(map(format_validation_error, error.errors())))


spec = SpecTree(
    "flask",
    backend=_Plugin,
    before=_reject_invalid_request,
    validation_error_status=400,
    validation_error_model=Problem,
    naming_strategy=lambda model: model.__name__,
    nested_naming_strategy=lambda _, child: child,
    title="Revtrail",
    version="1",
    mode="strict",
    annotations=True,
    security_schemes=[{"name": "token", "data": {"type": "http", "scheme": "bearer"}}],
)


def describe_api() -> dict[str, Any]:
    return {**_build_description(), "servers": [{"url": request.script_root or "/"}]}


# The condition makes other threads wait for the first: spectree modifies its schemas while it builds the description.
@cached({}, condition=Condition())
def _build_description() -> dict[str, Any]:
    """Correct the media types of errors and exports, which spectree describes as application/json."""
    description: dict[str, Any] = spec.spec
    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    uri_too_long = {"description": "The HTTP server rejected the URL as too long", "content": {"text/html": {}}}
    for operations in description["paths"].values():
        for operation in operations.values():
            responses = {status: response for status, response in operation["responses"].items() if status < "400"}
            operation["responses"] = responses | {"414": uri_too_long, "4XX": problem, "5XX": problem}
            for parameter in operation["parameters"]:
                if parameter["name"] == "format":
                    formats = [name for name in parameter["schema"].get("enum", []) if name != "json"]
                    responses["200"]["content"] |= {f"text/{name}": {"schema": {"type": "string"}} for name in formats}
    return description
