"""The sync queue. It is stored in the database, so all hosts share it and it survives a crash."""

import time

from sqlalchemy import Connection, func, or_, select

from revtrail.db.bulk import build_upsert, upsert_rows
from revtrail.history.repositories import select_repository_ids
from revtrail.sync.tables import sync_queue


def request_sync(connection: Connection, repo_id: int) -> None:
    """Request a sync that starts after this call, even if one is running. Pending requests are coalesced."""
    statement = build_upsert(connection, sync_queue).values(repo_id=repo_id, request_count=1)
    increment = {"request_count": sync_queue.c.request_count + 1}
    connection.execute(statement.on_conflict_do_update(index_elements=["repo_id"], set_=increment))


def get_request_count(connection: Connection, repo_id: int) -> int:
    return connection.scalar(select(sync_queue.c.request_count).filter_by(repo_id=repo_id)) or 0


def finish_queue_entry(connection: Connection, repo_id: int, served_count: int) -> None:
    """Record the end of a sync. `served_count` is the request count from before the source was read."""
    upsert_rows(connection, sync_queue, [{"repo_id": repo_id, "served_count": served_count, "ended_at": time.time()}])


def list_due_repositories(connection: Connection, interval: float) -> list[int]:
    """Return the ids with a pending request or no sync for `interval` seconds, least recently synced first."""
    ended_at = func.coalesce(sync_queue.c.ended_at, 0)
    # The absolute difference, because a clock that was set back would otherwise suspend all syncs.
    is_due = or_(sync_queue.c.request_count > sync_queue.c.served_count, func.abs(time.time() - ended_at) >= interval)
    query = select_repository_ids().outerjoin(sync_queue).where(is_due)
    return list(connection.scalars(query.order_by(ended_at)))
