"""Mappings from snapshots (squashed releases without common history) to their development commits."""

import re
import time
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from revtrail.db.bulk import upsert_rows
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commits
from revtrail.history.pins import pin_commits, try_store_pinned_objects
from revtrail.history.queries import select_commits
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository, update_repository
from revtrail.history.revisions import Revision, find_revision, resolve_revision
from revtrail.releases.tables import snapshot_mapping_history, snapshot_mappings
from revtrail.shas import abbreviate_sha_for_text

_RELEASE_NAME = re.compile(r"v?[0-9]")


class SnapshotMapping(NamedTuple):
    name: str
    snapshot: str
    # The development commit.
    sha: str
    mapped_by: str
    mapped_at: int


_MAPPINGS = (
    select(*snapshot_mappings.c[SnapshotMapping._fields])
    .where(snapshot_mappings.c.repo_id == bindparam("repo_id"))
    .order_by(snapshot_mappings.c.snapshot)
)


def list_mappings(connection: Connection, repo: Repository) -> list[SnapshotMapping]:
    rows = connection.execute(_MAPPINGS, {"repo_id": repo.id})
    return sorted(map(SnapshotMapping._make, rows), key=lambda mapping: mapping.name)


class MappingHistoryEntry(NamedTuple):
    mapping: SnapshotMapping
    ended_by: str
    ended_at: int


def list_former_mappings(connection: Connection, repo: Repository) -> list[MappingHistoryEntry]:
    """Return the removed and replaced mappings, newest first."""
    history = snapshot_mapping_history.c
    query = select(*history[(*SnapshotMapping._fields, "ended_by", "ended_at")]).filter_by(repo_id=repo.id)
    rows = connection.execute(query.order_by(history.id.desc()))
    return [MappingHistoryEntry(SnapshotMapping(*fields), ended_by, ended_at) for *fields, ended_by, ended_at in rows]


def _end_mapping(connection: Connection, repo: Repository, snapshot: str, user_name: str) -> None:
    removal = snapshot_mappings.delete().filter_by(repo_id=repo.id, snapshot=snapshot).returning(*snapshot_mappings.c)
    if ended := connection.execute(removal).mappings().first():
        connection.execute(
            snapshot_mapping_history.insert(), {**ended, "ended_by": user_name, "ended_at": int(time.time())}
        )
    update_repository(connection, repo.id)  # Invalidates the cached releases.


def list_detached_tags(connection: Connection, repo: Repository) -> list[Ref]:
    """Return the tags that share no history with the tracked branch."""
    refs = load_ref_set(connection, repo)
    if not refs.tracked:
        return []
    return sort_releases_first(
        [tag for tag in refs.tags if tag.commit_id and not refs.get_reachable_numbers(tag) & refs.merged_numbers]
    )


class Snapshot(NamedTuple):
    name: str
    sha: str
    mapping: SnapshotMapping | None


def list_snapshots(connection: Connection, repo: Repository) -> list[Snapshot]:
    """Return the mapped snapshots, then the unmapped detached tags."""
    mappings = {mapping.snapshot: mapping for mapping in reversed(list_mappings(connection, repo))}
    mapped = [Snapshot(mapping.name, mapping.snapshot, mapping) for mapping in mappings.values()]
    unmapped_tags = [tag for tag in list_detached_tags(connection, repo) if tag.peeled not in mappings]
    return mapped + [Snapshot(tag.short_name, tag.peeled, None) for tag in unmapped_tags]


def sort_releases_first(tags: list[Ref]) -> list[Ref]:
    """Sort version-like names first: vendor tags share the snapshots' history, but rarely their naming."""
    return sorted(tags, key=lambda tag: not _RELEASE_NAME.match(tag.short_name))


def map_snapshot(
    connection: Connection,
    repo: Repository,
    snapshot_repo: Repository,
    snapshot: Revision,
    commit: Commit,
    user_name: str,
) -> SnapshotMapping:
    """Map `snapshot`, in `snapshot_repo` (`repo` or a fork), to `commit` in `repo`, replacing any earlier mapping."""
    check_unrelated(connection, repo, snapshot_repo, snapshot, commit)
    if snapshot.commit.number in load_ref_set(connection, snapshot_repo).merged_numbers and snapshot_repo.id == repo.id:
        raise InvalidInputError(f"{snapshot.name} is on the tracked branch, so it cannot be mapped as a snapshot.")
    name = snapshot.ref.short_name if snapshot.ref else abbreviate_sha_for_text(snapshot.commit.sha)
    mapping = SnapshotMapping(name, snapshot.commit.sha, commit.sha, user_name, int(time.time()))
    _end_mapping(connection, repo, mapping.snapshot, user_name)
    upsert_rows(connection, snapshot_mappings, [{"repo_id": repo.id, **mapping._asdict()}])
    pin_commits(connection, repo.id, [commit.sha])
    pin_commits(connection, snapshot_repo.id, [snapshot.commit.sha])
    return mapping


def map_by_name(
    database: Database, repo: Repository, snapshot_repo: Repository, tag: str, revision: str, user_name: str
) -> SnapshotMapping:
    with database.open_transaction() as connection:
        snapshot = resolve_revision(connection, snapshot_repo, tag.strip())
        commit = resolve_revision(connection, repo, revision.strip()).commit
        mapping = map_snapshot(connection, repo, snapshot_repo, snapshot, commit, user_name)
    for pinned_repo in dict.fromkeys((repo, snapshot_repo)):
        try_store_pinned_objects(database, pinned_repo)
    return mapping


def check_unrelated(
    connection: Connection, repo: Repository, snapshot_repo: Repository, snapshot: Revision, commit: Commit
) -> None:
    """Reject `snapshot` and `commit` if they share history: such a mapping would remove real commits from audits."""
    roots = select_commits([repo], COMMIT.sha, COMMIT.number).where(COMMIT.parents == "")
    history = get_reachable_numbers(connection, commit.id)
    root_shas = [sha for sha, number in connection.execute(roots) if number in history]
    snapshot_history = get_reachable_numbers(connection, snapshot.commit.id)
    if any(root.number in snapshot_history for root in find_commits(connection, snapshot_repo, root_shas).values()):
        raise InvalidInputError(
            f"{snapshot.name} and {abbreviate_sha_for_text(commit.sha)} share history already, so there is nothing "
            "to map. Name a squashed release, and then a commit of the development history."
        )


def unmap_snapshot(connection: Connection, repo: Repository, name: str, user_name: str) -> SnapshotMapping:
    """Remove the mapping that has the name `name`, or whose snapshot `name` resolves to."""
    revision = find_revision(connection, repo, name)
    sha = revision.commit.sha if revision else name
    mappings = list_mappings(connection, repo)
    by_sha = [mapping for mapping in mappings if mapping.snapshot == sha]
    if not (matches := by_sha or [mapping for mapping in mappings if mapping.name == name]):
        raise NotFoundError(f"{name} is not mapped in {repo.name}.")
    _end_mapping(connection, repo, matches[0].snapshot, user_name)
    return matches[0]
