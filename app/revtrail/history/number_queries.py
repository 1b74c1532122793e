"""Prepared queries over the commits of an interval set."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.history.columns import COMMIT
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import Statement
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params


def prepare_number_query(query: Statement) -> PreparedQuery:
    """Restrict `query`, which is from `prepare_commit_select`, to the numbers that `fetch_rows_by_number` binds."""
    has_number = COMMIT.number.in_(bindparam("numbers", expanding=True))
    return PreparedQuery(query.where(COMMIT.repo_id == bindparam("repo_id"), has_number))


def fetch_rows_by_number(
    connection: Connection, repo: Repository, query: PreparedQuery, numbers: IntervalSet
) -> Iterator[Sequence[Any]]:
    """Yield the rows of `query` for each batch of `numbers`, in any order."""
    for batch in split_into_batches(numbers):
        yield from query.fetch_rows(connection, build_visibility_params(repo, numbers=batch))
