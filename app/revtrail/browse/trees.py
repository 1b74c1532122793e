"""Directory listings, paths and search by file name.

A name or path is git's bytes decoded as UTF-8 with `surrogateescape`, so that any name can be looked up and linked to.
Pass it through `to_display_path` before writing it into a page.
"""

import fnmatch
import heapq
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from revtrail.cache import cache_in_memory
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.git.command import Git
from revtrail.git.objects import list_file_paths, read_object, read_subtree

DIRECTORY = 0o040000
FILE = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
SUBMODULE = 0o160000

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)

MAX_FILE_MATCHES = 200
MAX_QUERY_LENGTH = 200


def decode_path(path: bytes) -> str:
    return path.decode(errors="surrogateescape")


def encode_path(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def to_display_path(path: str) -> str:
    r"""Return `path` with each byte that is not UTF-8 escaped, as in `\\xe9`."""
    return path if path.isascii() else encode_path(path).decode(errors="backslashreplace")


def is_normalized_path(path: str) -> bool:
    """Return whether `path` has no empty, `.` or `..` component, which git would resolve or reject."""
    return {"", ".", ".."}.isdisjoint(path.split("/"))


class TreeEntry(NamedTuple):
    mode: int
    id: str
    name: str

    @property
    def type(self) -> str:
        return "tree" if self.mode == DIRECTORY else "commit" if self.mode == SUBMODULE else "blob"

    @property
    def label(self) -> str:
        return to_display_path(self.name)

    @property
    def is_directory(self) -> bool:
        return self.mode == DIRECTORY

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)

    @property
    def is_symlink(self) -> bool:
        return self.mode == SYMLINK

    @property
    def is_submodule(self) -> bool:
        return self.mode == SUBMODULE


@lru_cache(maxsize=4096)  # A directory keeps most of its entries from one commit to the next.
def _build_entry(raw_mode: bytes, name: bytes, raw_id: bytes) -> TreeEntry:
    mode = int(raw_mode, 8)
    # Old trees contain modes such as 100664, which git normalizes to one of the five above.
    if stat.S_ISREG(mode):
        mode = EXECUTABLE if mode & stat.S_IXUSR else FILE
    else:
        mode = file_type if (file_type := stat.S_IFMT(mode)) in (DIRECTORY, SYMLINK) else SUBMODULE
    return TreeEntry(mode, raw_id.hex(), decode_path(name))


class _Tree:
    """A parsed tree object. Entries are built lazily, because most trees are only traversed to reach a file."""

    def __init__(self, data: bytes) -> None:
        self.rows: list[tuple[bytes, bytes, bytes]] = _ENTRY.findall(data)

    @cached_property
    def entries(self) -> Sequence[TreeEntry]:
        return tuple(_build_entry(*row) for row in self.rows)

    def find_child(self, name: bytes) -> TreeEntry | None:
        for row in self.rows:
            if row[1] == name:
                return _build_entry(*row)
        return None


def _estimate_tree_bytes(tree: _Tree | None) -> int:
    return 350 * len(tree.rows) if tree else 0


@cache_in_memory(_estimate_tree_bytes)
def _load_tree(git: Git, tree_id: str) -> _Tree:
    git_object = read_object(git, tree_id)
    if git_object.type != "tree":
        raise NotFoundError(f"{tree_id} is a {git_object.type}, not a directory.")
    return _Tree(git_object.data)


@cache_in_memory(_estimate_tree_bytes)
def _load_subtree(git: Git, tree_id: str, directory: bytes) -> _Tree | None:
    data = read_subtree(git, tree_id, directory)
    return None if data is None else _Tree(data)


def read_tree(git: Git, tree_id: str) -> Sequence[TreeEntry]:
    """Return the entries of `tree_id` in git's order."""
    return _load_tree(git, tree_id).entries


def find_entry(git: Git, tree_id: str, path: str) -> TreeEntry | None:
    """Return the entry at `path` in `tree_id`, or None. The empty path is the tree itself."""
    encoded_path = encode_path(path)
    directory, _, base_name = encoded_path.rpartition(b"/")
    if directory and (parent := _load_subtree(git, tree_id, directory)):
        return parent.find_child(base_name)
    entry = TreeEntry(DIRECTORY, tree_id, "")
    for name in encoded_path.split(b"/") if path else ():
        if not entry.is_directory or not (child := _load_tree(git, entry.id).find_child(name)):
            return None
        entry = child
    return entry


@dataclass(frozen=True)
class FileMatches:
    paths: Sequence[str]
    total: int


def find_files(git: Git, tree_id: str, query: str) -> FileMatches:
    """Return the paths that match `query`, best first, ignoring case.

    A query with `*` or `?` is a glob. Otherwise a path must contain every word or, if none does, the query's characters
    in order.
    """
    if len(query) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"A file name to look for can have up to {MAX_QUERY_LENGTH} characters.")
    words = query.lower().split()
    with acquire_slow_request_slot():
        matches = _filter_paths(_list_paths(git, tree_id), words)
    best = heapq.nsmallest(MAX_FILE_MATCHES, matches, key=lambda path: _rank_path(path, words)) if words else matches
    return FileMatches(best[:MAX_FILE_MATCHES], len(matches))


@cache_in_memory(lambda paths: sum(map(len, paths)) + 50 * len(paths))
def _list_paths(git: Git, tree_id: str) -> Sequence[str]:
    return list(map(decode_path, list_file_paths(git, tree_id)))


def _filter_paths(paths: Sequence[str], words: list[str]) -> Sequence[str]:
    query = " ".join(words)
    if "*" in query or "?" in query:
        glob = re.compile(fnmatch.translate(f"*/{query.lstrip('/')}"), re.IGNORECASE)
        return [path for path in paths if glob.match(f"/{path}")]
    matches = paths
    for word in words:
        matches = [path for path in matches if word in path.lower()]
    if matches:
        return matches
    # Possessive quantifiers match each character at its first position without backtracking, so the search is linear.
    subsequence = re.compile("".join(f"[^{character}]*+{character}" for character in map(re.escape, "".join(words))))
    return [path for path in paths if subsequence.match(path.lower())]


def _rank_path(path: str, words: list[str]) -> tuple[bool, int, int, int]:
    name = path.rpartition("/")[2].lower()
    is_exact = words[-1] in (name, name.rpartition(".")[0])
    return not is_exact, -sum(word in name for word in words), len(name), len(path)
