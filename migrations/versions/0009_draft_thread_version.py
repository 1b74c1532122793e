"""The version of the thread that a draft reply was written for."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("change_drafts", sa.Column("thread_version", sa.Text(), nullable=True))
