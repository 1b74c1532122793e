"""The inferred contents of releases. The next sync fills the tables."""

import sqlalchemy as sa
from alembic import op

from revtrail.db.schema import ExactText

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "snapshot_inferences",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("snapshot", ExactText, nullable=False),
        sa.Column("input_digest", sa.Text(), nullable=False),
        sa.Column("base", ExactText, nullable=True),
        sa.Column("file_count", sa.Integer(), nullable=False),
        sa.Column("same_file_count", sa.Integer(), nullable=False),
        sa.Column("backports", sa.JSON(), nullable=False),
        sa.Column("omissions", sa.JSON(), nullable=False),
        sa.Column("missing_blob", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_snapshot_inferences_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repo_id", "snapshot", name=op.f("pk_snapshot_inferences")),
    )
    op.create_table(
        "release_branch_commits",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("original", ExactText, nullable=True),
        sa.Column("matched_by", sa.Text(), nullable=True),
        sa.Column("searched_tip", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_release_branch_commits_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repo_id", "sha", name=op.f("pk_release_branch_commits")),
    )
