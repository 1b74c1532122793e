"""Copies all rows between two databases, SQLite or PostgreSQL, that have the same schema."""

import sqlite3
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from sqlalchemy import JSON, ColumnElement, Connection, LargeBinary, TableClause, Text, column, func, select, table
from sqlalchemy.exc import OperationalError

from revtrail.db.bulk import insert_rows, upsert_rows
from revtrail.db.database import Database, to_unavailable_error
from revtrail.db.fulltext import full_text_tables
from revtrail.db.schema import counters, metadata
from revtrail.errors import InvalidInputError

# Tables with BLOB columns use the smaller batch, as a row of test results can have megabytes.
_BATCH_SIZE = 5000
_BLOB_BATCH_SIZE = 200
_SQLITE_SEQUENCES = table("sqlite_sequence", column("name"), column("seq"))


def load_all_tables() -> list[TableClause]:
    """Import every feature's `tables.py`, and return all tables in dependency order."""
    package = Path(__file__).parent.parent
    for file in package.rglob("tables.py"):
        import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))
    return [*metadata.sorted_tables, *full_text_tables.values()]


def replace_contents(target: Database, source: Database) -> None:
    """Replace all rows of `target` with a snapshot of `source`, in one transaction that blocks no reader."""
    with source.open_reader() as reader:
        if source.is_sqlite and target.is_sqlite:
            _copy_pages(reader, target)
            return
        with target.open_transaction() as writer:
            _copy_rows(reader, writer)
    target.refresh_statistics()


def _copy_pages(source: Connection, target: Database) -> None:
    with target.engine.connect() as connection:
        reader, writer = (cast(sqlite3.Connection, peer.connection.driver_connection) for peer in (source, connection))
        try:
            reader.backup(writer)
        except sqlite3.OperationalError as error:
            raise to_unavailable_error(OperationalError(None, None, error)) from error


def _copy_rows(source: Connection, target: Connection) -> None:
    import psycopg

    tables = load_all_tables()
    if target.dialect.name == "postgresql":
        # TRUNCATE is faster, but a reader with an older snapshot would see empty tables.
        names = ", ".join(target.dialect.identifier_preparer.quote(data_table.name) for data_table in tables)
        target.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
    for data_table in reversed(tables):
        target.execute(data_table.delete())
    for data_table in tables:
        has_blobs = any(isinstance(column.type, LargeBinary) for column in data_table.c)
        batch_size = _BLOB_BATCH_SIZE if has_blobs else _BATCH_SIZE
        query = select(*map(_convert_json_to_text, data_table.c)).execution_options(yield_per=batch_size)
        with source.execute(query) as result:
            for rows in result.partitions():
                try:
                    insert_rows(target, data_table, rows)
                except psycopg.DataError as error:
                    raise InvalidInputError(f"PostgreSQL cannot hold a row of {data_table.name}: {error}") from error
    _advance_sequences(target, _get_last_ids(source))


def _convert_json_to_text(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Cast a JSON `column` to text, which keeps JSON null distinct from SQL NULL."""
    return column.cast(Text) if isinstance(column.type, JSON) else column


def reserve_used_ids(source: Connection, target: Connection) -> None:
    """Prevent `target` from reusing ids of `source`, so that a link to a lost run or change resolves to no other."""
    _advance_sequences(target, _get_last_ids(source))
    target_counters = dict(target.execute(select(counters.c.name, counters.c.last)).all())
    for name, last in source.execute(select(counters.c.name, counters.c.last)):
        if last > target_counters.get(name, 0):
            upsert_rows(target, counters, [{"name": name, "last": last}])


def _get_last_ids(connection: Connection) -> dict[str, int]:
    """Return the highest auto-generated id of each table, even if its row was deleted."""
    load_all_tables()
    last_ids = {}
    for data_table in metadata.sorted_tables:
        if (key := data_table.autoincrement_column) is None:
            continue
        if connection.dialect.name == "sqlite":
            query = select(_SQLITE_SEQUENCES.c.seq).filter_by(name=data_table.name)
        else:
            query = select(func.pg_sequence_last_value(func.pg_get_serial_sequence(data_table.name, key.name)))
        last_ids[data_table.name] = max(connection.scalar(query) or 0, connection.scalar(select(func.max(key))) or 0)
    return last_ids


def _advance_sequences(connection: Connection, min_ids: Mapping[str, int]) -> None:
    for name, current_id in _get_last_ids(connection).items():
        key = metadata.tables[name].autoincrement_column
        if key is None or not (last := max(current_id, min_ids[name])):
            continue
        if connection.dialect.name == "sqlite":
            connection.execute(_SQLITE_SEQUENCES.delete().filter_by(name=name))
            connection.execute(_SQLITE_SEQUENCES.insert(), {"name": name, "seq": last})
        else:
            connection.execute(select(func.setval(func.pg_get_serial_sequence(name, key.name), last)))
