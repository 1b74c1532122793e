"""Changes."""

import sqlalchemy as sa
from alembic import op

from revtrail.db.fulltext import FullTextIndex
from revtrail.db.schema import BigId, ExactText

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "changes",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("key", ExactText, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("visible", sa.Boolean(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("owner", ExactText, nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("updated", sa.BigInteger(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("change_id", ExactText, nullable=True),
        sa.Column("submitted", sa.BigInteger(), nullable=True),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("patch_set", sa.Integer(), server_default="1", nullable=False),
        sa.Column("topic", sa.Text(), nullable=True),
        sa.Column("hashtags", sa.Text(), server_default="", nullable=False),
        sa.Column("wip", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("submitter", ExactText, nullable=True),
        sa.Column("submission_id", sa.Text(), nullable=True),
        sa.Column("revert_of", sa.BigInteger(), nullable=True),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.Column("comment_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("unresolved_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("locally_updated", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f("fk_changes_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_changes")),
        sa.UniqueConstraint("number", "repo_id", name=op.f("uq_changes_number_repo_id")),
        sa.UniqueConstraint("repo_id", "key", name=op.f("uq_changes_repo_id_key")),
    )
    op.create_index(op.f("ix_changes_change_id"), "changes", ["change_id"], unique=False)
    op.create_index(op.f("ix_changes_sha"), "changes", ["sha"], unique=False)
    op.create_index(
        op.f("ix_changes_status"),
        "changes",
        ["status"],
        unique=False,
        sqlite_where=sa.text("status <> 'merged'"),
        postgresql_where=sa.text("status <> 'merged'"),
    )
    op.create_index(op.f("ix_changes_updated_number"), "changes", ["updated", "number"], unique=False)
    op.create_table(
        "review_accounts",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("key", ExactText, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("username", sa.Text(), nullable=True),
        sa.Column("name_origin", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("named_by", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_review_accounts_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repo_id", "key", name=op.f("pk_review_accounts")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_review_accounts_number"), "review_accounts", ["number"], unique=False)
    op.create_table(
        "review_marks",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("name", ExactText, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_review_marks_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repo_id", "name", name=op.f("pk_review_marks")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "supplied_names",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("handle", ExactText, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_supplied_names_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repo_id", "handle", name=op.f("pk_supplied_names")),
    )
    op.create_table(
        "change_checks",
        sa.Column("serial", BigId, nullable=False),
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_checks_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("serial", name=op.f("pk_change_checks")),
    )
    op.create_index(op.f("ix_change_checks_change"), "change_checks", ["change"], unique=False)
    op.create_table(
        "change_comments",
        sa.Column("serial", BigId, nullable=False),
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("author", ExactText, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("span", sa.Text(), nullable=True),
        sa.Column("side", sa.Integer(), nullable=False),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("unresolved", sa.Boolean(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_comments_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("serial", name=op.f("pk_change_comments")),
    )
    op.create_index(op.f("ix_change_comments_change"), "change_comments", ["change"], unique=False)
    op.create_table(
        "change_commits",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("member", sa.Boolean(), nullable=False),
        sa.Column("landed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_commits_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", "sha", name=op.f("pk_change_commits")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_change_commits_sha"), "change_commits", ["sha"], unique=False)
    op.create_table(
        "change_messages",
        sa.Column("serial", BigId, nullable=False),
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("author", ExactText, nullable=True),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=True),
        sa.Column("real_author", ExactText, nullable=True),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_messages_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("serial", name=op.f("pk_change_messages")),
    )
    op.create_index(op.f("ix_change_messages_change"), "change_messages", ["change"], unique=False)
    op.create_table(
        "change_reviewers",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("account", ExactText, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("set_by", ExactText, nullable=True),
        sa.ForeignKeyConstraint(
            ["change"], ["changes.id"], name=op.f("fk_change_reviewers_change"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("change", "account", name=op.f("pk_change_reviewers")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_change_reviewers_account"), "change_reviewers", ["account"], unique=False)
    op.create_table(
        "change_votes",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("account", ExactText, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Integer(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=True),
        sa.Column("post_submit", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_change_votes_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", "sha", "account", "label", name=op.f("pk_change_votes")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_change_votes_account"), "change_votes", ["account"], unique=False)
    op.create_table(
        "github_pulls",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("updated", sa.BigInteger(), nullable=False),
        sa.Column("ask_again", sa.BigInteger(), nullable=True),
        sa.Column("merge_sha", ExactText, nullable=True),
        sa.Column("commits", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_github_pulls_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", name=op.f("pk_github_pulls")),
    )
    op.create_index(op.f("ix_github_pulls_merge_sha"), "github_pulls", ["merge_sha"], unique=False)
    op.create_table(
        "patch_sets",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("uploader", ExactText, nullable=True),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("base", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_patch_sets_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", "number", name=op.f("pk_patch_sets")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_patch_sets_sha"), "patch_sets", ["sha"], unique=False)
    op.create_table(
        "untied_changes",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_untied_changes_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", name=op.f("pk_untied_changes")),
    )
    FullTextIndex("change_words").create_table(op.get_bind())
