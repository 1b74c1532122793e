"""Bulk inserts and upserts, using the fastest method of each database."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import ARRAY, BigInteger, Connection, Select, Table, TableClause, func, literal, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

from revtrail.db.schema import counters

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql


# Well below the limit on bound parameters per statement of both databases.
MAX_PARAMETERS = 2000


def split_into_batches[T](items: Iterable[T], batch_size: int = MAX_PARAMETERS) -> Iterator[list[T]]:
    return map(list, batched(items, batch_size, strict=False))


def insert_rows(connection: Connection, table: TableClause, rows: Sequence[Sequence[Any]]) -> None:
    """Insert `rows`, each with one driver-level value per column of `table`, in column order."""
    if not rows:
        return
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(column.name) for column in table.columns)})"
    if connection.dialect.name == "postgresql":
        _copy_rows(connection, target, rows)
        return
    column_count = len(table.columns)
    placeholders = f"({','.join('?' * column_count)})"
    # Multi-row INSERT: executemany steps once per row, which takes twice as long.
    for batch in split_into_batches(rows, MAX_PARAMETERS // column_count):
        statement = f"INSERT INTO {target} VALUES {','.join([placeholders] * len(batch))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(batch)))


def _copy_rows(connection: Connection, target: str, rows: Sequence[Sequence[Any]]) -> None:
    import psycopg

    driver = cast("psycopg.Connection[Any]", connection.connection.driver_connection)
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.OperationalError as error:
        # Wrapped as SQLAlchemy would, so that callers translate a full disk or a restart into a user error.
        raise OperationalError(None, None, error) from error


def build_upsert(connection: Connection, table: TableClause) -> sqlite.Insert | postgresql.Insert:
    """Return a dialect-specific INSERT, which has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def upsert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Upsert `rows` by primary key, updating only the given columns. All rows must have the same keys."""
    if rows:
        insert = build_upsert(connection, table)
        updates = {name: insert.excluded[name] for name in rows[0] if not table.c[name].primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=updates), rows)


def reserve_ids(connection: Connection, counter: str, count: int) -> range:
    """Reserve `count` previously unused ids from `counter`, for a bulk insert."""
    statement = (
        build_upsert(connection, counters)
        .values(name=counter, last=count)
        .on_conflict_do_update(index_elements=["name"], set_={"last": counters.c.last + count})
    )
    last_id: int = connection.execute(statement.returning(counters.c.last)).scalar_one()
    return range(last_id - count + 1, last_id + 1)


def select_integers(connection: Connection, numbers: Sequence[int]) -> Select[int]:
    """Return a subquery that yields `numbers`, bound as one parameter regardless of their count."""
    if connection.dialect.name == "sqlite":
        return select(func.json_each(json.dumps(numbers)).table_valued("value").c.value)
    return select(func.unnest(literal(list(numbers), ARRAY(BigInteger))))
