"""Upstream commits that the fork lacks, and that revert or follow up on a commit that the fork has."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.db.bulk import split_into_batches
from revtrail.forks.comparison import Comparison
from revtrail.forks.divergence import Side
from revtrail.history.columns import COMMIT, TICKET
from revtrail.history.commits import Commit, load_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import load_shared_paths
from revtrail.history.queries import join_tickets, select_commits
from revtrail.history.relations import load_references
from revtrail.history.reverts import find_effective_reverts, load_reverts
from revtrail.messages.references import FIX_KINDS, REFERENCE_KINDS

MAX_FOLLOW_UPS = 10
# A ticket with more commits is a catch-all, which does not relate a missing commit to an inherited one.
_MAX_SPECIFIC_TICKET_COMMITS = 10


class RevertedCommit(NamedTuple):
    commit: Commit
    # None if the fork contains the upstream commit itself.
    copy: Commit | None
    revert: Commit
    # The commit that reverted `revert`.
    restored_by: Commit | None


def find_reverted_commits(connection: Connection, comparison: Comparison) -> list[RevertedCommit]:
    """Return the commits reverted upstream but not in the fork: copied, then inherited, each newest first."""
    divergence, copies = comparison.divergence, comparison.copies_by_upstream_commit
    upstream, fork = divergence.upstream, divergence.fork
    reverts = [revert for revert in load_reverts(connection, upstream.repo) if revert.number in upstream.numbers]
    upstream_reverts = find_effective_reverts(reverts, upstream.numbers)
    fork_reverts = find_effective_reverts(load_reverts(connection, fork.repo), fork.numbers)
    commit_ids = {commit_id for revert in reverts for commit_id in (revert.id, revert.target_id)}
    commits = {commit.id: commit for commit in load_commits(connection, [upstream.repo], commit_ids)}
    reverted_commits = []
    for link in sorted(reverts, reverse=True):
        revert, target = commits[link.id], commits[link.target_id]
        copy = copies.get(target)
        has_target = (copy or target.number in divergence.shared) and (copy or target).sha not in fork_reverts
        has_revert = revert in copies and copies[revert].sha not in fork_reverts
        if has_target and not has_revert:
            reapply = upstream_reverts.get(revert.sha)
            reverted_commits.append(RevertedCommit(target, copy, revert, commits[reapply.id] if reapply else None))
    return sorted(reverted_commits, key=lambda reverted: reverted.copy is None)


class FollowUp(NamedTuple):
    commit: Commit
    # Its message contains the sha or the Change-Id of the commit that it follows.
    names_it: bool
    # Its message names that commit as the cause of a bug.
    fixes_it: bool
    tickets: list[str]
    shared_paths: list[str]


class CommitWithFollowUps(NamedTuple):
    commit: Commit
    # None if the fork contains the upstream commit itself.
    copy: Commit | None
    # The most likely follow-ups, best first.
    follow_ups: list[FollowUp]
    total: int


def find_follow_ups(
    connection: Connection, comparison: Comparison, reverts: Collection[int]
) -> list[CommitWithFollowUps]:
    """Return the copied and inherited commits that have missing follow-ups, excluding the commit ids in `reverts`."""
    upstream, inherited = comparison.divergence.upstream, comparison.divergence.shared
    copies = {commit.id: copy for commit, copy in comparison.copies_by_upstream_commit.items()}
    references = {
        (reference.target_id, reference.id): reference.kind
        for reference in load_references(connection, upstream.repo, REFERENCE_KINDS)
        if reference.number in upstream.numbers
        and (reference.target_id in copies or reference.target_number in inherited)
    }
    tickets: dict[tuple[int, int], list[str]] = defaultdict(list)
    for earlier_id, later_id, key in _find_same_ticket_commits(connection, upstream, copies, inherited):
        tickets[earlier_id, later_id].append(key)
    pairs = [pair for pair in {*tickets, *references} if pair[1] not in copies and pair[1] not in reverts]
    changed = load_shared_paths(connection, {pair[0] for pair in pairs}, {pair[1] for pair in pairs})
    # Fixes, then mentions, then by shared paths: the only signal among the commits of a catch-all ticket.
    ranks = defaultdict(list)
    for earlier_id, later_id in pairs:
        kind, path_count = references.get((earlier_id, later_id)), len(changed[earlier_id] & changed[later_id])
        if kind or path_count or earlier_id in copies:
            ranks[earlier_id].append((kind not in FIX_KINDS, kind is None, -path_count, later_id))
    best = {earlier_id: sorted(later_ranks)[:MAX_FOLLOW_UPS] for earlier_id, later_ranks in ranks.items()}
    commit_ids = {*best, *(later_id for later_ranks in best.values() for *_, later_id in later_ranks)}
    commits = {commit.id: commit for commit in load_commits(connection, [upstream.repo], commit_ids)}
    return [
        CommitWithFollowUps(
            commits[earlier_id],
            copies.get(earlier_id),
            [
                FollowUp(
                    commits[later_id],
                    (earlier_id, later_id) in references,
                    references.get((earlier_id, later_id)) in FIX_KINDS,
                    sorted(tickets[earlier_id, later_id]),
                    sorted(changed[earlier_id] & changed[later_id]),
                )
                for *_, later_id in best[earlier_id]
            ],
            len(ranks[earlier_id]),
        )
        for earlier_id in sorted(best, key=lambda earlier_id: (best[earlier_id][0], earlier_id))
    ]


def _find_same_ticket_commits(
    connection: Connection, upstream: Side, copied_ids: Collection[int], inherited: IntervalSet
) -> Iterator[tuple[int, int, str]]:
    """Yield the id of a commit that the fork has, the id of a later missing one, and a ticket that both name."""
    query = join_tickets(select_commits([upstream.repo], COMMIT.id, COMMIT.number, TICKET.key, by_key=True))
    missing_ids, inherited_ids, earlier_ids = defaultdict(list), defaultdict(list), defaultdict(list)
    for commit_id, _, key in connection.execute(query.where(upstream.condition)):
        missing_ids[key].append(commit_id)
    for keys in split_into_batches(missing_ids):
        for commit_id, number, key in connection.execute(query.where(TICKET.key.in_(keys))):
            if commit_id in copied_ids:
                earlier_ids[key].append(commit_id)
            elif number in inherited:
                inherited_ids[key].append(commit_id)
    for key, commit_ids in inherited_ids.items():
        if len(commit_ids) + len(missing_ids[key]) <= _MAX_SPECIFIC_TICKET_COMMITS:
            earlier_ids[key] += commit_ids
    for key, commit_ids in earlier_ids.items():
        yield from ((earlier, later, key) for earlier in commit_ids for later in missing_ids[key] if earlier < later)
