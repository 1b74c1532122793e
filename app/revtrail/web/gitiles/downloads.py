"""Raw files and archives."""

import re
from urllib.parse import quote

from flask import Response, request

from revtrail.browse.archives import ARCHIVE_FORMATS, stream_archive
from revtrail.browse.files import is_binary, stream_file
from revtrail.browse.images import get_image_type
from revtrail.browse.trees import find_entry, to_display_path
from revtrail.git.objects import read_object_info
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import TEXT_TYPE, set_cache_headers, start_stream, watch_client

_NON_TOKEN_PATTERN = re.compile(r"[^A-Za-z0-9._+-]")


def parse_archive_suffix(rest: str) -> str:
    for suffix in ARCHIVE_FORMATS:
        if rest.endswith(suffix) and not rest.endswith(f"/{suffix}"):
            return suffix
    raise GitilesError(
        "CANNOT_PARSE_GITILES_VIEW",
        f"An archive URL must end in a revision or directory and one of {', '.join(ARCHIVE_FORMATS)}.",
    )


def download_archive(view: ResolvedRequest, suffix: str) -> Response:
    git, path, archive_format = view.repo.git, view.path or "", ARCHIVE_FORMATS[suffix]
    tree = find_entry(git, view.commit.tree, path)
    if not tree or not tree.is_directory:
        raise GitilesError("INCORRECT_OBJECT_TYPE", f"{to_display_path(path)} is not a directory in {view.name}.")
    chunks = stream_archive(git, tree.id, view.commit.committer_time, archive_format, watch_client())
    _, response = start_stream(chunks)
    response.content_type = archive_format.media_type
    name = "-".join(filter(None, [view.repo.name.rpartition("/")[2], view.name, path])).replace("/", "-")
    _set_content_disposition(response, "attachment", name + suffix)
    return set_cache_headers(view, response)


def download_raw_file(view: ResolvedRequest) -> Response:
    """Serve a file as plain text, a raster image or opaque bytes, so that a repository's HTML or SVG never runs."""
    entry = view.get_entry()
    if entry.type != "blob":
        raise GitilesError("UNSUPPORTED_OBJECT_TYPE", "Only a file can be downloaded raw.")
    size = read_object_info(view.repo.git, entry.id).size
    if request.if_none_match.contains_weak(entry.id):
        response = Response(status=304)
    else:
        first_chunk, response = start_stream(stream_file(view.repo.git, entry.id, size))
        inline_type = get_image_type(entry.name) if is_binary(first_chunk) else TEXT_TYPE
        response.content_type = inline_type or "application/octet-stream"
        response.content_length = size
        _set_content_disposition(response, "inline" if inline_type else "attachment", entry.name)
    response.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    response.set_etag(entry.id)
    return set_cache_headers(view, response)


def _set_content_disposition(response: Response, kind: str, name: str) -> None:
    ascii_name = _NON_TOKEN_PATTERN.sub("_", name)
    encoded_parameter = "" if ascii_name == name else f"; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    response.headers["Content-Disposition"] = f"{kind}; filename={ascii_name}{encoded_parameter}"
