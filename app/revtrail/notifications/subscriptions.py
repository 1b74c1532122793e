"""Adds, lists and removes subscriptions."""

from sqlalchemy import ColumnElement, Connection, func, select

from revtrail.accounts.services import User
from revtrail.accounts.tables import users
from revtrail.db.database import Database
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError
from revtrail.history.repositories import Repository, RepositoryCache
from revtrail.notifications.events import DETECTOR_BY_EVENT, run_detector
from revtrail.notifications.models import Subscription, redact_url
from revtrail.outbox.models import Event
from revtrail.outbox.services import ensure_destination, ensure_review_subscription, ensure_subscription
from revtrail.outbox.settings import has_mail_server, store_setting
from revtrail.outbox.tables import destinations, notifications, subscriptions
from revtrail.search.commits import CommitSearch

MAX_FOLLOWED_SEARCHES = 100
_MAX_ID = 2**31 - 1


def add_subscription(
    database: Database, event: Event, url: str, repo: Repository | None, query: str = "", threshold_seconds: int = 0
) -> int:
    """Subscribe the Apprise `url` to `event` in `repo`, or in every repository. Idempotent. Return the id."""
    _prepare_subscription(database, event, repo, query)
    with database.open_transaction() as connection:
        destination_id = ensure_destination(connection, url=url)
        subscription_id = ensure_subscription(connection, destination_id, event, repo.id if repo else None, query)
        connection.execute(
            subscriptions.update().filter_by(id=subscription_id), {"threshold_seconds": threshold_seconds}
        )
    return subscription_id


def follow_search(database: Database, user: User, repo: Repository | None, query: str) -> None:
    """Email `user` about the new commits that match `query`. Idempotent."""
    with database.open_reader() as connection:
        _require_mail_server(connection)
    _prepare_subscription(database, Event.COMMIT, repo, query)
    with database.open_transaction() as connection:
        destination_id = ensure_destination(connection, user_id=user.id)
        ensure_subscription(connection, destination_id, Event.COMMIT, repo.id if repo else None, query)
        if len(list_followed_searches(connection, user)) > MAX_FOLLOWED_SEARCHES:
            raise InvalidInputError(f"You can follow up to {MAX_FOLLOWED_SEARCHES} searches. Unfollow one in Settings.")


def _require_mail_server(connection: Connection) -> None:
    if not has_mail_server(connection):
        raise ConflictError("This site has no mail server. An operator can set one with `revtrail mail set`.")


def _prepare_subscription(database: Database, event: Event, repo: Repository | None, query: str) -> None:
    """Validate `query`, and record the current state, so that only later events are sent."""
    with database.open_reader() as connection:
        all_repos = RepositoryCache(database).get_repositories(connection).values()
        repos = [other for other in all_repos if repo is None or other.id == repo.id]
        CommitSearch(connection, repos, query)
    for subscribed_repo in repos:
        run_detector(database, subscribed_repo.id, DETECTOR_BY_EVENT[event], is_priming=True)


def list_subscriptions(connection: Connection, *conditions: ColumnElement[bool]) -> list[Subscription]:
    pending_count = select(func.count()).where(notifications.c.subscription_id == subscriptions.c.id).scalar_subquery()
    delivery_columns = *destinations.c["url", "last_sent_at", "last_error"], pending_count.label("pending_count")
    query = (
        select(subscriptions, *delivery_columns, users.c.name).join_from(subscriptions, destinations).outerjoin(users)
    )
    return [
        Subscription(
            id=row.id,
            event=Event(row.event),
            repo_id=row.repo_id,
            query=row.query,
            threshold_seconds=row.threshold_seconds,
            is_enabled=row.is_enabled,
            destination=redact_url(row.url) if row.url else f"user {row.name}",
            pending_count=row.pending_count,
            last_sent_at=row.last_sent_at,
            delivery_error=row.last_error,
            query_error=row.query_error,
        )
        for row in connection.execute(query.where(*conditions).order_by(subscriptions.c.id))
    ]


def list_followed_searches(connection: Connection, user: User) -> list[Subscription]:
    return list_subscriptions(connection, destinations.c.user_id == user.id, subscriptions.c.event == Event.COMMIT)


def get_subscription(connection: Connection, subscription_id: int, owner: User | None = None) -> Subscription:
    """Return a subscription. With `owner`, only one of that user."""
    conditions = [subscriptions.c.id == subscription_id, *([destinations.c.user_id == owner.id] if owner else [])]
    if not (matches := list_subscriptions(connection, *conditions) if 0 < subscription_id <= _MAX_ID else []):
        raise NotFoundError(f"There is no subscription number {subscription_id}.")
    return matches[0]


def find_subscription_by_token(connection: Connection, token: str) -> Subscription | None:
    """Return the enabled subscription of a user that has the unsubscribe `token`."""
    if not (token.isascii() and token.isalnum()):
        return None
    conditions = subscriptions.c.unsubscribe_token == token, destinations.c.user_id.is_not(None)
    return next(iter(list_subscriptions(connection, *conditions, subscriptions.c.is_enabled)), None)


def remove_subscription(connection: Connection, subscription: Subscription) -> None:
    """Remove `subscription` with its unsent notifications, and the destination's URL if no other one uses it."""
    if subscription.event is Event.REVIEW:
        _set_subscription_enabled(connection, subscription.id, is_enabled=False)
        return
    connection.execute(subscriptions.delete().filter_by(id=subscription.id))
    is_unused = destinations.c.id.not_in(select(subscriptions.c.destination_id))
    connection.execute(destinations.delete().where(destinations.c.url.is_not(None), is_unused))


def has_review_emails(connection: Connection, user: User) -> bool:
    conditions = destinations.c.user_id == user.id, subscriptions.c.event == Event.REVIEW
    return all(subscription.is_enabled for subscription in list_subscriptions(connection, *conditions))


def set_review_emails(connection: Connection, user: User, *, is_enabled: bool) -> None:
    _set_subscription_enabled(connection, ensure_review_subscription(connection, user.id), is_enabled=is_enabled)


def _set_subscription_enabled(connection: Connection, subscription_id: int, *, is_enabled: bool) -> None:
    connection.execute(subscriptions.update().filter_by(id=subscription_id), {"is_enabled": is_enabled})
    if not is_enabled:
        connection.execute(notifications.delete().filter_by(subscription_id=subscription_id))


def set_mail_server(connection: Connection, url: str | None) -> None:
    """Set or unset the mail server, and end the backoff that the previous one has caused."""
    store_setting(connection, "mail_url", url)
    values = {"failure_count": 0, "next_attempt_at": 0, "last_error": None}
    connection.execute(destinations.update().where(destinations.c.user_id.is_not(None)), values)
