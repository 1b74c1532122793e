"""Audit requirements and their possible outcomes. No I/O."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from revtrail.errors import InvalidInputError
from revtrail.waivers.queries import FindingKind

Requirement = Literal["dco", "review", "tests"]
REQUIREMENTS: tuple[Requirement, ...] = get_args(Requirement)
REQUIREMENT_TITLES: dict[Requirement, str] = {"dco": "Signed off", "review": "Reviewed", "tests": "Tested"}

MERGED_BY_OTHER_QUERY = "is:merged-by-other"
NO_REVIEW_SOURCE_QUERY = "-has:review-source"


class CommitStates(NamedTuple):
    dco: str
    review: str
    tests: str


@dataclass(frozen=True)
class Outcome:
    """One possible state of a commit for one requirement."""

    requirement: Requirement
    state: str
    query: str
    label: str
    css_class: str
    # Set if the outcome is a finding, which fails the audit.
    kind: FindingKind | None = None
    # Set if reports list the outcome, as a finding or as a note.
    reason: str = ""


OUTCOMES = (
    Outcome("dco", "fail", "dco:fail", "not signed off", "danger", "dco-fail", "The sign-off check fails."),
    Outcome("dco", "warn", "dco:warn", "with a warning", "warning", reason="The sign-off has a warning."),
    Outcome("dco", "pass", "dco:pass", "signed off", "success"),
    Outcome("dco", "exempt", "dco:exempt", "exempt by the policy", "none"),
    Outcome(
        "review", "none", "-has:review", "with no review on record", "danger", "no-review", "No review is on record."
    ),
    Outcome(
        "review",
        "self",
        "is:self-reviewed",
        "reviewed only by their author",
        "danger",
        "self-review",
        "The author is the only reviewer on record.",
    ),
    Outcome("review", "independent", "has:review -is:self-reviewed", "reviewed by someone else", "success"),
    Outcome(
        "tests", "failed", "tests:failed", "with failed tests", "danger", "tests-failed", "An uploaded run failed."
    ),
    Outcome(
        "tests",
        "incomplete",
        "tests:incomplete",
        "with an incomplete run",
        "danger",
        "tests-incomplete",
        "An uploaded run did not finish, or cannot show that it did.",
    ),
    Outcome("tests", "none", "tests:none", "with no test evidence", "danger", "no-tests", "No test is on record."),
    Outcome(
        "tests",
        "reported",
        "tests:reported",
        "with only a Tested-by claim",
        "unverified",
        reason="Tested-by is a claim: no run was uploaded.",
    ),
    Outcome("tests", "passed", "tests:passed", "with passing runs", "success"),
)
# Takes the place of `none` and `self` if the repository's policy accepts a merge by someone other than the author.
ACCEPTED_MERGE = Outcome(
    "review",
    "merged",
    f"{MERGED_BY_OTHER_QUERY} (-has:review OR is:self-reviewed)",
    "merged by someone else, with no approval on record",
    "unverified",
    reason="The policy accepts a merge by someone other than the author. It is no approval.",
)
FINDINGS = {outcome.kind: outcome for outcome in OUTCOMES if outcome.kind}
_OUTCOMES_BY_STATE = {(outcome.requirement, outcome.state): outcome for outcome in (*OUTCOMES, ACCEPTED_MERGE)}


def get_outcomes(states: CommitStates, requirements: Iterable[Requirement]) -> list[Outcome]:
    return [_OUTCOMES_BY_STATE[requirement, getattr(states, requirement)] for requirement in requirements]


def parse_requirements(names: Collection[str]) -> list[Requirement]:
    """Parse comma-separated `names`. An empty collection selects all requirements, but `[""]` is an error."""
    selected = {name.strip().lower() for name_list in names for name in name_list.split(",")} - {""}
    if names and not selected:
        raise InvalidInputError(f"No requirement is selected. Choose at least one of {', '.join(REQUIREMENTS)}.")
    if unknown := selected - set(REQUIREMENTS):
        raise InvalidInputError(f"{min(unknown)} is not a requirement. Choose from {', '.join(REQUIREMENTS)}.")
    return [requirement for requirement in REQUIREMENTS if requirement in selected or not selected]
