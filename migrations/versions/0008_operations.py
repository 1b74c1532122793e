"""The sync queue and the webhook secrets."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    _create_repo_table(
        "sync_turns",
        sa.Column("requested", sa.BigInteger(), nullable=False),
        sa.Column("served", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
    )
    _create_repo_table("webhook_secrets", sa.Column("secret", sa.Text(), nullable=False))


def _create_repo_table(name: str, *columns: sa.schema.SchemaItem) -> None:
    """Create a table with one row per repository."""
    op.create_table(
        name,
        sa.Column("repo_id", sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f(f"fk_{name}_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", name=op.f(f"pk_{name}")),
    )
