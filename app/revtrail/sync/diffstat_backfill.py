"""Stores the diffstats of older changes between syncs. It holds no sync lock, so it delays no sync."""

import logging
import math
import time
from collections.abc import Sequence
from typing import NoReturn

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.errors import RevtrailError, translate_disk_full_errors
from revtrail.history.locks import is_being_synced
from revtrail.history.repositories import Repository, RepositoryCache
from revtrail.reviews.diffstats import list_uncounted_change_ids, store_diffstats
from revtrail.reviews.queries import list_changes
from revtrail.reviews.tables import changes
from revtrail.sync.scheduler import TICK_SECONDS

# Per repository. Bounds the CPU time, at about 10 ms for each change, and the disk space.
MAX_CHANGE_COUNT = 20_000
_BATCH_SIZE = 100
_ERROR_DELAY_SECONDS = 60
_log = logging.getLogger(__name__)


class DiffstatBackfill:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._repository_cache = RepositoryCache(database)
        # By repository id. Only a new generation is scanned again, so a diff that fails is not retried at each poll.
        self._completed_generations: dict[int, int] = {}

    def run_forever(self) -> NoReturn:
        while True:
            time.sleep(TICK_SECONDS)
            try:
                with translate_disk_full_errors():
                    self.run_once()
            except RevtrailError as error:
                # The scheduler reports an unavailable database, and a request computes a missing diffstat.
                _log.debug("Line counts were not stored: %s", error)
            except Exception:
                _log.exception("Line counts were not stored")
                time.sleep(_ERROR_DELAY_SECONDS)

    def run_once(self) -> None:
        with self._database.open_reader() as connection:
            repos = self._repository_cache.get_repositories(connection, is_maintainer=True)
        for repo in repos.values():
            if self._completed_generations.get(repo.id) != repo.generation and self._backfill_repository(repo):
                self._completed_generations[repo.id] = repo.generation

    def _backfill_repository(self, repo: Repository) -> bool:
        """Return False if a sync is running, which has priority and may still be adding changes."""
        if is_being_synced(self._database, repo.id):
            return False
        with self._database.open_reader() as connection:
            change_ids = list_uncounted_change_ids(connection, repo, MAX_CHANGE_COUNT)
        return all(self._store_batch(repo, batch) for batch in split_into_batches(change_ids, _BATCH_SIZE))

    def _store_batch(self, repo: Repository, change_ids: Sequence[int]) -> bool:
        with self._database.open_reader() as connection:
            selected_changes = list_changes(connection, [repo], changes.c.id.in_(change_ids))
        store_diffstats(self._database, repo, selected_changes, math.inf)
        return not is_being_synced(self._database, repo.id)
