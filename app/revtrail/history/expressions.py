"""Conditions and expressions on a commit's detail rows, for statements that `queries.py` builds."""

from collections.abc import Sequence

from sqlalchemy import Column, ColumnElement, Connection, Table, exists, select, union_all

from revtrail.history.columns import COMMIT, TICKET
from revtrail.history.people import Role, find_variant_ids, select_matching_identities
from revtrail.history.subqueries import build_membership_filter
from revtrail.history.tables import (
    commit_attributes,
    commit_links,
    commit_people,
    commit_reviews,
    commit_tickets,
    commit_words,
    commits,
    identities,
)
from revtrail.history.visibility import disable_index

type _Condition = ColumnElement[bool]

_claim = commit_tickets.alias()

HAS_TICKET = exists().where(commit_tickets.c.commit_id == COMMIT.id)
# Some commit, visible or not, claims to resolve `TICKET`. It only preselects candidates.
MAY_BE_RESOLVED = exists().where(_claim.c.key == TICKET.key, _claim.c.relation == "resolves")
PRIMARY_REVIEW_URL = (
    select(commit_reviews.c.url)
    .where(commit_reviews.c.commit_id == COMMIT.id)
    .order_by(commit_reviews.c.position.desc())
    .limit(1)
    .scalar_subquery()
)


def build_detail_filter(table: Table, *conditions: _Condition) -> _Condition:
    """Match the commits that are the `commit_id` of a row of `table` that satisfies `conditions`."""
    return build_membership_filter(COMMIT.id, select(table.c.commit_id).where(*conditions).correlate(None))


def build_indexed_filter(condition: _Condition) -> _Condition:
    """Wrap `condition` in a subquery, so that it uses its column's index instead of a scan in log order."""
    return COMMIT.id.in_(select(commits.c.id).where(condition).correlate(None))


def build_record_filter(
    key: Column[str], condition: _Condition, commit_columns: Sequence[str] = ("sha",)
) -> _Condition:
    """Match the commits that have a row's `repo_id`, and its `key` in one of `commit_columns`.

    Only the rows of the table of `key` that satisfy `condition` count.
    """
    conditions = disable_index(commits.c.repo_id) == key.table.c.repo_id, condition
    # With an index on `key` available, SQLite would scan all commits and look up each in the much smaller table.
    unindexed_key = key.concat("")
    queries = (
        select(commits.c.id)
        .join_from(key.table, commits, commits.c[name] == unindexed_key)
        .where(*conditions)
        .correlate(None)
        for name in commit_columns
    )
    return COMMIT.id.in_(union_all(*queries))


def build_role_filter(connection: Connection, role: Role, text: str) -> _Condition:
    """Match the commits in which the person `text` has `role`. `=KEY` is exactly one person, even without an email."""
    identity_id = commit_people.c.identity_id
    if text.startswith("="):
        is_person = build_membership_filter(identity_id, select(identities.c.id).filter_by(person=text[1:].lower()))
    elif (variant_ids := find_variant_ids(connection, text)) is not None:
        is_person = identity_id.in_(variant_ids)
    else:
        is_person = build_membership_filter(identity_id, select_matching_identities(text))
    return build_detail_filter(commit_people, is_person, commit_people.c.role == role)


def build_attribute_filter(name: str, value: str = "") -> _Condition:
    """Match the conventional commits with the attribute `name` (`type`, `scope` or `breaking`), ignoring case."""
    attribute = commit_attributes.c
    return build_detail_filter(commit_attributes, attribute.name == name, attribute.value == value.lower())


def build_link_filter(kind: str) -> _Condition:
    return build_detail_filter(commit_links, commit_links.c.kind == kind)


def build_review_link_filter(*conditions: _Condition) -> _Condition:
    return build_detail_filter(commit_reviews, *conditions)


def build_ticket_filter(condition: _Condition) -> _Condition:
    return build_detail_filter(commit_tickets, condition)


def build_ticket_key_filter(condition: _Condition) -> _Condition:
    """Match a `TICKET` if any reference to its key, visible or not, satisfies `condition`."""
    return TICKET.key.in_(select(commit_tickets.c.key).where(condition).correlate(None))


def build_phrase_filter(connection: Connection, phrase: list[str]) -> _Condition:
    return COMMIT.id.in_(commit_words.select_phrase_matches(connection, phrase))


def build_any_word_filter(connection: Connection, words: list[str]) -> _Condition:
    return COMMIT.id.in_(commit_words.select_word_matches(connection, words))
