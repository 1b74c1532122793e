"""Pins retain the commits that original data references, regardless of changes to the source's refs."""

import logging
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, select

from revtrail.concurrency import TaskCoalescer
from revtrail.db.bulk import build_upsert, split_into_batches
from revtrail.db.database import Database
from revtrail.errors import RevtrailError, translate_disk_full_errors
from revtrail.git.command import Git
from revtrail.git.pins import (
    create_pin_refs,
    delete_pin_refs,
    dissociate_mirror,
    import_commits,
    update_imported_objects,
)
from revtrail.git.store import filter_existing_commits
from revtrail.history.repositories import Repository, load_repository, update_repository
from revtrail.history.tables import commits, pins
from revtrail.history.visibility import build_visibility_filter

# What references the commit. A "record" (patch set, comment, vote, waiver or snapshot mapping) is never deleted.
PinReason = Literal["record", "run", "policy"]

_log = logging.getLogger(__name__)
_coalescers: dict[Git, TaskCoalescer] = {}


def pin_commits(connection: Connection, repo_id: int, shas: Iterable[str], reason: PinReason = "record") -> None:
    """Pin `shas`. A pin takes effect once its commit is in the index; it never adds a commit to the index."""
    if rows := [{"repo_id": repo_id, "sha": sha, "reason": reason, "is_stored": False} for sha in shas]:
        connection.execute(build_upsert(connection, pins).on_conflict_do_nothing(), rows)


def release_pins(connection: Connection, repo_id: int, shas: Collection[str], reason: PinReason) -> None:
    """Delete the pins of `shas` that have `reason`. The next sync removes the commits that nothing else keeps."""
    if connection.execute(pins.delete().filter_by(repo_id=repo_id, reason=reason).where(pins.c.sha.in_(shas))).rowcount:
        update_repository(connection, repo_id, has_released_pins=True)


def replace_pins(connection: Connection, repo_id: int, shas: Collection[str], reason: PinReason) -> None:
    """Make `shas` the only commits that are pinned for `reason`."""
    existing = set(connection.scalars(select(pins.c.sha).filter_by(repo_id=repo_id, reason=reason)))
    release_pins(connection, repo_id, existing.difference(shas), reason)
    pin_commits(connection, repo_id, set(shas) - existing, reason)


def deactivate_pins(connection: Connection, repo_id: int, shas: Collection[str]) -> None:
    """Mark the pins of `shas` as not stored, so that they take effect only if a ref reaches the commit again."""
    connection.execute(pins.update().filter_by(repo_id=repo_id).where(pins.c.sha.in_(shas)), {"is_stored": False})


def load_pinned_commits(connection: Connection, repo: Repository, *conditions: ColumnElement[bool]) -> dict[str, int]:
    """Return the id of each indexed commit that is pinned, by sha. Restricted commits are included."""
    is_pinned = and_(commits.c.sha == pins.c.sha, build_visibility_filter([repo.maintainer_view], by_key=True))
    query = select(pins.c.sha, commits.c.id).join_from(pins, commits, is_pinned)
    return dict(connection.execute(query.where(pins.c.repo_id == repo.id, *conditions)).all())


def load_stored_pins(connection: Connection, repo: Repository) -> set[str]:
    return set(connection.scalars(select(pins.c.sha).filter_by(repo_id=repo.id, is_stored=True)))


def acquire_pins_lock(database: Database, repo_id: int) -> AbstractContextManager[None]:
    return database.acquire_lock(f"pins-{repo_id}")


def try_store_pinned_objects(database: Database, repo: Repository) -> None:
    """Store pinned objects before the next sync does. A failure is only logged, as the pins are committed.

    Concurrent calls are coalesced: a request's thread that waits here delays its client's next request.
    """
    coalescer = _coalescers.setdefault(repo.git, TaskCoalescer())
    try:
        with translate_disk_full_errors(repo.git.git_dir):
            # Reloaded, because another thread's pin may name a commit of a later generation.
            coalescer.run_task(lambda: store_pinned_objects(database, load_repository(database, repo.id)))
    except RevtrailError as error:
        _log.warning("%s: pinned commits wait for the next sync. %s", repo.name, error)


def store_pinned_objects(database: Database, repo: Repository) -> None:
    """Add the objects of newly pinned commits to the object store. Every sync calls this."""
    with database.open_reader() as connection:
        if not load_pinned_commits(connection, repo, ~pins.c.is_stored):
            return
    with acquire_pins_lock(database, repo.id):
        with database.open_reader() as connection:
            pending_shas = load_pinned_commits(connection, repo, ~pins.c.is_stored).keys()
        # A missing commit stays pending, because its source may be unreachable only temporarily.
        existing_shas = (filter_existing_commits if repo.is_mirror else import_commits)(repo.git, pending_shas)
        if not existing_shas:
            return
        create_pin_refs(repo.git, existing_shas)
        with database.open_transaction() as connection:
            for shas in split_into_batches(existing_shas):
                update = pins.update().filter_by(repo_id=repo.id).where(pins.c.sha.in_(shas))
                connection.execute(update, {"is_stored": True})


def try_update_shared_objects(database: Database, repo: Repository) -> None:
    """Adapt the object store to a repacked, deepened or replaced local source. A failure is only logged."""
    try:
        with translate_disk_full_errors(repo.git.git_dir), acquire_pins_lock(database, repo.id):
            (dissociate_mirror if repo.is_mirror else update_imported_objects)(repo.git)
    except RevtrailError as error:
        _log.warning("%s: repacking the object store failed, and the next sync retries. %s", repo.name, error)


def delete_unused_pin_refs(database: Database, repo: Repository) -> None:
    """Delete the refs in the object store whose pins were released or suspended."""
    with acquire_pins_lock(database, repo.id):
        with database.open_reader() as connection:
            retained_shas = load_stored_pins(connection, repo) | load_pinned_commits(connection, repo).keys()
        delete_pin_refs(repo.git, retained_shas)
