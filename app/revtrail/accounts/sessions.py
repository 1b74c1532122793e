"""Server-side sessions. They are stored in the database, so ending one also invalidates copies of its cookie."""

import secrets
import time

from sqlalchemy import Connection, bindparam, select

from revtrail.accounts.services import User, build_user, hash_secret
from revtrail.accounts.tables import sessions, site_secrets, users
from revtrail.db.bulk import build_upsert
from revtrail.db.database import Database
from revtrail.formatting import DAY

SESSION_LIFETIME_SECONDS = 30 * DAY

_USER_BY_SESSION_QUERY = (
    select(users)
    .join(sessions)
    .where(sessions.c.digest == bindparam("digest"), sessions.c.expires_at > bindparam("now"))
    .where(~users.c.disabled)
)


def create_session(connection: Connection, user: User) -> str:
    """Create a session for `user`, and return the secret for its cookie."""
    now, secret = int(time.time()), secrets.token_urlsafe(32)
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now))
    row = {"digest": hash_secret(secret), "user_id": user.id, "expires_at": now + SESSION_LIFETIME_SECONDS}
    connection.execute(sessions.insert(), row)
    return secret


def delete_session(connection: Connection, secret: str) -> None:
    connection.execute(sessions.delete().filter_by(digest=hash_secret(secret)))


def find_user_by_session(connection: Connection, secret: str) -> User | None:
    row = connection.execute(_USER_BY_SESSION_QUERY, {"digest": hash_secret(secret), "now": int(time.time())}).first()
    return build_user(row) if row else None


def get_signing_key(database: Database) -> str:
    """Return the cookie signing key. It is stored in the database, so all processes and hosts share it."""
    return get_site_secret(database, "cookies")


def get_site_secret(database: Database, name: str) -> str:
    """Return the random value stored under `name`, generating it on first use."""
    query = select(site_secrets.c.value).filter_by(name=name)
    with database.open_reader() as connection:
        if secret := connection.scalar(query):
            return str(secret)
    with database.open_transaction() as connection:
        statement = build_upsert(connection, site_secrets).values(name=name, value=secrets.token_hex(32))
        connection.execute(statement.on_conflict_do_nothing())
        return str(connection.scalar(query))
