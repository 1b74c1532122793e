"""Each run's build metadata, and the failures that later runs leave unresolved. `env.py` backfills existing rows."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for column in (
        sa.Column("environment", sa.Text()),
        sa.Column("header_commits", sa.JSON()),
        sa.Column("tree_check", sa.Text(), nullable=False, server_default="same"),
        sa.Column("has_id_gap", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("open_status", sa.Text()),
        sa.Column("open_failure_count", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("open_reason", sa.Text()),
    ):
        op.add_column("runs", column)
    op.create_index(op.f("ix_runs_tree_check"), "runs", ["tree_check"])
