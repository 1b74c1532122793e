"""The index stores the paths of a large commit off the tracked branch in compressed chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ExactText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "path_chunks",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("first_path", ExactText, nullable=False),
        sa.Column("last_path", ExactText, nullable=False),
        sa.Column("statuses", sa.Text(), nullable=False),
        sa.Column("compressed_paths", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_path_chunks_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "position", name=op.f("pk_path_chunks")),
    )
