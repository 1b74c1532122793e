"""Admits a worker's requests a few at a time, so that a writer does not compete for the GIL.

Each database call releases the GIL, and then waits for every other runnable thread. With 16 of them, a write would
hold the database's write lock for 30 times its CPU time, and block the writers of all processes.
"""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

SLOT_COUNT = 4
# A slower request continues without its slots, as it probably waits for git, a lock or its client.
READ_LEASE_SECONDS = 0.05
WRITE_LEASE_SECONDS = 0.25
_READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


@dataclass(eq=False, slots=True)
class _Lease:
    slot_count: int
    deadline: float


class AdmissionMiddleware:
    """A request starts once a slot is free. A read then occupies one slot, and a write all of them."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        # The first request of each queue holds its lock. Those two alternate, so a write waits for few reads.
        self._read_queue, self._write_queue = threading.Lock(), threading.Lock()
        self._leases_changed = threading.Condition(threading.Lock())
        self._leases: set[_Lease] = set()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] in _READ_METHODS:
            lease = self._acquire_lease(self._read_queue, 1, READ_LEASE_SECONDS)
        else:
            lease = self._acquire_lease(self._write_queue, SLOT_COUNT, WRITE_LEASE_SECONDS)
        try:
            return self._app(environ, start_response)
        finally:
            with self._leases_changed:
                self._leases.discard(lease)
                self._leases_changed.notify()

    def _acquire_lease(self, queue: threading.Lock, slot_count: int, seconds: float) -> _Lease:
        with queue, self._leases_changed:
            while sum(lease.slot_count for lease in self._leases) >= SLOT_COUNT:
                earliest = min(self._leases, key=lambda lease: lease.deadline)
                if (remaining_seconds := earliest.deadline - time.monotonic()) > 0:
                    self._leases_changed.wait(remaining_seconds)
                else:
                    self._leases.remove(earliest)
            lease = _Lease(slot_count, time.monotonic() + seconds)
            self._leases.add(lease)
            return lease
