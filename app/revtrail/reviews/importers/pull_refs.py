"""Records each head of a pull or merge request as a patch set."""

import re
import time
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from revtrail.db.bulk import reserve_ids, split_into_batches
from revtrail.db.database import Database
from revtrail.git.repository import RawRef
from revtrail.history.commits import Commit, find_commits
from revtrail.history.pins import pin_commits
from revtrail.history.refs import list_refs
from revtrail.history.repositories import Repository
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.importers.storage import (
    IS_PULL,
    build_header_columns,
    mark_ids_for_relink,
    read_checkpoints,
    update_changes,
    write_checkpoints,
)
from revtrail.reviews.models import (
    FIRST_RESERVED_NUMBER,
    ChangeHeader,
    Source,
    Status,
    build_email_account,
    build_pull_key,
)
from revtrail.reviews.tables import changes, patch_sets

PULL_REF = re.compile(r"refs/(?:pull|merge-requests)/([1-9][0-9]{0,8})/head")
_HEAD_CHECKPOINTS = "head"
_PULL_BATCH_SIZE = 200


def import_pull_refs(database: Database, repo: Repository) -> None:
    """Import the head refs that moved. The others are skipped, as GitHub's API may have reported a newer head."""
    with database.open_reader() as connection:
        refs = [*list_refs(connection, repo, "refs/pull/"), *list_refs(connection, repo, "refs/merge-requests/")]
        imported_heads = read_checkpoints(connection, repo.id, _HEAD_CHECKPOINTS)
    heads = {match[1]: ref.peeled for ref in refs if ref.commit_id and (match := PULL_REF.fullmatch(ref.name))}
    moved_numbers = sorted((number for number, sha in heads.items() if imported_heads.get(number) != sha), key=int)
    for numbers in split_into_batches(moved_numbers, _PULL_BATCH_SIZE):
        with database.open_transaction() as connection:
            commits = find_commits(connection, repo, {heads[number] for number in numbers})
            for number in numbers:
                _record_head(connection, repo, int(number), commits[heads[number]])
            write_checkpoints(connection, repo.id, _HEAD_CHECKPOINTS, {number: heads[number] for number in numbers})


def list_patch_set_shas(connection: Connection, repo: Repository, refs: Iterable[RawRef]) -> set[str]:
    """Return the sha of every patch set of the pull requests whose head ref is in `refs`."""
    keys = {build_pull_key(int(match[1])) for ref in refs if (match := PULL_REF.fullmatch(ref.name))}
    query = select(changes.c.key, patch_sets.c.sha).join_from(changes, patch_sets)
    rows = connection.execute(query.where(changes.c.repo_id == repo.id, IS_PULL))
    return {sha for key, sha in rows if key in keys}


def _record_head(connection: Connection, repo: Repository, number: int, head: Commit) -> None:
    stored = connection.execute(select(changes).filter_by(repo_id=repo.id, key=build_pull_key(number))).first()
    now = int(time.time())
    # A ref has no update time. On the first import, the committer time is the only estimate.
    push_time = now if stored else min(head.committer_time, now)
    if stored and stored.source == Source.GITHUB:
        if stored.sha != head.sha:
            patch_set = add_patch_set(connection, repo, stored.id, head.sha, push_time)
            update_changes(connection, {stored.id: {"sha": head.sha, "patch_set": patch_set, "updated": push_time}})
        mark_ids_for_relink(connection, [stored.id])
        return
    header = ChangeHeader(
        source=Source.REFS,
        status=Status.UNKNOWN,
        subject=head.subject,
        branch=repo.tracked or "",
        owner=build_email_account(head.author_name, head.author_email),
        created=stored.created if stored else min(head.author_time, push_time),
        updated=push_time,
        sha=head.sha,
        change_id=head.change_id,
    )
    upsert_accounts(connection, repo.id, [(header.owner, None)])
    store_pull(connection, repo, number, header)


def store_pull(connection: Connection, repo: Repository, number: int, header: ChangeHeader) -> int:
    """Insert or update the change for pull request `number`, and return its id."""
    columns, key = build_header_columns(header), build_pull_key(number)
    change: int | None = connection.scalar(select(changes.c.id).filter_by(repo_id=repo.id, key=key))
    if change is None:
        [change] = reserve_ids(connection, "changes", 1)
        identity = {"id": change, "repo_id": repo.id, "key": key, "number": FIRST_RESERVED_NUMBER + change}
        connection.execute(changes.insert(), {**columns, **identity})
    patch_set = add_patch_set(connection, repo, change, header.sha, header.updated)
    update_changes(connection, {change: {**columns, "patch_set": patch_set}})
    mark_ids_for_relink(connection, [change])
    return change


def add_patch_set(connection: Connection, repo: Repository, change: int, sha: str, push_time: int) -> int:
    """Return the patch set number of `sha`, adding a patch set unless `sha` was a head before."""
    existing_number: int | None = connection.scalar(select(patch_sets.c.number).filter_by(change=change, sha=sha))
    if existing_number:
        return existing_number
    number = 1 + (connection.scalar(select(func.max(patch_sets.c.number)).filter_by(change=change)) or 0)
    connection.execute(patch_sets.insert(), {"change": change, "number": number, "sha": sha, "time": push_time})
    pin_commits(connection, repo.id, [sha])
    return number
