"""Releases, and the release status of a commit. No I/O."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from revtrail.history.intervals import IntervalSet
from revtrail.matching.models import EVIDENCE_NAMES, CommitEvidence
from revtrail.releases.versions import Version
from revtrail.shas import abbreviate_sha

# `ancestry`: the tag is on the tracked branch. `merge-base`: it is on a branch off it. `contents`: it is a snapshot,
# whose files were compared. `probable`: only its trees could be compared. `manual`: a maintainer mapped it.
BaseEvidence = Literal["ancestry", "merge-base", "contents", "probable", "manual", "unknown"]
ReleaseState = Literal["released", "unreleased", "partial", "reverted", "unknown"]


class Backport(NamedTuple):
    """A commit of the tracked branch that a release contains, although it is not an ancestor of the base."""

    sha: str
    # `contents` in a snapshot; on a release branch, the matcher's evidence.
    matched_by: CommitEvidence | Literal["contents"]
    # The copy on the release branch.
    copy: str | None = None


@dataclass(frozen=True, eq=False)
class ReleaseContents:
    """The commits that a tagged commit contains. Dictionaries are keyed by commit number."""

    base: str | None
    base_evidence: BaseEvidence
    # A sentence that explains `base_evidence`.
    explanation: str
    # The ancestors of the base, plus backports, minus omissions, plus the commits of a release branch.
    numbers: IntervalSet = field(default_factory=IntervalSet)
    base_number: int = 0
    backports: dict[int, Backport] = field(default_factory=dict)
    # The shas of the base's ancestors that a snapshot lacks.
    omissions: dict[int, str] = field(default_factory=dict)
    # The tag shares no history with the tracked branch.
    is_snapshot: bool = False
    # No sync has searched the release for backports yet.
    is_pending: bool = False

    @property
    def is_unknown(self) -> bool:
        return self.base is None

    @property
    def is_probable(self) -> bool:
        return self.base_evidence == "probable"


@dataclass(frozen=True, eq=False)
class Release:
    tag: str
    # The tagged commit.
    sha: str
    number: int
    time: int
    version: Version
    is_prerelease: bool
    contents: ReleaseContents
    # The tag of the release that this one follows. It is a pre-release only if this one is.
    previous: str | None
    # `PREVIOUS..TAG`, or the tag alone if no earlier release has known contents. None if the contents are unknown.
    range_text: str | None
    # The commits of `range_text`.
    range_numbers: IntervalSet

    @property
    def base(self) -> str | None:
        return self.contents.base

    @property
    def base_evidence(self) -> BaseEvidence:
        return self.contents.base_evidence

    @property
    def commit_count(self) -> int | None:
        return len(self.range_numbers) if self.range_text else None

    def explain_membership(self, number: int) -> str:
        """Return the evidence that this release contains the commit `number`."""
        contents = self.contents
        if backport := contents.backports.get(number):
            if backport.copy and backport.matched_by != "contents":
                evidence = EVIDENCE_NAMES[backport.matched_by]
                return f"It was backported to {self.tag} as {abbreviate_sha(backport.copy)}, matched by {evidence}."
            return f"It is newer than the base of {self.tag}, but the files of that snapshot have its changes."
        if not contents.is_snapshot:
            return f"The tag {self.tag} reaches it in git."
        return f"It is in the history of the base of {self.tag}. {contents.explanation}"


class ReleaseStatus(NamedTuple):
    """Whether a commit is released. `reverted` means that every release with the commit also has its revert.

    `partial` is for a ticket of which only a partial fix is released.
    """

    state: ReleaseState
    # The first release; for `reverted`, the first one with the commit and its revert.
    release: Release | None
    # One or more sentences.
    evidence: str
    is_probable: bool = False

    @property
    def tag(self) -> str | None:
        return self.release.tag if self.release else None

    @property
    def headline(self) -> str:
        if self.release is None:
            return "Not released yet" if self.state == "unreleased" else "Release unknown"
        if self.state == "reverted":
            return f"Reverted before {self.release.tag}"
        if self.state == "partial":
            return f"Partial fix {'probably ' if self.is_probable else ''}released in {self.release.tag}"
        return f"{'Probably released' if self.is_probable else 'Released'} in {self.release.tag}"
