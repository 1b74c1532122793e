"""The first-parent chain of a commit, with each commit's edits read on demand. Needs no blobs."""

from collections.abc import Collection, Iterator
from itertools import batched
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import Connection

from revtrail.git.diff import NO_OBJECT
from revtrail.git.objects import read_ids_by_path
from revtrail.git.patch_ids import Edit, read_edits
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit
from revtrail.history.queries import select_commits_by_number
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository

_BATCH_SIZE = 100
_MAX_CACHED_EDITS = 200_000
_MAX_REPLAYED_COMMITS = 300


class ChainCommit(NamedTuple):
    id: int
    number: int
    sha: str
    parents: str
    author_time: int
    committer_time: int


class FirstParentChain:
    def __init__(self, connection: Connection, repo: Repository, tip: Commit) -> None:
        self.git = repo.git
        # Newest first.
        self.commits: list[ChainCommit] = []
        # For each of `commits`, the oldest author time among it and the commits that it merges.
        self._min_author_times: list[int] = []
        self._edits: LRUCache[str, list[Edit]] = LRUCache(_MAX_CACHED_EDITS, getsizeof=_get_cache_size)
        self._tree: dict[bytes, str] = {}
        self._tree_index: int | None = None
        query = select_commits_by_number(repo, get_reachable_numbers(connection, tip.id), *COMMIT[ChainCommit._fields])
        next_sha = tip.sha
        newest_first = query.order_by(COMMIT.number.desc()).execution_options(yield_per=1000)
        for commit in map(ChainCommit._make, connection.execute(newest_first)):
            if commit.sha == next_sha:
                self.commits.append(commit)
                self._min_author_times.append(commit.author_time)
                next_sha = commit.parents.partition(" ")[0]
            self._min_author_times[-1] = min(self._min_author_times[-1], commit.author_time)

    @property
    def min_author_time(self) -> int:
        return min(self._min_author_times)

    def find_index(self, time: int) -> int:
        """Return the index of the oldest commit that contains all commits authored by `time`; without any, 0."""
        return next((index for index, author_time in enumerate(self._min_author_times) if author_time <= time), 0)

    def read_tree(self, index: int) -> dict[bytes, str]:
        """Return the object ids by path at `commits[index]`. Replaying a few edits is faster than listing a tree."""
        if self._tree_index is None or abs(index - self._tree_index) > _MAX_REPLAYED_COMMITS:
            self._tree = read_ids_by_path(self.git, self.commits[index].sha)
        else:
            is_older = index > self._tree_index
            commits = (
                self.commits[self._tree_index : index] if is_older else self.commits[index : self._tree_index][::-1]
            )
            for _, edits in self.iter_edits(commits):
                for edit in edits:
                    self._tree[edit.path] = (edit.old_id if is_older else edit.new_id).decode()
                    if self._tree[edit.path] == NO_OBJECT:
                        del self._tree[edit.path]
        self._tree_index = index
        return dict(self._tree)

    def iter_edits(self, commits: Collection[ChainCommit]) -> Iterator[tuple[ChainCommit, list[Edit]]]:
        """Yield each of `commits`, which need not be on the chain, with its edits relative to its first parent."""
        for batch in batched(commits, _BATCH_SIZE, strict=False):
            edits = {commit.sha: self._edits[commit.sha] for commit in batch if commit.sha in self._edits}
            # On diff-tree's standard input, the ids that follow a commit replace its parents.
            if lines := [f"{commit.sha} {commit.parents[:40]}".strip() for commit in batch if commit.sha not in edits]:
                edits |= read_edits(self.git, lines)
                self._edits.update(edits)
            yield from ((commit, edits[commit.sha]) for commit in batch)


def _get_cache_size(edits: list[Edit]) -> int:
    return min(len(edits) + 1, _MAX_CACHED_EDITS)
