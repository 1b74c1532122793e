"""Infers from the commit graph the commits of a pull request, its branch, and a merge that kept their shas."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commit, find_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import Ref, RefSet, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.matching.models import MergedCommit, Series, SeriesMatch, Strength
from revtrail.matching.pull_numbers import parse_merged_number
from revtrail.messages.bots import is_web_flow
from revtrail.reviews.importers.storage import IS_PULL
from revtrail.reviews.queries import list_commits_between
from revtrail.reviews.tables import changes

# GitHub lists at most this many commits of a pull request.
_MAX_GITHUB_PULL_COMMITS = 250
MAX_PULL_COMMITS = 1000


class BranchAssignments:
    """Assigns each commit to the first branch that contains it: the tracked branch, then the others by name."""

    def __init__(self, numbers_by_branch: Mapping[str, IntervalSet]) -> None:
        # The numbers of the commits assigned to each branch.
        self.numbers_by_branch = numbers_by_branch
        self.all_numbers = IntervalSet.from_union(numbers_by_branch.values())
        self._intervals = sorted(
            (start, stop, (rank, branch))
            for rank, (branch, numbers) in enumerate(numbers_by_branch.items())
            for start, stop in numbers.iter_intervals()
        )
        self._starts = [start for start, _, _ in self._intervals]

    @classmethod
    def from_refs(cls, refs: RefSet) -> Self:
        numbers_by_branch, assigned_numbers = {}, IntervalSet()
        for branch in refs.branches:
            if (numbers := refs.get_reachable_numbers(branch) - assigned_numbers).bounds:
                numbers_by_branch[branch.name] = numbers
                assigned_numbers |= numbers
        return cls(numbers_by_branch)

    @classmethod
    def from_checkpoints(cls, checkpoints: Mapping[str, str]) -> Self:
        return cls({branch: IntervalSet.from_bytes(bytes.fromhex(packed)) for branch, packed in checkpoints.items()})

    def to_checkpoints(self) -> dict[str, str]:
        return {branch: numbers.to_bytes().hex() for branch, numbers in self.numbers_by_branch.items()}

    def find_branch(self, number: int) -> tuple[int, str] | None:
        """Return the rank and name of the branch that commit `number` is assigned to, if any."""
        if index := bisect_right(self._starts, number):
            _, stop, assignment = self._intervals[index - 1]
            if number < stop:
                return assignment
        return None

    def get_added_numbers(self, previous: BranchAssignments) -> dict[str, IntervalSet]:
        """Return, by branch, the commit numbers that were not assigned to it in `previous`."""
        added = {
            branch: numbers - previous.numbers_by_branch.get(branch, IntervalSet())
            for branch, numbers in self.numbers_by_branch.items()
        }
        return {branch: numbers for branch, numbers in added.items() if numbers.bounds}


class PullLocation(NamedTuple):
    """Where a pull request is in the commit graph."""

    # The fork point. None if its history is unrelated to that of every branch and tag.
    base: str | None
    # The full name of the branch that it was opened against. Empty if unknown.
    branch: str
    # The commit that merged its head into that branch.
    merge: Commit | None = None


def get_first_line(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


class MergeDetector:
    def __init__(self, connection: Connection, repo: Repository, lowest_head: int, *, is_gitlab: bool) -> None:
        self._connection = connection
        self._repo = repo
        self._lowest_head = lowest_head
        self._is_gitlab = is_gitlab
        self._refs = load_ref_set(connection, repo)

    def get_branch_numbers(self, *names: str) -> IntervalSet:
        return IntervalSet.from_union(self._refs.get_reachable_numbers(self._refs.by_name.get(name)) for name in names)

    def has_tracked_ancestor(self, commit: Commit) -> bool:
        return bool((get_reachable_numbers(self._connection, commit.id) & self._refs.merged_numbers).bounds)

    def _get_reachable_numbers(self, sha: str) -> IntervalSet:
        commit = find_commit(self._connection, self._repo, sha)
        return get_reachable_numbers(self._connection, commit.id) if commit else IntervalSet()

    def _find_highest_sha(self, numbers: IntervalSet) -> str | None:
        """Return the sha of the highest of `numbers`.

        Numbers increase from parent to child, so the highest common ancestor is a merge base.
        """
        if not numbers.bounds:
            return None
        query = select_commits([self._repo], COMMIT.sha).where(COMMIT.number == numbers.bounds[-1] - 1)
        return self._connection.scalars(query).first()

    @cached_property
    def _other_refs(self) -> dict[Ref, IntervalSet]:
        """The branches and tags that a request may be opened against, with their commits off the tracked branch.

        A branch whose tip is the head of a request is that request's source, and is left out.
        """
        query = select(changes.c.sha).where(disable_index(changes.c.repo_id) == self._repo.id, IS_PULL)
        tip_batches = split_into_batches({branch.peeled for branch in self._refs.branches})
        heads = {sha for tips in tip_batches for sha in self._connection.scalars(query.where(changes.c.sha.in_(tips)))}
        refs = [*(branch for branch in self._refs.branches if branch.peeled not in heads), *self._refs.tags]
        numbers = {ref: self._refs.get_reachable_numbers(ref) - self._refs.merged_numbers for ref in refs}
        return {ref: ref_numbers for ref, ref_numbers in numbers.items() if ref_numbers.bounds}

    @cached_property
    def _other_numbers(self) -> IntervalSet:
        return IntervalSet.from_union(self._other_refs.values())

    def is_published(self, commit: Commit) -> bool:
        """Return whether a tag contains `commit`, or a branch that is not the source of a request."""
        return commit.number in self._refs.merged_numbers or commit.number in self._other_numbers

    def _load_parents(self, *conditions: ColumnElement[bool]) -> Sequence[Any]:
        """Return the sha and the parents of the commits since the lowest head, newest first."""
        query = select_commits([self._repo], COMMIT.sha, COMMIT.parents).where(*conditions)
        number_filter = COMMIT.number.between(self._lowest_head, self._repo.last_number)
        return self._connection.execute(query.where(number_filter).order_by(COMMIT.number.desc())).all()

    @cached_property
    def _merges_by_parent(self) -> dict[str, list[str]]:
        """Maps a sha to the merges that have it as a non-first parent."""
        merges = defaultdict(list)
        for sha, parents in self._load_parents(COMMIT.parents.contains(" ")):
            for parent in parents.split()[1:]:
                merges[parent].append(sha)
        return merges

    @cached_property
    def _first_parent_shas(self) -> set[str]:
        """The first-parent history of the tracked branch, back to the lowest head."""
        shas = {self._refs.tracked.peeled} if self._refs.tracked else set()
        for sha, parents in self._load_parents():
            if sha in shas:
                shas.add(parents.partition(" ")[0])
        return shas

    def _is_named(self, commit: Commit, number: int) -> bool:
        return parse_merged_number(commit.message, is_gitlab=self._is_gitlab) == number

    def _find_merge_commit(self, number: int, head: Commit, numbers: IntervalSet) -> Commit | None:
        """Return the merge among `numbers` that has `head` as a non-first parent. One that names `number` wins."""
        candidates = find_commits(self._connection, self._repo, self._merges_by_parent.get(head.sha, ())).values()
        merges = sorted((commit for commit in candidates if commit.number in numbers), key=lambda commit: commit.number)
        named = next((merge for merge in merges if self._is_named(merge, number)), None)
        # After a fast-forward, `head` is a parent of every merge of the tracked branch into a topic branch.
        if named or not merges or head.sha in self._first_parent_shas:
            return named
        return min(merges, key=lambda merge: merge.sha not in self._first_parent_shas)

    def _find_merge_base(self, ancestors: IntervalSet, merge: Commit) -> IntervalSet:
        return ancestors & self._get_reachable_numbers(merge.parent_shas[0])

    def locate_pull(self, number: int, head: Commit, stored_base: str | None) -> PullLocation:
        """Locate request `number`. `stored_base` is used if the merge has hidden the fork point."""
        tracked, tracked_numbers = self._repo.tracked or "", self._refs.merged_numbers
        ancestors = get_reachable_numbers(self._connection, head.id) - IntervalSet.from_range(head.number, head.number)
        if head.number in tracked_numbers:
            if merge := self._find_merge_commit(number, head, tracked_numbers):
                return PullLocation(self._find_highest_sha(self._find_merge_base(ancestors, merge)), tracked, merge)
            return PullLocation(stored_base or head.first_parent, tracked)
        shared = ancestors & self._other_numbers
        if shared.bounds and (location := self._locate_off_branch(number, head, shared)):
            return location
        base = self._find_highest_sha(ancestors & tracked_numbers)
        return PullLocation(base, tracked if base else "")

    def locate_by_test_merge(self, head: Commit, target: Commit) -> PullLocation | None:
        """Locate a request whose test merge is on `target`. Return None if the tracked branch contains `target`."""
        branches = [ref for ref, numbers in self._other_refs.items() if target.number in numbers and not ref.is_tag]
        if not branches:
            return None
        shared = get_reachable_numbers(self._connection, head.id) & get_reachable_numbers(self._connection, target.id)
        return PullLocation(self._find_highest_sha(shared), min(branches, key=lambda ref: ref.time).name)

    def _locate_off_branch(self, number: int, head: Commit, shared: IntervalSet) -> PullLocation | None:
        """Locate a request that was opened against a release branch or a snapshot, or return None.

        `shared` has the ancestors of `head` that one of `_other_refs` contains.
        """
        if merge := self._find_merge_commit(number, head, self._other_numbers):
            shared = self._find_merge_base(shared, merge)
            candidates = {ref: numbers for ref, numbers in self._other_refs.items() if merge.number in numbers}
        else:
            candidates = {ref: numbers for ref, numbers in self._other_refs.items() if head.number not in numbers}
        for base in reversed(list(shared)):
            if refs := [ref for ref, numbers in candidates.items() if base in numbers]:
                newest = max((ref for ref in refs if not ref.is_tag), key=lambda ref: ref.time, default=None)
                base_sha = self._find_highest_sha(IntervalSet.from_range(base, base))
                return PullLocation(base_sha, newest.name if newest else "", merge)
        return None

    def find_base_from_members(self, head: Commit, members: Sequence[str]) -> str | None:
        """Return the base of a pull request from GitHub's list of its commits, or None if the list is incomplete."""
        if len(members) >= _MAX_GITHUB_PULL_COMMITS or head.sha not in members:
            return None
        numbers = (commit.number for commit in find_commits(self._connection, self._repo, members).values())
        member_numbers = IntervalSet.from_union(IntervalSet.from_range(number, number) for number in numbers)
        return self._find_highest_sha(get_reachable_numbers(self._connection, head.id) - member_numbers)

    def load_series(self, number: int, head: Commit, base: str | None) -> Series:
        commits = list_commits_between(self._connection, self._repo, base, head, MAX_PULL_COMMITS)
        return Series(number, base, commits or [head])

    def match_by_sha(self, series: Series, location: PullLocation) -> SeriesMatch | None:
        """Return the match of a series that its branch contains unchanged."""
        commits = [MergedCommit(commit, commit.sha, "sha", False) for commit in series.commits]
        if merge := location.merge:
            strength = Strength.NAMED if self._is_named(merge, series.number) else Strength.MERGE_COMMIT
            return SeriesMatch(strength, [MergedCommit(merge, series.head.sha, "sha", False), *commits])
        is_reachable = location.branch == self._repo.tracked and self.is_on_tracked_branch(series.head)
        return SeriesMatch(Strength.REACHABLE, commits) if is_reachable else None

    def is_on_tracked_branch(self, commit: Commit) -> bool:
        return commit.number in self._refs.merged_numbers

    def is_reset_to_branch(self, series: Series) -> bool:
        """Return whether the head is a commit that GitHub created on the tracked branch. GitHub never fast-forwards."""
        head = series.head
        is_foreign = is_web_flow(head.committer_email) and not self._is_named(head, series.number)
        return is_foreign and self.is_on_tracked_branch(head) and head.sha in self._first_parent_shas

    def load_stacked_series(self, all_series: Sequence[Series]) -> list[Series]:
        """Return the upper part of each of `all_series` that contains the head of another request."""
        query = select(changes.c.sha).where(disable_index(changes.c.repo_id) == self._repo.id, IS_PULL)
        batches = split_into_batches({commit.sha for series in all_series for commit in series.commits[1:]})
        heads = {sha for shas in batches for sha in self._connection.scalars(query.where(changes.c.sha.in_(shas)))}
        return [
            self.load_series(series.number, series.head, base)
            for series in all_series
            if (base := next((commit.sha for commit in series.commits[1:] if commit.sha in heads), None))
        ]

    def list_stated_commits(
        self, head_sha: str, pull_commits: Sequence[Sequence[Any]], merge_sha: str | None
    ) -> list[Commit]:
        """Return the commits that end at GitHub's `merge_sha`, newest first, for a head that the branch lacks.

        `pull_commits` has the sha, author time and first line of each commit of the request.
        """
        if not (merge := find_commit(self._connection, self._repo, merge_sha or "")):
            return []
        if head_sha in merge.parent_shas[1:]:
            first_parent = merge.parent_shas[0]
            return list_commits_between(self._connection, self._repo, first_parent, merge, MAX_PULL_COMMITS)
        return self._find_rebased_commits(merge, pull_commits) or [merge]

    def _find_rebased_commits(self, tip: Commit, pull_commits: Sequence[Sequence[Any]]) -> list[Commit]:
        """Return the rebased `pull_commits` that end at `tip`, matched by author time and first line.

        A squash commit has a new author time and message, so it matches none.
        """
        unmatched_keys = [(time, line) for _, time, line in pull_commits]
        rebased = []
        commit: Commit | None = tip
        while commit and (key := (commit.author_time, get_first_line(commit.message))) in unmatched_keys:
            unmatched_keys.remove(key)
            rebased.append(commit)
            commit = find_commit(self._connection, self._repo, commit.parents)
        return rebased
