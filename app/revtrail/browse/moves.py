"""The renames and copies of commits. Git compares file contents to detect them, so a sync stores them."""

import json
from collections.abc import Iterable, Mapping
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import Connection, bindparam, select

from revtrail.browse.diffs.tree_diff import FileChange, list_changed_files
from revtrail.browse.tables import commit_moves
from revtrail.db.bulk import insert_rows
from revtrail.db.prepared import PreparedQuery
from revtrail.history.commits import Commit, find_commit
from revtrail.history.repositories import Repository

_STORED_MOVES = PreparedQuery(select(commit_moves.c.moves).filter_by(commit_id=bindparam("id")))


# Cached, because a commit that moves hundreds of files is in the history of each.
@cached(
    LRUCache(20_000, getsizeof=lambda moves: len(moves) + 1),
    key=lambda _connection, repo, commit: (repo.git, commit.id),
    lock=Lock(),
)
def load_moves(connection: Connection, repo: Repository, commit: Commit) -> Mapping[str, FileChange]:
    """Return the renames and copies of `commit` against its first parent, by new path."""
    if rows := _STORED_MOVES.fetch_rows(connection, {"id": commit.id}):
        moves = list(map(FileChange._make, json.loads(rows[0][0])))
    else:
        parent = find_commit(connection, repo, commit.first_parent or "")
        moves = _select_moves(list_changed_files(repo.git, parent.tree, commit.tree)) if parent else []
    return {move.new_path: move for move in moves}


def store_moves(connection: Connection, changes_by_commit_id: Mapping[int, Iterable[FileChange]]) -> None:
    rows = [(commit_id, json.dumps(_select_moves(changes))) for commit_id, changes in changes_by_commit_id.items()]
    insert_rows(connection, commit_moves, rows)


def _select_moves(changes: Iterable[FileChange]) -> list[FileChange]:
    return [change for change in changes if change.type in ("rename", "copy")]
