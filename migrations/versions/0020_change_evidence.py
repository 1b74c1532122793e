"""Runs count by tree, and commits gain the evidence of their pull requests. The next sync derives the new data."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from revtrail.db.schema import BigId, ExactText

revision = "0020"
down_revision = "0019"


def _build_foreign_key(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def upgrade() -> None:
    _upgrade_results()
    _upgrade_reviews()


def _upgrade_results() -> None:
    op.add_column("runs", sa.Column("tree_key", ExactText, nullable=False, server_default=""))
    op.execute("UPDATE runs SET tree_key = sha")
    op.create_index(op.f("ix_runs_tree_key_repo_id"), "runs", ["tree_key", "repo_id"])
    op.alter_column("commit_tests", "sha", new_column_name="tree_key")
    op.add_column("commit_tests", sa.Column("has_runs", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.create_table(
        "test_checks",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("tree_key", ExactText, nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("checks", sa.JSON(), nullable=False),
        _build_foreign_key("test_checks", "repo_id", "repositories.id"),
        sa.PrimaryKeyConstraint("repo_id", "tree_key", name=op.f("pk_test_checks")),
    )
    op.create_table(
        "pull_merges",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("tree", ExactText, nullable=False),
        sa.Column("pull_number", sa.Integer(), nullable=False),
        sa.Column("base_sha", ExactText, nullable=False),
        sa.Column("head_sha", ExactText, nullable=False),
        sa.Column("recorded_at", sa.BigInteger(), nullable=False),
        _build_foreign_key("pull_merges", "repo_id", "repositories.id"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pull_merges")),
        sa.UniqueConstraint("sha", "repo_id", name=op.f("uq_pull_merges_sha_repo_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_pull_merges_head_sha"), "pull_merges", ["head_sha"])


def _upgrade_reviews() -> None:
    op.create_table(
        "commit_merges",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("pull_number", sa.Integer(), nullable=False),
        sa.Column("head_sha", ExactText, nullable=False),
        sa.Column("reviewed_sha", ExactText, nullable=False),
        sa.Column("matched_by", sa.Text(), nullable=False),
        sa.Column("differs", sa.Boolean()),
        sa.Column("merged_by", sa.Text()),
        sa.Column("is_merged_by_other", sa.Boolean(), nullable=False),
        sa.Column("pull_reviews", sa.Text(), nullable=False),
        _build_foreign_key("commit_merges", "commit_id", "commits.id"),
        sa.PrimaryKeyConstraint("commit_id", name=op.f("pk_commit_merges")),
    )
    op.create_table(
        "review_coverage",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("start_time", sa.BigInteger(), nullable=False),
        sa.Column("stop_time", sa.BigInteger(), nullable=False),
        _build_foreign_key("review_coverage", "repo_id", "repositories.id"),
        sa.PrimaryKeyConstraint("repo_id", "start_time", name=op.f("pk_review_coverage")),
    )
    # The monthly counts gain two key columns, so they are counted again.
    op.drop_table("commit_counts")
    op.execute("DELETE FROM person_counts")
    op.execute("DELETE FROM aggregate_blocks")
    key_columns: tuple[sa.Column[Any], ...] = (
        sa.Column("block_id", BigId, nullable=False),
        sa.Column("month", sa.Integer(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("review_state", sa.Text(), nullable=False),
        sa.Column("pull_reviews", sa.Text(), nullable=False),
        sa.Column("is_merged_by_other", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "commit_counts",
        *key_columns,
        sa.Column("commits", sa.Integer(), nullable=False),
        _build_foreign_key("commit_counts", "block_id", "aggregate_blocks.commit_id"),
        sa.PrimaryKeyConstraint(*(column.name for column in key_columns), name=op.f("pk_commit_counts")),
        sqlite_with_rowid=False,
    )
