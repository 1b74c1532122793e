"""Unmerged changes get an analysis for triage, and comments record their edits and their deletion."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ExactText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("change_comments", sa.Column("previous_versions", sa.JSON(none_as_null=True)))
    op.add_column("change_comments", sa.Column("deleted_at", sa.BigInteger()))
    op.create_table(
        "change_analyses",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("input_digest", sa.Text(), nullable=False),
        sa.Column("analysis", sa.JSON(), nullable=False),
        sa.Column("edited_lines", sa.JSON(), nullable=False),
        sa.Column("change_overlaps", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_analyses_change"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_change_analyses_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("change", name=op.f("pk_change_analyses")),
    )
