"""Names for Gerrit accounts, which a mirror identifies only by id: inferred, or supplied by the operator."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.errors import InvalidInputError
from revtrail.history.columns import COMMIT
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository
from revtrail.reviews.accounts import (
    apply_supplied_name,
    find_accounts,
    get_account_handle,
    load_accounts,
    write_accounts,
)
from revtrail.reviews.importers.storage import IS_GERRIT, mark_voted_changes_for_relink
from revtrail.reviews.models import Account, NameOrigin
from revtrail.reviews.notedb.updates import build_gerrit_account
from revtrail.reviews.tables import account_name_overrides, accounts, changes, patch_sets, relink_queue

_COLUMNS = ["account", "name", "email"]
_DELIMITERS = ",;\t|"
_HANDLE = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}(?:\[bot\])?")
_EMAIL = re.compile(r"[^@\s<>]+@[^@\s<>]+")

# Commits that were made in the web interface have the server as their committer.
_SERVER_NAME = "Gerrit Code Review"


class SuppliedName(NamedTuple):
    # A Gerrit account's id, or a GitHub login.
    handle: str
    name: str
    email: str | None


def parse_names_csv(text: str) -> list[SuppliedName]:
    """Parse CSV that has the columns account, name and email, in any order. Other columns are ignored."""
    # The delimiter is the one that splits a line into the column names.
    for delimiter in _DELIMITERS:
        if (names := _read_table(text, delimiter)) is not None:
            return names
    raise InvalidInputError(
        "The file has no line that names its columns. It must have account, name and email, "
        "separated by commas, semicolons, tabs or vertical bars."
    )


def _read_table(text: str, delimiter: str) -> list[SuppliedName] | None:
    """Return the rows of `text`, or None if no line is a header with `delimiter`."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    names_by_handle: dict[str, SuppliedName] = {}
    try:
        headings = ([cell.strip().lower() for cell in row] for row in rows)
        if not (header := next((row for row in headings if set(_COLUMNS) <= set(row)), None)):
            return None
        for row in rows:
            if any(cell.strip() for cell in row):
                name = _read_row(header, row, rows.line_num)
                if names_by_handle.setdefault(name.handle, name) != name:
                    raise InvalidInputError(f"Line {rows.line_num} gives account {name.handle} a second name.")
    except csv.Error as error:
        raise InvalidInputError(f"Line {rows.line_num} is not CSV: {error}.") from None
    return list(names_by_handle.values())


def _read_row(header: list[str], row: list[str], line: int) -> SuppliedName:
    cells = dict(zip(header, row, strict=False))
    handle, name, email = (cells.get(column, "").strip() for column in _COLUMNS)
    if any(cell.strip() for cell in row[len(header) :]):
        problem = "has more cells than the header; put a name that contains the delimiter in quotes"
    elif not handle:
        problem = "has an empty account cell; enter a Gerrit account id or GitHub login, or delete the line"
    elif not _HANDLE.fullmatch(handle.lower()):
        problem = f"has {handle!r} in its account column, which is not a Gerrit account id or GitHub login"
    elif not name:
        problem = f"has an empty name cell for account {handle}; enter the name, or delete the line"
    elif control_character := re.search(r"[\x00-\x1f]", name + email):
        problem = f"has the control character {control_character[0]!r} in its name or email"
    elif email and not _EMAIL.fullmatch(email):
        problem = f"has {email!r} in its email column, which is not a valid email"
    else:
        return SuppliedName(handle.lower(), " ".join(unicodedata.normalize("NFC", name).split()), email.lower() or None)
    raise InvalidInputError(f"Line {line} {problem}.")


def save_supplied_names(connection: Connection, repo: Repository, names: list[SuppliedName]) -> int:
    """Store `names`, which also apply to accounts imported later. Return the number of existing accounts renamed."""
    if not names:
        return 0
    upsert_rows(connection, account_name_overrides, [{"repo_id": repo.id, **name._asdict()} for name in names])
    by_handle = {name.handle: name for name in names}
    renamed = [
        apply_supplied_name(account, name.name, name.email)
        for account in find_accounts(connection, accounts.c.repo_id == repo.id)
        if (name := by_handle.get(get_account_handle(account) or ""))
    ]
    _rename_accounts(connection, repo, renamed)
    return len(renamed)


def infer_names(connection: Connection, repo: Repository) -> None:
    """Name each owner of a change pending relink after the most frequent committer of their first patch sets."""
    is_pending_relink = changes.c.id.in_(select(relink_queue.c.change))
    owners = connection.scalars(
        select(changes.c.owner).where(is_pending_relink, changes.c.repo_id == repo.id, IS_GERRIT)
    )
    unnamed = {
        key: account
        for key, account in load_accounts(connection, repo.id, owners).items()
        if account.name_origin in (NameOrigin.NONE, NameOrigin.INFERRED)
    }
    committers = _count_committers(connection, repo, unnamed)
    inferred = (_infer_name(account, committers[key]) for key, account in unnamed.items())
    renamed = [new for new in inferred if (new.name, new.email) != (unnamed[new.key].name, unnamed[new.key].email)]
    _rename_accounts(connection, repo, renamed)


def _count_committers(
    connection: Connection, repo: Repository, keys: Collection[str]
) -> dict[str, Counter[tuple[str, str]]]:
    first_commits = (
        select_commits([repo], patch_sets.c.uploader, COMMIT.committer_name, COMMIT.committer_email, by_key=True)
        .join(patch_sets, patch_sets.c.sha == COMMIT.sha)
        .join(changes, changes.c.id == patch_sets.c.change)
        .where(changes.c.repo_id == repo.id, IS_GERRIT, changes.c.visible, patch_sets.c.number == 1)
        .where(COMMIT.committer_name != _SERVER_NAME)
        # Of equally frequent identity variants, the latest wins.
        .order_by(patch_sets.c.time.desc())
    )
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for batch in split_into_batches(keys):
        for key, name, email in connection.execute(first_commits.where(patch_sets.c.uploader.in_(batch))):
            counts[key][name, email.lower()] += 1
    return counts


def _infer_name(account: Account, committers: Counter[tuple[str, str]]) -> Account:
    if not committers:
        return _build_unnamed_account(account)
    [((name, email), _)] = committers.most_common(1)
    return replace(account, name=name or email, email=email or None, name_origin=NameOrigin.INFERRED)


def clear_names_from_changes(connection: Connection, repo: Repository, hidden_changes: Collection[int]) -> None:
    named_accounts = find_accounts(connection, accounts.c.repo_id == repo.id, accounts.c.named_by.in_(hidden_changes))
    _rename_accounts(connection, repo, [_build_unnamed_account(account) for account in named_accounts])


def _build_unnamed_account(account: Account) -> Account:
    return build_gerrit_account(account.number, account.key.partition("@")[2])


def _rename_accounts(connection: Connection, repo: Repository, renamed: Collection[Account]) -> None:
    write_accounts(connection, repo.id, ((account, None) for account in renamed))
    mark_voted_changes_for_relink(connection, repo.id, (account.key for account in renamed))
