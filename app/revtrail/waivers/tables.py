"""Waivers. They are not derived from the index: they reference commits by repository and sha, and are never deleted."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from revtrail.db.schema import metadata
from revtrail.history.tables import build_repo_column

waivers = Table(
    "waivers",
    metadata,
    Column("id", Integer, primary_key=True),
    build_repo_column(),
    # The commit or range as it was typed.
    Column("target", Text, nullable=False),
    Column("tips", JSON, nullable=False),
    # Null for a single commit. Otherwise the waiver covers commits reachable from `tips` but not from these shas.
    Column("excluded", JSON(none_as_null=True)),
    # The shas that it covers beyond those, and those that it leaves out: the backports and omissions of a release.
    Column("added", JSON, nullable=False, server_default="[]"),
    Column("removed", JSON, nullable=False, server_default="[]"),
    Column("kinds", JSON, nullable=False),
    # For each kind that an upload can cause, the shas that had it. Other kinds cover the whole range.
    Column("shas_by_kind", JSON, nullable=False, server_default="{}"),
    Column("reason", Text, nullable=False),
    Column("waived_by", Text, nullable=False),
    Column("waived_at", BigInteger, nullable=False),
    Column("withdrawn_by", Text),
    Column("withdrawn_at", BigInteger),
    Index(None, "repo_id"),
    sqlite_autoincrement=True,
)
