"""A change's diffstat includes its files. The stored diffstats are derived data, which the server computes again."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.execute("DELETE FROM change_diffstats")
    op.add_column("change_diffstats", sa.Column("files", sa.LargeBinary(), nullable=True))
