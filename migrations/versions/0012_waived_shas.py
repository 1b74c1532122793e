"""A waiver records the commits whose failed or incomplete runs it accepts. Existing waivers keep their coverage."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("waivers", sa.Column("shas_by_kind", sa.JSON(), nullable=False, server_default="{}"))
