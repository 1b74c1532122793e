"""Stores destinations, subscriptions and notifications, in the caller's transaction."""

import hashlib
import json
import secrets
import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, or_, select

from revtrail.db.bulk import build_upsert, select_integers
from revtrail.outbox.models import Event, Notification
from revtrail.outbox.tables import destinations, notifications, subscriptions


def ensure_destination(connection: Connection, *, url: str | None = None, user_id: int | None = None) -> int:
    """Return the id of the destination with `url` or `user_id`, creating it on first use."""
    query = select(destinations.c.id).filter_by(url=url, user_id=user_id)
    if (destination_id := connection.scalar(query)) is None:
        connection.execute(
            build_upsert(connection, destinations).on_conflict_do_nothing(), {"url": url, "user_id": user_id}
        )
        destination_id = connection.execute(query).scalar_one()
    return int(destination_id)


def ensure_subscription(
    connection: Connection, destination_id: int, event: Event, repo_id: int | None = None, query: str = ""
) -> int:
    """Return the id of the subscription with these values, creating it on first use."""
    row = {"destination_id": destination_id, "event": event.value, "repo_id": repo_id, "query": query}
    digest = hashlib.sha256(json.dumps(row).encode()).hexdigest()
    select_id = select(subscriptions.c.id).filter_by(digest=digest)
    if (subscription_id := connection.scalar(select_id)) is None:
        row |= {"digest": digest, "threshold_seconds": 0, "unsubscribe_token": secrets.token_hex(16)}
        connection.execute(build_upsert(connection, subscriptions).on_conflict_do_nothing(), row)
        subscription_id = connection.execute(select_id).scalar_one()
    return int(subscription_id)


def ensure_review_subscription(connection: Connection, user_id: int) -> int:
    return ensure_subscription(connection, ensure_destination(connection, user_id=user_id), Event.REVIEW)


def enqueue_notifications(connection: Connection, entries: Sequence[tuple[int, Notification]]) -> None:
    """Store each (subscription id, notification) of `entries`, unless the subscription is deleted or disabled."""
    if not entries:
        return
    is_requested = subscriptions.c.id.in_(select_integers(connection, [entry[0] for entry in entries]))
    query = select(subscriptions.c.id).where(is_requested, subscriptions.c.is_enabled)
    enabled_ids = set(connection.scalars(query.with_for_update(read=True, key_share=True)))
    rows = [
        {"subscription_id": subscription_id, "content": vars(notification), "created_at": int(time.time())}
        for subscription_id, notification in entries
        if subscription_id in enabled_ids
    ]
    if rows:
        connection.execute(notifications.insert(), rows)


def build_due_filter() -> ColumnElement[bool]:
    """Return the condition that a row of `destinations` has notifications to send now.

    The backoff after a rejection does not apply to a new notification.
    """
    pending = select(subscriptions.c.destination_id).join_from(notifications, subscriptions)
    has_new_notification = destinations.c.id.in_(pending.where(notifications.c.attempt_count == 0))
    return or_(
        and_(destinations.c.next_attempt_at <= time.time(), destinations.c.id.in_(pending)),
        and_(destinations.c.failure_count == 0, has_new_notification),
    )
