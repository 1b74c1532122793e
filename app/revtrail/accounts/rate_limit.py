"""Rate-limited password checks. The counters are stored in the database, so all processes share them."""

import math
import threading
import time
from ipaddress import IPv6Address, IPv6Network

from sqlalchemy import Connection

from revtrail.accounts.passwords import authenticate_password
from revtrail.accounts.services import User, hash_secret
from revtrail.accounts.tables import sign_in_attempts as attempts
from revtrail.db.bulk import build_upsert
from revtrail.db.database import Database
from revtrail.errors import RevtrailError

WINDOW_SECONDS = 15 * 60
# The (name, IP address) pair has the lowest limit, so that a few guesses from another client do not lock the user out.
MAX_ATTEMPTS_PER_NAME_AND_IP = 5
MAX_ATTEMPTS_PER_NAME = 50
MAX_ATTEMPTS_PER_IP = 100

# Limits memory use: each argon2 hash takes 64 MiB.
_hash_semaphore = threading.Semaphore(2)


class TooManyAttemptsError(RevtrailError):
    status = 429

    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {math.ceil(seconds / 60)} min.")
        self.retry_after_seconds = seconds


def authenticate_with_rate_limit(database: Database, name: str, password: str, ip_address: str) -> User | None:
    """Return the user if `password` is correct. Raise `TooManyAttemptsError` if a limit is exceeded.

    The attempt is counted before it is checked, so that concurrent attempts cannot exceed a limit.
    """
    ip_address = _normalize_ip_address(ip_address)
    # The keys are digests, as users sometimes type their password into the name field.
    name_key = _build_name_key(name)
    pair_key = f"{name_key}:{hash_secret(ip_address)}"
    limits = {
        hash_secret(f"address {ip_address}"): MAX_ATTEMPTS_PER_IP,
        name_key: MAX_ATTEMPTS_PER_NAME,
        pair_key: MAX_ATTEMPTS_PER_NAME_AND_IP,
    }
    with database.open_transaction() as connection:
        connection.execute(attempts.delete().where(attempts.c.expires_at <= int(time.time())))
    with database.open_transaction() as connection:
        for key, max_attempts in limits.items():
            _record_attempt(connection, key, max_attempts)
    with _hash_semaphore, database.open_reader() as connection:
        user = authenticate_password(connection, name, password)
    if user:
        with database.open_transaction() as connection:
            for key in limits:
                attempt_count = 0 if key == pair_key else attempts.c.attempt_count - 1
                connection.execute(attempts.update().filter_by(key=key).values(attempt_count=attempt_count))
    return user


def clear_lockout(connection: Connection, user: User) -> None:
    """Delete the failed attempts for `user`'s name from all IP addresses. The per-IP counters remain."""
    connection.execute(attempts.delete().where(attempts.c.key.startswith(_build_name_key(user.name))))


def _build_name_key(name: str) -> str:
    """Return the counter key for `name`, which is also the key prefix of its (name, IP address) pairs."""
    return hash_secret(f"name {name.lower()}")


def _normalize_ip_address(ip_address: str) -> str:
    """Return the /64 network for an IPv6 address, as one client controls all of it; otherwise the IPv4 address."""
    if ":" not in ip_address:
        return ip_address
    parsed = IPv6Address(ip_address)
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))


def _record_attempt(connection: Connection, key: str, max_attempts: int) -> None:
    """Increment the counter `key`. Exceeding the limit raises, which rolls back all increments of the transaction."""
    now = int(time.time())
    statement = (
        build_upsert(connection, attempts)
        .values(key=key, attempt_count=1, expires_at=now + WINDOW_SECONDS)
        .on_conflict_do_update(index_elements=["key"], set_={"attempt_count": attempts.c.attempt_count + 1})
        .returning(attempts.c.attempt_count, attempts.c.expires_at)
    )
    attempt_count, expires_at = connection.execute(statement).one()
    if attempt_count > max_attempts:
        raise TooManyAttemptsError(max(expires_at - now, 1))
