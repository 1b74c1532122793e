"""The database and its data directory: engine configuration, transactions and locks."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from revtrail.db.locks import AdvisoryLocks, is_file_locked, lock_file, try_lock_file
from revtrail.db.permissions import create_data_directory, create_sqlite_file, restrict_sqlite_files
from revtrail.db.statement_cache import StatementCache
from revtrail.errors import InvalidInputError, UnavailableError

_SQLITE_BUSY_TIMEOUT_SECONDS = 60
_STATEMENT_CACHE_SIZE = 500
_MAPPED_BYTES = 1024 * 1024 * 1024

_SQLITE_SETTINGS = ("foreign_keys=ON", "cache_size=-16000", "wal_autocheckpoint=8000", "journal_size_limit=67108864")
# An idle connection keeps 1.5 MB of schema, statements and pages.
_SQLITE_POOL_OPTIONS = {"pool_size": 4, "max_overflow": 36}

# Without keepalives, a dead peer is detected only after hours, and its locks are held until then.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}

POSTGRESQL_OPTIONS = {"client_encoding": "utf8", "connect_timeout": 10, **_KEEPALIVES}

SQLITE_FILE = "revtrail.db"

_PROGRESS_HANDLER_STEPS = 200_000
# A compiled search can take 1 MB, and the number of distinct user queries is unbounded.
_COMPILED_SEARCHES = StatementCache(20)


def create_database_engine(database_url: str | URL) -> Engine:
    error_message = "The database URL must look like postgresql://USER@HOST/NAME or sqlite:///PATH."
    try:
        url = make_url(database_url)
    except ArgumentError, ValueError:
        raise InvalidInputError(error_message) from None
    # Parameters are hidden because a source's credentials would otherwise reach logs with a failed statement.
    options: dict[str, Any] = {"pool_size": 8, "max_overflow": 32, "pool_use_lifo": True, "hide_parameters": True}
    # Equivalent to SQLAlchemy's default cache, but one that can be restored after a user's search.
    options["execution_options"] = {"compiled_cache": StatementCache(_STATEMENT_CACHE_SIZE)}
    if url.get_backend_name() in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg")
        engine = create_engine(url, pool_pre_ping=True, connect_args=POSTGRESQL_OPTIONS, **options)
        event.listen(engine, "connect", _configure_postgresql)
        return engine
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InvalidInputError(error_message)
    if "uri" not in url.query:
        # SQLite reports why the file cannot be created, on the first connection.
        with suppress(OSError):
            create_sqlite_file(Path(str(url.database)))
    options |= _SQLITE_POOL_OPTIONS
    connect_args = {"isolation_level": None, "timeout": _SQLITE_BUSY_TIMEOUT_SECONDS}
    engine = create_engine(url, connect_args=connect_args, **options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def enable_mmap(engine: Engine, *, cache_kibibytes: int) -> None:
    """Enable mmap, so that new SQLite connections share the OS page cache instead of filling private ones.

    Their private cache of `cache_kibibytes` then has only written pages, and those that are not mapped.
    """
    if engine.dialect.name == "sqlite":
        script = f"PRAGMA mmap_size={_MAPPED_BYTES}; PRAGMA cache_size=-{cache_kibibytes}"
        event.listen(engine, "connect", lambda connection, _: connection.executescript(script))


def _configure_postgresql(connection: Any, _: object) -> None:
    connection.execute("; ".join(f"SET tcp_{name} = {value}" for name, value in _KEEPALIVES.items()))
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for setting in _SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")


class Database:
    def __init__(self, data_directory: Path, url: str | None = None) -> None:
        self.data_directory = data_directory.expanduser().resolve()
        sqlite_file = self.data_directory / SQLITE_FILE
        try:
            create_data_directory(self.data_directory)
            # The file remains after a move to another database.
            restrict_sqlite_files(sqlite_file)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot create data directory {self.data_directory} (--data): {error.strerror}."
            ) from error
        self.engine = create_database_engine(url or URL.create("sqlite", database=str(sqlite_file)))
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._locks = AdvisoryLocks(self.engine)
        self._write_queue = threading.Lock()
        # One reader bypasses the pool, because a checkout costs 10% of a fast request.
        self._idle_readers: list[Connection] = []

    def acquire_reader(self) -> Connection:
        """Return a connection with a snapshot that lasts until it is released. It does not block writers."""
        if not self.is_sqlite:
            return self.engine.connect().execution_options(isolation_level="REPEATABLE READ")
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = self.engine.connect()
        _get_driver_connection(connection).execute("BEGIN")
        return connection

    def release_reader(self, connection: Connection) -> None:
        """Release `connection`. The caller must drop its reference, as another thread may reuse it immediately."""
        # Errors are ignored: the connection may have been lost, and a reader has nothing to roll back.
        if self.is_sqlite and not self._idle_readers and not connection.invalidated:
            with suppress(sqlite3.Error, DBAPIError):
                _get_driver_connection(connection).rollback()
                connection.rollback()
                self._idle_readers.append(connection)
                return
        with suppress(DBAPIError):
            connection.close()

    @contextmanager
    def open_reader(self) -> Iterator[Connection]:
        with _translate_errors():
            connection = self.acquire_reader()
            try:
                yield connection
            finally:
                self.release_reader(connection)

    @contextmanager
    def open_transaction(self, *, durable: bool = True) -> Iterator[Connection]:
        """Open a write transaction. SQLite allows one writer at a time, so do slow work outside it.

        Without `durable`, the commit skips fsync: a power failure may undo it until a durable commit follows.
        """
        queue = self._acquire_write_lock() if self.is_sqlite else nullcontext()
        with queue, _translate_errors(), self._locks.open_session() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                # A deferred transaction that reads first fails, and does not wait, if another has written.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _acquire_write_lock(self) -> Iterator[None]:
        """Queue for SQLite's write lock, whose busy handler backs off, so one of many writers can wait for seconds.

        Only the first thread of each process waits for the file lock.
        """
        deadline = time.monotonic() + _SQLITE_BUSY_TIMEOUT_SECONDS
        if self._write_queue.acquire(timeout=_SQLITE_BUSY_TIMEOUT_SECONDS):
            try:
                with try_lock_file(self.data_directory / "locks/write", deadline) as is_acquired:
                    if is_acquired:
                        yield
                        return
            finally:
                self._write_queue.release()
        raise UnavailableError(
            f"The database is not available: another writer has held it for {_SQLITE_BUSY_TIMEOUT_SECONDS} seconds."
        )

    @contextmanager
    def acquire_lock(self, name: str) -> Iterator[None]:
        """Acquire the lock `name` across threads and processes. It is released even if its process is killed."""
        lock = lock_file(self.data_directory / "locks" / name) if self.is_sqlite else self._locks.acquire_lock(name)
        with _translate_errors(), lock:
            yield

    def is_locked(self, name: str) -> bool:
        """Return whether any thread or process holds the lock `name`."""
        if self.is_sqlite:
            return is_file_locked(self.data_directory / "locks" / name)
        with _translate_errors():
            return self._locks.is_locked(name)

    def get_driver_arguments(self) -> dict[str, Any]:
        """Return the psycopg arguments for a library that opens separate connections."""
        return {**self.engine.dialect.create_connect_args(self.engine.url)[1], **POSTGRESQL_OPTIONS}

    def refresh_statistics(self) -> None:
        """Run ANALYZE on PostgreSQL, whose query plans are poor after a bulk load."""
        if not self.is_sqlite:
            with self.open_transaction() as connection:
                connection.exec_driver_sql("ANALYZE")

    def write_snapshot(self, file: Path) -> None:
        """Write a snapshot of a SQLite database to the new `file`, without blocking writers."""
        with _translate_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file),))

    def close(self) -> None:
        while self._idle_readers:
            self._idle_readers.pop().close()
        self.engine.dispose()


def _get_driver_connection(connection: Connection) -> sqlite3.Connection:
    return cast("sqlite3.Connection", connection.connection.dbapi_connection)


@contextmanager
def limit_query_time(connection: Connection, timeout_seconds: float) -> Iterator[None]:
    """Abort statements that run longer than `timeout_seconds`. For user queries in a read transaction."""
    driver = connection.connection.driver_connection
    deadline = time.monotonic() + timeout_seconds
    if isinstance(driver, sqlite3.Connection):
        driver.set_progress_handler(lambda: time.monotonic() > deadline, _PROGRESS_HANDLER_STEPS)
    else:
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {int(timeout_seconds * 1000)}")
    default_cache = connection.get_execution_options()["compiled_cache"]
    connection.execution_options(compiled_cache=_COMPILED_SEARCHES)
    try:
        yield
    except OperationalError as error:
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"The search was stopped after {timeout_seconds:g} seconds. Narrow it down."
            ) from error
        raise
    finally:
        connection.execution_options(compiled_cache=default_cache)
        if isinstance(driver, sqlite3.Connection):
            driver.set_progress_handler(None, 0)


class _NoConnectionError(UnavailableError):
    """The driver's message contains the database host and user, which only operators may see."""

    @property
    def public_text(self) -> str:
        return "The database is not available: the server has no connection to it. See the server log."


def to_unavailable_error(error: OperationalError) -> UnavailableError:
    cause = str(error.orig).strip().partition("\n")[0]
    # psycopg sets `sqlstate` only for errors that the server sent over a working connection.
    error_class = _NoConnectionError if getattr(error.orig, "sqlstate", "") is None else UnavailableError
    return error_class(f"The database is not available: {cause}")


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise to_unavailable_error(error) from error
