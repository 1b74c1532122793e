"""The columns of the index, for the conditions and expressions of statements that `queries.py` builds.

They belong to no table, so they add no FROM clause: a statement that bypasses the builders fails in the database.
"""

from typing import Any

from sqlalchemy import ColumnElement, Table, literal_column, select
from sqlalchemy.sql.expression import ColumnCollection

from revtrail.history import tables


def _detach_columns(table: Table) -> ColumnCollection[str, ColumnElement[Any]]:
    columns = [literal_column(f'{table.name}."{column.name}"', column.type) for column in table.c]
    for detached, key in zip(columns, table.c.keys(), strict=True):
        detached.key = key
    return select(*columns).selected_columns


COMMIT = _detach_columns(tables.commits)
PATH = _detach_columns(tables.paths)
COMMIT_PATH = _detach_columns(tables.commit_paths)
IDENTITY = _detach_columns(tables.identities)
COMMIT_PERSON = _detach_columns(tables.commit_people)
TICKET = _detach_columns(tables.commit_tickets)
ATTRIBUTE = _detach_columns(tables.commit_attributes)
LINK = _detach_columns(tables.commit_links)
REVIEW_LINK = _detach_columns(tables.commit_reviews)
