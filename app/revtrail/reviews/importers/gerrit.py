"""Imports the changes of a Gerrit mirror, and determines which of its refs are public."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection, select

from revtrail.db.bulk import insert_rows, reserve_ids, split_into_batches
from revtrail.db.database import Database
from revtrail.git.repository import RawRef
from revtrail.history.commits import get_commit_locations
from revtrail.history.repositories import Repository
from revtrail.history.visibility import hide_private_shas
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.importers.account_names import clear_names_from_changes
from revtrail.reviews.importers.completeness import GERRIT_IMPORT, set_import_finished
from revtrail.reviews.importers.storage import (
    IS_GERRIT,
    build_header_columns,
    delete_checkpoints,
    mark_ids_for_relink,
    mark_voted_changes_for_relink,
    read_checkpoints,
    update_changes,
    write_checkpoints,
)
from revtrail.reviews.models import FIRST_RESERVED_NUMBER, Activity, build_gerrit_key, build_patch_set_ref
from revtrail.reviews.notedb.state import ChangeState
from revtrail.reviews.storage import iter_accounts, replace_imported_activity, to_column_value
from revtrail.reviews.tables import changes, patch_sets

_META_CHECKPOINTS = "meta"
_PRIVATE_CHECKPOINTS = "private"
_META_REF = re.compile(r"refs/changes/[0-9]{2}/([1-9][0-9]{0,7})/meta")


def import_notedb(
    database: Database,
    repo: Repository,
    refs: Iterable[RawRef],
    report_progress: Callable[[int, int], None],
    *,
    force: bool,
) -> list[str]:
    """Import the changes whose meta ref has moved, or all if `force`. Return an error message per malformed change."""
    meta_shas = {match[1]: ref.target for ref in refs if (match := _META_REF.fullmatch(ref.name))}
    with database.open_reader() as connection:
        imported_shas = read_checkpoints(connection, repo.id, _META_CHECKPOINTS)
    for deleted_numbers in split_into_batches(imported_shas.keys() - meta_shas.keys()):
        with database.open_transaction() as connection:
            _hide_changes(connection, repo, [int(number) for number in deleted_numbers])
            delete_checkpoints(connection, repo.id, _META_CHECKPOINTS, deleted_numbers)
    moved_shas = {int(number): sha for number, sha in meta_shas.items() if force or imported_shas.get(number) != sha}
    set_import_finished(database, repo, GERRIT_IMPORT, is_finished=not moved_shas)
    if not moved_shas:
        return []
    # Imported lazily: it loads pydantic, which would slow down the syncs of other repositories.
    from revtrail.reviews.notedb.reader import read_changes

    errors, done_count = [], 0
    for results in read_changes(repo.git, moved_shas):
        with database.open_transaction() as connection:
            _hide_changes(connection, repo, [result.number for result in results if not result.change])
            if public_changes := {result.number: result.change for result in results if result.change}:
                _store_changes(connection, repo, public_changes)
            batch_shas = {str(result.number): result.meta_sha for result in results}
            write_checkpoints(connection, repo.id, _META_CHECKPOINTS, batch_shas)
        errors += [result.error for result in results if result.error]
        done_count += len(results)
        report_progress(done_count, len(moved_shas))
    set_import_finished(database, repo, GERRIT_IMPORT, is_finished=True)
    return errors


def filter_public_refs(connection: Connection, repo: Repository, refs: Iterable[RawRef]) -> list[RawRef]:
    """Return the `refs` that match a patch set of a public change."""
    query = select(changes.c.number, patch_sets.c.number, patch_sets.c.sha).join_from(changes, patch_sets)
    rows = connection.execute(query.where(changes.c.repo_id == repo.id, IS_GERRIT, changes.c.visible))
    shas = {build_patch_set_ref(change, patch_set): sha for change, patch_set, sha in rows}
    return [ref for ref in refs if shas.get(ref.name) == ref.target]


def load_hidden_patch_set_shas(connection: Connection, repo: Repository) -> set[str]:
    """Return the patch set shas of formerly public changes. They must be hidden even if they are pinned."""
    query = select(patch_sets.c.sha).join_from(changes, patch_sets)
    return set(connection.scalars(query.where(changes.c.repo_id == repo.id, IS_GERRIT, ~changes.c.visible)))


def record_private_commits(
    database: Database, repo: Repository, refs: Sequence[RawRef], public: Iterable[RawRef]
) -> None:
    """Record the patch set shas of private changes, to hide their test runs. Nothing else of them is stored."""
    private_prefixes = {ref.name.removesuffix("/meta") for ref in refs if _META_REF.fullmatch(ref.name)}
    private_prefixes -= {ref.name.rpartition("/")[0] for ref in public}
    shas = {ref.target for ref in refs if ref.name.rpartition("/")[0] in private_prefixes and ref.name[-1].isdigit()}
    with database.open_reader() as connection:
        new_shas = shas - read_checkpoints(connection, repo.id, _PRIVATE_CHECKPOINTS).keys()
    if new_shas:
        with database.open_transaction() as connection:
            write_checkpoints(connection, repo.id, _PRIVATE_CHECKPOINTS, dict.fromkeys(new_shas, ""))
            hide_private_shas(connection, repo.id, new_shas - get_commit_locations(connection, repo, new_shas).keys())


def load_private_shas(connection: Connection, repo: Repository) -> set[str]:
    """Return the patch set shas of private changes, except those reachable from a public ref."""
    shas = load_hidden_patch_set_shas(connection, repo)
    shas.update(read_checkpoints(connection, repo.id, _PRIVATE_CHECKPOINTS))
    return shas - get_commit_locations(connection, repo, shas).keys()


def _hide_changes(connection: Connection, repo: Repository, numbers: Collection[int]) -> None:
    """Hide the changes `numbers`. A mirror loses a private change's refs, so a missing change counts as private."""
    key_filter = changes.c.key.in_([build_gerrit_key(number) for number in numbers])
    statement = changes.update().where(changes.c.repo_id == repo.id, key_filter, changes.c.visible)
    if ids := list(connection.scalars(statement.values(visible=False).returning(changes.c.id))):
        replace_imported_activity(connection, dict.fromkeys(ids, Activity()))
        clear_names_from_changes(connection, repo, ids)
        mark_ids_for_relink(connection, ids)


def _store_changes(connection: Connection, repo: Repository, public_changes: Mapping[int, ChangeState]) -> None:
    rows = {
        number: {
            **build_header_columns(change.header),
            "key": build_gerrit_key(number),
            "patch_set": max(
                patch_set.number for patch_set in change.activity.patch_sets if patch_set.sha == change.header.sha
            ),
        }
        for number, change in public_changes.items()
    }
    ids = _reserve_change_numbers(connection, repo, public_changes)
    update_changes(connection, {ids[number]: rows[number] for number in ids})
    if new_numbers := [number for number in public_changes if number not in ids]:
        ids.update(zip(new_numbers, reserve_ids(connection, "changes", len(new_numbers)), strict=True))
        new_rows = [{**rows[number], "id": ids[number], "repo_id": repo.id, "number": number} for number in new_numbers]
        connection.execute(changes.insert(), new_rows)

    occurrences = (
        (account, ids[number])
        for number, change in public_changes.items()
        for account in (change.header.owner, change.header.submitter, *iter_accounts(change.activity))
        if account
    )
    mark_voted_changes_for_relink(connection, repo.id, upsert_accounts(connection, repo.id, occurrences))
    connection.execute(patch_sets.delete().where(patch_sets.c.change.in_(ids.values())))
    patch_set_rows = [
        (ids[number], item.number, item.sha, item.time, to_column_value(item.uploader), item.description, None)
        for number, change in public_changes.items()
        for item in change.activity.patch_sets
    ]
    insert_rows(connection, patch_sets, patch_set_rows)
    replace_imported_activity(connection, {ids[number]: change.activity for number, change in public_changes.items()})
    mark_ids_for_relink(connection, ids.values())


def _reserve_change_numbers(
    connection: Connection, repo: Repository, public_changes: Mapping[int, ChangeState]
) -> dict[int, int]:
    """Return the existing row ids of `public_changes` by number, including rows created from a Reviewed-on link.

    An unrelated change that has one of these numbers is renumbered.
    """
    query = select(*changes.c["id", "number", "key", "change_id", "sha"]).filter_by(repo_id=repo.id)
    ids = {}
    for row in connection.execute(query.where(changes.c.number.in_(public_changes))).all():
        header = public_changes[row.number].header
        if row.key == build_gerrit_key(row.number) or row.change_id == header.change_id or row.sha == header.sha:
            ids[row.number] = row.id
        else:  # The link was to a change with this number on another server.
            connection.execute(changes.update().filter_by(id=row.id), {"number": FIRST_RESERVED_NUMBER + row.id})
    return ids
