"""Named locks that are released even if their process is killed."""

import fcntl
import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sqlalchemy import BigInteger, ColumnElement, Connection, Engine, func, literal, select
from sqlalchemy.exc import DBAPIError

from revtrail.errors import UnavailableError

_POLL_INTERVAL_SECONDS = 0.002


@contextmanager
def lock_file(file: Path) -> Iterator[None]:
    with file.open("w") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        yield


@contextmanager
def try_lock_file(file: Path, deadline: float) -> Iterator[bool]:
    """Yield whether `file` was locked by `deadline`, a monotonic time. It polls, because `flock` has no timeout."""
    with file.open("w") as stream:
        while not (is_acquired := _try_flock(stream)) and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL_SECONDS)
        yield is_acquired


def is_file_locked(file: Path) -> bool:
    with file.open("w") as stream:
        return not _try_flock(stream)


def _try_flock(stream: IO[str]) -> bool:
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _ThreadSession(threading.local):
    connection: Connection | None = None


class AdvisoryLocks:
    """PostgreSQL advisory locks, which work across hosts.

    A restart or a network failure releases a lock silently, and another process may then acquire it. So a thread
    uses one session for all its locks and writes: no write can commit after the lock that guards it is lost.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._thread_session = _ThreadSession()
        # Threads block on these, so that waiting uses no connection.
        self._thread_locks: dict[str, threading.Lock] = {}

    @contextmanager
    def open_session(self) -> Iterator[Connection]:
        """Yield the connection that holds this thread's locks, or a pooled one if it holds none."""
        if (connection := self._thread_session.connection) is None:
            with self._engine.connect() as connection:
                yield connection
        elif connection.invalidated:
            raise UnavailableError("The database is not available: the connection was lost. Try again.")
        else:
            yield connection

    @contextmanager
    def acquire_lock(self, name: str) -> Iterator[None]:
        with self._thread_locks.setdefault(name, threading.Lock()), self.open_session() as connection:
            outer_connection, self._thread_session.connection = self._thread_session.connection, connection
            try:
                with connection.begin():
                    connection.execute(select(func.pg_advisory_lock(_build_lock_key(name))))
                yield
            finally:
                self._thread_session.connection = outer_connection
                _release_lock(connection, name)

    def is_locked(self, name: str) -> bool:
        with self._engine.begin() as connection:
            return not connection.scalar(select(func.pg_try_advisory_xact_lock(_build_lock_key(name))))


def _release_lock(connection: Connection, name: str) -> None:
    if connection.invalidated:
        return
    try:
        with connection.begin():
            connection.execute(select(func.pg_advisory_unlock(_build_lock_key(name))))
    except DBAPIError:
        connection.invalidate()  # Ends the session, and with it the lock.


def _build_lock_key(name: str) -> ColumnElement[int]:
    return literal(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True), BigInteger)
