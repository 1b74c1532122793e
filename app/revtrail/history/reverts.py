"""The two meanings of "reverted".

A commit is a *revert target* if any visible commit reverts it (`is:reverted`). It is *effectively reverted* in a
history that contains a revert of it which is not effectively reverted itself (tickets and forks). A *partial*
revert leaves most of its target in effect, so releases, notes and tickets exclude it first.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import load_path_summaries
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_links, commits
from revtrail.history.visibility import (
    build_parameterized_visibility_filter,
    build_visibility_filter,
    build_visibility_params,
)

_revert = commits.alias("revert")
_target = commits.alias("target")


class Revert(NamedTuple):
    """A commit and one commit that it reverts. Sorts oldest first."""

    id: int
    number: int
    sha: str
    target_id: int
    target_sha: str


def select_revert_targets(repos: Iterable[Repository]) -> Select[Any]:
    """Build a query for the ids of the commits that a visible commit reverts, effectively or not."""
    return (
        select(commit_links.c.target_id)
        .join(_revert, _revert.c.id == commit_links.c.commit_id)
        .where(
            commit_links.c.kind == "revert",
            commit_links.c.target_id.is_not(None),
            build_visibility_filter(repos, _revert, by_key=True),
        )
    )


_REVERTS = (
    select(*_revert.c["id", "number", "sha"], *_target.c["id", "sha"])
    .join_from(commit_links, _revert, _revert.c.id == commit_links.c.commit_id)
    .join(_target, _target.c.id == commit_links.c.target_id)
    .where(commit_links.c.kind == "revert", build_parameterized_visibility_filter(_revert))
)
_ALL_REVERTS = PreparedQuery(_REVERTS)
_REVERTS_BY_TARGET = PreparedQuery(_REVERTS.where(commit_links.c.target_id.in_(bindparam("ids", expanding=True))))


def load_reverts(connection: Connection, repo: Repository) -> set[Revert]:
    """Return all visible reverts in `repo`."""
    return set(map(Revert._make, _ALL_REVERTS.fetch_rows(connection, build_visibility_params(repo))))


def load_revert_chains(connection: Connection, repo: Repository, commit_ids: Collection[int]) -> set[Revert]:
    """Return the visible reverts of `commit_ids` and, recursively, the reverts of those reverts."""
    reverts, visited_ids, pending_ids = set[Revert](), set[int](), set(commit_ids)
    while pending_ids:
        visited_ids |= pending_ids
        for batch in split_into_batches(pending_ids):
            rows = _REVERTS_BY_TARGET.fetch_rows(connection, build_visibility_params(repo, ids=batch))
            reverts.update(map(Revert._make, rows))
        pending_ids = {revert.id for revert in reverts} - visited_ids
    return reverts


def exclude_partial_reverts(connection: Connection, reverts: Collection[Revert]) -> set[Revert]:
    """Drop each revert that changes some paths, but fewer than a quarter as many as its target.

    The threshold is low because a complete revert of a fix may keep its tests and its changelog entry.
    The paths are counted and not compared, because files may have moved between the two commits.
    """
    if not reverts:
        return set()
    commit_ids = {commit_id for revert in reverts for commit_id in (revert.id, revert.target_id)}
    path_counts = Counter({commit_id: count for commit_id, _, count in load_path_summaries(connection, commit_ids)})
    return {revert for revert in reverts if not 0 < 4 * path_counts[revert.id] < path_counts[revert.target_id]}


def find_effective_reverts(reverts: Iterable[Revert], history: IntervalSet) -> dict[str, Revert]:
    """Map the sha of each effectively reverted commit to its oldest effective revert.

    Only reverts whose commit number is in `history` count.
    """
    effective_reverts: dict[str, Revert] = {}
    # Newest first, so that the reverts of a revert are processed before it.
    for revert in sorted(reverts, reverse=True):
        if revert.number in history and revert.sha not in effective_reverts:
            effective_reverts[revert.target_sha] = revert
    return effective_reverts
