"""Looks up the files and directories of the tracked branch by name or prefix, ignoring case."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from revtrail.browse.trees import decode_path, to_display_path
from revtrail.errors import RevtrailError
from revtrail.git.command import Git
from revtrail.git.objects import list_file_paths
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository

# A search of more repositories at once offers no file names, as it would list the tree of each.
MAX_INDEXED_REPOSITORIES = 20
_MAX_CACHED_PATHS = 500_000


class FileNameIndex:
    def __init__(self, file_paths: Sequence[str] = ()) -> None:
        directories = {path.rpartition("/")[0] for path in file_paths}
        directories |= {path[:index] for path in directories for index, letter in enumerate(path) if letter == "/"}
        directories.discard("")
        self._paths = sorted(sorted([*file_paths, *directories]), key=_get_name_key)
        self._children: dict[str, list[str]] = {}
        for path in sorted(self._paths, key=directories.__contains__, reverse=True):
            self._children.setdefault(path.rpartition("/")[0], []).append(f"{path}/" if path in directories else path)

    def __len__(self) -> int:
        return len(self._paths)

    def list_children(self, directory: str) -> Sequence[str]:
        """Return the paths directly in `directory`, by name. Directories come first, and end with a slash."""
        return self._children.get(directory, ())

    def iter_paths(self, name_prefix: str) -> Iterator[str]:
        """Yield the paths whose last segment starts with `name_prefix`, sorted by that segment."""
        name_prefix = name_prefix.lower()
        start = bisect_left(self._paths, name_prefix, key=_get_name_key)
        following = (self._paths[index] for index in range(start, len(self._paths)))
        return takewhile(lambda path: _get_name_key(path).startswith(name_prefix), following)

    def find_paths(self, name: str) -> list[str]:
        return list(takewhile(lambda path: _get_name_key(path) == name.lower(), self.iter_paths(name)))


def _get_name_key(path: str) -> str:
    return path.rpartition("/")[2].lower()


@cached(LRUCache(_MAX_CACHED_PATHS, getsizeof=lambda index: len(index) + 1), lock=Lock())
def _build_index(git: Git, sha: str) -> FileNameIndex:
    return FileNameIndex([to_display_path(decode_path(path)) for path in list_file_paths(git, sha)])


def load_file_name_index(connection: Connection, repo: Repository) -> FileNameIndex:
    """Return the index of the tracked branch. It is empty if git cannot list the tree: a search needs no git."""
    tracked = load_ref_set(connection, repo).tracked
    try:
        return _build_index(repo.git, tracked.peeled) if tracked else FileNameIndex()
    except RevtrailError:
        return FileNameIndex()
