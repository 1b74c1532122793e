"""Mappings are original data, and inferences are derived. Both reference commits by sha, to outlive a reindex."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from revtrail.db.schema import ExactText, metadata
from revtrail.history.tables import build_repo_column

snapshot_mappings = Table(
    "snapshot_mappings",
    metadata,
    # The repository of the development commit. The snapshot itself may be only in a fork of it.
    build_repo_column(primary_key=True),
    Column("snapshot", ExactText, primary_key=True),
    Column("name", Text, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("mapped_by", Text, nullable=False),
    Column("mapped_at", BigInteger, nullable=False),
)

# Removed and replaced mappings, kept because past audits used them.
snapshot_mapping_history = Table(
    "snapshot_mapping_history",
    metadata,
    Column("id", Integer, primary_key=True),
    build_repo_column(),
    Column("snapshot", ExactText, nullable=False),
    Column("name", Text, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("mapped_by", Text, nullable=False),
    Column("mapped_at", BigInteger, nullable=False),
    Column("ended_by", Text, nullable=False),
    Column("ended_at", BigInteger, nullable=False),
    Index(None, "repo_id"),
)

# What the files of a snapshot show about its contents.
snapshot_inferences = Table(
    "snapshot_inferences",
    metadata,
    build_repo_column(primary_key=True),
    Column("snapshot", ExactText, primary_key=True),
    # The inference is repeated only if this changes.
    Column("input_digest", Text, nullable=False),
    # Null if no tree of the tracked branch is similar enough.
    Column("base", ExactText),
    # The files of the closest commit, and how many of them are identical in the snapshot.
    Column("file_count", Integer, nullable=False),
    Column("same_file_count", Integer, nullable=False),
    # Lists of shas.
    Column("backports", JSON, nullable=False),
    Column("omissions", JSON, nullable=False),
    # A blob that the comparison needed and the clone lacks.
    Column("missing_blob", Text),
)

# The commits of release branches, and the commit of the tracked branch that each is a copy of.
release_branch_commits = Table(
    "release_branch_commits",
    metadata,
    build_repo_column(primary_key=True),
    Column("sha", ExactText, primary_key=True),
    Column("original", ExactText),
    Column("matched_by", Text),
    # The tip of the tracked branch when it was last searched, or `merged` once that branch has merged the commit.
    Column("searched_tip", Text, nullable=False),
)
