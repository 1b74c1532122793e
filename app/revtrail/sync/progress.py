"""Reports the progress of a sync to the terminal and the pages, and its outcome to the subscriptions."""

import time
from collections.abc import Callable
from contextlib import suppress

from revtrail.db.database import Database
from revtrail.errors import UnavailableError
from revtrail.history.repositories import Repository, record_sync_status
from revtrail.notifications.events import record_events
from revtrail.sync.queue import finish_queue_entry, get_request_count

# Arguments: repository name, stage name, completed count, total count.
ProgressListener = Callable[[str, str, int, int], None]

_RECORD_INTERVAL_SECONDS = 0.5


class Progress:
    def __init__(self, database: Database, repo: Repository, listener: ProgressListener | None) -> None:
        self._database = database
        self._repo = repo
        self._listener = listener
        # A routine poll ends within the first interval, and so writes no progress.
        self._recorded_at = time.monotonic() if repo.index_digest else 0.0
        with database.open_reader() as connection:
            self._request_count = get_request_count(connection, repo.id)

    def create_reporter(self, name: str) -> Callable[[int, int], None]:
        def report_progress(done: int, total: int) -> None:
            if self._listener:
                self._listener(self._repo.name, name, done, total)
            if time.monotonic() - self._recorded_at >= _RECORD_INTERVAL_SECONDS:
                self._recorded_at = time.monotonic()
                with self._database.open_transaction() as connection:
                    record_sync_status(connection, self._repo.id, name, sync_done=done, sync_total=total)

        return report_progress

    def record_success(self) -> None:
        with self._database.open_transaction() as connection:
            columns = {"sync_done": 0, "sync_total": 0, "sync_error": None, "synced_at": int(time.time())}
            record_sync_status(connection, self._repo.id, "ready", **columns)
            finish_queue_entry(connection, self._repo.id, self._request_count)
        record_events(self._database, self._repo.id)

    def record_failure(self, cause: str) -> None:
        """Record `cause`. A database error here is suppressed, so that it does not mask the original error."""
        with suppress(UnavailableError), self._database.open_transaction() as connection:
            record_sync_status(connection, self._repo.id, "failed", sync_done=0, sync_total=0, sync_error=cause)
            finish_queue_entry(connection, self._repo.id, self._request_count)
        # The sync may have published commits before it failed.
        record_events(self._database, self._repo.id)
