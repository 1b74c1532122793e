"""Users, roles and API tokens. Only a token's digest is stored; the token is returned once, on creation."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from revtrail.accounts.tables import sessions, tokens, users
from revtrail.db.bulk import build_upsert
from revtrail.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError, NotSignedInError

_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_EMAIL_PATTERN = re.compile(r"[^@\s<>\x00]{1,64}@[^@\s<>\x00]{1,255}")

TOKEN_PREFIX = "rvt_"  # Lets secret scanners recognize a token.
_MAX_LABEL_LENGTH = 100
_USER_BY_TOKEN_QUERY = (
    select(users)
    .join(tokens)
    .where(tokens.c.digest == bindparam("digest"), tokens.c.revoked_at.is_(None), ~users.c.disabled)
)


class Role(StrEnum):
    MEMBER = "member"
    MAINTAINER = "maintainer"
    BOT = "bot"
    ADMIN = "admin"


@dataclass(frozen=True)
class User:
    id: int
    name: str
    email: str
    role: Role
    disabled: bool
    has_password: bool

    @property
    def is_maintainer(self) -> bool:
        return self.role in (Role.MAINTAINER, Role.ADMIN)

    def require_role(self, action: str, *roles: Role) -> None:
        """Raise `NotAllowedError` unless the user is an admin or has one of `roles`. `action` completes "may not …"."""
        if self.role is not Role.ADMIN and self.role not in roles:
            required_roles = " or ".join([*roles, Role.ADMIN])
            raise NotAllowedError(
                f"{self.name} is a {self.role} and may not {action}. That needs the role {required_roles}."
            )


def build_user(row: Row[Any]) -> User:
    return User(row.id, row.name, row.email, Role(row.role), row.disabled, row.password_hash is not None)


def add_user(connection: Connection, name: str, email: str, role: Role, password_hash: str | None = None) -> User:
    if not _NAME_PATTERN.fullmatch(name.lower()):
        raise InvalidInputError(
            f"“{name}” cannot be a user name. Use up to 64 letters, digits, dots, dashes and underscores."
        )
    statement = build_upsert(connection, users).values(
        name=name.lower(),
        email=_normalize_email(email),
        role=role,
        password_hash=password_hash,
        disabled=False,
        created_at=int(time.time()),
    )
    row = connection.execute(statement.on_conflict_do_nothing().returning(users)).first()
    if row is None:
        raise ConflictError(f"There is already a user named {name}. Change it with `revtrail user set`.")
    return build_user(row)


def update_user(
    connection: Connection,
    user: User,
    *,
    email: str | None = None,
    role: Role | None = None,
    disabled: bool | None = None,
    password_hash: str | None = None,
) -> User:
    """Update the fields that are not None. Changing the password or disabling the user ends all their sessions."""
    values = {
        "email": None if email is None else _normalize_email(email),
        "role": role,
        "disabled": disabled,
        "password_hash": password_hash,
    }
    if not (changes := {column: value for column, value in values.items() if value is not None}):
        return user
    if password_hash or disabled:
        connection.execute(sessions.delete().filter_by(user_id=user.id))
    return build_user(connection.execute(users.update().filter_by(id=user.id).values(changes).returning(users)).one())


def find_user(connection: Connection, name: str) -> User | None:
    if not _NAME_PATTERN.fullmatch(name.lower()):
        return None
    row = connection.execute(select(users).filter_by(name=name.lower())).first()
    return build_user(row) if row else None


def get_user_by_name(connection: Connection, name: str) -> User:
    if user := find_user(connection, name):
        return user
    raise NotFoundError(f"There is no user named {name}. Add one with `revtrail user add {name} --email …`.")


def get_user_by_name_or_email(connection: Connection, text: str) -> User:
    """Return the active user whose name or unique email is `text`."""
    name_or_email = text.strip().lower()
    is_email = _EMAIL_PATTERN.fullmatch(name_or_email) and name_or_email.isprintable()
    if is_email or _NAME_PATTERN.fullmatch(name_or_email):
        condition = (users.c.name == name_or_email) | (users.c.email == name_or_email)
        rows = connection.execute(select(users).where(condition, ~users.c.disabled)).all()
        if len(rows) == 1:
            return build_user(rows[0])
        if rows:
            raise InvalidInputError(f"Several users have the email {name_or_email}. Give a user name.")
    raise InvalidInputError(f"No user matches “{text}”.")


def list_users(connection: Connection) -> list[User]:
    return [build_user(row) for row in connection.execute(select(users).order_by(users.c.name))]


def has_passwords(connection: Connection) -> bool:
    """Return whether any active user has a password."""
    query = select(users.c.id).where(users.c.password_hash.is_not(None), ~users.c.disabled)
    return connection.scalar(query.limit(1)) is not None


def _normalize_email(email: str) -> str:
    if not _EMAIL_PATTERN.fullmatch(email):
        raise InvalidInputError(f"“{email}” is not an email address.")
    return email.lower()


@dataclass(frozen=True)
class Token:
    id: int
    user_name: str
    label: str
    created_at: int
    revoked_at: int | None


def create_token(connection: Connection, user: User, label: str = "") -> str:
    if user.disabled:
        raise InvalidInputError(f"{user.name} is disabled, so a token would not work.")
    if len(label) > _MAX_LABEL_LENGTH or not label.isprintable():
        raise InvalidInputError(
            f"label must be one printable line of at most {_MAX_LABEL_LENGTH} characters; got {label!r}."
        )
    secret = TOKEN_PREFIX + secrets.token_hex(24)
    row = {"user_id": user.id, "label": label, "digest": hash_secret(secret), "created_at": int(time.time())}
    connection.execute(tokens.insert(), row)
    return secret


def create_token_once(connection: Connection, user: User, label: str, last_token_id: int) -> str | None:
    """Create a token, or return None on a resubmit: `user` has a token with `label` newer than `last_token_id`."""
    # The row lock serializes concurrent submissions on PostgreSQL.
    connection.execute(select(users.c.id).filter_by(id=user.id).with_for_update())
    if any(token.label == label and token.id > last_token_id for token in list_tokens(connection, user)):
        return None
    return create_token(connection, user, label)


def list_tokens(connection: Connection, owner: User | None = None) -> list[Token]:
    query = select(tokens.c.id, users.c.name, *tokens.c["label", "created_at", "revoked_at"]).join(users)
    if owner:
        query = query.where(tokens.c.user_id == owner.id)
    return [Token(*row) for row in connection.execute(query.order_by(tokens.c.id))]


def revoke_token(connection: Connection, token_id: int, owner: User | None = None) -> None:
    """Revoke a token. With `owner`, only a token of that user. Idempotent."""
    if token_id not in {token.id for token in list_tokens(connection, owner)}:
        raise NotFoundError(f"There is no token number {token_id}. `revtrail token list` shows the numbers.")
    connection.execute(tokens.update().filter_by(id=token_id, revoked_at=None).values(revoked_at=int(time.time())))


def get_token_id(connection: Connection, secret: str) -> int:
    if token_id := connection.scalar(select(tokens.c.id).filter_by(digest=hash_secret(secret))):
        return int(token_id)
    raise NotFoundError("That is not one of this server's tokens.")


def authenticate_token(connection: Connection, secret: str) -> User:
    if row := connection.execute(_USER_BY_TOKEN_QUERY, {"digest": hash_secret(secret)}).first():
        return build_user(row)
    raise NotSignedInError("The token is unknown or was revoked, or its user is disabled.")


def hash_secret(secret: str) -> str:
    """Return the SHA-256 digest of `secret`. Tokens are random, so they need neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
