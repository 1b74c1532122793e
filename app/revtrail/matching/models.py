"""The input and the result of matching. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from revtrail.history.commits import Commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.repositories import Repository

# The evidence that one commit is a copy of another, in order of precedence.
CommitEvidence = Literal["change-id", "cherry-pick", "patch-id", "author-date", "subject"]
# Also the evidence that applies only to the series of a pull request.
Evidence = Literal["github", "sha", "pull-number", "squashed-patch-id", CommitEvidence]

# Worded to follow "by".
EVIDENCE_NAMES: dict[Evidence, str] = {
    "github": "GitHub's API",
    "sha": "sha",
    "pull-number": "the number in the commit message",
    "squashed-patch-id": "patch-id of the squashed commits",
    "change-id": "Change-Id",
    "cherry-pick": "cherry-pick line",
    "patch-id": "patch-id",
    "author-date": "author, author date and subject",
    "subject": "subject",
}


class CommitSet(NamedTuple):
    repo: Repository
    numbers: IntervalSet


class Match(NamedTuple):
    # A commit of the target.
    commit: Commit
    matched_by: CommitEvidence
    # Whether the patches differ; None if unknown.
    differs: bool | None

    @property
    def is_certain(self) -> bool:
        return self.matched_by != "subject"


@dataclass
class Matches:
    # By the id of the source commit: all its matches, best first. A commit without a match has no entry.
    ranked: dict[int, list[Match]] = field(default_factory=dict)
    # Source commits without a certain match, whose patch-id candidates could not be compared.
    unchecked: list[Commit] = field(default_factory=list)
    # Git failed or timed out, so a match may be missing.
    has_read_error: bool = False

    def get_best(self, commit: Commit) -> Match | None:
        return self.ranked[commit.id][0] if commit.id in self.ranked else None


class Series(NamedTuple):
    """The commits of a pull request."""

    number: int
    base: str | None
    # Newest first, including merges. Never empty.
    commits: Sequence[Commit]

    @property
    def head(self) -> Commit:
        return self.commits[0]

    @property
    def last_commit(self) -> Commit:
        """The newest commit that is not a merge. Merging the branch into the request does not change it."""
        return next((commit for commit in self.commits if not commit.is_merge), self.head)


class MergedCommit(NamedTuple):
    """A commit on a branch, and the commit of a series that it corresponds to."""

    commit: Commit
    # The head, if `commit` is a squash or a merge commit.
    source_sha: str
    evidence: Evidence
    # Whether the patches differ; None if unknown.
    differs: bool | None


class Strength(IntEnum):
    """How well a series matches, strongest first."""

    # GitHub's API states the merge.
    STATED = auto()
    # A commit message names the request's number, and the commit has its patch.
    NAMED = auto()
    # The head is a parent of a merge commit.
    MERGE_COMMIT = auto()
    # The branch contains the head, after a fast-forward or through another request.
    REACHABLE = auto()
    # Every commit has a copy, or the squashed series has one. A copy may have another patch.
    COMPLETE = auto()
    # Some commits have no copy, and may have been squashed into a copy whose patch differs.
    PARTIAL = auto()


class SeriesMatch(NamedTuple):
    strength: Strength
    # Never empty. The first is the merge commit, the squash commit or the copy of the last commit.
    commits: Sequence[MergedCommit]
    # The commits that were matched, if they are only those on top of another request.
    stacked_commits: Sequence[Commit] = ()

    @property
    def tip(self) -> Commit:
        return self.commits[0].commit

    @property
    def differs(self) -> bool | None:
        return combine_differences(merged.differs for merged in self.commits)


class SeriesMatches(NamedTuple):
    # By request number: every way in which its series may have been merged, in no order.
    by_number: dict[int, list[SeriesMatch]]
    # Git failed or timed out, so a match may be missing.
    has_read_error: bool


def combine_differences(differences: Iterable[bool | None]) -> bool | None:
    """Return whether any of several patches differs, or None if none is known to and one is unknown."""
    values = set(differences)
    return True if True in values else None if None in values else False
