"""A waiver records the commits by which its range differs from git's, such as a release's backports."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    for name in ("added", "removed"):
        op.add_column("waivers", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
