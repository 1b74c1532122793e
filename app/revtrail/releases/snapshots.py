"""Infers the contents of a snapshot: the closest tree, corrected by the files of the commits near it."""

from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.errors import TooLargeError
from revtrail.git.objects import read_ids_by_path
from revtrail.git.store import list_truncated_commits
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit
from revtrail.history.queries import select_commits_by_number
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.releases.first_parents import ChainCommit, FirstParentChain
from revtrail.releases.similarity import DATE_TOLERANCE_SECONDS, TreeScore, find_closest_trees
from revtrail.releases.snapshot_files import LineReader, SnapshotFiles

# The share of the closest commit's files that must be identical in the snapshot.
_MIN_SIMILARITY = 0.5
# How many first parents of the base are checked for omissions.
_OMISSION_WINDOW_SIZE = 200


class SnapshotInference(NamedTuple):
    """The columns of `snapshot_inferences`."""

    base: str | None
    file_count: int
    same_file_count: int
    backports: list[str]
    omissions: list[str]
    missing_blob: str | None = None


def read_snapshot_tree(repo: Repository, snapshot: Commit) -> dict[bytes, str] | None:
    """Return the object ids of `snapshot` by path, or None if it has too many files."""
    try:
        return read_ids_by_path(repo.git, snapshot.tree)
    except TooLargeError:
        return None


def infer_snapshot(
    connection: Connection,
    repo: Repository,
    chain: FirstParentChain,
    reader: LineReader,
    snapshot_tree: dict[bytes, str] | None,
    snapshot: Commit,
) -> SnapshotInference:
    if snapshot_tree is None:
        return SnapshotInference(None, 0, 0, [], [])
    closest = find_closest_trees(chain, snapshot_tree, snapshot.committer_time)[0]
    file_count = closest.same + closest.changed + closest.missing
    if not _is_good_match(chain, snapshot, closest):
        return SnapshotInference(None, file_count, closest.same, [], [])
    base_index, commits = closest.chain_index, chain.commits
    base, end_time = commits[base_index], snapshot.committer_time + DATE_TOLERANCE_SECONDS
    files = SnapshotFiles(reader, chain.read_tree(base_index), snapshot_tree)
    newest = commits[min(chain.find_index(end_time), base_index)]
    newer = [
        commit for commit in _list_commits_between(connection, repo, base, newest) if commit.author_time <= end_time
    ]
    # Farthest from the base first, and backports before omissions: a backported revert also looks like an omission.
    backports = [commit.sha for commit, edits in chain.iter_edits(newer[::-1]) if files.claim_backport(edits)]
    oldest_index = min(base_index + _OMISSION_WINDOW_SIZE, len(commits) - 1)
    older = _list_commits_between(connection, repo, commits[oldest_index], base)
    omissions = [commit.sha for commit, edits in chain.iter_edits(older) if files.claim_omission(edits)]
    return SnapshotInference(base.sha, file_count, closest.same, backports[::-1], omissions, reader.missing_blob)


def _is_good_match(chain: FirstParentChain, snapshot: Commit, closest: TreeScore) -> bool:
    if not closest.changed and not closest.missing:
        return closest.same > 0
    # The tag may have been cut from any of the commits that a shallow clone lacks.
    if chain.commits[closest.chain_index].sha in list_truncated_commits(chain.git):
        return False
    # A snapshot that is older than the tracked branch resembles its first commits without having been cut from them.
    if chain.min_author_time > snapshot.committer_time + DATE_TOLERANCE_SECONDS:
        return False
    return closest.same >= (closest.same + closest.changed + closest.missing) * _MIN_SIMILARITY


def _list_commits_between(
    connection: Connection, repo: Repository, old: ChainCommit, new: ChainCommit
) -> list[ChainCommit]:
    """Return the commits of `old..new` other than merges, parents first."""
    numbers = get_reachable_numbers(connection, new.id) - get_reachable_numbers(connection, old.id)
    query = select_commits_by_number(repo, numbers, *COMMIT[ChainCommit._fields]).order_by(COMMIT.number)
    return [commit for commit in map(ChainCommit._make, connection.execute(query)) if " " not in commit.parents]
