"""The aggregate counts and the result of an audit."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from revtrail.audit.models import Outcome, Requirement
from revtrail.search.commits import CommitCount
from revtrail.shas import abbreviate_sha_for_text

# A commit has an open finding, or only waived ones, or none. Reports list them in this order.
FindingStatus = Literal["open", "waived", "clear"]

FINDING_STATUSES: tuple[FindingStatus, ...] = get_args(FindingStatus)

Result = Literal["failed", "waived", "passed", "empty", "incomplete"]


def get_finding_status(waived_flags: list[bool]) -> FindingStatus:
    return "clear" if not waived_flags else "waived" if all(waived_flags) else "open"


def decide_result(statuses: Collection[FindingStatus], *, has_gaps: bool, is_truncated: bool) -> Result:
    """Return the result of an audit whose commits have `statuses`.

    `has_gaps` means that the evidence is outdated or partial, so that even an open finding may be wrong.
    `is_truncated` means that the range reaches the boundary of a shallow clone.
    """
    if has_gaps:
        return "incomplete"
    if "open" in statuses:
        return "failed"
    if is_truncated:
        return "incomplete"
    return "waived" if "waived" in statuses else "passed" if statuses else "empty"


class OutcomeCount(NamedTuple):
    outcome: Outcome
    total: CommitCount
    waived: CommitCount

    @property
    def open(self) -> int:
        return self.total.commits - self.waived.commits if self.outcome.kind else 0


@dataclass(frozen=True)
class AuditTotals:
    commits: CommitCount
    status_counts: dict[FindingStatus, CommitCount]
    outcome_counts: list[OutcomeCount]
    # Two overlapping subsets of the commits with a `no-review` finding.
    merged_by_other: CommitCount
    without_review_source: CommitCount
    before_start: dict[Requirement, CommitCount]
    # The release bots' version bumps, by the requirement that the policy exempts them from.
    exempt_bumps: dict[Requirement, CommitCount]
    # A shallow-clone boundary commit whose missing ancestors had to be audited.
    shallow_boundary: str | None
    # Why the evidence is outdated or partial. With any, even an open finding may be wrong.
    evidence_gaps: list[str]

    @property
    def result(self) -> Result:
        statuses = {status for status, count in self.status_counts.items() if count.commits}
        return decide_result(statuses, has_gaps=bool(self.evidence_gaps), is_truncated=bool(self.shallow_boundary))

    @property
    def incomplete_reasons(self) -> list[str]:
        if not self.shallow_boundary:
            return self.evidence_gaps
        return [
            *self.evidence_gaps,
            "The source is a shallow clone, and lacks the commits before "
            f"{abbreviate_sha_for_text(self.shallow_boundary)}. Run git fetch --unshallow there, and sync.",
        ]

    def get_outcome_counts(self, requirement: Requirement) -> list[OutcomeCount]:
        return [count for count in self.outcome_counts if count.outcome.requirement == requirement]

    def list_subsets(self, outcome: Outcome) -> list[tuple[str, CommitCount]]:
        """Return the label and count of each non-empty subset that reports list under `outcome`."""
        subsets = [
            ("merged by someone other than the author", self.merged_by_other),
            ("that no source of reviews covers", self.without_review_source),
        ]
        return [(label, count) for label, count in subsets if count.commits and outcome.kind == "no-review"]

    def count_open_findings(self, requirement: Requirement) -> int:
        return sum(outcome_count.open for outcome_count in self.get_outcome_counts(requirement))
