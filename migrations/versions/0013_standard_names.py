"""Renames tables and columns to standard vocabulary. No value changes."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_TABLES = {
    "commit_tallies": "commit_counts",
    "former_mappings": "snapshot_mapping_history",
    "person_tallies": "person_counts",
    "review_marks": "import_checkpoints",
    "supplied_names": "account_name_overrides",
    "sync_turns": "sync_queue",
    "tally_blocks": "aggregate_blocks",
    "untied_changes": "relink_queue",
}
_COLUMNS = [
    ("change_commits", "landed", "is_merged"),
    ("github_pulls", "ask_again", "refresh_at"),
    ("identities", "address", "email_key"),
    ("pins", "secured", "is_stored"),
    ("repositories", "indexed_with", "index_digest"),
    ("repositories", "judged_with", "policy_digest"),
    ("runs", "whole", "is_complete"),
    ("sign_in_attempts", "tries", "attempt_count"),
    ("sync_queue", "requested", "request_count"),
    ("sync_queue", "served", "served_count"),
]


def upgrade() -> None:
    op.drop_index("ix_former_mappings_repo_id")
    op.drop_index("ix_identities_address")
    for old_name, new_name in _TABLES.items():
        op.rename_table(old_name, new_name)
        _rename_constraints(old_name, new_name)
    for table, old_name, new_name in _COLUMNS:
        op.alter_column(table, old_name, new_column_name=new_name)
    op.create_index(op.f("ix_snapshot_mapping_history_repo_id"), "snapshot_mapping_history", ["repo_id"])
    op.create_index(op.f("ix_identities_email_key"), "identities", ["email_key"], postgresql_using="hash")


def _rename_constraints(old_table: str, new_table: str) -> None:
    """Rename the primary and foreign keys of a renamed table. SQLite cannot, and never refers to them by name."""
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        return
    inspector = sa.inspect(connection)
    foreign_keys = [str(key["name"]) for key in inspector.get_foreign_keys(new_table)]
    for name in (f"pk_{old_table}", *foreign_keys):
        op.execute(f"ALTER TABLE {new_table} RENAME CONSTRAINT {name} TO {name.replace(old_table, new_table)}")
