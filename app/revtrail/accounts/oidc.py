"""Maps an identity that an OpenID Connect provider has authenticated to a user."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from sqlalchemy import Connection, select

from revtrail.accounts.services import Role, User, add_user, build_user
from revtrail.accounts.tables import provider_identities as identities
from revtrail.accounts.tables import sessions, users
from revtrail.db.bulk import build_upsert
from revtrail.errors import ConflictError, NotAllowedError

_CONTACT_HINT = "Contact the site administrator."


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    # The text on the sign-in button.
    label: str = "single sign-on"
    # Users with an email in one of these domains become members at their first sign-in. "*" matches any domain.
    domains: frozenset[str] = frozenset()
    # For a provider that assigns the emails itself and sends no `email_verified` claim.
    trusts_email: bool = False


@dataclass(frozen=True)
class Identity:
    subject: str
    email: str
    # None if the provider sends no `email_verified` claim.
    is_email_verified: bool | None
    preferred_name: str


def resolve_oidc_user(connection: Connection, provider: Provider, identity: Identity) -> User:
    """Return the user for `identity`, matched by email at the first sign-in and by the immutable subject later."""
    key = {"issuer": provider.issuer, "subject": identity.subject}
    if row := connection.execute(select(users).join(identities).filter_by(**key)).first():
        user = build_user(row)
    else:
        user = _find_or_add_user_by_email(connection, provider, identity)
        insert_link = build_upsert(connection, identities).values(**key, user_id=user.id).on_conflict_do_nothing()
        if not connection.execute(insert_link.returning(identities.c.user_id)).first():
            raise NotAllowedError(
                f"The account of {user.email} belongs to another identity at the provider. {_CONTACT_HINT}"
            )
    if user.disabled:
        raise NotAllowedError(f"The account {user.name} is disabled. {_CONTACT_HINT}")
    return user


def unlink_identities(connection: Connection, user: User) -> None:
    for table in (identities, sessions):
        connection.execute(table.delete().filter_by(user_id=user.id))


def _find_or_add_user_by_email(connection: Connection, provider: Provider, identity: Identity) -> User:
    # `lower()` maps some non-ASCII letters to ASCII, which could turn one user's email into another's.
    if "@" not in identity.email or not (identity.email.isascii() and identity.email.isprintable()):
        raise NotAllowedError(f"The provider gave no usable email address. {_CONTACT_HINT}")
    email = identity.email.lower()
    if not (provider.trusts_email if identity.is_email_verified is None else identity.is_email_verified):
        raise NotAllowedError(f"The provider does not say that {email} is verified. Verify it there, and try again.")
    rows = connection.execute(select(users).where(users.c.email == email, users.c.role != Role.BOT)).all()
    candidates = [row for row in rows if not row.disabled] or rows
    if len(candidates) > 1:
        raise NotAllowedError(f"Several users have the email {email}. {_CONTACT_HINT}")
    if candidates:
        return build_user(candidates[0])
    local_part, _, domain = email.rpartition("@")
    if not provider.domains & {"*", domain}:
        raise NotAllowedError(f"No user has the email {email}. {_CONTACT_HINT}")
    return _add_member(connection, identity.preferred_name or local_part, email)


def _add_member(connection: Connection, preferred_name: str, email: str) -> User:
    base_name = "-".join(re.findall(r"[a-z0-9][a-z0-9._]*", preferred_name.partition("@")[0].lower()))[:56] or "user"
    suffixes = count(2)
    name = base_name
    while True:
        with suppress(ConflictError):
            return add_user(connection, name, email, Role.MEMBER)
        name = f"{base_name}-{next(suffixes)}"
