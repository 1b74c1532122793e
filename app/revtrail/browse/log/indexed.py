"""Reads the log of a very long history directly from the index, so that a page costs the same at any depth.

Descending id order lists newer commits first and no parent before its child. It equals git's order unless commits on
parallel branches have equal or decreasing dates; matching git there requires a walk from the tip.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, bindparam

from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.log.models import WalkOptions
from revtrail.browse.log.walker import is_directory, load_chunked_file_changes
from revtrail.browse.moves import load_moves
from revtrail.browse.trees import is_normalized_path, to_display_path
from revtrail.history.columns import COMMIT, COMMIT_PATH
from revtrail.history.commits import load_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import has_deletions, prepare_file_change_select
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params

MAX_WALK_COMMITS = 20_000
_INITIAL_BATCH_SIZE = 101
_MAX_BATCH_SIZE = 10_000


def _build_ordered_queries(query: Select[int, int], commit_id: ColumnElement[int]) -> dict[bool, Select[int, int]]:
    bounded = query.where(commit_id.between(bindparam("low"), bindparam("high"))).limit(bindparam("size"))
    return {True: bounded.order_by(commit_id.desc()), False: bounded.order_by(commit_id)}


_CHANGES = prepare_file_change_select(COMMIT_PATH.commit_id, COMMIT.number)
_REPOSITORY_QUERIES = _build_ordered_queries(
    prepare_commit_select(COMMIT.id, COMMIT.number).where(COMMIT.repo_id == bindparam("repo_id")), COMMIT.id
)
_FILE_QUERIES = _build_ordered_queries(_CHANGES, COMMIT_PATH.commit_id)
_NON_MODIFY_CHANGES = (
    _CHANGES.add_columns(COMMIT_PATH.status)
    .where(COMMIT_PATH.status != "M", COMMIT_PATH.commit_id <= bindparam("high"))
    .order_by(COMMIT_PATH.commit_id.desc())
)


class _PathSegment(NamedTuple):
    """The range of commit ids in which the file had `path`. An empty `path` matches every commit."""

    path: str
    low: int
    high: int


class IndexedLog:
    def __init__(self, connection: Connection, repo: Repository, walk: WalkOptions, selected: IntervalSet) -> None:
        self._connection = connection
        self._repo = repo
        self._walk = walk
        self._selected = selected
        newest = max(end.commit.id for end in (walk.range.old, walk.range.new) if end)
        self._segments = [_PathSegment(walk.path, 0, newest)]
        # By path, the status letters of its changes in chunked commits, by commit id.
        self._chunked_changes: dict[str, dict[int, str]] = {}
        # By commit id, the renames that the file's history follows.
        self.moves: dict[int, FileChange] = {}

    @classmethod
    def from_walk(
        cls, connection: Connection, repo: Repository, walk: WalkOptions, selected: IntervalSet
    ) -> IndexedLog | None:
        """Return the log, or None if `selected` is small enough to walk or the options require a walk."""
        if len(selected) <= MAX_WALK_COMMITS or walk.first_parent or walk.topo_order:
            return None
        log = cls(connection, repo, walk, selected)
        is_supported = not walk.path or (walk.follow and is_normalized_path(walk.path) and log._follow_renames())
        return log if is_supported else None

    def _follow_renames(self) -> bool:
        """Split the history into segments at each rename. Return False if the path is not a file's."""
        status_by_id = self._load_statuses(self._segments[0])
        if "D" in status_by_id.values() and is_directory(self._repo, self._walk):
            return False
        if not status_by_id and next(self.iter_ids(None, newest_first=True), None) is None:
            return False
        while newest_move := self._find_newest_move(self._segments[-1].path, status_by_id):
            commit_id, self.moves[commit_id] = newest_move
            older = _PathSegment(self.moves[commit_id].old_path, 0, commit_id - 1)
            self._segments[-1:] = self._segments[-1]._replace(low=commit_id), older
            status_by_id = self._load_statuses(older)
        return True

    def _load_statuses(self, segment: _PathSegment) -> dict[int, str]:
        values = build_visibility_params(self._repo, path=to_display_path(segment.path), high=segment.high)
        rows = self._connection.execute(_NON_MODIFY_CHANGES, values).all()
        statuses = [(commit_id, status) for commit_id, number, status in rows if number in self._selected]
        chunked = load_chunked_file_changes(self._connection, self._repo, segment.path, self._selected)
        self._chunked_changes[segment.path] = chunked
        statuses += [(key, status) for key, status in chunked.items() if status != "M" and key <= segment.high]
        return dict(sorted(statuses, reverse=True))

    def _find_newest_move(self, path: str, status_by_id: dict[int, str]) -> tuple[int, FileChange] | None:
        for commit_id, status in status_by_id.items():
            if status == "A" and has_deletions(self._connection, commit_id):
                commit = load_commit(self._connection, self._repo, commit_id)
                if move := load_moves(self._connection, self._repo, commit).get(path):
                    return commit_id, move
        return None

    def iter_ids(self, start: int | None, *, newest_first: bool) -> Iterator[int]:
        """Yield commit ids lazily, beginning at `start`."""
        for path, low, high in self._segments if newest_first else reversed(self._segments):
            if start is not None:
                low, high = (low, min(high, start)) if newest_first else (max(low, start), high)
            chunked_ids = [key for key in self._chunked_changes.get(path, ()) if low <= key <= high]
            row_ids = self._iter_row_ids(_PathSegment(path, low, high), newest_first=newest_first)
            yield from heapq.merge(row_ids, sorted(chunked_ids, reverse=newest_first), reverse=newest_first)

    def _iter_row_ids(self, segment: _PathSegment, *, newest_first: bool) -> Iterator[int]:
        path, low, high = segment
        query, batch_size = (_FILE_QUERIES if path else _REPOSITORY_QUERIES)[newest_first], _INITIAL_BATCH_SIZE
        values = build_visibility_params(self._repo, path=to_display_path(path))
        while low <= high:
            rows = self._connection.execute(query, {**values, "low": low, "high": high, "size": batch_size}).all()
            yield from (commit_id for commit_id, number in rows if number in self._selected)
            if len(rows) < batch_size:
                break
            low, high = (low, rows[-1][0] - 1) if newest_first else (rows[-1][0] + 1, high)
            batch_size = min(2 * batch_size, _MAX_BATCH_SIZE)
