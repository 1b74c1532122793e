"""Chooses between the two equivalent forms of a condition on a subquery."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sqlalchemy import ColumnElement, Select

_is_correlated = ContextVar("is_correlated", default=False)


@contextmanager
def correlate_subqueries() -> Iterator[None]:
    """Build conditions for a statement that tests only a few commits, so that its cost does not grow with history."""
    token = _is_correlated.set(True)
    try:
        yield
    finally:
        _is_correlated.reset(token)


def build_membership_filter(column: ColumnElement[int], subquery: Select[int]) -> ColumnElement[bool]:
    """Return `column IN subquery`, which is evaluated once; within `correlate_subqueries`, an EXISTS for each row."""
    if _is_correlated.get():
        return subquery.where(subquery.selected_columns[0] == column).exists()
    return column.in_(subquery)
