"""The line counts of recent changes are stored, so that a list of changes needs no diff."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "change_diffstats",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("base_tree", sa.Text(), nullable=False),
        sa.Column("tree", sa.Text(), nullable=False),
        sa.Column("insertions", sa.Integer()),
        sa.Column("deletions", sa.Integer()),
        sa.Column("missing_blob", sa.Text()),
        sa.ForeignKeyConstraint(
            ["change"], ["changes.id"], name=op.f("fk_change_diffstats_change"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("change", name=op.f("pk_change_diffstats")),
    )
