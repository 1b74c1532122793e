"""Repositories, the commit index and sign-off verdicts."""

import sqlalchemy as sa
from alembic import op

from revtrail.db.fulltext import FullTextIndex
from revtrail.db.schema import BigId, ExactText

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "commit_paths",
        sa.Column("commit_id", sa.BigInteger(), nullable=False),
        sa.Column("path_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("commit_id", "path_id", name=op.f("pk_commit_paths")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_commit_paths_path_id_commit_id_status"),
        "commit_paths",
        ["path_id", "commit_id", "status"],
        unique=False,
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_counters")),
    )
    op.create_table(
        "repositories",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("store", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("first_number", sa.Integer(), nullable=False),
        sa.Column("last_number", sa.Integer(), nullable=False),
        sa.Column("commit_count", sa.Integer(), nullable=False),
        sa.Column("tracked", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column("mailmap", sa.Text(), nullable=True),
        sa.Column("indexed_with", sa.Text(), nullable=True),
        sa.Column("judged_with", sa.Text(), nullable=True),
        sa.Column("sync_state", sa.Text(), nullable=False),
        sa.Column("sync_done", sa.Integer(), nullable=False),
        sa.Column("sync_total", sa.Integer(), nullable=False),
        sa.Column("sync_error", sa.Text(), nullable=True),
        sa.Column("synced_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repositories")),
        sa.UniqueConstraint("name", name=op.f("uq_repositories_name")),
        sa.UniqueConstraint("store", name=op.f("uq_repositories_store")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "commits",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("author_id", sa.BigInteger(), nullable=False),
        sa.Column("author_name", sa.Text(), nullable=False),
        sa.Column("author_email", sa.Text(), nullable=False),
        sa.Column("author_time", sa.BigInteger(), nullable=False),
        sa.Column("author_offset", sa.Integer(), nullable=False),
        sa.Column("committer_name", sa.Text(), nullable=False),
        sa.Column("committer_email", sa.Text(), nullable=False),
        sa.Column("committer_time", sa.BigInteger(), nullable=False),
        sa.Column("committer_offset", sa.Integer(), nullable=False),
        sa.Column("review_state", sa.Text(), nullable=False),
        sa.Column("reviewer_names", sa.Text(), nullable=False),
        sa.Column("has_tester", sa.Boolean(), nullable=False),
        sa.Column("change_id", ExactText, nullable=True),
        sa.Column("tree", sa.Text(), nullable=False),
        sa.Column("parents", sa.Text(), nullable=False),
        sa.Column("parent_numbers", sa.Text(), nullable=False),
        sa.Column("reach_base", sa.BigInteger(), nullable=True),
        sa.Column("reach", sa.LargeBinary(), nullable=False),
        sa.Column("footers", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f("fk_commits_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_commits")),
        sa.UniqueConstraint("repo_id", "number", name=op.f("uq_commits_repo_id_number")),
    )
    op.create_index(op.f("ix_commits_change_id"), "commits", ["change_id"], unique=False)
    op.create_index(op.f("ix_commits_repo_id_id_number"), "commits", ["repo_id", "id", "number"], unique=False)
    op.create_index(op.f("ix_commits_sha"), "commits", ["sha"], unique=False)
    op.create_table(
        "identities",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("person_name", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repo_id"], ["repositories.id"], name=op.f("fk_identities_repo_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_identities")),
    )
    op.create_index(op.f("ix_identities_address"), "identities", ["address"], unique=False, postgresql_using="hash")
    op.create_index(op.f("ix_identities_person"), "identities", ["person"], unique=False, postgresql_using="hash")
    op.create_index(op.f("ix_identities_repo_id"), "identities", ["repo_id"], unique=False)
    op.create_table(
        "paths",
        sa.Column("id", BigId, autoincrement=False, nullable=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("path", ExactText, nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f("fk_paths_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_paths")),
    )
    op.create_index(op.f("ix_paths_path"), "paths", ["path"], unique=False, postgresql_using="spgist")
    op.create_table(
        "pins",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        sa.Column("secured", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f("fk_pins_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "sha", name=op.f("pk_pins")),
    )
    op.create_table(
        "refs",
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("name", ExactText, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("peeled", sa.Text(), nullable=False),
        sa.Column("peeled_type", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("commit_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repositories.id"], name=op.f("fk_refs_repo_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "name", name=op.f("pk_refs")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "commit_links",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("named_sha", ExactText, nullable=True),
        sa.Column("named_change_id", sa.Text(), nullable=True),
        sa.Column("named_subject", sa.Text(), nullable=True),
        sa.Column("named_id", sa.BigInteger(), nullable=True),
        sa.Column("target_id", sa.BigInteger(), nullable=True),
        sa.Column("matched_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_links_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "position", name=op.f("pk_commit_links")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_commit_links_target_id"), "commit_links", ["target_id"], unique=False)
    op.create_table(
        "commit_people",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("identity_id", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_people_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "role", "identity_id", "source", name=op.f("pk_commit_people")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_commit_people_identity_id_role_commit_id"),
        "commit_people",
        ["identity_id", "role", "commit_id"],
        unique=False,
    )
    op.create_table(
        "commit_reviews",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=True),
        sa.Column("url", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_reviews_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "position", name=op.f("pk_commit_reviews")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_commit_reviews_number"), "commit_reviews", ["number"], unique=False)
    op.create_table(
        "commit_tickets",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("key", ExactText, nullable=False),
        sa.Column("relation", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_tickets_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "key", name=op.f("pk_commit_tickets")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_commit_tickets_key_commit_id"), "commit_tickets", ["key", "commit_id"], unique=False)
    op.create_table(
        "remediation_claims",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("target", ExactText, nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_remediation_claims_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "target", name=op.f("pk_remediation_claims")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "verdicts",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("reasons", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=True),
        sa.Column("merge_outcome", sa.Text(), nullable=True),
        sa.Column("is_provisional", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["commit_id"], ["commits.id"], name=op.f("fk_verdicts_commit_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("commit_id", name=op.f("pk_verdicts")),
    )
    op.create_index(
        "ix_verdicts_provisional",
        "verdicts",
        ["commit_id"],
        unique=False,
        sqlite_where=sa.text("is_provisional = 1"),
        postgresql_where="is_provisional",
    )
    op.create_index(op.f("ix_verdicts_verdict_commit_id"), "verdicts", ["verdict", "commit_id"], unique=False)
    FullTextIndex("commit_words").create_table(op.get_bind())
