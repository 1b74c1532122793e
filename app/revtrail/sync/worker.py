"""Distributes syncs across hosts as Procrastinate jobs.

Every worker both enqueues due repositories and runs jobs, so there is no leader. A job only names a
repository: `queue.py` decides whether it is due, so losing the job queue loses no state.
"""

import asyncio
import hashlib
import logging
import time
from contextlib import suppress
from typing import Any, cast

import psycopg
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.schema import SchemaManager

from revtrail.db.database import Database
from revtrail.errors import InvalidInputError, RevtrailError
from revtrail.history.locks import is_being_synced
from revtrail.history.repositories import RepositoryCache, load_repositories
from revtrail.sync.queue import list_due_repositories
from revtrail.sync.scheduler import TICK_SECONDS, Syncer

# Long enough for a worker that has just started a job to acquire the repository's sync lock.
_ABANDONED_JOB_TIMEOUT_SECONDS = 3
_RECONNECT_SECONDS = 2
_CONNECTION_TIMEOUT_SECONDS = 5
_LOG_PREFIX = "The worker is paused"


class Worker:
    def __init__(self, syncer: Syncer, interval: float, concurrency: int) -> None:
        self._syncer = syncer
        self._database = syncer.database
        self._interval = interval
        self._concurrency = concurrency
        self._repository_cache = RepositoryCache(self._database)
        self._unlocked_since: dict[int | None, float] = {}
        _check_storage(self._database)
        self._schema = _install_queue(self._database)

    def run_forever(self) -> None:
        """Enqueue and run jobs in an infinite loop."""
        # These libraries log a traceback per lost connection. The worker logs one line instead.
        for library in ("procrastinate", "psycopg"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
        asyncio.run(self._run_with_reconnect())

    async def _run_with_reconnect(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_ignore_connection_errors)
        while True:
            try:
                # This fails immediately while the database is down, whereas the pool would back off on each retry.
                await asyncio.to_thread(self._get_due_repositories)
                async with self._create_app().open_async() as app:
                    await self._process_jobs(app)
            except RevtrailError as error:
                self._syncer.log_error(_LOG_PREFIX, str(error))
            except (ConnectorException, psycopg.Error) as error:
                cause = str(error.__cause__ or error).strip().partition("\n")[0]
                self._syncer.log_error(_LOG_PREFIX, f"The job queue is not available: {cause}")
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _create_app(self) -> App:
        arguments = self._database.get_driver_arguments()
        arguments["options"] = f"{arguments.get('options', '')} -c search_path={self._schema}"
        connector = PsycopgConnector(kwargs=arguments, min_size=1, max_size=3, timeout=_CONNECTION_TIMEOUT_SECONDS)
        app = App(connector=connector)
        app.task(name="sync")(lambda repo_id, name: self._syncer.run_sync(repo_id, name))
        return app

    async def _process_jobs(self, app: App) -> None:
        """Enqueue and run jobs until the database connection is lost."""
        worker_task = asyncio.create_task(
            app.run_worker_async(concurrency=self._concurrency, delete_jobs="always", install_signal_handlers=False)
        )
        try:
            while not worker_task.done():
                await self._enqueue_due_repositories(app)
                self._syncer.clear_error(_LOG_PREFIX)
                await asyncio.sleep(TICK_SECONDS)
        finally:
            worker_task.cancel()
            with suppress(asyncio.CancelledError):
                await worker_task

    async def _enqueue_due_repositories(self, app: App) -> None:
        jobs = list(await app.job_manager.list_jobs_async())
        for job in await asyncio.to_thread(self._find_abandoned_jobs, jobs):
            with suppress(ConnectorException):  # Another worker has already finished it.
                await app.job_manager.finish_job(job, Status.FAILED, delete_job=True)
        queued = {job.task_kwargs["repo_id"] for job in jobs}
        for repo_id, name in (await asyncio.to_thread(self._get_due_repositories)).items():
            if repo_id not in queued:
                with suppress(AlreadyEnqueued):
                    task = app.configure_task("sync", lock=str(repo_id), queueing_lock=str(repo_id))
                    await task.defer_async(repo_id=repo_id, name=name)

    def _get_due_repositories(self) -> dict[int, str]:
        with self._database.open_reader() as connection:
            names = {repo.id: name for name, repo in self._repository_cache.get_repositories(connection).items()}
            return {repo_id: names[repo_id] for repo_id in list_due_repositories(connection, self._interval)}

    def _find_abandoned_jobs(self, jobs: list[Job]) -> list[Job]:
        """Return running jobs without a sync lock. Unlike a heartbeat, this also detects a live worker's lost job."""
        now = time.monotonic()
        running_jobs = [job for job in jobs if job.status == Status.DOING.value]
        unlocked = [
            job for job in running_jobs if not is_being_synced(self._database, cast(int, job.task_kwargs["repo_id"]))
        ]
        self._unlocked_since = {job.id: self._unlocked_since.get(job.id, now) for job in unlocked}
        return [job for job in unlocked if now - self._unlocked_since[job.id] >= _ABANDONED_JOB_TIMEOUT_SECONDS]


def _ignore_connection_errors(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Ignore connector errors: a job whose result was not recorded is detected as abandoned later."""
    if not isinstance(context.get("exception"), ConnectorException):
        loop.default_exception_handler(context)


def _check_storage(database: Database) -> None:
    if database.is_sqlite:
        raise InvalidInputError(
            "Workers need PostgreSQL: give --database-url. With SQLite, `revtrail serve` does the syncing itself."
        )
    for repo in load_repositories(database).values():
        if repo.index_digest and not repo.git.git_dir.exists():
            raise InvalidInputError(
                f"{database.data_directory} lacks the git objects of {repo.name}. Give the --data directory that "
                "all machines share. If that was lost, `revtrail sync` fetches them again."
            )


def _install_queue(database: Database) -> str:
    """Create a schema per version of Procrastinate's tables, so that an upgrade needs no migration. Return its name."""
    schema_sql = SchemaManager.get_schema()
    schema = f"revtrail_jobs_{hashlib.sha256(schema_sql.encode()).hexdigest()[:8]}"
    with database.acquire_lock("migrate"), database.open_transaction() as connection:
        if not connection.dialect.has_schema(connection, schema):
            try:
                driver = cast("psycopg.Connection[Any]", connection.connection.driver_connection)
                driver.execute(f"CREATE SCHEMA {schema}; SET LOCAL search_path = {schema}; {schema_sql}".encode())
            except psycopg.errors.InsufficientPrivilege as error:
                raise RevtrailError(f"Cannot create the job queue: {error}. Grant CREATE on the database.") from error
    return schema
