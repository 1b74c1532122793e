"""Sends each destination's notifications in a separate thread, so that a slow destination does not block the others."""

import logging
import threading
import time
from collections import Counter
from typing import Literal

from sqlalchemy import select

from revtrail.db.database import Database
from revtrail.errors import RevtrailError, translate_disk_full_errors
from revtrail.outbox.services import build_due_filter
from revtrail.outbox.tables import destinations

type _Pool = Literal["healthy", "failing", "email"]

# Separate limits, so that neither dead destinations nor a dead mail server with many users occupies every thread.
_MAX_THREADS: dict[_Pool, int] = {"healthy": 12, "failing": 4, "email": 4}
_POLL_SECONDS = 0.5
_ERROR_DELAY_SECONDS = 2
_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: dict[int, _Pool] = {}
        self._thread_exited = threading.Condition()
        self._last_error: str | None = None

    def run_forever(self) -> None:
        while True:
            try:
                self._attempt_destinations(self._list_due_destinations(), timeout_seconds=_POLL_SECONDS)
            except RevtrailError as error:
                self._log_error(error)
            time.sleep(_POLL_SECONDS)

    def run_once(self) -> None:
        """Make one attempt for each destination that is due, and wait for all of them."""
        self._attempt_destinations(self._list_due_destinations(), timeout_seconds=None)
        with self._thread_exited:
            self._thread_exited.wait_for(lambda: not self._running)

    def _list_due_destinations(self) -> dict[int, _Pool]:
        query = select(*destinations.c["id", "user_id", "failure_count"]).where(build_due_filter())
        with self._database.open_reader() as connection:
            rows = connection.execute(query.order_by(destinations.c.next_attempt_at, destinations.c.id)).all()
        return {row.id: "email" if row.user_id else "failing" if row.failure_count else "healthy" for row in rows}

    def _attempt_destinations(self, waiting: dict[int, _Pool], timeout_seconds: float | None) -> None:
        """Start a thread for each of `waiting` when its pool has room. Return early after `timeout_seconds`."""
        deadline = None if timeout_seconds is None else time.monotonic() + timeout_seconds
        with self._thread_exited:
            while True:
                thread_counts = Counter(self._running.values())
                for destination_id, pool in list(waiting.items()):
                    if destination_id in self._running:
                        del waiting[destination_id]
                    elif thread_counts[pool] < _MAX_THREADS[pool]:
                        thread_counts[pool] += 1
                        self._running[destination_id] = waiting.pop(destination_id)
                        threading.Thread(target=self._run_delivery, args=[destination_id], daemon=True).start()
                remaining_seconds = None if deadline is None else deadline - time.monotonic()
                if not waiting or not self._thread_exited.wait(remaining_seconds):
                    return

    def _run_delivery(self, destination_id: int) -> None:
        try:
            # Imported here because it loads Apprise, which a site without notifications does not need.
            from revtrail.notifications.delivery import deliver_notifications

            with translate_disk_full_errors():
                deliver_notifications(self._database, destination_id)
            self._last_error = None
        except RevtrailError as error:
            self._log_error(error)
            time.sleep(_ERROR_DELAY_SECONDS)
        except Exception:
            _log.exception("Notifications could not be sent")
            time.sleep(_ERROR_DELAY_SECONDS)
        finally:
            with self._thread_exited:
                del self._running[destination_id]
                self._thread_exited.notify()

    def _log_error(self, error: RevtrailError) -> None:
        if self._last_error != str(error):
            self._last_error = str(error)
            _log.error("Notifications are paused: %s", error)
