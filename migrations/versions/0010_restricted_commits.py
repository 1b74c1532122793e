"""Pins get a reason, and the commits that only a pin reaches become restricted to maintainers."""

import struct
from collections.abc import Iterator
from itertools import batched
from typing import Any

import sqlalchemy as sa
from alembic import op

from revtrail.db.schema import BigId, ExactText

revision = "0010"
down_revision = "0009"

# The (repo_id, sha) pairs that the records of each table name.
_RECORD_QUERIES = [
    *(
        f"SELECT c.repo_id, t.sha FROM {table} t JOIN changes c ON c.id = t.change WHERE t.source = 'local'"
        for table in ("change_votes", "change_messages", "change_comments", "change_checks")
    ),
    "SELECT c.repo_id, t.sha FROM patch_sets t JOIN changes c ON c.id = t.change WHERE c.key LIKE 'pull:%'",
    *(
        f"SELECT p.repo_id, p.sha FROM pins p JOIN {table} t ON p.sha IN (t.sha, t.snapshot)"
        for table in ("snapshot_mappings", "former_mappings")
    ),
]
_IS_PUBLISHED = "c.repo_id = r.id AND c.number BETWEEN r.first_number AND r.last_number"


def upgrade() -> None:
    for column in (
        sa.Column("restricted_count", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("has_released_pins", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("deleted_branch", sa.Text()),
        sa.Column("lost_dco_starts", sa.JSON(), nullable=False, server_default="[]"),
    ):
        op.add_column("repositories", column)
    op.execute("UPDATE repositories SET has_released_pins = true")
    _create_sha_table("hidden_shas", [], sa.Column("is_private", sa.Boolean(), nullable=False))
    op.create_table(
        "restricted_commits",
        sa.Column("commit_id", BigId, nullable=False, autoincrement=False),
        sa.Column("repo_id", sa.Integer(), nullable=False),
        _build_foreign_key("restricted_commits", "commit_id", "commits"),
        _build_foreign_key("restricted_commits", "repo_id", "repositories"),
        sa.PrimaryKeyConstraint("commit_id", name=op.f("pk_restricted_commits")),
    )
    connection = op.get_bind()
    for repo_id in connection.scalars(sa.text("SELECT DISTINCT repo_id FROM pins")).all():
        _restrict_commits(connection, repo_id)
    _hide_private_shas()
    rows = list(_build_pin_rows(connection))
    op.drop_table("pins")
    pins = _create_sha_table(
        "pins",
        ["reason"],
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("secured", sa.Boolean(), nullable=False),
    )
    op.bulk_insert(pins, rows)


def _build_foreign_key(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def _create_sha_table(name: str, extra_keys: list[str], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("repo_id", sa.Integer(), nullable=False),
        sa.Column("sha", ExactText, nullable=False),
        *columns,
        _build_foreign_key(name, "repo_id", "repositories"),
        sa.PrimaryKeyConstraint("repo_id", "sha", *extra_keys, name=op.f(f"pk_{name}")),
    )


def _build_pin_rows(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """Yield a pin for each reason that still applies. A pin whose runs were all deleted has none."""

    def select_keys(query: str) -> set[tuple[int, str]]:
        return {(repo_id, sha) for repo_id, sha in connection.execute(sa.text(query))}

    records = select_keys(" UNION ".join(_RECORD_QUERIES))
    waivers = sa.text("SELECT repo_id, tips, excluded FROM waivers").columns(tips=sa.JSON, excluded=sa.JSON)
    records |= {(row.repo_id, sha) for row in connection.execute(waivers) for sha in row.tips + (row.excluded or [])}
    runs = select_keys("SELECT repo_id, sha FROM runs")
    repos = connection.execute(sa.text("SELECT id, settings FROM repositories").columns(settings=sa.JSON))
    starts = {(repo.id, sha) for repo in repos for sha in repo.settings["dco"].get("since", [])}
    secured = select_keys("SELECT repo_id, sha FROM pins WHERE secured")
    for reason, keys in (("record", records), ("run", runs), ("policy", starts)):
        for repo_id, sha in keys:
            yield {"repo_id": repo_id, "sha": sha, "reason": reason, "secured": (repo_id, sha) in secured}


def _restrict_commits(connection: sa.Connection, repo_id: int) -> None:
    """Restrict the indexed commits that no ref and no patch set of a pull request reaches."""
    parameters = {"repo_id": repo_id}
    public_reaches = sa.text(f"""
        SELECT c.reach, base.reach FROM repositories r JOIN commits c ON {_IS_PUBLISHED}
        LEFT JOIN commits base ON base.id = c.reach_base
        WHERE r.id = :repo_id AND c.sha IN (
            SELECT peeled FROM refs WHERE repo_id = :repo_id
            UNION SELECT p.sha FROM patch_sets p JOIN changes ch ON ch.id = p.change
            JOIN refs ON refs.repo_id = ch.repo_id AND refs.name IN (
                'refs/pull/' || substr(ch.key, 6) || '/head', 'refs/merge-requests/' || substr(ch.key, 6) || '/head')
            WHERE ch.repo_id = :repo_id AND ch.key LIKE 'pull:%')
    """)
    intervals: set[tuple[int, ...]] = set()
    for row in connection.execute(public_reaches, parameters):
        for packed in filter(None, row):
            intervals.update(batched(struct.unpack(f"<{len(packed) // 4}I", packed), 2, strict=True))
    public_numbers: set[int] = set()
    covered_until = 0
    for start, stop in sorted(intervals):
        public_numbers.update(range(max(start, covered_until), stop))
        covered_until = max(covered_until, stop)
    indexed = sa.text(
        f"SELECT c.id, c.number, c.sha FROM repositories r JOIN commits c ON {_IS_PUBLISHED} WHERE r.id = :repo_id"
    )
    rows = [
        {"repo_id": repo_id, "commit_id": commit_id, "sha": sha}
        for commit_id, number, sha in connection.execute(indexed, parameters)
        if number not in public_numbers
    ]
    if rows:
        connection.execute(sa.text("INSERT INTO restricted_commits VALUES (:commit_id, :repo_id)"), rows)
        connection.execute(sa.text("INSERT INTO hidden_shas VALUES (:repo_id, :sha, false)"), rows)
        update = sa.text("""
            UPDATE repositories SET restricted_count = :count, commit_count = commit_count - :count WHERE id = :repo_id
        """)
        connection.execute(update, {**parameters, "count": len(rows)})


def _hide_private_shas() -> None:
    op.execute(f"""
        INSERT INTO hidden_shas SELECT repo_id, sha, true FROM (
            SELECT repo_id, substr(name, 9) AS sha FROM review_marks WHERE name LIKE 'private:%'
            UNION SELECT ch.repo_id, p.sha FROM patch_sets p JOIN changes ch ON ch.id = p.change
            WHERE ch.key LIKE 'gerrit:%' AND NOT ch.visible
        ) AS private WHERE NOT EXISTS (
            SELECT 1 FROM repositories r JOIN commits c ON {_IS_PUBLISHED}
            WHERE r.id = private.repo_id AND c.sha = private.sha)
    """)
