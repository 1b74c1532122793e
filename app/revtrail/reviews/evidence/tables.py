"""Both tables are derived."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, Table, Text

from revtrail.db.schema import ExactText, metadata
from revtrail.history.tables import build_commit_column, build_repo_column

# A `MergeEvidence` for each commit that was merged through a pull request, so that a log needs one lookup by id.
commit_merges = Table(
    "commit_merges",
    metadata,
    build_commit_column(primary_key=True),
    Column("pull_number", Integer, nullable=False),
    Column("head_sha", ExactText, nullable=False),
    Column("reviewed_sha", ExactText, nullable=False),
    Column("matched_by", Text, nullable=False),
    Column("differs", Boolean),
    Column("merged_by", Text),
    Column("is_merged_by_other", Boolean, nullable=False),
    Column("pull_reviews", Text, nullable=False),
)

# The half-open ranges of author times that a source of reviews covers. See `coverage.py`.
review_coverage = Table(
    "review_coverage",
    metadata,
    build_repo_column(primary_key=True),
    Column("start_time", BigInteger, primary_key=True),
    Column("stop_time", BigInteger, nullable=False),
)
