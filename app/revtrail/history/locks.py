"""The lock that allows one sync of a repository at a time."""

from contextlib import AbstractContextManager

from revtrail.db.database import Database


def acquire_sync_lock(database: Database, repo_id: int) -> AbstractContextManager[None]:
    return database.acquire_lock(f"sync-{repo_id}")


def is_being_synced(database: Database, repo_id: int) -> bool:
    return database.is_locked(f"sync-{repo_id}")
