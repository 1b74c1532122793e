"""Lists commits in the order of `git log`, optionally limited to a path.

Commits are represented by their numbers, which increase from parent to child. The graph is loaded from the index in
blocks, on demand.
"""

import heapq
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from threading import Lock
from typing import Protocol

from cachetools import LRUCache, cached
from sqlalchemy import Connection, bindparam

from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.log.models import WalkOptions
from revtrail.browse.moves import load_moves
from revtrail.browse.trees import find_entry, is_normalized_path, to_display_path
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.db.prepared import PreparedQuery
from revtrail.git.path_history import list_simplified_history
from revtrail.history.columns import COMMIT, COMMIT_PATH, PATH
from revtrail.history.commits import get_commit_locations, load_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.path_chunks import (
    find_subtree_matches,
    list_chunked_ids,
    load_chunked_changes,
    load_chunked_commits,
)
from revtrail.history.paths import build_path_filter, has_deletions, is_in_subtree, prepare_file_change_select
from revtrail.history.queries import prepare_commit_select, select_commits
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params

_BLOCK_SIZE = 1024
_MAX_CACHED_COMMITS = 2_000_000
_ROWS = (
    prepare_commit_select(*COMMIT["number", "id", "committer_time", "parent_numbers"])
    .where(COMMIT.repo_id == bindparam("repo_id"))
    .where(COMMIT.number.between(bindparam("first"), bindparam("last")))
    .order_by(COMMIT.number)
)

_FILE_CHANGES = PreparedQuery(prepare_file_change_select(COMMIT.number, COMMIT_PATH.status))


class Graph(Protocol):
    def get_time(self, number: int) -> int: ...

    def get_parents(self, number: int) -> Sequence[int]: ...

    def get_chain_start(self, number: int) -> int:
        """Return the start of a linear chain: each number from it up to `number` is the only parent of the next."""


def walk_by_date(graph: Graph, tips: Sequence[int], selected: IntervalSet, *, first_parent: bool) -> Iterator[range]:
    """Yield commit numbers in git's default order, as descending ranges.

    This is not a sort by time: git takes the newest commit discovered so far, and breaks ties by discovery order. The
    two differ where clocks were skewed or a rebase gave many commits the same time.
    """
    if not selected.bounds:
        return
    lowest = selected.bounds[0]
    unvisited = bytearray(selected.bounds[-1] - lowest)
    for start, stop in selected.iter_intervals():
        unvisited[start - lowest : stop - lowest] = b"\1" * (stop - start)
    queue: list[tuple[int, int, int]] = []
    sequence = count()

    def enqueue_commits(numbers: Sequence[int]) -> None:
        for number in numbers:
            if 0 <= number - lowest < len(unvisited) and unvisited[number - lowest]:
                unvisited[number - lowest] = 0
                heapq.heappush(queue, (-graph.get_time(number), next(sequence), number))

    enqueue_commits(tips)
    while queue:
        newest = oldest = heapq.heappop(queue)[2]
        if not queue:  # The queue is empty, so the complete linear chain comes next.
            start = max(graph.get_chain_start(newest), lowest)
            oldest = max(start, lowest + unvisited.rfind(0, start - lowest, newest - lowest) + 1)
            unvisited[oldest - lowest : newest - lowest] = bytes(newest - oldest)
        yield range(newest, oldest - 1, -1)
        enqueue_commits(graph.get_parents(oldest)[: 1 if first_parent else None])


def sort_topologically(graph: Graph, date_ordered: Sequence[int]) -> Iterator[int]:
    """Yield `date_ordered` in `--topo-order`: each branch contiguously, the merged branch first."""
    numbers = set(date_ordered)
    children = Counter(parent for number in date_ordered for parent in graph.get_parents(number) if parent in numbers)
    ready = [number for number in reversed(date_ordered) if not children[number]]
    while ready:
        yield (number := ready.pop())
        for parent in graph.get_parents(number):
            if parent in numbers:
                children[parent] -= 1
                if not children[parent]:
                    ready.append(parent)


class _Block:
    """A block of the commit graph. Numbers are never reassigned, so a block stays valid across syncs."""

    def __init__(self, connection: Connection, repo: Repository, first: int, last: int) -> None:
        self.ids = array("q", bytes(8 * _BLOCK_SIZE))
        self.times = array("q", bytes(8 * _BLOCK_SIZE))
        # Only for commits whose parents are not exactly `number - 1`.
        self.parents: dict[int, tuple[int, ...]] = {}
        # All readers share the cached block, so it includes restricted commits.
        rows = connection.execute(_ROWS, build_visibility_params(repo.maintainer_view, first=first, last=last))
        for number, commit_id, time, parents in rows.all():
            self.ids[number % _BLOCK_SIZE], self.times[number % _BLOCK_SIZE] = commit_id, time
            if parents != str(number - 1):
                self.parents[number] = tuple(map(int, parents.split()))
        self.chain_starts = [first, *self.parents]
        self.merges = [number for number, parents in self.parents.items() if len(parents) > 1]


@cached(
    LRUCache(_MAX_CACHED_COMMITS // _BLOCK_SIZE),
    key=lambda _connection, repo, first, last: (repo.git, first, last),
    lock=Lock(),
)
def _load_block(connection: Connection, repo: Repository, first: int, last: int) -> _Block:
    return _Block(connection, repo, first, last)


class IndexedGraph:
    """The commit graph for one request. Query only commits that are reachable from a visible one."""

    def __init__(self, connection: Connection, repo: Repository) -> None:
        self._connection = connection
        self._repo = repo
        self._blocks: dict[int, _Block] = {}

    def _get_block(self, number: int) -> _Block:
        index = number // _BLOCK_SIZE
        if block := self._blocks.get(index):
            return block
        repo = self._repo
        first, last = max(index * _BLOCK_SIZE, repo.first_number), min((index + 1) * _BLOCK_SIZE - 1, repo.last_number)
        block = self._blocks[index] = _load_block(self._connection, repo, first, last)
        return block

    def get_commit_id(self, number: int) -> int:
        return self._get_block(number).ids[number % _BLOCK_SIZE]

    def get_time(self, number: int) -> int:
        return self._get_block(number).times[number % _BLOCK_SIZE]

    def get_parents(self, number: int) -> Sequence[int]:
        return self._get_block(number).parents.get(number, (number - 1,))

    def get_chain_start(self, number: int) -> int:
        starts = self._get_block(number).chain_starts
        return starts[bisect_right(starts, number) - 1]

    def has_merges(self, numbers: IntervalSet) -> bool:
        return any(
            start <= merge < stop
            for start, stop in reversed(list(numbers.iter_intervals()))
            for index in reversed(range(start // _BLOCK_SIZE, (stop - 1) // _BLOCK_SIZE + 1))
            for merge in self._get_block(index * _BLOCK_SIZE).merges
        )


def load_file_changes(connection: Connection, repo: Repository, path: str, selected: IntervalSet) -> dict[int, str]:
    """Return the status letter of each change to `path`, by commit number. The index has none for merges."""
    rows = _FILE_CHANGES.fetch_rows(connection, build_visibility_params(repo, path=to_display_path(path)))
    changes = {number: status for number, status in rows if number in selected}
    for commit_id, status in load_chunked_file_changes(connection, repo, path, selected).items():
        changes[load_chunked_commits(connection, repo)[commit_id].number] = status
    return changes


def load_chunked_file_changes(
    connection: Connection, repo: Repository, path: str, selected: IntervalSet
) -> dict[int, str]:
    """Return the status letter of each change to `path` by a chunked commit in `selected`, by commit id."""
    display_path = to_display_path(path)
    changes = load_chunked_changes(connection, list_chunked_ids(connection, repo, selected), [display_path])
    return {commit_id: status_by_path[display_path] for commit_id, status_by_path in changes.items()}


def load_subtree_changes(connection: Connection, repo: Repository, path: str, selected: IntervalSet) -> list[int]:
    """Return the numbers of commits that change `path` or a path below it, including all those in `selected`."""
    display_path = to_display_path(path)
    chunked_ids = find_subtree_matches(connection, list_chunked_ids(connection, repo, selected), display_path)
    conditions = PATH.repo_id == repo.id, is_in_subtree(display_path)
    changes_subtree = build_path_filter(connection, *conditions, chunked_ids=chunked_ids)
    return list(connection.scalars(select_commits([repo], COMMIT.number, by_key=True).where(changes_subtree)))


def is_directory(repo: Repository, walk: WalkOptions) -> bool:
    entry = find_entry(repo.git, walk.range.new.commit.tree, walk.path)
    return entry is not None and entry.is_directory


class CommitSelector:
    """Yields the selected numbers from a walk's ranges. The selection can be replaced during iteration."""

    def __init__(self, ranges: Iterable[range], selected: Iterable[int]) -> None:
        self._ranges = ranges
        self.set_selection(selected)

    def set_selection(self, numbers: Iterable[int]) -> None:
        self._remaining = sorted(numbers)

    def __iter__(self) -> Iterator[int]:
        for number_range in self._ranges:
            newest, oldest = number_range[0], number_range[-1]
            while (index := bisect_right(self._remaining, newest) - 1) >= 0 and self._remaining[index] >= oldest:
                number = self._remaining.pop(index)
                newest = number - 1
                yield number
            if not self._remaining:
                return


@dataclass(frozen=True)
class WalkResult:
    numbers: Sequence[int]
    moves: dict[int, FileChange]


class Walker:
    def __init__(self, connection: Connection, repo: Repository, walk: WalkOptions, selected: IntervalSet) -> None:
        self._connection = connection
        self._repo = repo
        self._walk = walk
        self.graph = IndexedGraph(connection, repo)
        self.selected = selected
        # By commit number, the renames that were followed so far.
        self.moves: dict[int, FileChange] = {}

    def list_all_numbers(self) -> Sequence[int]:
        """Return the complete result of `iter_numbers`, cached for subsequent pages."""
        result = self._run_complete_walk()
        self.moves = result.moves
        return result.numbers

    @cached(
        LRUCache(4_000_000, getsizeof=lambda walk: len(walk.numbers) + 200 * (len(walk.moves) + 1)),
        key=lambda self: (self._repo.git, self._walk.key),
        lock=Lock(),
    )
    def _run_complete_walk(self) -> WalkResult:
        return WalkResult(array("i", self.iter_numbers()), self.moves)

    def iter_numbers(self, limit: int | None = None) -> Iterable[int]:
        """Return the commit numbers lazily. The result may end after `limit` commits."""
        walk = self._walk
        if not walk.path:
            return chain.from_iterable(self._iter_ranges())
        if not is_normalized_path(walk.path):
            return ()
        changes = self._load_followed_changes() if walk.follow else {}
        if changes and not walk.first_parent:
            return self._follow_renames(changes)
        if self.graph.has_merges(self.selected):
            if walk.follow and walk.first_parent and not walk.range.symmetric and not is_directory(self._repo, walk):
                return self._follow_first_parents(limit)
            return self._list_simplified_history(walk.range.new.commit.sha, walk.path, limit)
        if changes:
            return self._follow_renames(changes)
        subtree_changes = load_subtree_changes(self._connection, self._repo, walk.path, self.selected)
        return CommitSelector(self._iter_ranges(), subtree_changes)

    def list_linear_file_history(self) -> list[int] | None:
        """Return the file's commits back to its creation, newest first, or None if a merge is newer than the oldest."""
        changes = self._load_followed_changes()
        # Checked first too, which avoids a walk through a history with merges.
        if not changes or self._has_merges_after(min(changes)):
            return None
        numbers = list(self._follow_renames(changes, stop_at_creation=True))
        return None if self._has_merges_after(min(numbers)) else numbers

    def _has_merges_after(self, number: int) -> bool:
        return self.graph.has_merges(self.selected - IntervalSet.from_range(0, number))

    def _iter_ranges(self) -> Iterator[range]:
        ends = self._walk.range
        tips = [end.commit.number for end in (ends.old, ends.new) if end]
        date_ordered = walk_by_date(self.graph, tips, self.selected, first_parent=self._walk.first_parent)
        if not self._walk.topo_order:
            return date_ordered
        ordered = sort_topologically(self.graph, list(chain.from_iterable(date_ordered)))
        return (range(number, number - 1, -1) for number in ordered)

    def _load_followed_changes(self) -> dict[int, str]:
        changes = load_file_changes(self._connection, self._repo, self._walk.path, self.selected)
        # A directory may have replaced the file.
        return {} if "D" in changes.values() and is_directory(self._repo, self._walk) else changes

    def _follow_renames(self, changes: dict[int, str], *, stop_at_creation: bool = False) -> Iterator[int]:
        """Follow renames like `git log --follow`: search every branch, and use the old path after each rename.

        With `stop_at_creation`, the commits of an older file at the same path are omitted.
        """
        path = self._walk.path
        selector = CommitSelector(self._iter_ranges(), changes)
        for number in selector:
            may_be_move = changes[number] == "A" and has_deletions(self._connection, self.graph.get_commit_id(number))
            if may_be_move and (move := self._record_move(number, path)):
                path = move.old_path
                changes = load_file_changes(self._connection, self._repo, path, self.selected)
                selector.set_selection(changes)
            elif stop_at_creation and changes[number] == "A":
                selector.set_selection(())
            yield number

    def _record_move(self, number: int, path: str) -> FileChange | None:
        commit = load_commit(self._connection, self._repo, self.graph.get_commit_id(number))
        if move := load_moves(self._connection, self._repo, commit).get(path):
            self.moves[number] = move
        return move

    def _follow_first_parents(self, limit: int | None) -> Iterator[int]:
        """Follow renames along first parents. A merge is compared with its first parent, so it can be the rename."""
        tip, path = self._walk.range.new.commit.sha, self._walk.path
        while True:
            changes = load_file_changes(self._connection, self._repo, path, self.selected)
            for number in self._list_simplified_history(tip, path, limit):
                move = self._record_move(number, path) if changes.get(number, "A") == "A" else None
                yield number
                if move:
                    tip = load_commit(self._connection, self._repo, self.graph.get_commit_id(number)).parent_shas[0]
                    path = move.old_path
                    break
            else:
                return

    def _list_simplified_history(self, tip: str, path: str, limit: int | None) -> list[int]:
        """Return git's simplified history. The index cannot tell what a merge changed, or which parent to follow."""
        walk, ends = self._walk, self._walk.range
        with acquire_slow_request_slot():
            shas = list_simplified_history(
                self._repo.git,
                f"{ends.old.commit.sha}{'...' if ends.symmetric else '..'}{tip}" if ends.old else tip,
                path,
                first_parent=walk.first_parent,
                topo_order=walk.topo_order,
                limit=limit,
            )
        locations = get_commit_locations(self._connection, self._repo, shas)
        return [locations[sha].number for sha in shas if sha in locations]
