"""Directory listings as HTML, JSON and text."""

import html
import re
from collections.abc import Iterator

from flask import Response, request
from markupsafe import Markup

from revtrail.browse.markdown import render_readme
from revtrail.browse.symlinks import read_symlink_target
from revtrail.browse.trees import TreeEntry, decode_path, encode_path, read_tree, to_display_path
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.git.command import Git
from revtrail.git.objects import list_tree_entries, read_object_infos
from revtrail.http.context import close_read_connection
from revtrail.shas import abbreviate_sha
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    Format,
    JsonObject,
    build_base64_response,
    build_json_response,
    parse_flag,
    redirect_with_query,
)
from revtrail.web.gitiles.slices import select_slice
from revtrail.web.gitiles.urls import quote_path

_MAX_AUTODIVE_DEPTH = 100
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')
_C_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


def show_tree(view: ResolvedRequest, tree: TreeEntry, response_format: Format) -> Response:
    git = view.repo.git
    if response_format == "JSON":
        payload = _serialize_tree_recursively(view, tree) if parse_flag("recursive") else _serialize_tree(git, tree)
        return build_json_response(payload)
    if response_format == "TEXT":
        return build_base64_response(b"".join(_format_ls_tree_line(entry) for entry in read_tree(git, tree.id)))
    if request.args.get("autodive") != "0" and (subdirectories := list(_iter_single_subdirectories(git, tree))):
        path = "/".join([view.path, *subdirectories] if view.path else subdirectories)
        return redirect_with_query(view.urls.build_path_url(view.name, path))
    return view.render_page(
        "gitiles/tree.html",
        tree=tree,
        listing=render_listing(view, tree.id),
        readme=render_readme(git, view.commit.tree, view.path or "", view.urls.build_path_url(view.name)),
    )


def _iter_single_subdirectories(git: Git, tree: TreeEntry) -> Iterator[str]:
    for _ in range(_MAX_AUTODIVE_DEPTH):
        entries = read_tree(git, tree.id)
        if len(entries) != 1 or not entries[0].is_directory:
            return
        tree = entries[0]
        yield tree.name


def render_listing(view: ResolvedRequest, tree_id: str) -> Markup:
    """Render the entries of a directory. A template would take longer for these than for the rest of the page."""
    base = view.urls.build_path_url(view.name, f"{view.path}/" if view.path else "")
    git, items = view.repo.git, []
    entries, pager = select_slice(read_tree(git, tree_id), "entry", "entries")
    for entry in entries:
        link = f'<a href="{base}{quote_path(entry.name)}">{html.escape(entry.label)}'
        if entry.is_directory:
            items.append(f'<li class="directory">{link}/</a></li>')
        elif entry.is_file:
            items.append(f"<li>{link}</a></li>")
        else:
            target = f"@ {abbreviate_sha(entry.id)}" if entry.is_submodule else _format_symlink_target(git, entry)
            items.append(f'<li>{link}</a> <span class="muted">{html.escape(target)}</span></li>')
    return Markup(f'<ol class="tree">{"\n".join(items)}</ol>{pager}' if items else "")


def _format_symlink_target(git: Git, link: TreeEntry) -> str:
    target = read_symlink_target(git, link.id)
    return "(link)" if target is None else f"→ {to_display_path(target)}"


def _serialize_tree(git: Git, tree: TreeEntry) -> JsonObject:
    children, long = read_tree(git, tree.id), parse_flag("long")
    infos = read_object_infos(git, {child.id for child in children if child.is_file} if long else ())
    sizes = {oid: info.size for oid, info in infos if info}
    entries = [_serialize_entry(git, child, sizes.get(child.id), long=long) for child in children]
    return {"id": tree.id, "entries": entries}


def _serialize_tree_recursively(view: ResolvedRequest, tree: TreeEntry) -> JsonObject:
    """Serialize all files below `tree`. As in Gitiles, `id` is the root tree's, even for a subdirectory."""
    git, long = view.repo.git, parse_flag("long")
    close_read_connection()
    with acquire_slow_request_slot():
        files = list_tree_entries(git, tree.id, include_sizes=long)
        if parse_flag("paths_only"):
            return {"id": view.commit.tree, "paths": [to_display_path(decode_path(file.path)) for file in files]}
        entries = [
            _serialize_entry(git, TreeEntry(file.mode, file.id, decode_path(file.path)), file.size, long=long)
            for file in files
        ]
    return {"id": view.commit.tree, "entries": entries}


def _serialize_entry(git: Git, entry: TreeEntry, size: int | None, *, long: bool) -> JsonObject:
    payload: JsonObject = {"mode": entry.mode, "type": entry.type, "id": entry.id, "name": entry.label}
    if entry.is_file and size is not None:
        payload["size"] = size
    if entry.is_symlink and long and (target := read_symlink_target(git, entry.id)) is not None:
        payload["target"] = to_display_path(target)
    return payload


def _format_ls_tree_line(entry: TreeEntry) -> bytes:
    name = encode_path(entry.name)
    quoted = _NEEDS_QUOTING.sub(lambda match: _escape_byte(match[0][0]), name)
    metadata = f"{entry.mode:06o} {entry.type} {entry.id}".encode()
    return b"%s\t%s\n" % (metadata, name if quoted == name else b'"%s"' % quoted)


def _escape_byte(byte: int) -> bytes:
    return b"\\%c" % _C_ESCAPES[byte] if byte in _C_ESCAPES else b"\\%03o" % byte
