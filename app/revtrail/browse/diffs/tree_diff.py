"""The files that differ between two trees."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from revtrail.browse.trees import SUBMODULE, TreeEntry, find_entry, to_display_path
from revtrail.cache import cache_in_memory
from revtrail.git.command import Git
from revtrail.git.diff import EMPTY_TREE, NO_OBJECT, RawChange, list_raw_changes
from revtrail.git.objects import read_object_infos

NO_PATH = "/dev/null"
SIMILARITY = "60%"
# Gitiles' limit: contents are compared for at most this many sources times this many targets.
RENAME_LIMIT = 400
# Over either limit, only exact renames are detected.
_MAX_COMPARED_FILES = 4_000
_MAX_COMPARED_BYTES = 32 * 1024 * 1024
_MIN_CACHED_FILES = 21

ChangeType = Literal["add", "modify", "delete", "rename", "copy"]
CHANGE_TYPES: dict[str, ChangeType] = {
    "A": "add",
    "C": "copy",
    "D": "delete",
    "M": "modify",
    "R": "rename",
    "T": "modify",
}


class FileChange(NamedTuple):
    """As in Gitiles' JSON: the side that is absent has forty zeros, mode 0 and the path `/dev/null`."""

    type: ChangeType
    old_id: str
    old_mode: int
    old_path: str
    new_id: str
    new_mode: int
    new_path: str
    score: int | None = None

    @property
    def path(self) -> str:
        return self.old_path if self.type == "delete" else self.new_path

    @property
    def paths(self) -> set[str]:
        return {self.old_path, self.new_path} - {NO_PATH}

    @property
    def label(self) -> str:
        return to_display_path(self.path)

    @property
    def old_label(self) -> str:
        return to_display_path(self.old_path)

    @property
    def blobs(self) -> list[str]:
        sides = ((self.old_id, self.old_mode), (self.new_id, self.new_mode))
        return [oid for oid, mode in sides if mode not in (0, SUBMODULE)]


def list_changed_files(git: Git, old_tree: str | None, new_tree: str, path: str = "") -> list[FileChange]:
    """Return the changes in git's order. As in git, `path` filters first, so a file moved into it counts as added."""
    return list(map(to_file_change, list_unparsed_changes(git, old_tree, new_tree, path)))


def list_unparsed_changes(git: Git, old_tree: str | None, new_tree: str, path: str = "") -> Sequence[RawChange]:
    """Like `list_changed_files`, for a caller that needs `to_file_change` of only some."""
    return _load_changed_files(git, old_tree or EMPTY_TREE, new_tree, path)


def _estimate_bytes(changes: list[RawChange]) -> float:
    """Return infinity for a short list, which keeps it out of the cache."""
    return 330 * len(changes) if len(changes) >= _MIN_CACHED_FILES else math.inf


# The page of a large diff repeats the call for each file that it loads.
@cache_in_memory(_estimate_bytes)
def _load_changed_files(git: Git, old_tree: str, new_tree: str, path: str) -> list[RawChange]:
    if not path:
        return _compare_directories(git, old_tree, new_tree)
    old, new = find_entry(git, old_tree, path), find_entry(git, new_tree, path)
    changes = _compare_files(_get_file_entry(old), _get_file_entry(new), path)
    old_directory, new_directory = _get_directory_id(old), _get_directory_id(new)
    if old_directory != new_directory:
        changes += [
            (sides, status, source and f"{path}/{source}", f"{path}/{name}")
            for sides, status, source, name in _compare_directories(git, old_directory, new_directory)
        ]
    return changes


def _get_file_entry(entry: TreeEntry | None) -> TreeEntry | None:
    return entry if entry and not entry.is_directory else None


def _get_directory_id(entry: TreeEntry | None) -> str:
    return entry.id if entry and entry.is_directory else EMPTY_TREE


def _compare_files(old: TreeEntry | None, new: TreeEntry | None, path: str) -> list[RawChange]:
    if old == new:
        return []
    before, after = (entry or TreeEntry(0, NO_OBJECT, "") for entry in (old, new))
    status = "A" if not old else "M" if new else "D"
    return [(f"{before.mode:o} {after.mode:o} {before.id} {after.id}", status, "", path)]


def _compare_directories(git: Git, old_tree: str, new_tree: str) -> list[RawChange]:
    def list_moves(option: str, candidates: Sequence[RawChange]) -> list[RawChange]:
        similarity = SIMILARITY if _is_content_comparable(git, candidates) else "100%"
        return list_raw_changes(git, old_tree, new_tree, option + similarity, f"-l{RENAME_LIMIT}")

    basic_changes = list_raw_changes(git, old_tree, new_tree, "--no-renames")
    if not {"A", "D"} <= _get_status_letters(basic_changes):
        return basic_changes
    changes = list_moves("-M", [change for change in basic_changes if change[1] in ("A", "D")])
    if not {"A", "R"} <= _get_status_letters(changes):
        return changes
    return _mark_copies(changes, list_moves("-C", basic_changes))


def _get_status_letters(changes: Iterable[RawChange]) -> set[str]:
    return {status[0] for _, status, _, _ in changes}


def _mark_copies(changes: list[RawChange], git_copies: list[RawChange]) -> list[RawChange]:
    """Mark an added file as a copy only if its source was renamed, as Gitiles does and `git diff -C` does not."""
    renamed = {source for _, _, source, _ in changes if source}
    copies = {
        path: (sides, f"C{status[1:]}", source, path) for sides, status, source, path in git_copies if source in renamed
    }
    return [copies.get(change[3], change) if change[1] == "A" else change for change in changes]


def _is_content_comparable(git: Git, candidates: Iterable[RawChange]) -> bool:
    """Return whether all blobs exist and are within the limits. Git exits if it reads a missing blob."""
    all_blobs = (blob for change in map(to_file_change, candidates) for blob in change.blobs)
    if len(blobs := list(islice(all_blobs, _MAX_COMPARED_FILES + 1))) > _MAX_COMPARED_FILES:
        return False
    total_bytes = 0
    for _, info in read_object_infos(git, blobs):
        if info is None or (total_bytes := total_bytes + info.size) > _MAX_COMPARED_BYTES:
            return False
    return True


def to_file_change(raw: RawChange) -> FileChange:
    sides, status, source, path = raw
    old_mode, new_mode, old_id, new_id = sides.split()
    return FileChange(
        CHANGE_TYPES[status[0]],
        old_id,
        int(old_mode, 8),
        NO_PATH if status == "A" else source or path,
        new_id,
        int(new_mode, 8),
        NO_PATH if status == "D" else path,
        int(status[1:]) if source else None,
    )
