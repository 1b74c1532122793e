"""Runs the detectors, which turn changes in a repository's state into notifications.

A detector compares the current state with its cursor, the state that it saw last. The new cursor is stored in one
transaction with the notifications, so a crash neither loses nor repeats an event. Without a cursor, as after a first
index or a restore, a detector only records the state.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module

from sqlalchemy import Connection, bindparam, or_, select

from revtrail.accounts.tables import users
from revtrail.db.bulk import upsert_rows
from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.history.repositories import RepositoryCache
from revtrail.notifications.models import Cursor, Detection, DetectorInput, Subscriber
from revtrail.notifications.tables import event_cursors
from revtrail.outbox.models import Event
from revtrail.outbox.services import enqueue_notifications
from revtrail.outbox.settings import has_mail_server
from revtrail.outbox.tables import destinations, notifications, subscriptions

# The module in `detectors` of each event. It is imported only if the event has a subscription, to keep syncs fast.
DETECTOR_BY_EVENT = {
    Event.COMMIT: "commits",
    Event.TESTS_FAILED: "tests",
    Event.TESTS_FIXED: "tests",
    Event.RELEASE: "releases",
    Event.SYNC_FAILED: "syncs",
}
_log = logging.getLogger(__name__)


def record_events(database: Database, repo_id: int, events: Iterable[Event] = DETECTOR_BY_EVENT) -> None:
    """Store the notifications for new `events` of `repo_id`. An error is logged, and the next call retries."""
    try:
        with database.open_reader() as connection:
            subscribed_events = _list_subscribed_events(connection, repo_id)
    except RevtrailError as error:
        _log.warning("Notifications wait for the next sync. %s", error)
        return
    for detector in dict.fromkeys(DETECTOR_BY_EVENT[event] for event in events if event in subscribed_events):
        try:
            run_detector(database, repo_id, detector)
        except RevtrailError as error:
            _log.warning("Notifications about %s wait for the next sync. %s", detector, error)
        except Exception:
            _log.exception("Notifications about %s could not be stored", detector)


@contextmanager
def record_test_events(database: Database, repo_id: int) -> Iterator[None]:
    """Wrap a change to the runs of `repo_id`. The first call records a transition that a killed process has missed."""
    events = Event.TESTS_FAILED, Event.TESTS_FIXED
    record_events(database, repo_id, events)
    yield
    record_events(database, repo_id, events)


def _list_subscribed_events(connection: Connection, repo_id: int) -> set[str]:
    query = select(subscriptions.c.event).where(
        or_(subscriptions.c.repo_id == repo_id, subscriptions.c.repo_id.is_(None))
    )
    return set(connection.scalars(query.distinct()))


def run_detector(database: Database, repo_id: int, detector: str, *, is_priming: bool = False) -> None:
    """Run `detector` on `repo_id`.

    With `is_priming`, a subscription is about to be added. If it is the first, the cursor is stale and is reset.
    """
    detect_events = import_module(f"revtrail.notifications.detectors.{detector}").detect_events
    key = {"repo_id": repo_id, "detector": detector}
    with database.acquire_lock(f"events-{detector}-{repo_id}"):
        with database.open_reader() as connection:
            # The view of anonymous readers, because a destination has no role.
            repos = list(RepositoryCache(database).get_repositories(connection).values())
            if not (repo := next((repo for repo in repos if repo.id == repo_id), None)):
                return
            subscribers = _list_subscribers(connection, repo_id, detector)
            stored: Cursor | None = connection.scalar(select(event_cursors.c.state).filter_by(**key))
            if is_priming and subscribers and stored is not None:
                return
            cursor = None if is_priming else stored
            detection: Detection = detect_events(DetectorInput(database, connection, repo, repos, cursor, subscribers))
        if detection.cursor == stored and not detection.notifications:
            return
        with database.open_transaction() as connection:
            enqueue_notifications(connection, detection.notifications)
            if rows := [{"key": key, "query_error": error} for key, error in detection.query_errors.items()]:
                connection.execute(subscriptions.update().where(subscriptions.c.id == bindparam("key")), rows)
            upsert_rows(connection, event_cursors, [key | {"state": detection.cursor}])


def _list_subscribers(connection: Connection, repo_id: int, detector: str) -> list[Subscriber]:
    has_url = destinations.c.url.is_not(None)
    can_receive = or_(has_url, ~users.c.disabled) if has_mail_server(connection) else has_url
    query = (
        select(*subscriptions.c[Subscriber._fields])
        .select_from(subscriptions.join(destinations).outerjoin(users))
        .where(
            subscriptions.c.event.in_([event for event, name in DETECTOR_BY_EVENT.items() if name == detector]),
            or_(subscriptions.c.repo_id == repo_id, subscriptions.c.repo_id.is_(None)),
            can_receive,
        )
    )
    return list(map(Subscriber._make, connection.execute(query.order_by(subscriptions.c.id))))


def delete_cursors(connection: Connection, repo_id: int) -> None:
    """Make the next sync of `repo_id` silent, like a first index."""
    connection.execute(event_cursors.delete().filter_by(repo_id=repo_id))


def discard_pending_events(connection: Connection) -> None:
    """Delete the notifications and cursors of a backup: the site that it was taken from has sent those events."""
    connection.execute(notifications.delete())
    connection.execute(event_cursors.delete())
