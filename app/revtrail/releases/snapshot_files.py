"""Decides from a snapshot's files which commits near its base it contains.

A file is a multiset of lines. A newer commit is in the snapshot if the lines that it changes have moved from the base's
counts towards that commit's; an older one is missing if they have moved towards its parent's. Each commit that is found
is undone in the snapshot's counts, which uncovers the lines of the commits that it overwrote.
"""

from collections import Counter
from collections.abc import Sequence, Sized
from contextlib import suppress

from cachetools import LRUCache

from revtrail.git.command import Git
from revtrail.git.diff import NO_OBJECT
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object
from revtrail.git.patch_ids import Edit

# The share of a commit's changed lines that must agree. A backport may have resolved conflicts.
_MIN_AGREEING_SHARE = 2 / 3
# A commit is not read unless this share of its files differs between the base and the snapshot.
_MIN_DIFFERING_SHARE = 1 / 2
_MAX_FILE_BYTES = 4 * 2**20
_MAX_CACHED_LINES = 300_000
_NO_OBJECT = NO_OBJECT.encode()
_SUBMODULE_MODE = b"160000"

# The old and the new count of each line whose count an edit changes.
type LineChanges = dict[bytes, tuple[int, int]]


class LineReader:
    """Reads blobs as multisets of lines. A blob that is binary, too large or missing has its id as its only line."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._lines: LRUCache[bytes, Counter[bytes]] = LRUCache(_MAX_CACHED_LINES, getsizeof=_get_cache_size)
        self._changes: LRUCache[Edit, LineChanges] = LRUCache(_MAX_CACHED_LINES, getsizeof=_get_cache_size)
        self.missing_blob: str | None = None

    def read_lines(self, object_id: bytes, mode: bytes) -> Counter[bytes]:
        if object_id == _NO_OBJECT:
            return Counter()
        if object_id not in self._lines:
            self._lines[object_id] = self._read_text_lines(object_id.decode(), mode) or Counter([object_id])
        return self._lines[object_id]

    def read_changes(self, edit: Edit) -> LineChanges:
        if edit not in self._changes:
            old, new = self.read_lines(edit.old_id, edit.old_mode), self.read_lines(edit.new_id, edit.new_mode)
            self._changes[edit] = {line: (old.get(line, 0), new.get(line, 0)) for line, _ in old.items() ^ new.items()}
        return self._changes[edit]

    def _read_text_lines(self, object_id: str, mode: bytes) -> Counter[bytes] | None:
        # git is slow to report a missing object, and if one is missing most are.
        if self.missing_blob or mode == _SUBMODULE_MODE:
            return None
        try:
            with suppress(ObjectTooLargeError):
                content = read_object(self._git, object_id, _MAX_FILE_BYTES).data
                return None if b"\0" in content else Counter(content.splitlines())
        except MissingObjectError:
            self.missing_blob = object_id
        return None


def _get_cache_size(lines: Sized) -> int:
    return min(len(lines) + 1, _MAX_CACHED_LINES)


def _reverse_edit(edit: Edit) -> Edit:
    return Edit(edit.new_mode, edit.old_mode, edit.new_id, edit.old_id, edit.path)


class SnapshotFiles:
    """The trees map paths to object ids."""

    def __init__(self, reader: LineReader, base_tree: dict[bytes, str], snapshot_tree: dict[bytes, str]) -> None:
        self._reader, self._base_tree, self._snapshot_tree = reader, base_tree, snapshot_tree
        # By path, how much of each line's difference the commits found so far explain.
        self._explained: dict[bytes, Counter[bytes]] = {}

    def claim_backport(self, edits: Sequence[Edit]) -> bool:
        """Return whether the snapshot has `edits`, which the base lacks."""
        return self._claim_edits([edit for edit in edits if edit.old_id != edit.new_id and not self._is_stripped(edit)])

    def claim_omission(self, edits: Sequence[Edit]) -> bool:
        """Return whether the snapshot lacks `edits`, which the base has."""
        if not any(self._is_different(edit.path) for edit in edits):
            return False
        return self.claim_backport(list(map(_reverse_edit, edits)))

    def _is_different(self, path: bytes) -> bool:
        return self._base_tree.get(path) != self._snapshot_tree.get(path)

    def _is_stripped(self, edit: Edit) -> bool:
        """Return whether the snapshot lacks the file for another reason than `edit`, and so says nothing about it.

        Snapshots are published without some files, usually those that configure git and CI, such as `.github/`.
        """
        if edit.path in self._snapshot_tree or edit.path not in self._base_tree or edit.path in self._explained:
            return False
        return edit.new_id != _NO_OBJECT or b"/." in b"/" + edit.path

    def _claim_edits(self, edits: Sequence[Edit]) -> bool:
        """Return whether the snapshot has `edits` applied to the base and, if so, undo them."""
        differing = [edit for edit in edits if self._is_different(edit.path)]
        if not differing or len(differing) < len(edits) * _MIN_DIFFERING_SHARE:
            return False
        if not (agreeing_count := sum(map(self._count_agreeing_lines, differing))):
            return False
        line_count = 0
        for edit in edits:
            line_count += self._count_distinctive_lines(edit)
            if agreeing_count < line_count * _MIN_AGREEING_SHARE:
                return False
        for edit in differing:
            deltas = {line: new - old for line, (old, new) in self._reader.read_changes(edit).items()}
            self._explained.setdefault(edit.path, Counter()).update(deltas)
        return True

    def _count_agreeing_lines(self, edit: Edit) -> int:
        """Count the distinctive lines of `edit` whose count in the snapshot has moved from the base's towards it."""
        difference, explained = self._get_difference(edit), self._explained.get(edit.path, Counter())
        if not (changes := self._reader.read_changes(edit)):  # It only reorders lines.
            return edit.new_id == difference.new_id
        snapshot_changes, agreeing_count = self._reader.read_changes(difference), 0
        for line in changes.keys() & (snapshot_changes.keys() | explained.keys()):
            old, new = changes[line]
            base, snapshot = snapshot_changes.get(line) or (self._read_base_lines(difference)[line],) * 2
            is_distinctive = (new - base) * (new - old) > 0
            agreeing_count += is_distinctive and (snapshot - explained[line] - base) * (new - old) > 0
        return agreeing_count

    def _count_distinctive_lines(self, edit: Edit) -> int:
        """Count the lines that tell `edit` from the base. A commit between the two may have changed the others back."""
        changes = self._reader.read_changes(edit)
        if not changes or not self._is_different(edit.path):
            return len(changes) or 1
        base = self._read_base_lines(self._get_difference(edit))
        return sum((new - base[line]) * (new - old) > 0 for line, (old, new) in changes.items())

    def _get_difference(self, edit: Edit) -> Edit:
        """Return the edit from the base to the snapshot at the path of `edit`, with its file mode."""
        mode = max(edit.old_mode, edit.new_mode)
        old_id, new_id = (tree.get(edit.path, NO_OBJECT).encode() for tree in (self._base_tree, self._snapshot_tree))
        return Edit(mode, mode, old_id, new_id, edit.path)

    def _read_base_lines(self, difference: Edit) -> Counter[bytes]:
        return self._reader.read_lines(difference.old_id, difference.old_mode)
