"""A sync stores the renames and copies of commits."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "commit_moves",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("moves", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_moves_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", name=op.f("pk_commit_moves")),
    )
