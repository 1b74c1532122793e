"""The endpoints for a patch set's commit, files and patch."""

import io
import mimetypes
import zipfile
from collections.abc import Iterator

from flask import Response, request

from revtrail.api.gerrit.lookup import LoadedChange
from revtrail.api.gerrit.protocol import Json, build_base64_response, omit_unset_fields, parse_int_parameter
from revtrail.api.gerrit.serializers import (
    parse_options,
    serialize_change,
    serialize_files,
    serialize_single_commit,
)
from revtrail.browse.diffs.file_diff import MAX_FILE_BYTES, DiffState, FileDiff, compute_file_diffs, expand_all_lines
from revtrail.browse.diffs.hunks import ContextLines, Edit
from revtrail.browse.diffs.patches import build_commit_patch, build_text_diff
from revtrail.browse.diffs.tree_diff import list_changed_files
from revtrail.browse.trees import find_entry, to_display_path
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError, TooLargeError
from revtrail.git.objects import MAX_OBJECT_BYTES, read_object
from revtrail.history.commits import Commit, find_commit
from revtrail.http.context import get_read_connection
from revtrail.reviews.commit_message import build_commit_message_lines
from revtrail.reviews.diffstats import compute_file_stats
from revtrail.reviews.models import COMMIT_MESSAGE_PATH

_CHANGE_TYPES = {"add": "ADDED", "modify": "MODIFIED", "delete": "DELETED", "rename": "RENAMED", "copy": "COPIED"}


def get_commit(change: LoadedChange, revision: str) -> Json:
    return serialize_single_commit(change.repo, change.load_commit(change.resolve_revision(revision)))


def get_review(change: LoadedChange, revision: str) -> Json:
    options = parse_options("DETAILED_LABELS", "DETAILED_ACCOUNTS")
    return serialize_change(change, options, patch_set=change.resolve_revision(revision))


def get_description(change: LoadedChange, revision: str) -> str:
    return change.resolve_revision(revision).description


def _resolve_diff_commits(change: LoadedChange, revision: str) -> tuple[Commit | None, Commit]:
    """Return (base, commit) of the patch set. The query parameter `base` or `parent` overrides the default base."""
    patch_set = change.resolve_revision(revision)
    commit = change.load_commit(patch_set)
    if base := request.args.get("base"):
        return change.load_commit(change.resolve_revision(base)), commit
    if parent := parse_int_parameter("parent"):
        if parent > len(commit.parent_shas):
            raise InvalidInputError(f"invalid parent number: {parent}")
        return find_commit(get_read_connection(), change.repo, commit.parent_shas[parent - 1]), commit
    return change.find_base(patch_set, commit), commit


def _build_commit_message_file(change: LoadedChange, commit: Commit) -> bytes:
    lines = build_commit_message_lines(get_read_connection(), change.repo, commit)
    return "".join(f"{line}\n" for line in lines).encode()


def list_files(change: LoadedChange, revision: str) -> Json:
    base, commit = _resolve_diff_commits(change, revision)
    text = _build_commit_message_file(change, commit)
    message = {"status": "A", "lines_inserted": text.count(b"\n"), "size": len(text), "size_delta": len(text)}
    files = compute_file_stats(change.repo.git, base.tree if base else None, commit.tree)
    return {COMMIT_MESSAGE_PATH: message, **serialize_files(files)}


def get_content(change: LoadedChange, revision: str, path: str) -> Response:
    parent, commit = _resolve_diff_commits(change, revision)
    if path == COMMIT_MESSAGE_PATH:
        return build_base64_response(_build_commit_message_file(change, commit))
    source_commit = parent if parse_int_parameter("parent") else commit
    entry = find_entry(change.repo.git, source_commit.tree, path) if source_commit else None
    if not entry or not (entry.is_file or entry.is_symlink):
        raise NotFoundError(f"Not found: {path}")
    return build_base64_response(read_object(change.repo.git, entry.id).data)


def get_diff(change: LoadedChange, revision: str, path: str) -> Json:
    git = change.repo.git
    base, commit = _resolve_diff_commits(change, revision)
    if path == COMMIT_MESSAGE_PATH:
        lines = build_commit_message_lines(get_read_connection(), change.repo, commit)
        meta = {"name": path, "content_type": "text/x-gerrit-commit-message", "lines": len(lines)}
        return {"meta_b": meta, "change_type": "ADDED", "content": [{"b": lines}]}
    changed_files = list_changed_files(git, base and base.tree, commit.tree)
    changed_file = next((candidate for candidate in changed_files if candidate.path == path), None)
    if not changed_file:
        raise NotFoundError(f"{path} is not changed by this patch set.")
    [file] = compute_file_diffs(git, {0: changed_file}, requested=[0])
    if file.state == DiffState.MISSING:
        raise NotFoundError(f"The content of {path} is not available in this clone.")
    if file.state == DiffState.TOO_LARGE:
        raise TooLargeError(
            f"{path} is too large to compare: the limit is {MAX_FILE_BYTES:,} bytes. Use the patch endpoint."
        )
    expand_all_lines(git, file)
    content = list(_serialize_diff_content(file))
    old_name = f"a/{changed_file.old_label}" if changed_file.old_mode else "/dev/null"
    new_name = f"b/{changed_file.label}" if changed_file.new_mode else "/dev/null"
    return omit_unset_fields(
        meta_a=_build_file_meta(changed_file.old_label, content, "a") if changed_file.old_mode else None,
        meta_b=_build_file_meta(changed_file.label, content, "b") if changed_file.new_mode else None,
        change_type=_CHANGE_TYPES[changed_file.type],
        diff_header=[f"--- {old_name}", f"+++ {new_name}"],
        binary=file.state == DiffState.BINARY,
        content=content,
    )


def _serialize_diff_content(file: FileDiff) -> Iterator[Json]:
    for section in file.sections:
        if isinstance(section, ContextLines):
            yield {"ab": list(map(to_display_path, section.lines))}
        elif isinstance(section, Edit):
            yield omit_unset_fields(
                a=list(map(to_display_path, section.removed)) or None,
                b=list(map(to_display_path, section.added)) or None,
            )
        elif section.length:
            yield {"skip": section.length}


def _build_file_meta(name: str, content: list[Json], side: str) -> Json:
    line_count = sum(len(chunk.get("ab") or chunk.get(side, ())) + chunk.get("skip", 0) for chunk in content)
    return {"name": name, "content_type": mimetypes.guess_type(name)[0] or "text/plain", "lines": line_count}


def get_patch(change: LoadedChange, revision: str) -> Response:
    patch_set = change.resolve_revision(revision)
    commit = change.load_commit(patch_set)
    patch, name = _build_patch(change, change.find_base(patch_set, commit), commit), f"{commit.sha[:7]}.diff"
    if "zip" in request.args:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip_file:
            zip_file.writestr(name, patch)
        response, name = Response(archive.getvalue(), mimetype="application/zip"), f"{name}.zip"
    else:
        response, name = build_base64_response(patch), f"{name}.base64"
    if "zip" in request.args or "download" in request.args:
        response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def _build_patch(change: LoadedChange, base: Commit | None, commit: Commit) -> bytes:
    """Return an mbox patch for a single commit, or a plain diff for one path or a multi-commit pull request."""
    if base is None:
        raise ConflictError("Revision has no parent.")
    if commit.is_merge and not change.change.pull_number:
        raise ConflictError("Revision has more than 1 parent.")
    git, path = change.repo.git, request.args.get("path", "")
    if path and not list_changed_files(git, base.tree, commit.tree, path):
        raise NotFoundError(f"File not found: {path}.")
    is_mbox = not path and commit.parent_shas == [base.sha]
    with (
        build_commit_patch(git, commit.sha, base.tree, commit.tree)
        if is_mbox
        else build_text_diff(git, base.tree, commit.tree, path) as file
    ):
        patch = file.read(MAX_OBJECT_BYTES + 1)
    if len(patch) > MAX_OBJECT_BYTES:
        raise TooLargeError(f"The patch has more than {MAX_OBJECT_BYTES:,} bytes. Fetch the commit with git.")
    return patch
