"""Streamed downloads."""

from collections.abc import Callable, Iterator

from flask import Response
from sqlalchemy import Connection

from revtrail.history.repositories import Repository
from revtrail.http.context import get_app_state, is_maintainer_request

ExportWriter = Callable[[Connection, dict[str, Repository]], Iterator[bytes]]


def build_export_response(write: ExportWriter, file_name: str, media_type: str) -> Response:
    """Stream the output of `write` as an attachment. It outlives the request, so it gets a new read connection."""
    app_state, is_maintainer = get_app_state(), is_maintainer_request()

    def generate_chunks() -> Iterator[bytes]:
        with app_state.database.open_reader() as connection:
            repos = app_state.repository_cache.get_repositories(connection, is_maintainer=is_maintainer)
            yield from write(connection, repos)

    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(generate_chunks(), mimetype=media_type, headers=headers)
