"""Paginated change search, most recently updated first."""

import re

from sqlalchemy import Connection, func, select, tuple_

from revtrail.db.database import limit_query_time
from revtrail.history.repositories import Repository
from revtrail.pagination import MAX_TOTAL_COUNT, InvalidCursorError, Page, limit_total_count
from revtrail.reviews.models import Account, Change
from revtrail.reviews.queries import build_change_visibility_filter, list_changes
from revtrail.reviews.tables import changes
from revtrail.search.change_operators import CHANGE_OPERATOR_SET, is_change_name, parse_positive_number
from revtrail.search.compiler import Condition, compile_query
from revtrail.search.grammar import Term, list_terms, parse_query
from revtrail.search.participant_operators import ChangeScope

_TIMEOUT_SECONDS = 10
_MAX_OFFSET = 2**31
_CURSOR = re.compile(r"(-?[0-9]{1,12})_([0-9]{1,10})_([0-9]{1,18})")


class ChangeSearch:
    def __init__(
        self, connection: Connection, repos: list[Repository], query: str, viewer: Account | None = None
    ) -> None:
        """`viewer` is the account that `self` in `query` refers to."""
        self._connection = connection
        self._repos = repos
        self._tree = parse_query(query)
        # The value of the query's `limit:` operator, if it has one.
        limits = (parse_positive_number(term) for term in list_terms(self._tree) if term.field == "limit")
        self.limit = min(limits, default=None)
        self.condition = compile_query(self._tree, CHANGE_OPERATOR_SET, ChangeScope(connection, repos, viewer))

    def fetch_at_offset(self, offset: int, limit: int) -> tuple[list[Change], bool]:
        """Return the changes from `offset` on, and whether there are more, as Gerrit paginates."""
        return self._fetch_changes(limit, offset=min(offset, _MAX_OFFSET))

    def fetch_page(self, limit: int, cursor: str | None = None) -> Page[Change]:
        items, has_more = self._fetch_changes(limit, *([_build_cursor_filter(cursor)] if cursor else []))
        if self.limit and len(items) == self.limit:
            return Page(items, len(items), None)
        next_cursor = f"{items[-1].updated}_{items[-1].number}_{items[-1].id}" if has_more else None
        return Page(items, self.count_matches() if cursor or has_more else len(items), next_cursor)

    def count_matches(self) -> int | None:
        """Return the number of matches, or None above `MAX_TOTAL_COUNT`."""
        query = select(changes.c.id).where(build_change_visibility_filter(self._repos), self.condition)
        matches = query.limit(MAX_TOTAL_COUNT + 1).subquery()
        with limit_query_time(self._connection, _TIMEOUT_SECONDS):
            total: int = self._connection.execute(select(func.count()).select_from(matches)).scalar_one()
        return limit_total_count(total)

    def has_matches(self) -> bool:
        return bool(self._fetch_changes(1)[0])

    def find_exact_match(self) -> Change | None:
        """Return the change if the query is a number, Change-Id, sha or URL that matches exactly one."""
        if not (isinstance(self._tree, Term) and self._tree.field is None and is_change_name(self._tree.value)):
            return None
        items, has_more = self._fetch_changes(1)
        return items[0] if items and not has_more else None

    def _fetch_changes(self, limit: int, *conditions: Condition, offset: int = 0) -> tuple[list[Change], bool]:
        limit = min(limit, self.limit or limit)
        with limit_query_time(self._connection, _TIMEOUT_SECONDS):
            items = list_changes(
                self._connection, self._repos, self.condition, *conditions, limit=limit + 1, offset=offset
            )
        return items[:limit], len(items) > limit


def _build_cursor_filter(cursor: str) -> Condition:
    if not (match := _CURSOR.fullmatch(cursor)):
        raise InvalidCursorError
    return tuple_(changes.c.updated, changes.c.number, changes.c.id) < tuple(map(int, match.groups()))
