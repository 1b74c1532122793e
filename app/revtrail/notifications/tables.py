"""The state of each repository as of its last detected event."""

from sqlalchemy import JSON, Column, Table, Text

from revtrail.db.schema import metadata
from revtrail.history.tables import build_repo_column

# A row is written in the transaction that stores the notifications up to it. Without a row, nothing is announced.
event_cursors = Table(
    "event_cursors",
    metadata,
    build_repo_column(primary_key=True),
    Column("detector", Text, primary_key=True),
    Column("state", JSON, nullable=False),
)
