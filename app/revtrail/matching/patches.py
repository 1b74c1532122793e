"""Compares patches: from the trees if they are enough, otherwise by patch-id."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import NamedTuple

from revtrail.errors import UnavailableError
from revtrail.git.command import Git, GitError
from revtrail.git.objects import read_object_infos
from revtrail.git.patch_ids import Edit, read_edits, read_patch_ids
from revtrail.git.repository import decode_name

# Limits for one `PatchComparator`. A patch beyond them is treated as unknown.
_MAX_PATCHES = 10_000
_MAX_TOTAL_BYTES = 512 * 2**20
_MAX_PATCH_BYTES = 32 * 2**20


class Patch(NamedTuple):
    """The difference from `base` to the commit `sha`. Without `base`, that from the commit's only parent."""

    git: Git
    sha: str
    base: str | None = None


PatchPair = tuple[Patch, Patch]


class PatchComparator:
    """Reads patches in bulk, and compares them. A patch that git cannot read is unknown."""

    def __init__(self) -> None:
        self._edits: dict[Patch, list[Edit]] = {}
        self._patch_ids: dict[Patch, str] = {}
        self._sizes: dict[Patch, int | None] = {}
        self._remaining_bytes = _MAX_TOTAL_BYTES
        # Git failed or timed out, so another attempt may know more.
        self.has_read_error = False

    def load_edits(self, patches: Iterable[Patch]) -> None:
        """Read what `get_paths` needs."""
        self._edits |= self._read_patches(read_edits, (patch for patch in patches if patch not in self._edits))

    def load_pairs(self, pairs: Iterable[PatchPair]) -> None:
        """Read what `get_paths` and `is_different` need."""
        pairs = list(pairs)
        self.load_edits(chain.from_iterable(pairs))
        undecided = (pair for pair in pairs if self.is_different(*pair) is None)
        readable = [patch for pair in undecided if all(map(self._is_readable, pair)) for patch in pair]
        unread = (patch for patch in readable if patch not in self._patch_ids)
        self._patch_ids |= self._read_patches(read_patch_ids, unread)

    def get_paths(self, patch: Patch) -> set[str]:
        return {decode_name(edit.path) for edit in self._edits.get(patch, ())}

    def is_different(self, first: Patch, second: Patch) -> bool | None:
        """Return whether the patches differ, or None if unknown. Different paths or equal blobs need no patch-id."""
        if first not in self._edits or second not in self._edits:
            return None
        if self._edits[first] == self._edits[second]:
            return False
        if [edit.path for edit in self._edits[first]] != [edit.path for edit in self._edits[second]]:
            return True
        if first not in self._patch_ids or second not in self._patch_ids:
            return None
        return self._patch_ids[first] != self._patch_ids[second]

    def _is_readable(self, patch: Patch) -> bool:
        if patch not in self._sizes:
            size = self._sizes[patch] = self._measure_blob_bytes(patch)
            self._remaining_bytes -= size or 0
        return self._sizes[patch] is not None

    def _measure_blob_bytes(self, patch: Patch) -> int | None:
        """Return the bytes that git would read for `patch`, or None if a blob is missing or a limit is exceeded."""
        if patch not in self._edits:
            return None
        size, limit = 0, min(_MAX_PATCH_BYTES, self._remaining_bytes)
        blobs = [oid for edit in self._edits[patch] for oid in edit.blobs]
        # Git is slow to report a missing object, and if one is missing most are, so probe the first blob alone.
        for _, info in chain(read_object_infos(patch.git, blobs[:1]), read_object_infos(patch.git, blobs[1:])):
            if info is None or (size := size + info.size) > limit:
                return None
        return size

    def _read_patches[T](
        self, read: Callable[[Git, Collection[str]], dict[str, T]], patches: Iterable[Patch]
    ) -> dict[Patch, T]:
        """Call `read` once per repository, and again for each further base of one sha: git's output has only shas."""
        groups: dict[tuple[Git, int], dict[str, str | None]] = defaultdict(dict)
        occurrence_counts = Counter[tuple[Git, str]]()
        for git, sha, base in list(dict.fromkeys(patches))[:_MAX_PATCHES]:
            groups[git, occurrence_counts[git, sha]][sha] = base
            occurrence_counts[git, sha] += 1
        results: dict[Patch, T] = {}
        for (git, _), bases in groups.items():
            lines = [f"{sha} {base}" if base else sha for sha, base in bases.items()]
            try:
                results |= {Patch(git, sha, bases[sha]): value for sha, value in read(git, lines).items()}
            except GitError, UnavailableError:
                self.has_read_error = True
        return results
