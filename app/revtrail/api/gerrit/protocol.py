"""Gerrit's response formats and query parameter conventions."""

import base64
import json
import time
from typing import Any
from urllib.parse import quote, urlsplit

from flask import Response, request

from revtrail.errors import InvalidInputError

Json = dict[str, Any]

# Prevents cross-site script inclusion (XSSI). Some clients strip it without checking that it is present.
_XSSI_PREFIX = ")]}'\n"


def omit_unset_fields(**fields: Any) -> Json:
    """Return `fields` without the None and False values, which Gerrit omits."""
    return {name: value for name, value in fields.items() if value is not None and value is not False}


def format_timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S.000000000", time.gmtime(seconds))


def build_json_response(value: object) -> Response:
    body = f"{_XSSI_PREFIX}{json.dumps(value, separators=(',', ':'))}\n"
    return Response(body, content_type="application/json; charset=UTF-8")


def build_text_response(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n".encode(errors="replace"), status, content_type="text/plain; charset=UTF-8")


def build_base64_response(data: bytes) -> Response:
    headers = {"X-FYI-Content-Encoding": "base64"}
    return Response(base64.b64encode(data), headers=headers, content_type="text/plain; charset=ISO-8859-1")


def get_raw_path() -> str:
    """Return the percent-encoded request path, without a trailing slash.

    The application's path prefix, which a proxy may or may not forward, is removed too.
    """
    raw_uri = request.environ.get("RAW_URI") or request.environ.get("REQUEST_URI") or quote(request.path)
    segments = urlsplit(raw_uri).path.encode("latin-1", "replace").decode(errors="replace").split("/")
    slash_count = request.path.count("/")
    route_segments = []
    while slash_count > 0 and len(segments) > 1:
        route_segments.append(segments.pop())
        slash_count -= 1 + route_segments[-1].upper().count("%2F")
    return "/".join(["", *reversed(route_segments)]).removesuffix("/")


def get_parameter(*names: str) -> str | None:
    """Return the value of the first query parameter in `names` that is present."""
    return next((request.args[name] for name in names if name in request.args), None)


def parse_int_parameter(*names: str) -> int:
    """Parse a non-negative integer query parameter with the aliases `names`. The default is 0."""
    text = get_parameter(*names) or "0"
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise InvalidInputError(f"{names[0]} must be a non-negative integer of at most 10 digits; got {text!r}.")
    return int(text)


def parse_page_slice() -> slice:
    start, limit = parse_int_parameter("S", "s", "start", "skip"), parse_int_parameter("n", "limit")
    return slice(start, start + limit if limit else None)
