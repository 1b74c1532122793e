"""Stores the review activity of changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from sqlalchemy import Connection, Table, bindparam, case, select

from revtrail.db.bulk import build_upsert, upsert_rows
from revtrail.errors import NotFoundError
from revtrail.history.pins import pin_commits
from revtrail.reviews import tables
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.models import Account, Activity, Change, Comment, CommentRange, Source
from revtrail.reviews.tables import change_words, changes
from revtrail.reviews.threads import build_threads

_ACTIVITY_TABLES = (tables.votes, tables.reviewers, tables.messages, tables.comments, tables.checks)
_PLACEHOLDER_ACCOUNT = Account("", "")


def add_local_activity(connection: Connection, change: Change, activity: Activity, time: int) -> None:
    """Store a local user's `activity`. A vote or reviewer replaces the previous one; a vote of 0 deletes it.

    `activity.patch_sets` must be those of `change`: they map patch set numbers to shas.
    """
    # The update also serializes concurrent writers to the change on PostgreSQL.
    update = changes.update().filter_by(id=change.id, visible=True)
    latest = case((changes.c.updated > time, changes.c.updated), else_=time)
    if not connection.execute(update.values(updated=latest, locally_updated=time)).rowcount:
        raise NotFoundError(f"There is no change {change.url_name}.")
    local_accounts = ((account, None) for account in iter_accounts(activity) if account.user_id)
    upsert_accounts(connection, change.repo_id, local_accounts)
    rows = _build_rows(change.id, activity)
    _write_rows(connection, rows)
    connection.execute(tables.votes.delete().filter_by(change=change.id, value=0))
    shas = {row["sha"] for table_rows in rows.values() for row in table_rows if "sha" in row}
    pin_commits(connection, change.repo_id, shas)
    update_activity_summary(connection, [change.id])
    if activity.votes:  # Relinking records the approvals on the commits.
        statement = build_upsert(connection, tables.relink_queue).on_conflict_do_nothing()
        connection.execute(statement, {"change": change.id})


def replace_imported_activity(
    connection: Connection, activities: Mapping[int, Activity], target_tables: Sequence[Table] = _ACTIVITY_TABLES
) -> None:
    """Replace the imported activity of changes, keyed by id. The caller stores the accounts and the patch sets."""
    for table in target_tables:
        connection.execute(table.delete().where(table.c.change.in_(activities), table.c.source != Source.LOCAL.value))
    rows_per_change = [_build_rows(change, activity) for change, activity in activities.items()]
    rows_by_table = {table: [row for rows in rows_per_change for row in rows[table]] for table in target_tables}
    _write_rows(connection, rows_by_table)
    update_activity_summary(connection, list(activities))


def iter_accounts(activity: Activity) -> Iterator[Account]:
    accounts = (
        *(patch_set.uploader for patch_set in activity.patch_sets),
        *(vote.account for vote in activity.votes),
        *(account for message in activity.messages for account in (message.author, message.real_author)),
        *(comment.author for comment in activity.comments),
        *(account for reviewer in activity.reviewers for account in (reviewer.account, reviewer.set_by)),
    )
    return filter(None, accounts)


def to_column_value(value: object) -> object:
    """Convert a model field to its column value."""
    if isinstance(value, Account):
        return value.key
    if isinstance(value, CommentRange):
        return " ".join(map(str, astuple(value)))
    # JSON can contain NUL, but PostgreSQL's text type cannot.
    return str(value).replace("\0", "\ufffd") if isinstance(value, str) else value


def _build_rows(change: int, activity: Activity) -> dict[Table, list[dict[str, Any]]]:
    shas = {patch_set.number: patch_set.sha for patch_set in activity.patch_sets}

    def build_row(table: Table, model: Any, **overrides: object) -> dict[str, Any]:
        values = {name: to_column_value(getattr(model, name)) for name in model.__slots__ if name in table.c}
        if "sha" in table.c:
            values["sha"] = shas[model.patch_set]
        return {"change": change, **values, **overrides}

    # Activity is stored by sha. If two patch sets have the same commit, only the later one's votes are stored.
    latest = {sha: number for number, sha in shas.items()}
    return {
        tables.votes: [build_row(tables.votes, vote) for vote in activity.votes if vote.patch_set in latest.values()],
        tables.reviewers: [build_row(tables.reviewers, reviewer) for reviewer in activity.reviewers],
        tables.messages: [build_row(tables.messages, message) for message in activity.messages],
        tables.comments: [build_row(tables.comments, comment) for comment in activity.comments],
        tables.checks: [build_row(tables.checks, check, source=Source.GITHUB.value) for check in activity.checks],
    }


def _write_rows(connection: Connection, rows: Mapping[Table, Sequence[dict[str, Any]]]) -> None:
    for table, table_rows in rows.items():
        if "serial" not in table.c:
            upsert_rows(connection, table, table_rows)
        elif table_rows:
            connection.execute(table.insert(), table_rows)


def update_activity_summary(connection: Connection, ids: Sequence[int]) -> None:
    """Update the comment counts and the full-text index of the changes `ids`."""
    texts: dict[int, list[str]] = {change: [] for change in ids}
    comments: dict[int, list[Comment]] = {change: [] for change in ids}
    columns = tables.messages.c
    for change, text in connection.execute(select(columns.change, columns.text).where(columns.change.in_(ids))):
        texts[change].append(text)
    columns = tables.comments.c
    query = select(*columns["change", "id", "time", "text", "source", "parent_id", "unresolved"])
    query = query.where(columns.change.in_(ids)).order_by(columns.serial)
    for change, comment_id, time, text, source, parent_id, unresolved in connection.execute(query):
        texts[change].append(text)
        comments[change].append(
            Comment(comment_id, 0, _PLACEHOLDER_ACCOUNT, time, text, source, parent_id=parent_id, unresolved=unresolved)
        )
    counts = [
        {
            "change": change,
            "comment_count": len(items),
            "unresolved_count": sum(thread.unresolved for thread in build_threads(items)),
        }
        for change, items in comments.items()
    ]
    connection.execute(changes.update().where(changes.c.id == bindparam("change")), counts)
    change_words.remove_texts(connection, ids)
    change_words.add_texts(connection, ((change, "\n".join(items)) for change, items in texts.items() if items))
