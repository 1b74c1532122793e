"""The queue of pull requests whose details are to be fetched, and their order."""

import time
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Select, select

from revtrail.db.bulk import upsert_rows
from revtrail.formatting import DAY, MINUTE
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.reviews.github.schemas import PullDetails
from revtrail.reviews.models import Status, parse_pull_number
from revtrail.reviews.tables import changes, github_pulls, github_queue

# This many merged pull requests get their reviews before the open ones are fetched.
_RECENT_MERGE_COUNT = 100
_RETRY_DELAYS_SECONDS = (0, 5 * MINUTE, 30 * MINUTE, 180 * MINUTE, DAY)


@dataclass(frozen=True, slots=True)
class Task:
    change: int
    number: int
    reviews_only: bool
    # True if the pull request is not known to have changed.
    is_poll: bool
    failure_count: int


def _select_queue(repo: Repository, *columns: Any) -> Select[Any]:
    return select(*columns).select_from(github_queue.join(changes)).where(disable_index(changes.c.repo_id) == repo.id)


def list_tasks(connection: Connection, repo: Repository, *, defer_comments: bool) -> list[Task]:
    """Return the due tasks, most useful first. With `defer_comments`, a merged pull request's reviews are a task."""
    now = int(time.time())
    query = _select_queue(
        repo,
        *changes.c["id", "key", "status", "submitted", "updated", "lacks_reviews"],
        github_queue.c.failure_count,
        github_queue.c.details.is_(None).label("is_poll"),
    )
    rows = connection.execute(query.where(github_queue.c.retry_at <= now).order_by(changes.c.updated.desc())).all()
    untried = [row for row in rows if not (row.failure_count or row.is_poll)]
    merged = [row for row in untried if row.status == Status.MERGED and row.lacks_reviews]
    merged.sort(key=attrgetter("submitted"), reverse=True)
    groups = (
        (merged[:_RECENT_MERGE_COUNT], defer_comments),
        ([row for row in untried if row.status == Status.OPEN], False),
        (merged[_RECENT_MERGE_COUNT:], defer_comments),
        ([row for row in rows if row.failure_count], False),
        (untried, False),
        (rows, False),
    )
    tasks = [
        Task(row.id, parse_pull_number(row.key) or 0, reviews_only, bool(row.is_poll), row.failure_count)
        for group, reviews_only in groups
        for row in group
    ]
    polls = select(*changes.c["id", "key"]).join(github_pulls).where(disable_index(changes.c.repo_id) == repo.id)
    polls = polls.where(github_pulls.c.refresh_at <= now, changes.c.id.not_in(select(github_queue.c.change)))
    for change, key in connection.execute(polls.order_by(github_pulls.c.refresh_at)):
        tasks.append(Task(change, parse_pull_number(key) or 0, reviews_only=False, is_poll=True, failure_count=0))
    return list(dict.fromkeys(tasks))


def has_pending_reviews(connection: Connection, repo: Repository) -> bool:
    """Return whether an open or merged pull request lacks its reviews, unless their request has failed."""
    query = _select_queue(repo, changes.c.id).where(
        changes.c.lacks_reviews, changes.c.status != Status.ABANDONED.value, github_queue.c.failure_count == 0
    )
    return connection.scalar(query.limit(1)) is not None


def load_details(connection: Connection, change: int) -> PullDetails | None:
    text = connection.scalar(select(github_queue.c.details).filter_by(change=change))
    return PullDetails.model_validate_json(text) if text else None


def enqueue_pull(
    connection: Connection, change: int, details: PullDetails | None, failure_count: int = 0, error: str | None = None
) -> None:
    """Queue `change` with the `details` fetched so far. The delay after an `error` grows with `failure_count`."""
    delay_seconds = _RETRY_DELAYS_SECONDS[min(failure_count, len(_RETRY_DELAYS_SECONDS)) - 1]
    row = {
        "change": change,
        "details": details.model_dump_json() if details else None,
        "failure_count": failure_count,
        "retry_at": int(time.time()) + delay_seconds if error else 0,
        "error": error,
    }
    upsert_rows(connection, github_queue, [row])


def dequeue_pull(connection: Connection, change: int) -> None:
    connection.execute(github_queue.delete().filter_by(change=change))


def stop_polling(connection: Connection, change: int) -> None:
    dequeue_pull(connection, change)
    connection.execute(github_pulls.update().filter_by(change=change), {"refresh_at": None})
