"""Sends one notification to an operator's URL, or to a user if they may still receive it."""

import hashlib
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, select

from revtrail.accounts.services import User, build_user
from revtrail.accounts.tables import users
from revtrail.db.database import Database
from revtrail.history.repositories import RepositoryCache
from revtrail.notifications.transport import send_email, send_notification
from revtrail.outbox.links import SETTINGS_PATH, UNSUBSCRIBE_PATH
from revtrail.outbox.models import Event, Line, Notification
from revtrail.outbox.settings import get_setting
from revtrail.reviews.queries import list_changes
from revtrail.reviews.tables import changes


def send_to_destination(
    database: Database, destination: Row[Any], subscription: Row[Any], notification: Notification
) -> bool:
    """Return False, without sending, if the recipient may no longer receive `notification`."""
    with database.open_reader() as connection:
        site_url, mail_url = get_setting(connection, "site_url"), get_setting(connection, "mail_url")
        user_row = connection.execute(select(users).filter_by(id=destination.user_id)).first()
        user = build_user(user_row) if user_row else None
        if user and (user.disabled or not _is_change_visible(database, connection, notification.change, user)):
            return False
    if not user:
        send_notification(destination.url, notification, site_url)
    elif mail_url:
        _send_user_email(mail_url, user, notification, site_url, subscription)
    return not user or bool(mail_url)


def _is_change_visible(database: Database, connection: Connection, change: int | None, user: User) -> bool:
    if change is None:
        return True
    repos = RepositoryCache(database).get_repositories(connection, is_maintainer=user.is_maintainer)
    return bool(list_changes(connection, repos.values(), changes.c.id == change))


def _send_user_email(
    mail_url: str, user: User, notification: Notification, site_url: str | None, subscription: Row[Any]
) -> None:
    unsubscribe_path = f"{UNSUBSCRIBE_PATH}?token={subscription.unsubscribe_token}"
    topic = "review emails" if subscription.event == Event.REVIEW else "this search"
    footer = Line(), Line("-- "), Line(f"Unsubscribe from {topic}:", unsubscribe_path), Line("Settings:", SETTINGS_PATH)
    headers = {}
    if site_url:
        headers["List-Unsubscribe"] = f"<{site_url}{unsubscribe_path}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    if notification.change is not None:
        # Apprise generates the Message-ID, so every email replies to an id that no message has. Clients group by it.
        site_digest = hashlib.sha256((site_url or "").encode()).hexdigest()[:12]
        headers["In-Reply-To"] = headers["References"] = (
            f"<change.{notification.change}.{site_digest}@revtrail.invalid>"
        )
    send_email(mail_url, user.email, replace(notification, lines=[*notification.lines, *footer]), site_url, headers)
