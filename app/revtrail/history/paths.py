"""The paths that commits change. A commit id that is passed in must come from a query over visible commits.

The `load_` functions include the chunked commits. A statement over `COMMIT_PATH` does not: see `path_chunks.py`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    bindparam,
    cast,
    exists,
    func,
    literal_column,
    or_,
    select,
    union_all,
)

from revtrail.db.bulk import select_integers
from revtrail.db.prepared import PreparedQuery
from revtrail.db.schema import build_range_filter
from revtrail.history.columns import COMMIT, PATH
from revtrail.history.path_chunks import iter_chunked_paths, load_chunked_changes
from revtrail.history.queries import Statement, prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.subqueries import build_membership_filter
from revtrail.history.tables import commit_paths, path_chunks, paths
from revtrail.history.visibility import disable_index


def prepare_file_change_select(*columns: ColumnElement[Any]) -> Statement:
    """Like `prepare_commit_select`, for the commits that change the parameter `path`, with their `COMMIT_PATH`."""
    path_id = select(paths.c.id).filter_by(repo_id=bindparam("repo_id"), path=bindparam("path")).scalar_subquery()
    changes = prepare_commit_select(*columns).join(commit_paths, commit_paths.c.commit_id == COMMIT.id)
    return changes.where(commit_paths.c.path_id == path_id)


def build_path_filter(
    connection: Connection, *conditions: ColumnElement[bool], chunked_ids: Collection[int]
) -> ColumnElement[bool]:
    """Match the commits that change a `PATH` that satisfies `conditions`, and `chunked_ids`, whose chunks match."""
    is_match = build_membership_filter(commit_paths.c.path_id, select(paths.c.id).where(*conditions))
    matches = select(commit_paths.c.commit_id).where(is_match).correlate(None)
    if chunked_ids:
        # With OR instead of a union, the database would scan all commits.
        matches = select(union_all(matches, select_integers(connection, sorted(chunked_ids))).subquery().c.commit_id)
    return build_membership_filter(COMMIT.id, matches)


def is_in_subtree(path: str) -> ColumnElement[bool]:
    """Return the condition that `PATH` is `path` or below it. "0" follows "/" in ASCII."""
    return or_(PATH.path == path, build_range_filter(PATH.path, f"{path}/", f"{path}0"))


def select_path_candidates(repos: Iterable[Repository]) -> Statement:
    """Select the id and text of each path in `repos`, visible or not, as input for `build_path_filter`."""
    return select(paths.c.id, paths.c.path).where(paths.c.repo_id.in_([repo.id for repo in repos]))


_ANY_DELETION = PreparedQuery(
    union_all(
        select(commit_paths.c.commit_id).filter_by(commit_id=bindparam("id"), status="D"),
        select(path_chunks.c.commit_id)
        .filter_by(commit_id=bindparam("id"))
        .where(path_chunks.c.statuses.contains("D")),
    ).limit(literal_column("1"))
)


def has_deletions(connection: Connection, commit_id: int) -> bool:
    return bool(_ANY_DELETION.fetch_rows(connection, {"id": commit_id}))


def has_path_status(status: str) -> ColumnElement[bool]:
    """Match the commits that have a row with the status letter `status`. It ignores chunks."""
    return exists().where(commit_paths.c.commit_id == COMMIT.id, commit_paths.c.status == status).correlate(None)


def _select_changes(connection: Connection, commit_ids: Iterable[int], *columns: ColumnElement[Any]) -> Statement:
    return select(*columns).where(commit_paths.c.commit_id.in_(select_integers(connection, list(commit_ids))))


def load_path_summaries(connection: Connection, commit_ids: Iterable[int]) -> list[tuple[int, str, int]]:
    """Return for each of `commit_ids` that changes a path its id, one of its paths, and its path count."""
    commit_ids = list(commit_ids)
    columns = commit_paths.c.commit_id, func.max(commit_paths.c.path_id), func.count()
    summaries = _select_changes(connection, commit_ids, *columns).group_by(commit_paths.c.commit_id).subquery()
    commit_id, path_id, path_count = summaries.c
    query = select(commit_id, paths.c.path, path_count).join_from(summaries, paths, paths.c.id == path_id)
    chunk = path_chunks.c
    chunked = select(chunk.commit_id, func.max(chunk.last_path), func.sum(func.length(chunk.statuses)))
    chunked = chunked.where(chunk.commit_id.in_(select_integers(connection, commit_ids))).group_by(chunk.commit_id)
    return [*connection.execute(query), *connection.execute(chunked)]


def select_changed_paths(connection: Connection, commit_ids: Iterable[int]) -> Statement:
    """Like `select_path_candidates`, for only the paths that `commit_ids` change."""
    path_ids = _select_changes(connection, commit_ids, commit_paths.c.path_id)
    return select(paths.c.id, paths.c.path).where(paths.c.id.in_(path_ids))


def load_commit_ids_by_path(connection: Connection, commit_ids: Collection[int]) -> dict[str, str]:
    """Map each path that `commit_ids` change to the space-separated ids of those that change it."""
    # Aggregate to one row per path: one row per commit and path would be ten times as many.
    columns = commit_paths.c.path_id, func.aggregate_strings(cast(commit_paths.c.commit_id, Text), " ")
    by_path = _select_changes(connection, commit_ids, *columns).group_by(commit_paths.c.path_id).subquery()
    path_id, id_list = by_path.c
    query = select(paths.c.path, id_list).join_from(by_path, paths, paths.c.id == path_id)
    ids_by_path: dict[str, str] = dict(connection.execute(query).all())
    for commit_id, chunk_paths in iter_chunked_paths(connection, commit_ids):
        id_text = str(commit_id)
        for path in chunk_paths:
            ids_by_path[path] = f"{ids_by_path[path]} {id_text}" if path in ids_by_path else id_text
    return ids_by_path


def load_shared_paths(
    connection: Connection, base_ids: Collection[int], other_ids: Collection[int]
) -> dict[int, set[str]]:
    """Return the paths of each commit in `base_ids` and `other_ids`, limited to paths that `base_ids` change."""
    paths_by_id: dict[int, set[str]] = defaultdict(set)
    for commit_id, chunk_paths in iter_chunked_paths(connection, base_ids):
        paths_by_id[commit_id].update(chunk_paths)
    query = _select_changes(connection, [*base_ids, *other_ids], commit_paths.c.commit_id, paths.c.path)
    query = query.join_from(commit_paths, paths, paths.c.id == commit_paths.c.path_id)
    base_paths = set[str]().union(*paths_by_id.values())
    if base_paths:  # The paths of chunks have no ids, so the database cannot filter by them.
        base_paths.update(load_commit_ids_by_path(connection, base_ids))
    else:
        base_path_ids = _select_changes(connection, base_ids, commit_paths.c.path_id).correlate(None)
        query = query.where(disable_index(commit_paths.c.path_id).in_(base_path_ids))
    for commit_id, path in connection.execute(query):
        if not base_paths or path in base_paths:
            paths_by_id[commit_id].add(path)
    base_paths = set[str]().union(*paths_by_id.values())
    for commit_id, status_by_path in load_chunked_changes(connection, other_ids, base_paths).items():
        paths_by_id[commit_id].update(status_by_path)
    return paths_by_id
