"""Pull requests store the commits that they were matched with, and their own commits that those replace."""

import sqlalchemy as sa
from alembic import op

from revtrail.db.schema import BigId, ExactText

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "pull_matches",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("merged_sha", ExactText, nullable=False),
        sa.Column("reviewed_sha", ExactText, nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("differs", sa.Boolean(), nullable=True),
        sa.Column("superseded_by", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_pull_matches_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", "merged_sha", name=op.f("pk_pull_matches")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_pull_matches_merged_sha"), "pull_matches", ["merged_sha"])
    op.create_table(
        "pull_copies",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_pull_copies_commit_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_pull_copies_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("commit_id", "change", name=op.f("pk_pull_copies")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_pull_copies_change"), "pull_copies", ["change"])
    # The next sync matches every stored request.
    op.execute(
        "INSERT INTO relink_queue (change) SELECT id FROM changes "
        "WHERE source IN ('refs', 'github') AND id NOT IN (SELECT change FROM relink_queue)"
    )
