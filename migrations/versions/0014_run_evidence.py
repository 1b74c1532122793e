"""Runs record how many declared tests they lack, and whether their log level hides skips."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("runs", sa.Column("missing_test_count", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("hides_skips", sa.Boolean(), nullable=False, server_default=sa.false()))
