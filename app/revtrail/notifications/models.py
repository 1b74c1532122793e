"""Subscriptions, and the input and result of a detector. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection

from revtrail.db.database import Database
from revtrail.history.repositories import Repository
from revtrail.outbox.models import Event, Notification

# In other schemes, such as slack://, the host can be a token. A password can contain an unescaped "/", so the host is
# taken only if no "@" follows it in the path.
_PUBLIC_PREFIX = re.compile(
    r"(?P<scheme>(json|form|xml|mailto|http)s?)://([^/?]*@)?(?P<host>[\w.-]+)(:\d+)?(/[^@?]*)?(\?|$)"
)

# The JSON state of a detector. See `events.py`.
type Cursor = dict[str, Any]


class Subscriber(NamedTuple):
    """The columns of a subscription that detectors need."""

    id: int
    event: str
    query: str
    threshold_seconds: int
    query_error: str | None


@dataclass(frozen=True)
class DetectorInput:
    database: Database
    # A reader, whose snapshot has `repo` and `cursor`.
    connection: Connection
    repo: Repository
    # All repositories, which a query may name.
    repos: list[Repository]
    cursor: Cursor | None
    subscribers: Sequence[Subscriber]


@dataclass(frozen=True)
class Detection:
    cursor: Cursor | None
    # Pairs of a subscription id and its notification.
    notifications: Sequence[tuple[int, Notification]] = ()
    # The `query_error` of each subscription id for which it has changed.
    query_errors: Mapping[int, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Subscription:
    id: int
    event: Event
    repo_id: int | None
    query: str
    threshold_seconds: int
    is_enabled: bool
    # A user's name, or a URL without its secrets.
    destination: str
    pending_count: int
    last_sent_at: int | None
    delivery_error: str | None
    query_error: str | None


def redact_url(url: str) -> str:
    """Return the parts of an Apprise `url` that cannot contain a secret."""
    if match := _PUBLIC_PREFIX.match(url):
        return f"{match['scheme']}://{match['host']}/…"
    return f"{url.partition('://')[0]}://…"
