"""The GitHub import keeps a queue, the standing of voters and diff hunks. Changes record which data they lack."""

import sqlalchemy as sa
from alembic import op

from revtrail.db.schema import BigId, ExactText

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for name in ("lacks_reviews", "lacks_comments", "lacks_checks"):
        op.add_column("changes", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("change_comments", sa.Column("diff_hunk", sa.Text(), nullable=True))
    op.create_table(
        "github_queue",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("failure_count", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("retry_at", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["change"], ["changes.id"], name=op.f("fk_github_queue_change"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change", name=op.f("pk_github_queue")),
    )
    op.create_table(
        "github_standings",
        sa.Column("change", BigId, autoincrement=False, nullable=False),
        sa.Column("account", ExactText, nullable=False),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["change"], ["changes.id"], name=op.f("fk_github_standings_change"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("change", "account", name=op.f("pk_github_standings")),
    )
    # Gerrit's notices are about comments, and GitHub's only notice was about checks.
    op.execute("UPDATE changes SET lacks_comments = true WHERE notice IS NOT NULL AND source = 'gerrit'")
    op.execute("UPDATE changes SET lacks_checks = true, notice = NULL WHERE notice IS NOT NULL AND source = 'github'")
    # Only the association could give a vote of 2.
    op.execute(
        "INSERT INTO github_standings (change, account, standing) SELECT DISTINCT change, account, 'association' "
        "FROM change_votes WHERE source = 'github' AND value IN (-2, 2)"
    )
    # Fetch every pull request again for its diff hunks, and apply the new rules to the stored approvals.
    op.execute("INSERT INTO github_queue (change) SELECT change FROM github_pulls")
    op.execute(
        "INSERT INTO relink_queue (change) SELECT change FROM github_pulls "
        "WHERE change NOT IN (SELECT change FROM relink_queue)"
    )
