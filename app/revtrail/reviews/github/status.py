"""The stored state of a repository's GitHub import. This module does not load the client library."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from revtrail.db.prepared import PreparedQuery
from revtrail.history.columns import COMMIT
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.reviews.github.settings import load_github_settings
from revtrail.reviews.importers.storage import read_checkpoints
from revtrail.reviews.models import Source, Status, parse_pull_number
from revtrail.reviews.tables import change_commits, changes, github_pulls, github_queue, votes

GITHUB_CHECKPOINTS = "github"
PAUSE_CHECKPOINT = "paused until"
ERROR_CHECKPOINT = "error"
# Not empty if the last import had no token.
ANONYMOUS_CHECKPOINT = "anonymous"


@dataclass(frozen=True, slots=True)
class ImportStatus:
    listed_count: int
    # Of the listed pull requests, those whose reviews are imported, and those that are fully imported.
    reviewed_count: int
    complete_count: int
    # Newest first.
    failed_numbers: list[int]
    # The time at which the rate limit resets, if it is exhausted.
    paused_until: int | None
    is_anonymous: bool
    # What stopped the last import, unless the sync itself reports it.
    error: str | None

    @property
    def pending_count(self) -> int:
        return self.listed_count - self.complete_count - len(self.failed_numbers)


def load_import_status(connection: Connection, repo: Repository) -> ImportStatus | None:
    """Return the status of the import, or None if `repo` has none, or it has nothing left to do or report."""
    if not (checkpoints := read_checkpoints(connection, repo.id, GITHUB_CHECKPOINTS)):
        return None
    in_repo = disable_index(changes.c.repo_id) == repo.id
    # A pull request that is only polled has neither details nor an error.
    is_incomplete = github_queue.c.details.is_not(None) | github_queue.c.error.is_not(None)
    queue = select(changes.c.id).select_from(github_queue.join(changes)).where(in_repo, is_incomplete)
    counts = queue.with_only_columns(func.count(), func.count().filter(changes.c.lacks_reviews))
    incomplete_count, unreviewed_count = connection.execute(counts).one()
    listed_count = connection.scalars(select(func.count()).select_from(github_pulls.join(changes)).where(in_repo)).one()
    paused_until = int(checkpoints.get(PAUSE_CHECKPOINT, 0))
    is_paused = paused_until > time.time()
    error = checkpoints.get(ERROR_CHECKPOINT)
    if not (incomplete_count or error or is_paused) or not load_github_settings(repo):
        return None
    failed_keys = connection.scalars(queue.with_only_columns(changes.c.key).where(github_queue.c.error.is_not(None)))
    return ImportStatus(
        listed_count=listed_count,
        reviewed_count=listed_count - unreviewed_count,
        complete_count=listed_count - incomplete_count,
        failed_numbers=sorted(filter(None, map(parse_pull_number, failed_keys)), reverse=True),
        paused_until=paused_until if is_paused else None,
        is_anonymous=bool(checkpoints.get(ANONYMOUS_CHECKPOINT)),
        error=error or None,
    )


def _select_unread_pulls(repo_id: int | ColumnElement[int]) -> Select[int]:
    in_repo = disable_index(changes.c.repo_id) == repo_id
    return select(changes.c.id).select_from(github_queue.join(changes)).where(in_repo, changes.c.lacks_reviews)


_HAS_UNREAD_PULLS = PreparedQuery(select(_select_unread_pulls(bindparam("repo_id")).exists()))


def count_undecided_pulls(connection: Connection, repo: Repository, numbers: IntervalSet) -> int:
    """Count the pull requests of the commits `numbers` whose approvals can change as the queue is imported."""
    if not _HAS_UNREAD_PULLS.fetch_rows(connection, {"repo_id": repo.id})[0][0] or not load_github_settings(repo):
        return 0
    in_repo, unread = disable_index(changes.c.repo_id) == repo.id, _select_unread_pulls(repo.id)
    is_undecided: ColumnElement[bool] = changes.c.lacks_reviews
    pending_merges = unread.where(changes.c.status == Status.MERGED.value, github_queue.c.failure_count == 0)
    if connection.scalar(pending_merges.limit(1)) is not None:
        # A merge that is still to be read can show that the voter is a maintainer.
        minor_approvals = select(votes.c.change).filter_by(source=Source.GITHUB.value, value=1, post_submit=False)
        is_undecided = changes.c.lacks_reviews | changes.c.id.in_(minor_approvals)
    # A merged commit that another pull request also contains takes no approval from that one.
    is_deciding = change_commits.c.is_merged | (changes.c.status == Status.OPEN.value)
    shas = select_commits_by_number(repo, numbers, COMMIT.sha)
    query = select(func.count(changes.c.id.distinct())).select_from(change_commits.join(changes))
    return connection.scalars(query.where(in_repo, is_undecided, is_deciding, change_commits.c.sha.in_(shas))).one()
