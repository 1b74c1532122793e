"""Imports a repository's pull requests from GitHub's API: the list first, then the queue of their details."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from revtrail.db.database import Database
from revtrail.errors import UnavailableError
from revtrail.formatting import MINUTE
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.reviews.github import queue
from revtrail.reviews.github.client import (
    GitHubClient,
    GitHubError,
    InaccessibleResourceError,
    RateLimitedError,
    ResourceError,
)
from revtrail.reviews.github.reader import PullReader
from revtrail.reviews.github.schemas import PullDetails
from revtrail.reviews.github.settings import GitHubSettings
from revtrail.reviews.github.status import ANONYMOUS_CHECKPOINT, ERROR_CHECKPOINT, GITHUB_CHECKPOINTS, PAUSE_CHECKPOINT
from revtrail.reviews.github.storage import filter_updated_pulls, store_details
from revtrail.reviews.importers.completeness import set_import_finished
from revtrail.reviews.importers.storage import read_checkpoints, write_checkpoints
from revtrail.reviews.maintainers import load_maintainers

# This many failures in a row mean an outage or a missing permission, so more requests would only use the rate limit.
_MAX_CONSECUTIVE_FAILURES = 10
# Of the anonymous rate limit of 60 an hour, this many requests are kept for pull requests that have changed.
_RESERVED_REQUEST_COUNT = 30
_REDUCED_POLL_SECONDS = 5 * MINUTE
_NEXT_LIST_CHECKPOINT = "next list time"
# The tracked branch's tip when the list was last read to its end.
_TIP_CHECKPOINT = "tip"
_log = logging.getLogger(__name__)


def import_github(
    database: Database, repo: Repository, settings: GitHubSettings, report_progress: Callable[[int, int], None]
) -> None:
    """Import updated pull requests until the rate limit. Each is stored as it is fetched, so the next call resumes.

    Raises `UnavailableError` only with a token: without one, nobody has asked for the import, and errors are logged.
    """
    importer = _Importer(database, repo, settings)
    error_text = ""
    try:
        importer.import_pulls(report_progress)
    except RateLimitedError as error:
        _log.warning("%s: %s", repo.name, error)
    except GitHubError as error:
        if settings.token:
            raise UnavailableError(f"The commits are up to date, but not the pull requests. {error}") from None
        error_text = str(error)
        _log.warning("%s: The pull requests were not imported. %s", repo.name, error)
    finally:
        importer.store_state(error_text)


class _Importer:
    def __init__(self, database: Database, repo: Repository, settings: GitHubSettings) -> None:
        self._database, self._repo, self._settings = database, repo, settings
        self._client = GitHubClient(settings.api_url, settings.token)
        self._reader = PullReader(self._client, settings.repository)
        with database.open_reader() as connection:
            self._checkpoints = read_checkpoints(connection, repo.id, GITHUB_CHECKPOINTS)
            self._maintainers = load_maintainers(connection, repo)
            tracked = load_ref_set(connection, repo).tracked
        self._tip = tracked.peeled if tracked else ""
        # The latest update time that a finished listing saw, and the next page and that time for an unfinished one.
        self._cursor_name, self._listing_name = f"listed {settings.repository}", f"listing {settings.repository}"
        # Anonymous requests and those with a token have separate rate limits.
        if bool(self._checkpoints.get(ANONYMOUS_CHECKPOINT)) == (not settings.token):
            self._client.paused_until = int(self._checkpoints.get(PAUSE_CHECKPOINT, 0))
        self._is_listed = False

    @property
    def _is_list_current(self) -> bool:
        """Whether the list was read to its end, and nothing has been merged into the tracked branch since."""
        return self._checkpoints.get(_TIP_CHECKPOINT) == self._tip and not self._checkpoints.get(self._listing_name)

    @property
    def _is_rate_limit_low(self) -> bool:
        remaining_count = self._client.remaining_request_count
        return not self._settings.token and remaining_count is not None and remaining_count <= _RESERVED_REQUEST_COUNT

    def import_pulls(self, report_progress: Callable[[int, int], None]) -> None:
        is_list_due = time.time() >= int(self._checkpoints.get(_NEXT_LIST_CHECKPOINT, 0))
        if self._settings.token and not self._is_list_current:
            self._set_finished(is_finished=False)
        elif not self._settings.token and self._is_list_current and not is_list_due:
            return
        with closing(self._client):
            self._import_list()
            self._run_tasks(report_progress)

    def store_state(self, error_text: str) -> None:
        """Store the rate limit, the error, and whether an audit can rely on the imported reviews."""
        values = {
            PAUSE_CHECKPOINT: str(self._client.paused_until),
            ANONYMOUS_CHECKPOINT: "" if self._settings.token else "true",
            ERROR_CHECKPOINT: error_text,
        }
        if self._is_rate_limit_low and self._client.paused_until <= time.time():
            values[_NEXT_LIST_CHECKPOINT] = str(int(time.time()) + _REDUCED_POLL_SECONDS)
        self._update_checkpoints(values)
        if self._settings.token:
            with self._database.open_reader() as connection:
                is_finished = self._is_listed and not queue.has_pending_reviews(connection, self._repo)
        else:
            # The queue takes hours, so it affects only the audits of its own commits: see `count_undecided_pulls`.
            # A repository that GitHub has never listed, such as a private one, has no import to wait for.
            was_listed = self._cursor_name in self._checkpoints or self._listing_name in self._checkpoints
            is_finished = self._is_list_current or not was_listed
        self._set_finished(is_finished=is_finished)

    def _set_finished(self, *, is_finished: bool) -> None:
        set_import_finished(self._database, self._repo, self._settings.repository, is_finished=is_finished)

    def _update_checkpoints(self, values: dict[str, str]) -> None:
        """Write only the changed `values`, so that a sync without new data writes nothing."""
        if changed := {name: value for name, value in values.items() if self._checkpoints.get(name) != value}:
            with self._database.open_transaction() as connection:
                write_checkpoints(connection, self._repo.id, GITHUB_CHECKPOINTS, changed)
            self._checkpoints |= changed

    def _import_list(self) -> None:
        """Store and queue the updated pull requests. A list of more pages than the rate limit allows is resumed."""
        since = int(self._checkpoints.get(self._cursor_name, 0))
        first_page, latest = map(int, (self._checkpoints.get(self._listing_name) or f"1 {since}").split())
        for page_number, pulls in enumerate(self._reader.iter_pull_pages(since, first_page), first_page):
            if page_number == 1:
                latest = max((int(pull.updated_at.timestamp()) for pull in pulls), default=since)
            with self._database.open_reader() as connection:
                updated_pulls = filter_updated_pulls(connection, self._repo, pulls)
            if updated_pulls:
                self._set_finished(is_finished=False)
                with self._database.open_transaction() as connection:
                    for details in (PullDetails(pull=pull) for pull in updated_pulls):
                        change = store_details(connection, self._repo, details, self._maintainers)
                        queue.enqueue_pull(connection, change, details)
                self._update_checkpoints({self._listing_name: f"{page_number + 1} {latest}"})
        self._update_checkpoints({self._cursor_name: str(latest), self._listing_name: ""})
        if first_page > 1:  # The updates since the listing began are on the pages before `first_page`.
            self._import_list()
        self._update_checkpoints({_TIP_CHECKPOINT: self._tip})
        self._is_listed = True

    def _run_tasks(self, report_progress: Callable[[int, int], None]) -> None:
        with self._database.open_reader() as connection:
            tasks = queue.list_tasks(connection, self._repo, defer_comments=not self._settings.token)
        failed_changes, consecutive_failure_count = set(), 0
        for index, task in enumerate(tasks):
            if task.change in failed_changes or (task.is_poll and self._is_rate_limit_low):
                continue
            report_progress(index, len(tasks))
            try:
                self._run_task(task)
                consecutive_failure_count = 0
            except ResourceError as error:
                _log.warning("%s: Pull request %d is not fully imported. %s", self._repo.name, task.number, error)
                failed_changes.add(task.change)
                # Pull requests that have failed before say nothing about GitHub's state.
                consecutive_failure_count += not task.failure_count
                if consecutive_failure_count == _MAX_CONSECUTIVE_FAILURES:
                    raise GitHubError(f"{consecutive_failure_count} pull requests failed in a row. {error}") from None

    def _run_task(self, task: queue.Task) -> None:
        """Fetch the missing details of `task`. Store what was fetched, even if an error is raised."""
        with self._database.open_reader() as connection:
            details = queue.load_details(connection, task.change)
        try:
            if not (details := details or self._refetch_pull(task)):
                return
            self._reader.fill_details(details, reviews_only=task.reviews_only)
        except ResourceError as error:
            self._store_progress(task, details, task.failure_count + 1, str(error))
            raise
        except GitHubError:
            # An interrupted poll starts again later, and a failed pull request keeps its recorded error.
            if not (task.is_poll or task.failure_count):
                self._store_progress(task, details)
            raise
        if task.reviews_only:
            self._store_progress(task, details)
            return
        with self._database.open_transaction() as connection:
            store_details(connection, self._repo, details, self._maintainers)
            queue.dequeue_pull(connection, task.change)

    def _store_progress(
        self, task: queue.Task, details: PullDetails | None, failure_count: int = 0, error_text: str | None = None
    ) -> None:
        with self._database.open_transaction() as connection:
            if details:
                store_details(connection, self._repo, details, self._maintainers, error_text)
            queue.enqueue_pull(connection, task.change, details, failure_count, error_text)

    def _refetch_pull(self, task: queue.Task) -> PullDetails | None:
        try:
            return PullDetails(pull=self._reader.fetch_pull(task.number))
        except InaccessibleResourceError:
            # GitHub deletes spam. The stored data is kept.
            with self._database.open_transaction() as connection:
                queue.stop_polling(connection, task.change)
            return None
