"""Schedules the syncs of all repositories in threads, without a job queue."""

import logging
import threading
import time
from collections.abc import Callable

from revtrail.db.database import Database
from revtrail.errors import RevtrailError, translate_disk_full_errors
from revtrail.git.store import write_commit_graph
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.refs import list_refs
from revtrail.history.repositories import Repository, RepositoryCache
from revtrail.reviews.diffstats import list_recent_changes, store_diffstats
from revtrail.sync.index_update import SyncResult
from revtrail.sync.pipeline import sync_repository
from revtrail.sync.progress import ProgressListener
from revtrail.sync.queue import list_due_repositories

MAX_CONCURRENT_SYNCS = 4
TICK_SECONDS = 0.25
_RETRY_DELAY_SECONDS = 2
_DIFFSTAT_TIMEOUT_SECONDS = 10
_log = logging.getLogger(__name__)
_LOG_PREFIX = "Syncs are paused"


class Syncer:
    """Runs background syncs. Errors are logged, once until they change or clear, and never raised."""

    def __init__(
        self, database: Database, listener: ProgressListener, on_success: Callable[[SyncResult], None]
    ) -> None:
        self.database = database
        self._listener = listener
        self._on_success = on_success
        self._ids_with_commit_graph: set[int] = set()
        self._ids_with_diffstats: set[int] = set()
        self._last_errors: dict[str, str] = {}

    def run_sync(self, repo_id: int, name: str) -> None:
        try:
            with translate_disk_full_errors():
                result = sync_repository(self.database, repo_id, self._listener)
                self._on_success(result)
                if result.added_count or repo_id not in self._ids_with_commit_graph:
                    self._update_commit_graph(result.repo)
                if result.added_count or repo_id not in self._ids_with_diffstats:
                    self._update_diffstats(result.repo)
            self.clear_error(name)
            return
        except RevtrailError as error:
            self.log_error(name, str(error))
        except Exception:
            _log.exception("%s: the sync failed", name)
        # If the database could not update the queue entry, the repository is due again immediately.
        time.sleep(_RETRY_DELAY_SECONDS)

    def log_error(self, subject: str, cause: str) -> None:
        if self._last_errors.get(subject) != cause:
            self._last_errors[subject] = cause
            _log.error("%s: %s", subject, cause)

    def clear_error(self, subject: str) -> None:
        self._last_errors.pop(subject, None)

    def _update_commit_graph(self, repo: Repository) -> None:
        with acquire_sync_lock(self.database, repo.id):
            with self.database.open_reader() as connection:
                tips = {ref.peeled for ref in list_refs(connection, repo) if ref.commit_id}
            write_commit_graph(repo.git, tips)
        self._ids_with_commit_graph.add(repo.id)

    def _update_diffstats(self, repo: Repository) -> None:
        self._ids_with_diffstats.discard(repo.id)
        with self.database.open_reader() as connection:
            changes = list_recent_changes(connection, repo)
        if store_diffstats(self.database, repo, changes, time.monotonic() + _DIFFSTAT_TIMEOUT_SECONDS):
            self._ids_with_diffstats.add(repo.id)


class Scheduler:
    """Runs each sync in a separate thread, so that a slow or unreachable source does not block the others."""

    def __init__(self, syncer: Syncer, interval: float, name: str | None) -> None:
        self._syncer = syncer
        self._interval = interval
        self._name = name
        self._repository_cache = RepositoryCache(syncer.database)
        self._started: set[int] = set()
        self._running: dict[int, threading.Thread] = {}

    def run_forever(self) -> None:
        while True:
            self._running = {key: thread for key, thread in self._running.items() if thread.is_alive()}
            try:
                for repo in self._list_due_repositories()[: MAX_CONCURRENT_SYNCS - len(self._running)]:
                    self._start_sync(repo)
                self._syncer.clear_error(_LOG_PREFIX)
            except RevtrailError as error:
                self._syncer.log_error(_LOG_PREFIX, str(error))
            time.sleep(TICK_SECONDS)

    def _list_due_repositories(self) -> list[Repository]:
        """Return the repositories to sync. At startup, all are due."""
        with self._syncer.database.open_reader() as connection:
            repos_by_id = {repo.id: repo for repo in self._repository_cache.get_repositories(connection).values()}
            due_ids = [*sorted(repos_by_id.keys() - self._started), *list_due_repositories(connection, self._interval)]
        idle_repos = (repos_by_id[repo_id] for repo_id in dict.fromkeys(due_ids) if repo_id not in self._running)
        return [repo for repo in idle_repos if self._name in (None, repo.name)]

    def _start_sync(self, repo: Repository) -> None:
        self._started.add(repo.id)
        self._running[repo.id] = threading.Thread(target=self._syncer.run_sync, args=(repo.id, repo.name), daemon=True)
        self._running[repo.id].start()
