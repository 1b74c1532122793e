"""Monthly counts. They are derived from the index, and deleted with their row of `aggregate_blocks`."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Table, Text

from revtrail.db.schema import BigId, metadata
from revtrail.history.tables import aggregate_blocks


def _build_block_column() -> Column[int]:
    return Column("block_id", BigId, ForeignKey(aggregate_blocks.c.commit_id, ondelete="CASCADE"), primary_key=True)


commit_counts = Table(
    "commit_counts",
    metadata,
    _build_block_column(),
    Column("month", Integer, primary_key=True),
    Column("verdict", Text, primary_key=True),
    Column("review_state", Text, primary_key=True),
    # As in `commit_merges`. Empty without a pull request.
    Column("pull_reviews", Text, primary_key=True),
    Column("is_merged_by_other", Boolean, primary_key=True),
    Column("commits", Integer, nullable=False),
    sqlite_with_rowid=False,
)

person_counts = Table(
    "person_counts",
    metadata,
    _build_block_column(),
    Column("month", Integer, primary_key=True),
    # Any one of the person's identity variants.
    Column("identity_id", BigInteger, primary_key=True),
    Column("authored", Integer, nullable=False),
    # Commits by others.
    Column("reviewed", Integer, nullable=False),
    sqlite_with_rowid=False,
)
