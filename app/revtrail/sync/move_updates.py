"""Detects the renames and copies of the commits that were indexed since the last time, and stores them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sqlalchemy import Connection

from revtrail.browse.diffs.tree_diff import FileChange, list_changed_files
from revtrail.browse.moves import store_moves
from revtrail.db.database import Database
from revtrail.errors import UnavailableError
from revtrail.git.command import Git
from revtrail.git.objects import read_object_infos
from revtrail.history.commits import list_commits, load_tree_ids
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import has_path_status
from revtrail.history.reachability import build_number_filter
from revtrail.history.repositories import Repository
from revtrail.reviews.importers.storage import read_checkpoints, write_checkpoints

_CHECKPOINTS = "moves"
_COMMITS_PER_BATCH = 1000
# Git does the work, and its pool has two processes for each command.
_THREAD_COUNT = 2


def update_moves(database: Database, repo: Repository) -> None:
    """Analyse each new commit that adds and deletes files. Pages analyse any other commit on demand."""
    with database.open_reader() as connection:
        analysed_number = int(read_checkpoints(connection, repo.id, _CHECKPOINTS).get("number", -1))
    for first in range(max(analysed_number + 1, repo.first_number), repo.last_number + 1, _COMMITS_PER_BATCH):
        last = min(first + _COMMITS_PER_BATCH - 1, repo.last_number)
        with database.open_reader() as connection:
            tree_pairs = _load_candidates(connection, repo, IntervalSet.from_range(first, last))
        with ThreadPoolExecutor(_THREAD_COUNT) as executor:
            results = list(executor.map(lambda trees: _try_list_changes(repo.git, *trees), tree_pairs.values()))
        with database.open_transaction(durable=False) as connection:
            store_moves(connection, {key: value for key, value in zip(tree_pairs, results, strict=True) if value})
            write_checkpoints(connection, repo.id, _CHECKPOINTS, {"number": last})


def _load_candidates(connection: Connection, repo: Repository, numbers: IntervalSet) -> dict[int, tuple[str, str]]:
    """Return the old and new tree of each of `numbers` that adds and deletes files, by commit id."""
    condition = build_number_filter(repo, numbers) & has_path_status("D") & has_path_status("A")
    commits = list_commits(connection, repo, condition)
    trees = load_tree_ids(connection, repo.id, {commit.parents for commit in commits})
    return {commit.id: (trees[commit.parents], commit.tree) for commit in commits if commit.parents in trees}


def _try_list_changes(git: Git, old_tree: str, new_tree: str) -> list[FileChange] | None:
    """Return None if an object is missing, because the result may change when the clone fetches it."""
    with suppress(UnavailableError):
        changes = list_changed_files(git, old_tree, new_tree)
        if all(info for _, info in read_object_infos(git, [blob for change in changes for blob in change.blobs])):
            return changes
    return None
