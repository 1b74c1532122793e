"""The line counts of changes. Each needs a diff, so the server stores them, and caches those not yet stored."""

import json
import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import Connection, bindparam, select

from revtrail.browse.diffs.file_diff import DiffState, FileDiff, compute_diff_stats
from revtrail.browse.diffs.tree_diff import ChangeType, list_changed_files, to_file_change
from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.errors import UnavailableError
from revtrail.git.command import Git, GitError
from revtrail.git.diff import list_raw_changes
from revtrail.git.objects import MissingObjectError, read_object_infos
from revtrail.history.repositories import Repository
from revtrail.reviews.locations import get_patch_set
from revtrail.reviews.models import Change
from revtrail.reviews.patch_set_commits import PatchSetCommits, TreePair
from revtrail.reviews.queries import (
    IS_UNMERGED,
    NEWEST_FIRST,
    build_change_visibility_filter,
    list_changes,
    load_activities,
)
from revtrail.reviews.tables import changes, diffstats

# Applies to the unmerged changes and to the merged ones separately.
_RECENT_CHANGE_COUNT = 200
_MAX_STORED_FILES = 5000
# More than `compute_diff_stats` compares.
_MAX_COUNTED_BYTES = 20 * 1024 * 1024


class FileStat(NamedTuple):
    """The fields are stored in this order. Counts and sizes are None where they are unknown."""

    label: str
    type: ChangeType
    # Only for a rename or a copy.
    old_label: str | None
    is_binary: bool
    added: int | None
    removed: int | None
    size: int | None
    size_delta: int | None


class Diffstat(NamedTuple):
    """The counts are None if a text file is too large to count, or is missing."""

    insertions: int | None
    deletions: int | None
    # One of the blobs that a partial clone lacks. The diffstat is valid only until it arrives.
    missing_blob: str | None = None


_BY_CHANGES = PreparedQuery(
    select(*diffstats.c["change", *TreePair._fields, *Diffstat._fields]).where(
        diffstats.c.change.in_(bindparam("changes", expanding=True))
    )
)
_FILES_BY_CHANGES = PreparedQuery(
    select(*diffstats.c[*TreePair._fields, "files"]).where(
        diffstats.c.change.in_(bindparam("changes", expanding=True)), diffstats.c.files.is_not(None)
    )
)
_cache: LRUCache[tuple[Git, TreePair], Diffstat] = LRUCache(10_000)
_cache_lock = Lock()


def compute_file_stats(git: Git, base_tree: str | None, tree: str) -> list[FileStat]:
    return list(map(_to_file_stat, _compute_file_counts(git, base_tree, tree)))


def _to_file_stat(file: FileDiff) -> FileStat:
    change, has_content = file.change, file.state is not DiffState.MISSING
    return FileStat(
        change.label,
        change.type,
        change.old_label if change.type in ("rename", "copy") else None,
        file.state is DiffState.BINARY,
        file.added,
        file.removed,
        file.new_size if has_content else None,
        file.new_size - file.old_size if has_content else None,
    )


def _compute_file_counts(git: Git, base_tree: str | None, tree: str) -> list[FileDiff]:
    return compute_diff_stats(git, list_changed_files(git, base_tree, tree))


def _compute_diffstat(git: Git, trees: TreePair) -> tuple[Diffstat, list[FileDiff] | None]:
    """Return the diffstat and its files, which are None if they are not to be stored."""
    if _is_too_large_to_count(git, trees):
        return Diffstat(None, None), None
    files = _compute_file_counts(git, *trees)
    diffstat = _sum_file_counts(git, files)
    # The arrival of any missing blob changes the list, and `missing_blob` names only one.
    return diffstat, None if diffstat.missing_blob or len(files) > _MAX_STORED_FILES else files


def _is_too_large_to_count(git: Git, trees: TreePair) -> bool:
    """Detect a change such as a generated site without reading the size of every file, which takes seconds."""
    raw_changes = list_raw_changes(git, *trees, "--no-renames")
    if len(raw_changes) <= _MAX_STORED_FILES:
        return False
    # A blob on both sides may be a pure rename, which needs no diff.
    files = list(map(to_file_change, raw_changes))
    blobs = {file.old_id for file in files} ^ {file.new_id for file in files}
    totals = accumulate(info.size for _, info in read_object_infos(git, blobs) if info)
    return any(total > _MAX_COUNTED_BYTES for total in totals)


def _sum_file_counts(git: Git, files: Sequence[FileDiff]) -> Diffstat:
    if all(file.added is not None or file.state is DiffState.BINARY for file in files):
        return Diffstat(sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files))
    if file := next((file for file in files if file.state is DiffState.MISSING), None):
        missing_blobs = [blob for blob, info in read_object_infos(git, file.change.blobs) if not info]
        # The list is empty if the blob has just arrived. Any existing blob then invalidates the result.
        return Diffstat(None, None, (missing_blobs or file.change.blobs)[0])
    return Diffstat(None, None)


def _load_stored_diffstats(connection: Connection, trees_by_change: Mapping[int, TreePair]) -> dict[int, Diffstat]:
    return {
        change: Diffstat(*fields)
        for batch in split_into_batches(trees_by_change)
        for change, base_tree, tree, *fields in _BY_CHANGES.fetch_rows(connection, {"changes": batch})
        if (base_tree, tree) == trees_by_change[change]
    }


def _filter_valid_diffstats(git: Git, by_change: Mapping[int, Diffstat]) -> dict[int, Diffstat]:
    blobs = {diffstat.missing_blob for diffstat in by_change.values() if diffstat.missing_blob}
    fetched_blobs = {blob for blob, info in read_object_infos(git, blobs) if info}
    return {change: diffstat for change, diffstat in by_change.items() if diffstat.missing_blob not in fetched_blobs}


def load_diffstats(
    connection: Connection, git: Git, trees_by_change: Mapping[int, TreePair], deadline: float
) -> dict[int, Diffstat]:
    """Return the diffstats by change id. Those that need a diff are omitted after `deadline`, a monotonic time."""
    known = _load_stored_diffstats(connection, trees_by_change)
    with _cache_lock:
        known |= {change: cached for change, trees in trees_by_change.items() if (cached := _cache.get((git, trees)))}
    by_change = _filter_valid_diffstats(git, known)
    for change, trees in trees_by_change.items():
        if change not in by_change and time.monotonic() < deadline:
            by_change[change], _ = _compute_diffstat(git, trees)
            with _cache_lock:
                _cache[git, trees] = by_change[change]
    return by_change


def load_stored_file_stats(connection: Connection, change_ids: Collection[int]) -> dict[TreePair, list[FileStat]]:
    """Return the files that are stored for `change_ids`, by the trees that were compared."""
    return {
        TreePair(base_tree, tree): list(map(FileStat._make, json.loads(zlib.decompress(packed))))
        for batch in split_into_batches(change_ids)
        for base_tree, tree, packed in _FILES_BY_CHANGES.fetch_rows(connection, {"changes": batch})
    }


def list_recent_changes(connection: Connection, repo: Repository) -> list[Change]:
    return [
        change
        for condition in (IS_UNMERGED, ~IS_UNMERGED)
        for change in list_changes(connection, [repo], condition, limit=_RECENT_CHANGE_COUNT)
    ]


def list_uncounted_change_ids(connection: Connection, repo: Repository, limit: int) -> list[int]:
    """Return the ids without a stored diffstat among the `limit` most recently updated changes, newest first."""
    query = select(changes.c.id, diffstats.c.change).outerjoin_from(changes, diffstats)
    query = query.where(build_change_visibility_filter([repo])).order_by(*NEWEST_FIRST).limit(limit)
    return [change_id for change_id, counted_id in connection.execute(query) if counted_id is None]


def store_diffstats(
    database: Database, repo: Repository, selected_changes: Collection[Change], deadline: float
) -> bool:
    """Store the missing or outdated diffstats of `selected_changes`. Return False if `deadline` passed first."""
    with database.open_reader() as connection:
        trees_by_change = _load_current_trees(connection, repo, selected_changes)
        stored = _load_stored_diffstats(connection, trees_by_change)
    valid, rows = _filter_valid_diffstats(repo.git, stored), {}
    for change_id, trees in trees_by_change.items():
        if change_id not in valid and time.monotonic() < deadline:
            # A request for this change repeats the diff, and reports the error.
            with suppress(GitError, MissingObjectError, UnavailableError):
                rows[change_id] = _build_row(repo.git, change_id, trees)
    is_complete = time.monotonic() < deadline
    if rows:
        with database.open_transaction(durable=False) as connection:
            # A sync may have deleted a change during the diffs.
            existing = select(changes.c.id).where(changes.c.id.in_(rows)).with_for_update(read=True, key_share=True)
            upsert_rows(connection, diffstats, [rows[change_id] for change_id in connection.scalars(existing).all()])
    return is_complete


def _build_row(git: Git, change_id: int, trees: TreePair) -> dict[str, object]:
    diffstat, files = _compute_diffstat(git, trees)
    packed = None if files is None else zlib.compress(json.dumps(list(map(_to_file_stat, files))).encode())
    return {"change": change_id, "files": packed} | trees._asdict() | diffstat._asdict()


def _load_current_trees(
    connection: Connection, repo: Repository, selected_changes: Collection[Change]
) -> dict[int, TreePair]:
    activities = load_activities(
        connection, [repo], selected_changes, include_discussion=False, include_trailer_accounts=False
    )
    patch_sets = {change.id: get_patch_set(activities[change.id], change.patch_set) for change in selected_changes}
    return PatchSetCommits(connection, repo, patch_sets.values()).map_diff_trees(patch_sets)
