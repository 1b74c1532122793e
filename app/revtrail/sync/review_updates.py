"""Updates that run after the response to a published review. The next sync would apply them too."""

import logging

from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.history.locks import acquire_sync_lock, is_being_synced
from revtrail.history.pins import try_store_pinned_objects
from revtrail.history.repositories import Repository, load_repository
from revtrail.reviews.importers.pipeline import update_changes_from_index
from revtrail.sync.queue import request_sync

_log = logging.getLogger(__name__)


def apply_review_updates(database: Database, repo: Repository, *, has_votes: bool) -> None:
    """Store the pinned objects of `repo`. If `has_votes`, update the reviewers of the affected commits."""
    try_store_pinned_objects(database, repo)
    if not has_votes:
        return
    try:
        _apply_votes(database, repo)
    except RevtrailError as error:  # The review is already committed, so the error is only logged.
        _log.warning("%s: votes wait for the next sync. %s", repo.name, error)


def _apply_votes(database: Database, repo: Repository) -> None:
    if is_being_synced(database, repo.id):
        # The running sync may already be past the stage that applies votes.
        with database.open_transaction() as connection:
            request_sync(connection, repo.id)
        return
    with acquire_sync_lock(database, repo.id):
        update_changes_from_index(database, load_repository(database, repo.id))
