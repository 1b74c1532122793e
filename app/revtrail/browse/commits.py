"""Lists the files that commits changed, as Gitiles does."""

import time
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.browse.diffs.tree_diff import CHANGE_TYPES, ChangeType, FileChange, list_changed_files
from revtrail.browse.moves import load_moves
from revtrail.errors import TooLargeError
from revtrail.git.command import ClientDisconnectedError, DisconnectCheck
from revtrail.history.commits import Commit, find_commit, find_commits, load_changed_paths, load_first_changed_paths
from revtrail.history.repositories import Repository

LISTING_TIMEOUT_SECONDS = 60.0
MAX_CHANGED_FILES = 250_000
# Above this many paths, git would take longer to detect renames than the rest of a commit's page.
MAX_RENAME_DETECTION_PATHS = 2000


class ChangedPath(NamedTuple):
    """A change that is listed without rename detection."""

    type: ChangeType
    path: str


class ChangeListing(NamedTuple):
    # At least the first `limit` changes.
    changes: Sequence[ChangedPath | FileChange]
    total_count: int
    # A rename may be listed as an addition and a deletion, so the list may differ from that of the diff.
    has_undetected_renames: bool = False


def list_commit_changes(connection: Connection, repo: Repository, commit: Commit) -> list[FileChange]:
    """Return the file changes of `commit`: none for a merge, and an addition of every file for a root commit."""
    return _compare_with_parent(repo, commit, find_commit(connection, repo, commit.parents))


def has_rename_candidates(statuses: Collection[str]) -> bool:
    """Return whether the status letters `statuses` have both an addition and a deletion."""
    return "A" in statuses and "D" in statuses


def list_changed_paths(
    connection: Connection, repo: Repository, commit: Commit, limit: int, max_rename_paths: int | None = None
) -> ChangeListing:
    """List the first `limit` changes from the index, or from git if a path is not UTF-8.

    Renames are not detected among more than `max_rename_paths` paths, by default `MAX_RENAME_DETECTION_PATHS`.
    """
    status_by_path, statuses = load_first_changed_paths(connection, commit, limit)
    may_have_renames = has_rename_candidates(statuses)
    detects_renames = may_have_renames and len(statuses) <= (max_rename_paths or MAX_RENAME_DETECTION_PATHS)
    if detects_renames and len(status_by_path) < len(statuses):
        status_by_path = load_changed_paths(connection, commit)
    if "\\x" in "/".join(status_by_path):
        file_changes = list_commit_changes(connection, repo, commit)
        return ChangeListing(file_changes, len(file_changes))
    moves = load_moves(connection, repo, commit) if detects_renames else {}
    old_paths = {move.old_path for move in moves.values()}
    paths = islice((path for path in status_by_path if path not in old_paths), limit)
    changes = [moves.get(path) or ChangedPath(CHANGE_TYPES[status_by_path[path]], path) for path in paths]
    return ChangeListing(changes, len(statuses) - len(old_paths), may_have_renames and not detects_renames)


def list_changes_per_commit(
    connection: Connection, repo: Repository, commits: Sequence[Commit], is_disconnected: DisconnectCheck
) -> list[list[FileChange]]:
    """Return the file changes of each of `commits`. This can be slow, so call it within `acquire_slow_request_slot`."""
    commits_by_sha = {commit.sha: commit for commit in commits}
    commits_by_sha |= find_commits(connection, repo, {commit.parents for commit in commits} - commits_by_sha.keys())
    changes: list[list[FileChange]] = []
    file_count = 0
    deadline = time.monotonic() + LISTING_TIMEOUT_SECONDS
    for commit in commits:
        if is_disconnected():
            raise ClientDisconnectedError
        if file_count > MAX_CHANGED_FILES or time.monotonic() > deadline:
            raise TooLargeError(
                f"These commits change too many files for one page. Ask for n={len(changes) - 1 or 1} or fewer."
            )
        changes.append(_compare_with_parent(repo, commit, commits_by_sha.get(commit.parents)))
        file_count += len(changes[-1])
    return changes


def _compare_with_parent(repo: Repository, commit: Commit, parent: Commit | None) -> list[FileChange]:
    if commit.is_merge:
        return []
    return list_changed_files(repo.git, parent.tree if parent else None, commit.tree)
