"""Divergence of a fork from its upstream: the commits unique to each side, and branch distances."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.errors import TooLargeError
from revtrail.history.columns import COMMIT
from revtrail.history.commits import get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits
from revtrail.history.reachability import build_indexed_number_filter, get_reachable_numbers
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Revision, resolve_revision
from revtrail.releases.lineage import SnapshotBase, load_lineage
from revtrail.releases.models import Release
from revtrail.releases.ranges import NoCommonHistoryError, build_contents_query, resolve_range
from revtrail.releases.selections import Selection, build_selection
from revtrail.search.commits import CommitCount
from revtrail.search.compiler import Condition

MAX_FORK_COMMITS = 20_000
_WALK_BATCH_SIZE = 200


@dataclass(frozen=True)
class Side:
    """One side of a comparison, and the commits unique to it."""

    repo: Repository
    revision: Revision
    numbers: IntervalSet
    query: str

    @property
    def condition(self) -> Condition:
        return build_indexed_number_filter(self.repo, self.numbers)


@dataclass(frozen=True)
class Divergence:
    upstream: Side
    fork: Side
    # The common commits, as numbers in the upstream repository.
    shared: IntervalSet
    bases: list[SnapshotBase]
    warnings: list[str]


def compute_divergence(
    connection: Connection, upstream: Repository, base: str, fork: Repository, head: str
) -> Divergence:
    ends = resolve_revision(connection, upstream, base), resolve_revision(connection, fork, head)
    if upstream.id == fork.id:
        return _compute_same_repo_divergence(connection, upstream, *ends)
    return _compute_cross_repo_divergence(connection, upstream, fork, *ends)


def _compute_same_repo_divergence(
    connection: Connection, repo: Repository, base: Revision, head: Revision
) -> Divergence:
    fork_range = resolve_range(connection, repo, f"{base.name}..{head.name}")
    upstream_range = resolve_range(connection, repo, f"{head.name}..{base.name}")
    _check_size(fork_range.numbers, base, head)
    lineages = [load_lineage(connection, repo, end, repo) for end in (base, head)] if fork_range.bases else []
    return Divergence(
        Side(repo, base, upstream_range.numbers, upstream_range.query),
        Side(repo, head, fork_range.numbers, fork_range.query),
        upstream_range.history - upstream_range.numbers,
        fork_range.bases,
        [warning for lineage in lineages for warning in lineage.warnings],
    )


def _compute_cross_repo_divergence(
    connection: Connection, upstream: Repository, fork: Repository, base: Revision, head: Revision
) -> Divergence:
    old, new = load_lineage(connection, upstream, base, upstream), load_lineage(connection, fork, head, upstream)
    history = old.full_history
    if not new.development & history:
        new = new.drop_bases()
    # Commit numbers are per repository, so walk the fork from its tip until upstream contains the sha.
    fork_numbers, shared, boundary = new.reachable - new.snapshots, new.development & history, []
    unvisited = fork_numbers
    while batch := _load_newest_batch(connection, fork, unvisited):
        in_upstream = get_commit_locations(connection, upstream, [sha for sha, _, _ in batch])
        for sha, commit_id, number in batch:
            if sha in in_upstream and in_upstream[sha].number in history and number in fork_numbers:
                boundary.append(sha)
                fork_numbers -= get_reachable_numbers(connection, commit_id)
                shared |= get_reachable_numbers(connection, in_upstream[sha].id)
        unvisited = fork_numbers & IntervalSet.from_range(0, batch[-1][2] - 1)
        if shared:
            _check_size(fork_numbers - unvisited, base, head)
    if not shared:
        raise NoCommonHistoryError(connection, old, new)
    _check_size(fork_numbers, base, head)
    warnings = [*old.warnings, *new.warnings]
    if extra_numbers := new.development - history:
        warnings.append(
            f"{head.name} also contains {len(extra_numbers):,} of {upstream.name}'s commits that {base.name} lacks."
        )
    upstream_numbers = history - old.snapshots - shared
    upstream_excluded = [*boundary, *(entry.sha for entry in new.bases), *(entry.snapshot for entry in old.bases)]
    selection = build_selection(connection, upstream, old.tip_shas, upstream_excluded, upstream_numbers)
    upstream_query = selection.query
    if not selection.is_compact:
        inferred = [entry.snapshot for entry in new.bases if isinstance(entry.source, Release)]
        mapped = [entry.sha for entry in new.bases if entry.snapshot not in inferred]
        exclusions = [*map(build_contents_query, inferred), *(f"range:{sha}" for sha in (*boundary, *mapped))]
        upstream_query = " -".join([build_contents_query(base.commit.sha), *exclusions])
    fork_query = Selection([head.commit.sha], [*boundary, *(entry.snapshot for entry in new.bases)]).query
    return Divergence(
        Side(upstream, base, upstream_numbers, upstream_query),
        Side(fork, head, fork_numbers, fork_query),
        shared,
        list(dict.fromkeys([*old.bases, *new.bases])),
        warnings,
    )


def _load_newest_batch(connection: Connection, repo: Repository, numbers: IntervalSet) -> list[tuple[str, int, int]]:
    """Return the sha, id and number of one batch of the highest `numbers`, children first."""
    descending = (
        number for start, stop in reversed(list(numbers.iter_intervals())) for number in range(stop - 1, start - 1, -1)
    )
    number_filter = COMMIT.number.in_(list(islice(descending, _WALK_BATCH_SIZE)))
    query = select_commits([repo], COMMIT.sha, COMMIT.id, COMMIT.number).where(number_filter)
    return list(connection.execute(query.order_by(COMMIT.number.desc())))


def _check_size(fork_numbers: IntervalSet, base: Revision, head: Revision) -> None:
    if len(fork_numbers) > MAX_FORK_COMMITS:
        raise TooLargeError(
            f"{head.name} has more than {MAX_FORK_COMMITS:,} commits that {base.name} lacks, which is the limit. "
            "The base is upstream and the head is the fork: are they the wrong way round?"
        )


class BranchDistance(NamedTuple):
    branch: Ref
    # Both are None without common history. Upstream matches are not considered.
    ahead: CommitCount | None
    behind: CommitCount | None


def list_other_branches(connection: Connection, repo: Repository) -> list[Ref]:
    """Return the branches other than the tracked branch, newest first."""
    branches = load_ref_set(connection, repo).branches
    return sorted((ref for ref in branches if ref.commit_id and ref.name != repo.tracked), key=lambda ref: -ref.time)


def compute_branch_distance(connection: Connection, repo: Repository, branch: Ref) -> BranchDistance:
    try:
        ahead = resolve_range(connection, repo, f"HEAD..{branch.name}")
        behind = resolve_range(connection, repo, f"{branch.name}..HEAD")
    except NoCommonHistoryError:
        return BranchDistance(branch, None, None)
    counts = (CommitCount(commits=len(side.numbers), query=side.query) for side in (ahead, behind))
    return BranchDistance(branch, *counts)
