"""The page for a path: a directory, a file, rendered Markdown, a symbolic link or a submodule.

A file's lines are built in Python, which is several times faster than a template.
"""

import base64
import posixpath
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from flask import Response
from markupsafe import Markup

from revtrail.browse.files import MAX_BUFFERED_DOWNLOAD_BYTES, ContentKind, read_text, stream_file
from revtrail.browse.highlight import detect_language
from revtrail.browse.images import build_data_url, get_image_type
from revtrail.browse.markdown import render_markdown
from revtrail.browse.submodules import build_submodule_web_url, find_submodule_repository, read_submodule_url
from revtrail.browse.symlinks import follow_symlinks, read_symlink_target
from revtrail.browse.trees import TreeEntry, find_entry, is_normalized_path, to_display_path
from revtrail.git.command import strip_credentials
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object, read_object_info
from revtrail.history.commits import find_commit
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.web.formatting import escape_lines
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.line_slices import select_line_slice
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    TEXT_TYPE,
    Format,
    build_base64_response,
    build_json_response,
    drop_none_values,
    parse_flag,
    redirect_with_query,
    select_format,
    set_cache_headers,
    start_stream,
)
from revtrail.web.gitiles.tree import show_tree
from revtrail.web.urls import get_urls

# The most markup that a line has besides its text.
_LINE_MARKUP_BYTES = 96


class NumberedLines:
    def __init__(self, lines: list[str]) -> None:
        self._lines = escape_lines(lines) if lines else []

    def list_html_sizes(self) -> list[int]:
        return [len(line.encode()) + _LINE_MARKUP_BYTES for line in self._lines]

    def render_html(self, numbers: range) -> Markup:
        selected_lines = self._lines[numbers.start - 1 : numbers.stop - 1]
        rows = [
            f'<div id="{number}"><a href="#{number}" tabindex="-1">{number}</a>'
            f'<code class="line-text">{line}</code></div>'
            for number, line in zip(map(str, numbers), selected_lines, strict=False)
        ]
        return Markup("\n".join(rows))


def show_path(view: ResolvedRequest) -> Response:
    response_format = select_format("HTML", "JSON", "TEXT")
    git, tree_id, path = view.repo.git, view.commit.tree, view.path or ""
    entry = find_entry(git, tree_id, path)
    # A path through a symbolic link to a directory has no entry of its own.
    is_absent = response_format == "HTML" and not entry
    if is_absent and is_normalized_path(path) and (target := follow_symlinks(git, tree_id, path)):
        return redirect_with_query(view.urls.build_command_url(view.url.command or "", view.name, target.path))
    entry = entry or view.get_entry()
    if entry.is_directory:
        response = show_tree(view, entry, response_format)
    elif response_format == "HTML":
        return _render_entry_page(view, entry)
    else:
        response = _build_data_response(view, entry, response_format)
    if response_format == "TEXT":
        response.headers["X-Gitiles-Object-Type"] = entry.type
        response.headers["X-Gitiles-Path-Mode"] = f"{entry.mode:06o}"
    return set_cache_headers(view, response)


def show_markdown(view: ResolvedRequest) -> Response:
    """Serve `+doc`: a rendered Markdown file, or the index.md of a directory."""
    select_format("HTML")
    if view.get_entry().is_directory:
        view = replace(view, path=posixpath.join(view.path or "", "index.md"))
    if not _is_markdown(entry := view.get_entry()):
        raise GitilesError("UNSUPPORTED_OBJECT_TYPE", f"{entry.label} is not a Markdown file.")
    return _render_markdown_page(view, entry)


def _is_markdown(entry: TreeEntry) -> bool:
    return entry.is_file and entry.name.lower().endswith(".md")


def _build_data_response(view: ResolvedRequest, entry: TreeEntry, response_format: Format) -> Response:
    if response_format == "TEXT":
        return _build_base64_entry_response(view, entry)
    if parse_flag("recursive"):
        raise GitilesError("UNSUPPORTED_OBJECT_TYPE", "Only a directory can be listed recursively.")
    repo, path = view.repo.name, to_display_path(view.path or "")
    if entry.is_submodule:
        url = _get_submodule_url(view)
        return build_json_response(drop_none_values(repo=repo, url=url, revision=entry.id, path=path))
    return build_json_response({"id": entry.id, "repo": repo, "revision": view.name, "path": path})


def _build_base64_entry_response(view: ResolvedRequest, entry: TreeEntry) -> Response:
    if entry.is_submodule:
        return build_base64_response(entry.id.encode())
    git = view.repo.git
    size = read_object_info(git, entry.id).size
    if size <= MAX_BUFFERED_DOWNLOAD_BYTES:
        return build_base64_response(read_object(git, entry.id).data)
    _, response = start_stream(_encode_chunks(stream_file(git, entry.id, size)))
    response.content_type = TEXT_TYPE
    response.content_length = (size + 2) // 3 * 4
    response.headers["Content-Disposition"] = "attachment"
    return response


def _encode_chunks(chunks: Generator[bytes]) -> Generator[bytes]:
    """Base64-encode `chunks` in multiples of three bytes, so that only the last output has padding."""
    remainder = b""
    with closing(chunks):
        for chunk in chunks:
            data = remainder + chunk
            aligned_length = len(data) - len(data) % 3
            remainder = data[aligned_length:]
            yield base64.b64encode(data[:aligned_length])
    yield base64.b64encode(remainder)


def _render_entry_page(view: ResolvedRequest, entry: TreeEntry) -> Response:
    if entry.is_submodule:
        return _render_submodule_page(view, entry)
    if entry.is_symlink and (target := read_symlink_target(view.repo.git, entry.id)) is not None:
        resolved = follow_symlinks(view.repo.git, view.commit.tree, view.path or "")
        response = view.render_page("gitiles/symlink.html", entry=entry, target=target, resolved=resolved)
        return set_cache_headers(view, response)
    if _is_markdown(entry) and view.url.command != "show":
        return _render_markdown_page(view, entry)
    return _render_source_page(view, entry)


def _get_submodule_url(view: ResolvedRequest) -> str | None:
    url = read_submodule_url(view.repo.git, view.commit.tree, view.path or "")
    return url and strip_credentials(url)


def _render_submodule_page(view: ResolvedRequest, entry: TreeEntry) -> Response:
    """Render a submodule. The page is not cached, because its links depend on the tracked repositories."""
    url = _get_submodule_url(view)
    tracked = find_submodule_repository(view.repo, url, get_repositories().values()) if url else None
    return view.render_page(
        "gitiles/submodule.html",
        entry=entry,
        url=url,
        web_url=url and build_submodule_web_url(view.repo, url),
        tracked_urls=tracked and get_urls(tracked, view.url.mount),
        is_indexed=bool(tracked and find_commit(get_read_connection(), tracked, entry.id)),
    )


def _render_markdown_page(view: ResolvedRequest, entry: TreeEntry) -> Response:
    path, link_base = view.path or "", view.urls.build_path_url(view.name)
    try:
        document = render_markdown(view.repo.git, view.commit.tree, posixpath.dirname(path), entry.id, link_base)
    except ObjectTooLargeError:
        return redirect_with_query(view.urls.build_source_url(view.name, path))
    except MissingObjectError:
        return _render_source_page(view, entry)
    return set_cache_headers(view, view.render_page("gitiles/markdown.html", entry=entry, document=document))


def _render_source_page(view: ResolvedRequest, entry: TreeEntry) -> Response:
    text, path = read_text(view.repo.git, entry.id), view.path or ""
    lines = NumberedLines(text.lines)
    response = view.render_page(
        "gitiles/file.html",
        entry=entry,
        text=text,
        lines=lines,
        line_slice=select_line_slice(lines.list_html_sizes()),
        is_image=text.content == ContentKind.BINARY and get_image_type(entry.name) is not None,
        svg_url=build_data_url(view.repo.git, view.commit.tree, path) if path.lower().endswith(".svg") else None,
        is_markdown=_is_markdown(entry),
        has_highlighting=bool(text.lines and detect_language(entry.name)),
    )
    return response if text.content == ContentKind.MISSING else set_cache_headers(view, response)
