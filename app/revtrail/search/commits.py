"""Paginated commit search, newest first, and counts that include their search query."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from revtrail.db.bulk import select_integers
from revtrail.db.database import limit_query_time
from revtrail.dco.tables import verdicts
from revtrail.history.columns import COMMIT
from revtrail.history.queries import Statement, select_commits
from revtrail.history.repositories import Repository
from revtrail.pagination import MAX_TOTAL_COUNT, InvalidCursorError, Page, limit_total_count
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.compiler import Condition, QueryContext, compile_query
from revtrail.search.copies import exclude_copies
from revtrail.search.grammar import parse_query

_TIMEOUT_SECONDS = 10
_CURSOR = re.compile(r"[0-7][0-9a-f]{15}")
_EXPORT_BATCH_SIZE = 1000

# The timeout of a statement that aggregates a complete history.
AGGREGATE_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Projection[T]:
    """The columns to fetch for each commit, starting with its id, and the factory for a result item."""

    columns: Sequence[ColumnElement[Any]]
    build_item: Callable[[Any], T]
    conditions: Sequence[Condition] = ()

    def build_query(self, repos: Iterable[Repository], *, by_key: bool = False) -> Statement:
        return select_commits(repos, *self.columns, by_key=by_key).outerjoin(verdicts).where(*self.conditions)


def _parse_cursor(cursor: str) -> int:
    if not _CURSOR.fullmatch(cursor):
        raise InvalidCursorError
    return int(cursor, 16)


def _format_cursor(commit_id: int) -> str:
    return f"{commit_id:016x}"


class CommitSearch:
    def __init__(self, connection: Connection, repos: list[Repository], query: str) -> None:
        self._scope = QueryContext(connection, repos)
        tree = parse_query(query)
        self.condition = exclude_copies(compile_query(tree, COMMIT_OPERATOR_SET, self._scope), tree)

    def select_matches(self, *columns: ColumnElement[Any]) -> Statement:
        return select_commits(self._scope.repos, *columns).where(self.condition)

    def fetch_page[T](self, projection: Projection[T], limit: int, cursor: str | None = None) -> Page[T]:
        connection, page = self._scope.connection, self.fetch_id_page(limit, cursor)
        query = projection.build_query(self._scope.repos, by_key=True).order_by(COMMIT.id.desc())
        rows = connection.execute(query.where(COMMIT.id.in_(select_integers(connection, page.items))))
        return Page(list(map(projection.build_item, rows)), page.total, page.next)

    def fetch_id_page(self, limit: int, cursor: str | None = None) -> Page[int]:
        """Return a page of commit ids. For the first page, one evaluation of the query also gives the total."""
        connection = self._scope.connection
        query = self.select_matches(COMMIT.id).order_by(COMMIT.id.desc())
        with limit_query_time(connection, _TIMEOUT_SECONDS):
            if cursor:
                ids = connection.scalars(query.where(COMMIT.id < _parse_cursor(cursor)).limit(limit + 1)).all()
                total = self.count_matches()
            else:
                ids = connection.scalars(query.limit(max(limit, MAX_TOTAL_COUNT) + 1)).all()
                total = limit_total_count(len(ids))
        return Page(list(ids[:limit]), total, _format_cursor(ids[limit - 1]) if len(ids) > limit else None)

    def fetch_first[T](self, projection: Projection[T], limit: int) -> list[T]:
        return self.fetch_items(projection, limit, None)[0]

    def count_matches(self) -> int | None:
        matches = self.select_matches(COMMIT.id).limit(MAX_TOTAL_COUNT + 1).subquery()
        total: int = self._scope.connection.execute(select(func.count()).select_from(matches)).scalar_one()
        return limit_total_count(total)

    def has_matches(self) -> bool:
        with limit_query_time(self._scope.connection, _TIMEOUT_SECONDS):
            return self._scope.connection.scalar(self.select_matches(COMMIT.id).limit(1)) is not None

    def iter_batches[T](self, projection: Projection[T], limit: int | None = None) -> Iterator[list[T]]:
        """Yield all matches in batches, or only the first `limit`."""
        cursor, remaining = None, limit or sys.maxsize
        while True:
            with limit_query_time(self._scope.connection, _TIMEOUT_SECONDS):
                items, cursor = self.fetch_items(projection, min(remaining, _EXPORT_BATCH_SIZE), cursor)
            yield items
            remaining -= len(items)
            if cursor is None or not remaining:
                return

    def fetch_items[T](self, projection: Projection[T], limit: int, cursor: str | None) -> tuple[list[T], str | None]:
        """Return the items of one page and the next cursor, without counting the total."""
        query = projection.build_query(self._scope.repos).where(self.condition)
        if cursor:
            query = query.where(COMMIT.id < _parse_cursor(cursor))
        rows = self._scope.connection.execute(query.order_by(COMMIT.id.desc()).limit(limit + 1)).all()
        next_cursor = _format_cursor(rows[limit - 1][0]) if len(rows) > limit else None
        return [projection.build_item(row) for row in rows[:limit]], next_cursor


# Not a pydantic model, whose import would add a tenth of a second to `revtrail audit`.
@dataclass(kw_only=True)
class CommitCount:
    commits: int
    query: str = field(metadata={"description": "The search that lists exactly these commits."})


def join_queries_with_and(*queries: str) -> str:
    return " ".join(query for query in queries if query)


def join_queries_with_or(queries: Iterable[str]) -> str:
    operands = list(queries)
    return operands[0] if len(operands) == 1 else f"({' OR '.join(operands)})"


def select_matches(connection: Connection, repo: Repository, query: str, *columns: ColumnElement[Any]) -> Statement:
    return CommitSearch(connection, [repo], query).select_matches(*columns)
