"""Writes the rows of imported changes, marks changes for relinking, and stores import checkpoints."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Select, bindparam, case, select

from revtrail.db.bulk import build_upsert, insert_rows, split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.db.schema import build_range_filter
from revtrail.history.visibility import disable_index
from revtrail.reviews.models import ChangeHeader
from revtrail.reviews.storage import to_column_value
from revtrail.reviews.tables import changes, checkpoints, relink_queue, votes


def _get_kind_bounds(kind: str) -> tuple[str, str]:
    return f"{kind}:", f"{kind};"


def build_kind_filter(column: ColumnElement[str], kind: str) -> ColumnElement[bool]:
    """Build a filter for the values of `column` that start with `kind` and a colon."""
    return build_range_filter(column, *_get_kind_bounds(kind))


IS_GERRIT = build_kind_filter(changes.c.key, "gerrit")
IS_PULL = build_kind_filter(changes.c.key, "pull")
_HEADER_FIELDS = [field.name for field in fields(ChangeHeader)]


def build_header_columns(header: ChangeHeader) -> dict[str, Any]:
    columns = {name: to_column_value(getattr(header, name)) for name in _HEADER_FIELDS}
    return {**columns, "hashtags": to_column_value("\n".join(header.hashtags)), "visible": True}


def update_changes(connection: Connection, rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Update changes from `rows`, keyed by id. `updated` is never set to before the latest local activity."""
    imported = bindparam("imported", type_=BigInteger)
    latest = case((changes.c.locally_updated > imported, changes.c.locally_updated), else_=imported)
    statement = changes.update().where(changes.c.id == bindparam("change")).values(updated=latest)
    parameters = [
        {"change": change, **{"imported" if name == "updated" else name: value for name, value in row.items()}}
        for change, row in rows.items()
    ]
    if parameters:
        connection.execute(statement, parameters)


def select_unlinked_changes(repo_id: int | ColumnElement[int]) -> Select[int]:
    """Select the ids of the changes that are marked for relinking."""
    in_repo = disable_index(changes.c.repo_id) == repo_id
    return select(changes.c.id).where(changes.c.id.in_(select(relink_queue)), in_repo)


def mark_for_relink(connection: Connection, repo_id: int, *conditions: ColumnElement[bool]) -> None:
    """Mark the imported changes that match `conditions` to be linked to their commits again."""
    for kind in (IS_GERRIT, IS_PULL):
        query = select(changes.c.id).where(changes.c.repo_id == repo_id, kind, *conditions)
        insert = build_upsert(connection, relink_queue).from_select(["change"], query)
        connection.execute(insert.on_conflict_do_nothing())


def mark_ids_for_relink(connection: Connection, ids: Iterable[int]) -> None:
    if rows := [{"change": change} for change in ids]:
        connection.execute(build_upsert(connection, relink_queue).on_conflict_do_nothing(), rows)


def mark_voted_changes_for_relink(connection: Connection, repo_id: int, account_keys: Iterable[str]) -> None:
    """Mark the changes that renamed accounts voted on, as commits store their reviewers' names."""
    for batch in split_into_batches(account_keys):
        mark_for_relink(connection, repo_id, changes.c.id.in_(select(votes.c.change).where(votes.c.account.in_(batch))))


_CHECKPOINTS = PreparedQuery(
    select(*checkpoints.c["name", "value"]).where(
        checkpoints.c.repo_id == bindparam("repo_id"),
        build_range_filter(checkpoints.c.name, bindparam("first"), bindparam("stop")),
    )
)


def read_checkpoints(connection: Connection, repo_id: int, kind: str) -> dict[str, str]:
    first, stop = _get_kind_bounds(kind)
    rows = _CHECKPOINTS.fetch_rows(connection, {"repo_id": repo_id, "first": first, "stop": stop})
    return {name.removeprefix(first): value for name, value in rows}


def write_checkpoints(connection: Connection, repo_id: int, kind: str, values: Mapping[str, object]) -> None:
    delete_checkpoints(connection, repo_id, kind, values)
    insert_rows(connection, checkpoints, [(repo_id, f"{kind}:{name}", str(value)) for name, value in values.items()])


def delete_checkpoints(connection: Connection, repo_id: int, kind: str, names: Iterable[str]) -> None:
    for batch in split_into_batches(f"{kind}:{name}" for name in names):
        connection.execute(checkpoints.delete().where(checkpoints.c.repo_id == repo_id, checkpoints.c.name.in_(batch)))
