"""Finds the development commits whose trees are most similar to a snapshot's."""

from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.formatting import DAY
from revtrail.git.diff import NO_OBJECT
from revtrail.git.objects import read_ids_by_path
from revtrail.history.commits import Commit, find_commits
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Revision, resolve_revision
from revtrail.releases.first_parents import FirstParentChain
from revtrail.releases.mappings import check_unrelated

MAX_CANDIDATES = 5
# The walk stops after this many commits without a smaller distance.
_MAX_STEPS_WITHOUT_IMPROVEMENT = 200
# A fix made for a release may be written again for the development branch somewhat later.
DATE_TOLERANCE_SECONDS = 14 * DAY


class Candidate(NamedTuple):
    commit: Commit
    # Counts of the commit's files that are identical, different or absent in the snapshot.
    same: int
    changed: int
    missing: int
    # Files that only the snapshot has, such as generated documentation.
    extra: int

    @property
    def similarity(self) -> float:
        return self.same / max(1, self.same + self.changed + self.missing)


class TreeScore(NamedTuple):
    # The position of the commit in its `FirstParentChain`.
    chain_index: int
    same: int
    changed: int
    missing: int
    extra: int

    @property
    def distance(self) -> int:
        return self.changed + self.missing + self.extra


class Suggestions(NamedTuple):
    snapshot: Revision
    candidates: list[Candidate]


def suggest_development_commits(
    connection: Connection, repo: Repository, snapshot_repo: Repository, tag: str, branch: str | None
) -> Suggestions:
    """Search the first parents of `branch` in `repo` (default: the tracked branch) for `tag` of `snapshot_repo`."""
    snapshot = resolve_revision(connection, snapshot_repo, tag.strip())
    tip = resolve_revision(connection, repo, branch or "HEAD").commit
    check_unrelated(connection, repo, snapshot_repo, snapshot, tip)
    chain = FirstParentChain(connection, repo, tip)
    snapshot_tree = read_ids_by_path(snapshot_repo.git, snapshot.commit.tree)
    scores = find_closest_trees(chain, snapshot_tree, snapshot.commit.committer_time)
    scores_by_sha = {chain.commits[score.chain_index].sha: score for score in scores if score.same}
    commits_by_sha = find_commits(connection, repo, scores_by_sha)
    return Suggestions(snapshot, [Candidate(commits_by_sha[sha], *score[1:]) for sha, score in scores_by_sha.items()])


def find_closest_trees(chain: FirstParentChain, snapshot_tree: dict[bytes, str], time: int) -> list[TreeScore]:
    """Return the scores of the commits that are closest to `snapshot_tree`, which was committed at `time`."""
    start = chain.find_index(time + DATE_TOLERANCE_SECONDS)
    best = _score_commits(chain, start, snapshot_tree)
    if start and best[0].chain_index == start and best[0].distance:
        # Newer commits may be closer still: dates can be wrong.
        best = min(best, _score_commits(chain, 0, snapshot_tree), key=lambda scores: scores[0].distance)
    return best


def _score_commits(chain: FirstParentChain, start: int, snapshot_tree: dict[bytes, str]) -> list[TreeScore]:
    """Score commits in one backward walk, updating the counts incrementally instead of comparing each tree."""
    tree = chain.read_tree(start)
    same, missing = len(tree.items() & snapshot_tree.items()), len(tree.keys() - snapshot_tree.keys())
    changed = len(tree) - same - missing

    def update_counts(path: bytes, object_id: str, delta: int) -> None:
        nonlocal same, changed, missing
        if object_id == NO_OBJECT:
            return
        if path not in snapshot_tree:
            missing += delta
        elif object_id == snapshot_tree[path]:
            same += delta
        else:
            changed += delta

    scores: list[TreeScore] = []
    best = None
    for index, (_, edits) in enumerate(chain.iter_edits(chain.commits[start:]), start):
        scores.append(score := TreeScore(index, same, changed, missing, len(snapshot_tree) - same - changed))
        if best is None or score.distance <= best.distance:
            best = score
        elif index - best.chain_index >= _MAX_STEPS_WITHOUT_IMPROVEMENT:
            break
        for edit in edits:
            update_counts(edit.path, edit.new_id.decode(), -1)
            update_counts(edit.path, edit.old_id.decode(), 1)
    # On equal distance prefer the older commit: there is no evidence that the snapshot contains the newer one.
    scores.reverse()
    return sorted(scores, key=lambda score: score.distance)[:MAX_CANDIDATES]
