"""Derived data about the unmerged changes. Each sync updates it."""

from sqlalchemy import JSON, Column, Table, Text

from revtrail.db.schema import ExactText, metadata
from revtrail.history.tables import build_repo_column
from revtrail.reviews.tables import build_change_column

change_analyses = Table(
    "change_analyses",
    metadata,
    build_change_column(primary_key=True),
    build_repo_column(),
    # The commit of the analysed patch set.
    Column("sha", ExactText, nullable=False),
    # A digest of all inputs of `analysis` and `edited_lines`.
    Column("input_digest", Text, nullable=False),
    # A `ChangeAnalysis`.
    Column("analysis", JSON, nullable=False),
    # `EditedLines`, numbered as in the tip of the target branch.
    Column("edited_lines", JSON, nullable=False),
    # An `Overlap` for each other analysed change that has one, by change id.
    Column("change_overlaps", JSON, nullable=False),
)
