"""The sync queue, and the webhook secrets, which are original data."""

from sqlalchemy import BigInteger, Column, Double, Table, Text

from revtrail.db.schema import metadata
from revtrail.history.tables import build_repo_column

sync_queue = Table(
    "sync_queue",
    metadata,
    build_repo_column(primary_key=True),
    # The number of sync requests, and how many of them preceded the start of the last completed sync.
    Column("request_count", BigInteger, nullable=False, default=0),
    Column("served_count", BigInteger, nullable=False, default=0),
    Column("ended_at", Double, nullable=False, default=0),
)

# Not hashed, because verifying a signature requires the secret itself.
webhook_secrets = Table(
    "webhook_secrets", metadata, build_repo_column(primary_key=True), Column("secret", Text, nullable=False)
)
