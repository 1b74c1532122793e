"""Decides whose GitHub reviews count as a maintainer's, and keeps the values of their votes at ±2."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, select

from revtrail.db.bulk import upsert_rows
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.reviews.accounts import get_account_handle, load_accounts
from revtrail.reviews.models import Account, Source
from revtrail.reviews.tables import changes, github_pulls, github_standings, votes

MAINTAINER_VOTE = 2
# GitHub attributes the activity of every deleted account to this login.
DELETED_LOGIN = "ghost"


class Standing(StrEnum):
    """What GitHub stated about the author of a review."""

    ASSOCIATION = "association"
    PUSH_ACCESS = "push-access"


@dataclass(frozen=True, slots=True)
class Maintainers:
    """The GitHub accounts that are maintainers for all their reviews. Supports `account in maintainers`."""

    # Lowercase.
    listed_logins: frozenset[str]
    merger_keys: set[str]

    def __contains__(self, account: Account) -> bool:
        login = get_account_handle(account) or DELETED_LOGIN
        # A bot that merges does so on behalf of others, and its approval is no review.
        is_person = login != DELETED_LOGIN and not login.endswith("[bot]")
        return login in self.listed_logins or (is_person and account.key in self.merger_keys)


def load_maintainers(connection: Connection, repo: Repository) -> Maintainers:
    query = select(changes.c.submitter).join(github_pulls).where(disable_index(changes.c.repo_id) == repo.id)
    merger_keys = set(filter(None, connection.scalars(query.distinct())))
    return Maintainers(frozenset(login.removeprefix("@").lower() for login in repo.settings.maintainers), merger_keys)


def record_standings(connection: Connection, change: int, standings: Mapping[Account, Standing]) -> None:
    """Add `standings` to those of `change`. None is removed, as a request without a token is told fewer."""
    rows = [{"change": change, "account": voter.key, "standing": value.value} for voter, value in standings.items()]
    upsert_rows(connection, github_standings, rows)


def list_revalued_votes(
    connection: Connection, repo: Repository, maintainers: Maintainers, *conditions: ColumnElement[bool]
) -> list[dict[str, Any]]:
    """Return the rows, with their new value, of the GitHub votes whose value does not match the voter's standing."""
    is_voter = and_(github_standings.c.change == votes.c.change, github_standings.c.account == votes.c.account)
    query = (
        select(votes, github_standings.c.standing)
        .select_from(votes.join(changes).outerjoin(github_standings, is_voter))
        .where(votes.c.change.in_(select(github_pulls.c.change).where(*conditions)))
        .where(disable_index(changes.c.repo_id) == repo.id, votes.c.source == Source.GITHUB.value)
    )
    rows = connection.execute(query).mappings().all()
    voters = load_accounts(connection, repo.id, (row["account"] for row in rows))
    revalued = []
    for row in rows:
        magnitude = MAINTAINER_VOTE if row["standing"] or voters[row["account"]] in maintainers else 1
        if abs(row["value"]) != magnitude:
            value = magnitude if row["value"] > 0 else -magnitude
            revalued.append({column.name: row[column.name] for column in votes.c} | {"value": value})
    return revalued
