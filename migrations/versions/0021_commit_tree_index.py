"""An index that finds the commits of a tree, for which its test runs count."""

from alembic import op

from revtrail.db.schema import ExactText

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    # PostgreSQL uses an index only for comparisons in its own collation.
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("commits", "tree", type_=ExactText)
    op.create_index(op.f("ix_commits_tree"), "commits", ["tree"])
