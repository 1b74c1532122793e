"""Finds the people, tickets and attributes of visible commits by a part of their name."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import ColumnElement, Connection, Exists, Table, and_, bindparam, exists, func, select

from revtrail.db.fulltext import normalize_search_text
from revtrail.db.schema import build_range_filter
from revtrail.history.columns import COMMIT
from revtrail.history.people import Person, Role
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_attributes, commit_people, commit_tickets, commits, identities
from revtrail.history.visibility import build_visibility_filter, disable_index

_MAX_CHARACTER = "\U0010ffff"
_MAX_CACHED_IDENTITIES = 200_000
# The identities whose visibility is checked, per requested person. A person may have several, or be hidden.
_CANDIDATES_PER_PERSON = 4


def build_person_substring_filter(role: Role, text: str) -> ColumnElement[bool]:
    """Match the commits whose `role` has `text` in their name or email, ignoring case and accents."""
    is_person = and_(commit_people.c.role == role, identities.c.id == disable_index(commit_people.c.identity_id))
    has_text = identities.c.search_text.contains(normalize_search_text(text), autoescape=True)
    return exists().where(commit_people.c.commit_id == COMMIT.id, is_person, has_text).correlate(None)


def _has_visible_commit(repos: Sequence[Repository], table: Table, *conditions: ColumnElement[bool]) -> Exists:
    """Return the condition that a row of `table` satisfies `conditions` and belongs to a visible commit."""
    rows = select(table.c.commit_id).join(commits, commits.c.id == table.c.commit_id)
    return (
        rows.where(*conditions, build_visibility_filter(repos, by_key=True)).correlate_except(table, commits).exists()
    )


def _is_in_repositories(repos: Sequence[Repository]) -> ColumnElement[bool]:
    return identities.c.repo_id.in_([repo.id for repo in repos])


@cached(LRUCache(_MAX_CACHED_IDENTITIES, getsizeof=lambda rows: len(rows) + 1), key=lambda _, *key: key, lock=Lock())
def _rank_identities(connection: Connection, repos: tuple[Repository, ...], role: Role) -> list[tuple[int, str]]:
    """Return the id and search text of each identity in `role`, visible or not, most recently active first."""
    has_role = commit_people.c.identity_id == identities.c.id, commit_people.c.role == role
    newest_id = select(func.max(commit_people.c.commit_id)).where(*has_role).scalar_subquery()
    query = select(newest_id, identities.c.id, identities.c.search_text).where(_is_in_repositories(repos))
    rows = sorted((tuple(row) for row in connection.execute(query).all() if row[0] is not None), reverse=True)
    return [(identity_id, search_text) for _, identity_id, search_text in rows]


def find_people(connection: Connection, repos: Sequence[Repository], role: Role, text: str, limit: int) -> list[Person]:
    """Return the people in `role` whose name or email contains each word of `text`, most recently active first."""
    matches = _rank_identities(connection, tuple(repos), role)
    for word in normalize_search_text(text).split():
        matches = [match for match in matches if word in match[1]]
    ids = [identity_id for identity_id, _ in matches[: limit * _CANDIDATES_PER_PERSON]]
    has_role = commit_people.c.identity_id == identities.c.id, commit_people.c.role == role
    query = select(*identities.c["id", "person", "person_name"]).where(identities.c.id.in_(ids))
    rows = connection.execute(query.where(_has_visible_commit(repos, commit_people, *has_role))).all()
    people: dict[str, Person] = {}
    for _, key, name in sorted(rows, key=lambda row: ids.index(row.id)):
        people.setdefault(key, Person(key, name))
    return list(people.values())[:limit]


def list_person_names(connection: Connection, repos: Sequence[Repository]) -> Sequence[str]:
    """Return the names of everyone with a role in a visible commit."""
    is_visible = _has_visible_commit(repos, commit_people, commit_people.c.identity_id == identities.c.id)
    return connection.scalars(select(identities.c.person_name).where(_is_in_repositories(repos), is_visible)).all()


def has_visible_email(repos: Sequence[Repository], email: ColumnElement[Any]) -> Exists:
    """Return the condition that `email`, in lower case, has a role in a visible commit."""
    is_visible = _has_visible_commit(repos, commit_people, commit_people.c.identity_id == identities.c.id)
    return exists().where(identities.c.email_key == email, is_visible).correlate_except(identities)


def _list_distinct_values(
    connection: Connection,
    repos: Sequence[Repository],
    column: ColumnElement[str],
    table: Table,
    prefix: str,
    limit: int,
    *conditions: ColumnElement[bool],
) -> list[str]:
    """Return the first values of `column` with `prefix`. Each is one index seek, however many commits share it."""
    rows = select(column).join_from(table, commits, commits.c.id == table.c.commit_id)
    first = rows.where(*conditions, build_visibility_filter(repos, by_key=True)).order_by(column).limit(1)
    first = first.where(build_range_filter(column, bindparam("start"), prefix + _MAX_CHARACTER))
    values: list[str] = []
    start = prefix
    while len(values) < limit and (value := connection.scalar(first, {"start": start})) is not None:
        values.append(value)
        start = value + "\x01"
    return values


def find_ticket_keys(connection: Connection, repos: Sequence[Repository], prefix: str, limit: int) -> list[str]:
    """Return the keys with `prefix`. `ABC-12` is stored in upper case, and `owner/name#12` in lower case."""
    keys = _list_distinct_values(connection, repos, commit_tickets.c.key, commit_tickets, prefix.upper(), limit)
    return keys or _list_distinct_values(connection, repos, commit_tickets.c.key, commit_tickets, prefix.lower(), limit)


def find_attribute_values(
    connection: Connection, repos: Sequence[Repository], name: str, prefix: str, limit: int
) -> list[str]:
    """Return the values of the Conventional Commits attribute `name` (`type` or `scope`) that start with `prefix`."""
    value, has_name = commit_attributes.c.value, commit_attributes.c.name == name
    return _list_distinct_values(connection, repos, value, commit_attributes, prefix.lower(), limit, has_name)
