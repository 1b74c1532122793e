"""The metadata and column types shared by every feature's `tables.py`."""

from sqlalchemy import BigInteger, Column, ColumnElement, Integer, MetaData, Table, Text, and_

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite stores rows in key order only if the key's type is exactly INTEGER, which has 64 bits there.
BigId = BigInteger().with_variant(Integer(), "sqlite")
# Sorts by code point on both databases, whatever the server's locale.
ExactText = Text().with_variant(Text(collation="C"), "postgresql")


def build_range_filter(
    column: ColumnElement[str], first: ColumnElement[str] | str, stop: ColumnElement[str] | str
) -> ColumnElement[bool]:
    """Return `first <= column < stop`. LIKE would use no index, and PostgreSQL's BETWEEN rejects a collation."""
    return and_(column >= first, column < stop)


counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), Column("last", BigInteger, nullable=False)
)
