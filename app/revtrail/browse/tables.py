"""Derived data that git is slow to compute. Each sync adds to it."""

from sqlalchemy import Column, Table, Text

from revtrail.db.schema import metadata
from revtrail.history.tables import build_commit_column

# A row for each analysed commit that both adds and deletes files.
commit_moves = Table(
    "commit_moves",
    metadata,
    build_commit_column(primary_key=True),
    # A JSON list of `FileChange`, in ASCII, because a path need not be valid UTF-8.
    Column("moves", Text, nullable=False),
)
