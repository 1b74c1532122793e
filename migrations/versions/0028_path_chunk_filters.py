"""Each path chunk has a filter of its path segments. The next sync builds those of existing chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "path_chunk_filters",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("segment_hashes", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_path_chunk_filters_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "position", name=op.f("pk_path_chunk_filters")),
    )
