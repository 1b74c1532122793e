"""Infers from GitHub's test merge refs which pull requests are open.

GitHub creates `refs/pull/N/merge` for an open request without conflicts, and rebuilds it as the head or the base branch
moves. An old ref shows nothing: it remains for a request that has come to conflict, and for some closed ones.
"""

import re
import time
from collections.abc import Iterable

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.formatting import DAY
from revtrail.git.repository import RawRef
from revtrail.history.commits import Commit, find_commit
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.results.tables import pull_merges
from revtrail.reviews.importers.storage import (
    delete_checkpoints,
    mark_for_relink,
    mark_ids_for_relink,
    read_checkpoints,
    write_checkpoints,
)
from revtrail.reviews.models import Source, Status, build_pull_key, parse_pull_number
from revtrail.reviews.queries import build_open_filter
from revtrail.reviews.tables import changes

# Measured from the last commit of the tracked branch, as the refs of an idle repository are not rebuilt.
MAX_MERGE_REF_AGE_DAYS = 30
_MERGE_REF = re.compile(r"refs/pull/([1-9][0-9]{0,8})/merge")
_MERGE_REF_CHECKPOINTS = "merge ref"


def record_merge_refs(database: Database, repo: Repository, refs: Iterable[RawRef]) -> None:
    """Store the commit time of each test merge ref among `refs`. The test merge commits are not indexed."""
    times = {match[1]: str(ref.time) for ref in refs if (match := _MERGE_REF.fullmatch(ref.name))}
    with database.open_reader() as connection:
        stored = read_checkpoints(connection, repo.id, _MERGE_REF_CHECKPOINTS)
    if times == stored:
        return
    moved = {number: value for number, value in times.items() if stored.get(number) != value}
    with database.open_transaction() as connection:
        delete_checkpoints(connection, repo.id, _MERGE_REF_CHECKPOINTS, stored.keys() - times.keys())
        write_checkpoints(connection, repo.id, _MERGE_REF_CHECKPOINTS, moved)
        may_reopen = changes.c.source == Source.REFS.value, changes.c.status != Status.OPEN.value
        changed_numbers = moved.keys() | (stored.keys() - times.keys())
        for keys in split_into_batches(build_pull_key(int(number)) for number in changed_numbers):
            mark_for_relink(connection, repo.id, changes.c.key.in_(keys), *may_reopen)


def load_merge_times(connection: Connection, repo: Repository) -> dict[int, int]:
    """Return by request number the commit time of each test merge."""
    stored = read_checkpoints(connection, repo.id, _MERGE_REF_CHECKPOINTS)
    return {int(number): int(value) for number, value in stored.items()}


def load_recent_merge_times(connection: Connection, repo: Repository) -> dict[int, int]:
    """Return by request number the commit time of each test merge that is recent enough to show an open request."""
    tracked = load_ref_set(connection, repo).tracked
    cutoff_time = min(tracked.time if tracked else time.time(), time.time()) - MAX_MERGE_REF_AGE_DAYS * DAY
    return {number: value for number, value in load_merge_times(connection, repo).items() if value >= cutoff_time}


def find_test_merge_base(connection: Connection, repo: Repository, number: int, head_sha: str) -> Commit | None:
    """Return the commit that the newest test merge of request `number` merged `head_sha` into."""
    query = select(pull_merges.c.base_sha).filter_by(repo_id=repo.id, head_sha=head_sha, pull_number=number)
    return find_commit(connection, repo, connection.scalar(query.order_by(pull_merges.c.id.desc()).limit(1)) or "")


def mark_expired_pulls(database: Database, repo: Repository) -> None:
    """Mark for relinking the open requests whose test merge ref was deleted, or is no longer recent."""
    from_refs = disable_index(changes.c.repo_id) == repo.id, changes.c.source == Source.REFS.value
    with database.open_reader() as connection:
        rows = connection.execute(select(*changes.c["id", "key"]).where(build_open_filter(), *from_refs)).all()
        recent = load_recent_merge_times(connection, repo) if rows else {}
    if expired_ids := [row.id for row in rows if parse_pull_number(row.key) not in recent]:
        with database.open_transaction() as connection:
            mark_ids_for_relink(connection, expired_ids)
