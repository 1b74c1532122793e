"""Verdicts, which are derived from the commits, the policy and the .mailmap."""

from sqlalchemy import Boolean, Column, Index, Table, Text

from revtrail.db.schema import ExactText, metadata
from revtrail.history.tables import build_commit_column

verdicts = Table(
    "verdicts",
    metadata,
    build_commit_column(primary_key=True),
    Column("verdict", Text, nullable=False),
    Column("reasons", Text, nullable=False),
    Column("line", Text),
    # The result of repeating the merge, if the policy required it.
    Column("merge_outcome", Text),
    # A bot's commit or a remediated one, whose verdict can change when a ref moves.
    Column("is_provisional", Boolean, nullable=False),
    Index(None, "verdict", "commit_id"),
)
Index(
    "ix_verdicts_provisional",
    verdicts.c.commit_id,
    sqlite_where=verdicts.c.is_provisional == True,  # noqa: E712
    postgresql_where=verdicts.c.is_provisional,
)

# Commits with a line that claims to remediate `target`, whether or not the claim is valid.
remediation_claims = Table(
    "remediation_claims",
    metadata,
    build_commit_column(primary_key=True),
    Column("target", ExactText, primary_key=True),
    sqlite_with_rowid=False,
)
