"""Responses in Gitiles' three formats: format selection, commit JSON, cache headers, streaming and disconnects."""

import base64
import errno
import select
import socket
from collections.abc import Generator, Iterator
from datetime import datetime
from typing import Literal, cast

from flask import Response, redirect, request
from pydantic_core import to_json

from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.tags_and_notes import read_note
from revtrail.browse.trees import to_display_path
from revtrail.git.command import ClientDisconnectedError, DisconnectCheck, is_never_disconnected
from revtrail.history.commits import Commit
from revtrail.history.repositories import Repository
from revtrail.http.context import close_read_connection
from revtrail.web.formatting import format_full_date
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.request import ResolvedRequest

Format = Literal["HTML", "JSON", "TEXT", "ATOM"]

TEXT_TYPE = "text/plain; charset=UTF-8"
_FORMAT_BY_MEDIA_TYPE = {"text/html": "HTML", "*/*": "HTML", "application/json": "JSON", "text/plain": "TEXT"}
# Gitiles escapes these too. One client strips the XSSI prefix wherever it occurs, even inside a message.
_ESCAPES = [(char.encode(), f"\\u{ord(char):04x}".encode()) for char in "<>&='"]

JsonObject = dict[str, object]

# A download whose client reads nothing for this long is aborted, which frees its limiter slot.
_SEND_TIMEOUT_SECONDS = 60


def select_format(*supported_formats: Format) -> Format:
    requested_format = request.args.get("format", "").upper() or _parse_accept_header()
    if requested_format in supported_formats:
        return requested_format
    raise GitilesError(
        "UNSUPPORTED_RESPONSE_FORMAT",
        f"This page has no {requested_format} form. Ask for format={' or format='.join(supported_formats)}.",
    )


def _parse_accept_header() -> str:
    """Return the first supported format in the Accept header, ignoring q-values."""
    media_types = (part.partition(";")[0].strip() for part in request.environ.get("HTTP_ACCEPT", "").split(","))
    return next((_FORMAT_BY_MEDIA_TYPE[name] for name in media_types if name in _FORMAT_BY_MEDIA_TYPE), "HTML")


def parse_flag(name: str, *, default: bool = False) -> bool:
    value = request.args.get(name)
    return default if value is None else value.lower() in ("", "1", "true", "yes", "on")


def build_json_response(payload: object) -> Response:
    body = to_json(payload, indent=2)
    for char, escaped in _ESCAPES:
        body = body.replace(char, escaped)
    return _build_attachment(b")]}'\n" + body + b"\n", "application/json; charset=UTF-8")


def build_text_response(text: str) -> Response:
    return _build_attachment(text.encode(), TEXT_TYPE)


def build_base64_response(data: bytes) -> Response:
    return _build_attachment(base64.b64encode(data), TEXT_TYPE)


def _build_attachment(body: bytes, content_type: str) -> Response:
    return Response(body, content_type=content_type, headers={"Content-Disposition": "attachment"})


def set_cache_headers(view: ResolvedRequest, response: Response) -> Response:
    """Allow caching if `view` is immutable. Use it only for git data, never for review, DCO or test status."""
    if view.is_immutable and "no-cache" not in request.environ.get("HTTP_CACHE_CONTROL", ""):
        response.headers.add("Cache-Control", "private, max-age=7200, stale-while-revalidate=604800")
        response.headers.add("Vary", "Accept, Accept-Encoding, Cookie")
    return response


def set_default_cache_headers(response: Response) -> Response:
    """Forbid storing, as Gitiles does, except for a page: a browser stores that, and revalidates it on each visit."""
    is_page = response.status_code == 200 and response.mimetype == "text/html"
    if not is_page and "Cache-Control" not in response.headers:
        response.headers.add("Cache-Control", "no-cache, no-store, max-age=0, must-revalidate")
        response.headers.add("Pragma", "no-cache")
        response.headers.add("Expires", "Mon, 01 Jan 1990 00:00:00 GMT")
    return response


def redirect_with_query(url: str) -> Response:
    """Redirect to `url` with the request's query string, which preserves `format`."""
    query = request.query_string.decode(errors="replace")
    return cast("Response", redirect(f"{url}?{query}" if query else url))


def drop_none_values(**values: object) -> JsonObject:
    """Return `values` without those that are None. Gitiles omits absent fields and never writes null."""
    return {key: value for key, value in values.items() if value is not None}


def serialize_commit(repo: Repository, commit: Commit, changes: list[FileChange] | None) -> JsonObject:
    return drop_none_values(
        commit=commit.sha,
        tree=commit.tree,
        parents=commit.parent_shas,
        author=_serialize_person(commit.author_name, commit.author_email, commit.authored),
        committer=_serialize_person(commit.committer_name, commit.committer_email, commit.committed_at),
        message=commit.message,
        notes=read_note(repo.git, repo.notes, commit.sha),
        tree_diff=None if changes is None else [_serialize_change(change) for change in changes],
    )


def _serialize_person(name: str, email: str, timestamp: datetime) -> JsonObject:
    return {"name": name, "email": email, "time": format_full_date(timestamp)}


def _serialize_change(change: FileChange) -> JsonObject:
    paths = {"old_path": to_display_path(change.old_path), "new_path": to_display_path(change.new_path)}
    return drop_none_values(**change._asdict() | paths)


def _get_client_socket() -> socket.socket | None:
    return request.environ.get("gunicorn.socket")


def watch_client() -> DisconnectCheck:
    """Return a function that reports whether the client has disconnected. It also works after the view returns."""
    if (client := _get_client_socket()) is None:
        return is_never_disconnected
    poller = select.poll()
    poller.register(client, select.POLLIN)

    def is_disconnected() -> bool:
        try:
            return bool(poller.poll(0)) and not client.recv(1, socket.MSG_PEEK)
        except OSError:
            return True

    return is_disconnected


def start_stream(chunks: Generator[bytes]) -> tuple[bytes, Response]:
    """Return the first of `chunks` and a response that streams them all.

    The first chunk is read eagerly, so that an early failure still gets an error page.
    """
    close_read_connection()
    first_chunk = next(chunks, b"")
    if client := _get_client_socket():
        client.settimeout(_SEND_TIMEOUT_SECONDS)

    def stream_body() -> Iterator[bytes]:
        yield first_chunk
        try:
            yield from chunks
        except ClientDisconnectedError as error:
            # On this error the server closes the connection without logging or marking the body as complete.
            raise BrokenPipeError(errno.EPIPE, str(error)) from error

    response = Response(stream_body())
    response.call_on_close(chunks.close)
    return first_chunk, response
