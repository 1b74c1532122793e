"""Sends the stored notifications of one destination, in order and at least once."""

import logging
import time
from typing import Any

from sqlalchemy import Connection, Row, select

from revtrail.db.database import Database
from revtrail.errors import NotFoundError
from revtrail.formatting import DAY, MINUTE, format_count
from revtrail.notifications.errors import DeliveryError, FailureScope
from revtrail.notifications.recipients import send_to_destination
from revtrail.outbox.models import Line, Notification
from revtrail.outbox.services import build_due_filter
from revtrail.outbox.tables import destinations, notifications, subscriptions

_MAX_BACKOFF_SECONDS = 10 * MINUTE
_MAX_AGE_DAYS = 7
# After this many retries, a failure of unknown scope is attributed to the notification, and an old one is dropped.
_RETRY_THRESHOLD = 5
_log = logging.getLogger(__name__)

_SELECT_NOTIFICATIONS = select(notifications, *subscriptions.c["destination_id", "event", "unsubscribe_token"]).join(
    subscriptions
)


def deliver_notifications(database: Database, destination_id: int) -> None:
    """Send the queue of `destination_id` if it is due, unless another process is sending it."""
    lock_name = f"destination-{destination_id}"
    if database.is_locked(lock_name):
        return
    with database.acquire_lock(lock_name):
        with database.open_reader() as connection:
            query = select(destinations).filter_by(id=destination_id).where(build_due_filter())
            if not (destination := connection.execute(query).first()):
                return
        last_id, failure_count, has_rejection = 0, destination.failure_count, False
        while row := _begin_attempt(database, destination_id, last_id):
            last_id = row.id
            try:
                is_sent = send_to_destination(database, destination, row, Notification.from_json(row.content))
            except DeliveryError as error:
                has_rejection = _is_rejection(error, row.attempt_count)
                failure_count = 0 if has_rejection else failure_count + 1
                _record_failure(database, row, failure_count, str(error))
                if has_rejection:
                    continue
                return
            with database.open_transaction() as connection:
                connection.execute(notifications.delete().filter_by(id=row.id))
                if is_sent:
                    failure_count = 0
                    _record_success(connection, destination_id, clears_error=not has_rejection)


def _is_rejection(error: DeliveryError, retry_count: int) -> bool:
    """Return whether `error` concerns only its notification, so that later ones may overtake that."""
    is_persistent = error.scope is FailureScope.UNKNOWN and retry_count >= _RETRY_THRESHOLD
    return is_persistent or error.scope is FailureScope.NOTIFICATION


def _begin_attempt(database: Database, destination_id: int, last_id: int) -> Row[Any] | None:
    """Return the notification after `last_id`, and count the attempt.

    The write fails on a full disk or a lost lock, where success could not be recorded and sending would repeat.
    """
    query = _SELECT_NOTIFICATIONS.where(subscriptions.c.destination_id == destination_id, notifications.c.id > last_id)
    with database.open_transaction(durable=False) as connection:
        if row := connection.execute(query.order_by(notifications.c.id).limit(1)).first():
            connection.execute(notifications.update().filter_by(id=row.id).values(attempt_count=row.attempt_count + 1))
        return row


def _record_success(connection: Connection, destination_id: int, *, clears_error: bool = True) -> None:
    values = {"failure_count": 0, "next_attempt_at": 0, "last_error": None} if clears_error else {}
    connection.execute(
        destinations.update().filter_by(id=destination_id).values(last_sent_at=int(time.time()), **values)
    )


def _record_failure(database: Database, row: Row[Any], failure_count: int, error: str) -> None:
    """Start the backoff, and drop expired notifications. `failure_count` is 0 if only `row` was rejected."""
    now, dropped_count = time.time(), 0
    backoff_seconds = min(2 ** (failure_count or row.attempt_count + 1), _MAX_BACKOFF_SECONDS)
    values = {"failure_count": failure_count, "next_attempt_at": now + backoff_seconds, "last_error": error}
    with database.open_transaction() as connection:
        connection.execute(destinations.update().filter_by(id=row.destination_id).values(values))
        if row.attempt_count >= _RETRY_THRESHOLD:
            subscription_ids = select(subscriptions.c.id).filter_by(destination_id=row.destination_id)
            is_affected = (
                notifications.c.subscription_id.in_(subscription_ids) if failure_count else notifications.c.id == row.id
            )
            is_expired = notifications.c.created_at < now - _MAX_AGE_DAYS * DAY
            dropped_count = connection.execute(notifications.delete().where(is_affected, is_expired)).rowcount
    if dropped_count:
        count = format_count(dropped_count, "notification")
        _log.error("Subscription %d: %s dropped after %d days. %s", row.subscription_id, count, _MAX_AGE_DAYS, error)
    elif row.attempt_count == 0:
        _log.warning(
            "Subscription %d: a notification was not sent, and will be retried. %s", row.subscription_id, error
        )


def send_test_notification(database: Database, subscription_id: int) -> None:
    """Send a notification now, bypassing the queue. Success ends the destination's backoff."""
    query = select(destinations, *subscriptions.c["event", "unsubscribe_token"]).join_from(subscriptions, destinations)
    with database.open_reader() as connection:
        if not (row := connection.execute(query.where(subscriptions.c.id == subscription_id)).first()):
            raise NotFoundError(f"There is no subscription number {subscription_id}.")
    lines = [Line(f"Subscription {subscription_id} sends the event {row.event} to this destination.", "/")]
    if not send_to_destination(database, row, row, Notification("Test notification from Revtrail", lines)):
        raise DeliveryError(f"The user of subscription {subscription_id} is disabled, or no mail server is set.")
    with database.open_transaction() as connection:
        _record_success(connection, row.id)
