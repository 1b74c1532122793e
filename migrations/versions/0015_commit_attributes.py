"""The index stores the type, scopes and breaking flag of conventional commits."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ExactText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "commit_attributes",
        sa.Column("commit_id", BigId, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", ExactText, nullable=False),
        sa.ForeignKeyConstraint(
            ["commit_id"], ["commits.id"], name=op.f("fk_commit_attributes_commit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("commit_id", "name", "value", name=op.f("pk_commit_attributes")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_commit_attributes_name_value_commit_id"), "commit_attributes", ["name", "value", "commit_id"]
    )
