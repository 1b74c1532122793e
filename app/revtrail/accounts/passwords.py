"""Password hashing and verification. Only the argon2 hash is stored."""

import unicodedata
from contextlib import suppress

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, select

from revtrail.accounts.services import User, find_user
from revtrail.accounts.tables import users
from revtrail.errors import InvalidInputError

MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 8, 1024
_HASHER = PasswordHasher()


def hash_password(password: str) -> str:
    """Return the argon2 hash of `password`. Slow by design: call it outside a write transaction."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise InvalidInputError(f"A password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters.")
    return _HASHER.hash(_normalize_password(password))


def _normalize_password(password: str) -> str:
    """Return `password` in NFKC, as keyboards and files encode the same accents and spaces differently."""
    return unicodedata.normalize("NFKC", password) if len(password) <= MAX_PASSWORD_LENGTH else password


def authenticate_password(connection: Connection, name: str, password: str) -> User | None:
    # A hash that version 0.1.0 stored is of the unnormalized password.
    forms = dict.fromkeys((_normalize_password(password), password))
    user = find_user(connection, name)
    if user is None or user.disabled or not user.has_password:
        for form in forms:  # Constant time, so that timing does not reveal which names exist.
            _HASHER.hash(form[:MAX_PASSWORD_LENGTH])
        return None
    password_hash = connection.execute(select(users.c.password_hash).filter_by(id=user.id)).scalar_one()
    for form in forms:
        with suppress(VerificationError):
            _HASHER.verify(password_hash, form)
            return user
    return None
