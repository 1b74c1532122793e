"""Loads, searches and stores the accounts that appear in reviews."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, or_, select

from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.db.fulltext import normalize_search_text
from revtrail.history.repositories import Repository
from revtrail.reviews.models import Account, NameOrigin
from revtrail.reviews.tables import account_name_overrides, accounts

_NAME_PRIORITY = {origin: -rank for rank, origin in enumerate(NameOrigin)}
_get_display_fields = attrgetter("name", "email", "username", "name_origin")
_COLUMNS = accounts.c["key", "name", "email", "username", "name_origin"]
_SELECT_BY_KEYS = select(*_COLUMNS).where(
    accounts.c.repo_id == bindparam("repo_id"), accounts.c.key.in_(bindparam("keys", expanding=True))
)


def _build_account(row: Sequence[Any]) -> Account:
    key, name, email, username, origin = row
    return Account(key, name, email, username, NameOrigin(origin))


def load_accounts(connection: Connection, repo_id: int, keys: Iterable[str | None]) -> dict[str, Account]:
    return {
        account.key: account
        for batch in split_into_batches({key for key in keys if key})
        for account in map(_build_account, connection.execute(_SELECT_BY_KEYS, {"repo_id": repo_id, "keys": batch}))
    }


def find_accounts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Account]:
    """Return the accounts that match `conditions`, deduplicated across repositories."""
    rows = connection.execute(select(*_COLUMNS).where(*conditions).order_by(accounts.c.number))
    return list(dict.fromkeys(map(_build_account, rows)))


def build_account_filter(text: str) -> ColumnElement[bool]:
    """Build a filter for the accounts that match `text`: by id or username, by full email, or else by every word."""
    query = text.rpartition("<")[2].strip("> ").lower()
    local_part, _, domain = query.partition("@")
    if query.isascii() and query.isdigit() and len(query) <= 10:
        return or_(accounts.c.number == int(query), accounts.c.username == query)
    if local_part and "." in domain and " " not in query:
        return accounts.c.email == query
    words = normalize_search_text(text).split() or [text]
    return and_(*(accounts.c.search_text.contains(word, autoescape=True) for word in words))


def search_accounts(connection: Connection, repos: Iterable[Repository], text: str) -> list[Account]:
    return find_accounts(connection, accounts.c.repo_id.in_([repo.id for repo in repos]), build_account_filter(text))


def get_account_handle(account: Account) -> str | None:
    """Return the Gerrit account id or GitHub login that identifies `account` in the operator's names file."""
    if account.key.startswith("gerrit:"):
        return str(account.number)
    return account.username.lower() if account.key.startswith("github:") and account.username else None


def upsert_accounts(
    connection: Connection, repo_id: int, occurrences: Iterable[tuple[Account, int | None]]
) -> set[str]:
    """Store each (account, change id) in `occurrences`, unless the stored name has a higher priority.

    Returns the keys of the renamed accounts.
    """
    preferred: dict[str, tuple[Account, int | None]] = {}
    for account, change in occurrences:
        if account.key not in preferred or _has_higher_priority(account, preferred[account.key][0]):
            preferred[account.key] = account, change
    stored = load_accounts(connection, repo_id, preferred)
    new_accounts = (account for account, _ in preferred.values() if account.key not in stored)
    supplied = _load_supplied_names(connection, repo_id, new_accounts)
    updates = [
        (supplied.get(key, account), change)
        for key, (account, change) in preferred.items()
        if key not in stored or _should_replace(stored[key], account)
    ]
    write_accounts(connection, repo_id, updates)
    return {account.key for account, _ in updates if account.key in stored}


def _has_higher_priority(account: Account, other: Account) -> bool:
    return _NAME_PRIORITY[account.name_origin] > _NAME_PRIORITY[other.name_origin]


def _should_replace(stored: Account, account: Account) -> bool:
    # `==` compares only the keys.
    return _get_display_fields(account) != _get_display_fields(stored) and not _has_higher_priority(stored, account)


def _load_supplied_names(connection: Connection, repo_id: int, new_accounts: Iterable[Account]) -> dict[str, Account]:
    handles = {account: handle for account in new_accounts if (handle := get_account_handle(account))}
    query = select(*account_name_overrides.c["handle", "name", "email"]).filter_by(repo_id=repo_id)
    names = {
        handle: (name, email)
        for batch in split_into_batches(handles.values())
        for handle, name, email in connection.execute(query.where(account_name_overrides.c.handle.in_(batch)))
    }
    return {
        account.key: apply_supplied_name(account, *names[handle])
        for account, handle in handles.items()
        if handle in names
    }


def apply_supplied_name(account: Account, name: str, email: str | None) -> Account:
    return replace(account, name=name, email=email, name_origin=NameOrigin.OPERATOR)


def write_accounts(connection: Connection, repo_id: int, occurrences: Iterable[tuple[Account, int | None]]) -> None:
    upsert_rows(connection, accounts, [_build_row(repo_id, account, change) for account, change in occurrences])


def _build_row(repo_id: int, account: Account, change: int | None) -> dict[str, Any]:
    return {
        "repo_id": repo_id,
        "key": account.key,
        "name": account.name,
        "email": account.email,
        "username": account.username,
        "name_origin": account.name_origin.value,
        "number": account.number,
        "search_text": normalize_search_text(f"{account.name} {account.email or ''} {account.username or ''}"),
        "named_by": change if account.name_origin is NameOrigin.RECORDED else None,
    }
