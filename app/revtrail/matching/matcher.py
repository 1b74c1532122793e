"""Matches commits with their copies: candidates come from the index, and then their patches are compared."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import get_args

from sqlalchemy import Connection

from revtrail.history.commits import Commit, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import load_path_summaries
from revtrail.history.reachability import load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.matching.candidates import (
    Candidates,
    find_by_change_id,
    find_by_cherry_pick,
    find_by_paths,
    find_by_subject,
)
from revtrail.matching.models import CommitEvidence, CommitSet, Match, Matches
from revtrail.matching.patches import Patch, PatchComparator, PatchPair
from revtrail.messages.identities import is_same_email

_PRECEDENCE: tuple[CommitEvidence, ...] = get_args(CommitEvidence)


def match_commits(
    connection: Connection, repo: Repository, commits: Iterable[Commit], target: CommitSet, *, exhaustive: bool = False
) -> Matches:
    """Match `commits` of `repo` with the commits of `target`, which may be in another repository.

    An ancestor of a commit is never its match: reapplying an ancestor, as after a revert, is new work. Unless
    `exhaustive`, a commit with a Change-Id or cherry-pick match is not searched for by weaker evidence.
    """
    commits = sorted(commits, key=lambda commit: commit.number)
    if not commits:
        return Matches()
    ancestors = _load_target_ancestors(connection, target.repo, commits)
    target = CommitSet(target.repo, target.numbers - reduce(and_, set(ancestors.values())))
    by_evidence = _find_candidates(connection, repo, commits, target, ancestors, exhaustive=exhaustive)

    def build_pair(commit: Commit, other: Commit) -> PatchPair:
        return Patch(repo.git, commit.sha), Patch(target.repo.git, other.sha)

    patches = PatchComparator()
    patches.load_pairs(
        build_pair(commit, other)
        for candidates in by_evidence.values()
        for commit in commits
        for other in candidates.get(commit.id, ())
        if not commit.is_merge and not other.is_merge
    )

    def is_confirmed(commit: Commit, match: Match) -> bool:
        if match.matched_by == "subject":  # Generic subjects such as "Update the release notes" recur.
            paths, other_paths = map(patches.get_paths, build_pair(commit, match.commit))
            return bool(paths & other_paths) or is_same_email(commit.author_email, match.commit.author_email)
        return match.matched_by != "patch-id" or match.differs is False

    matches = Matches(has_read_error=patches.has_read_error)
    for commit in commits:
        options = [
            Match(other, _refine_evidence(evidence, commit, other), patches.is_different(*build_pair(commit, other)))
            for evidence, candidates in by_evidence.items()
            for other in candidates.get(commit.id, ())
        ]
        if confirmed := [option for option in options if is_confirmed(commit, option)]:
            matches.ranked[commit.id] = _rank_matches(confirmed, commit)
        is_uncertain = not any(match.is_certain for match in confirmed)
        if is_uncertain and any(option.matched_by == "patch-id" and option.differs is None for option in options):
            matches.unchecked.append(commit)
    return matches


def has_same_authorship(first: Commit, second: Commit) -> bool:
    """Return whether the author and the author date are equal. Rebase, amend and cherry-pick preserve both."""
    return first.author_time == second.author_time and is_same_email(first.author_email, second.author_email)


def _refine_evidence(evidence: CommitEvidence, commit: Commit, other: Commit) -> CommitEvidence:
    return "author-date" if evidence == "subject" and has_same_authorship(commit, other) else evidence


def _find_candidates(
    connection: Connection,
    repo: Repository,
    commits: Sequence[Commit],
    target: CommitSet,
    ancestors: Mapping[int, IntervalSet],
    *,
    exhaustive: bool,
) -> dict[CommitEvidence, Candidates]:
    by_evidence: dict[CommitEvidence, Candidates] = {}

    def add_candidates(evidence: CommitEvidence, candidates: Candidates) -> None:
        by_evidence[evidence] = {
            key: [other for other in others if other.number not in ancestors[key]] for key, others in candidates.items()
        }

    def list_unmatched() -> list[Commit]:
        stages = by_evidence.values()
        return [commit for commit in commits if exhaustive or not any(others.get(commit.id) for others in stages)]

    add_candidates("change-id", find_by_change_id(connection, commits, target))
    add_candidates("cherry-pick", find_by_cherry_pick(connection, repo, list_unmatched(), target))
    unmatched = [commit for commit in list_unmatched() if not commit.is_merge]
    summaries = load_path_summaries(connection, (commit.id for commit in unmatched))
    add_candidates("patch-id", find_by_paths(connection, summaries, target))
    add_candidates("subject", find_by_subject(connection, unmatched, target))
    return by_evidence


def _load_target_ancestors(
    connection: Connection, target_repo: Repository, commits: Sequence[Commit]
) -> dict[int, IntervalSet]:
    """Return by commit id the numbers in `target_repo` that each of `commits`, sorted parents first, reaches."""
    parent_shas = {sha for commit in commits for sha in commit.parent_shas}
    # A commit of the same repository has a stored set, which includes the commit itself.
    is_same_repo = commits[0].repo_id == target_repo.id
    shas = {commit.sha for commit in commits}
    locations = get_commit_locations(connection, target_repo, shas if is_same_repo else parent_shas - shas)
    reachability = load_reachabilities(connection, [commit_id for commit_id, _ in locations.values()])
    by_sha = {sha: reachability[commit_id].to_interval_set() for sha, (commit_id, _) in locations.items()}
    for commit in commits:
        if commit.sha not in by_sha:
            parents = [by_sha[sha] for sha in commit.parent_shas if sha in by_sha]
            by_sha[commit.sha] = parents[0] if len(parents) == 1 else IntervalSet.from_union(parents)
    return {commit.id: by_sha[commit.sha] for commit in commits}


def _rank_matches(matches: list[Match], commit: Commit) -> list[Match]:
    """Prefer the strongest evidence; then, as Change-Ids repeat, the same patch, the same subject and the oldest.

    Each target commit is returned once, with its strongest evidence.
    """

    def build_sort_key(match: Match) -> tuple[int, bool, bool, int]:
        is_same_subject = match.commit.subject in commit.subject
        return _PRECEDENCE.index(match.matched_by), match.differs is not False, not is_same_subject, match.commit.id

    by_id: dict[int, Match] = {}
    for match in sorted(matches, key=build_sort_key):
        by_id.setdefault(match.commit.id, match)
    return list(by_id.values())
