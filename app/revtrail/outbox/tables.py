"""Destinations, subscriptions and settings, which are original data, and the notifications that are not sent yet."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from revtrail.accounts.tables import users
from revtrail.db.schema import BigId, metadata

# Either an operator's Apprise URL or a user's email address. Each has one queue, which is sent in order.
destinations = Table(
    "destinations",
    metadata,
    Column("id", Integer, primary_key=True),
    # Contains credentials: never display or log it.
    Column("url", Text, unique=True),
    Column("user_id", Integer, ForeignKey(users.c.id), unique=True),
    # Consecutive failed attempts. A rejection of a single notification resets it, and sets only the next two columns.
    Column("failure_count", Integer, nullable=False, default=0),
    Column("next_attempt_at", Double, nullable=False, default=0),
    Column("last_error", Text),
    Column("last_sent_at", BigInteger),
    sqlite_autoincrement=True,
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("destination_id", Integer, ForeignKey("destinations.id", ondelete="CASCADE"), nullable=False),
    Column("event", Text, nullable=False),
    # NULL selects every repository, including those added later.
    Column("repo_id", Integer, ForeignKey("repositories.id", ondelete="CASCADE")),
    Column("query", Text, nullable=False),
    # A digest of the four columns above. A unique constraint on them would treat NULLs as distinct.
    Column("digest", Text, nullable=False, unique=True),
    # For `sync-failed`: how long syncs must have been failing.
    Column("threshold_seconds", Integer, nullable=False),
    # Review emails are on by default, so unsubscribing from them disables the row instead of deleting it.
    Column("is_enabled", Boolean, nullable=False, default=True),
    Column("unsubscribe_token", Text, nullable=False, unique=True),
    # Why `query` could not be evaluated for the most recent commits.
    Column("query_error", Text),
    Index(None, "destination_id"),
    sqlite_autoincrement=True,
)

# A row is deleted once it has been sent.
notifications = Table(
    "notifications",
    metadata,
    Column("id", BigId, primary_key=True),
    Column("subscription_id", Integer, ForeignKey("subscriptions.id", ondelete="CASCADE"), nullable=False),
    # A `Notification`.
    Column("content", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("attempt_count", Integer, nullable=False, default=0),
    Index(None, "subscription_id"),
    sqlite_autoincrement=True,
)

notification_settings = Table(
    "notification_settings", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)
