"""Concurrency limits that prevent slow requests from occupying every thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from revtrail.errors import UnavailableError

DOWNLOAD_TIMEOUT_SECONDS = 15 * 60.0


class ConcurrencyLimitError(UnavailableError):
    pass


class ConcurrencyLimiter:
    """Runs `max_running` requests, queues `max_waiting` more, and rejects the rest immediately."""

    def __init__(self, description: str, *, max_running: int, max_waiting: int, timeout_seconds: float = 15.0) -> None:
        self._description = description
        self.max_running, self.max_admitted = max_running, max_running + max_waiting
        self._running_slots = threading.BoundedSemaphore(self.max_running)
        self._admitted_slots = threading.BoundedSemaphore(self.max_admitted)
        self._timeout_seconds = timeout_seconds

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        with (
            self._acquire_semaphore(self._admitted_slots, 0),
            self._acquire_semaphore(self._running_slots, self._timeout_seconds),
        ):
            yield

    @contextmanager
    def _acquire_semaphore(self, semaphore: threading.BoundedSemaphore, timeout_seconds: float) -> Iterator[None]:
        if not semaphore.acquire(timeout=timeout_seconds):
            raise ConcurrencyLimitError(f"The server is busy with other {self._description}. Try again in a moment.")
        try:
            yield
        finally:
            semaphore.release()


class TaskCoalescer:
    """Runs one task at a time, for tasks that each do all the work that is pending when they start."""

    def __init__(self) -> None:
        self._running = threading.Lock()
        self._waiting = threading.Lock()

    def run_task(self, task: Callable[[], None]) -> None:
        """Run `task`, or return immediately if another thread's task is waiting to start."""
        if self._waiting.acquire(blocking=False):
            with self._running:
                self._waiting.release()
                task()


# The limits are per server process, and their sum must be below its thread count. Downloads have a separate limiter,
# because their duration depends on the client's bandwidth.
SLOW_REQUEST_LIMITER = ConcurrencyLimiter("slow requests", max_running=4, max_waiting=14)
DOWNLOAD_LIMITER = ConcurrencyLimiter("downloads", max_running=4, max_waiting=4)
acquire_slow_request_slot = SLOW_REQUEST_LIMITER.acquire_slot
acquire_download_slot = DOWNLOAD_LIMITER.acquire_slot
