"""Reads symbolic links, and follows those that stay inside the tree."""

from typing import NamedTuple

from revtrail.browse.trees import DIRECTORY, TreeEntry, decode_path, find_entry
from revtrail.git.command import Git
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object

# Both as in Linux.
_MAX_SYMLINK_BYTES = 4096
_MAX_FOLLOWED_LINKS = 40


class ResolvedPath(NamedTuple):
    path: str
    entry: TreeEntry


def read_symlink_target(git: Git, blob_id: str) -> str | None:
    """Return a symlink's target, or None if its blob is missing or too large."""
    try:
        return decode_path(read_object(git, blob_id, _MAX_SYMLINK_BYTES).data)
    except MissingObjectError, ObjectTooLargeError:
        return None


def follow_symlinks(git: Git, root_tree_id: str, path: str) -> ResolvedPath | None:
    """Resolve every link in `path`, as a file system would. Return None if it is absent, loops or leaves the tree."""
    entries = [TreeEntry(DIRECTORY, root_tree_id, "")]
    pending_names = path.split("/")[::-1]
    link_count = 0
    while pending_names:
        name = pending_names.pop()
        if not entries[-1].is_directory or (name == ".." and len(entries) == 1):
            return None
        if name == "..":
            entries.pop()
        elif name not in ("", "."):
            if not (entry := find_entry(git, entries[-1].id, name)):
                return None
            if not entry.is_symlink:
                entries.append(entry)
                continue
            link_count += 1
            target = read_symlink_target(git, entry.id)
            if not target or target.startswith("/") or link_count > _MAX_FOLLOWED_LINKS:
                return None
            pending_names += reversed(target.split("/"))
    return ResolvedPath("/".join(entry.name for entry in entries[1:]), entries[-1])
