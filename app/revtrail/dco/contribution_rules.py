"""The optional rules for a contribution, apart from its sign-offs: a conventional subject, and a single commit."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Rule = Literal["conventional-subject", "single-commit"]

# The subjects that `git revert` generates.
_GENERATED_PREFIXES = ('Revert "', 'Reapply "')
# A commit-msg hook must accept these: a later `git rebase --autosquash` removes them.
AUTOSQUASH_PREFIXES = ("fixup! ", "squash! ", "amend! ")


class RuleViolation(NamedTuple):
    rule: Rule
    sha: str
    message: str


class ContributionRules(NamedTuple):
    require_conventional_subject: bool = False
    require_single_commit: bool = False

    @property
    def is_enabled(self) -> bool:
        return self.require_conventional_subject or self.require_single_commit

    def find_violations(self, commits: Sequence[tuple[str, str]]) -> list[RuleViolation]:
        """Check the `(sha, message)` of each commit of one contribution, newest first and without merge commits."""
        violations = []
        if self.require_single_commit and commits[1:]:
            message = f"There are {len(commits):,} commits. Squash them into one."
            violations.append(RuleViolation("single-commit", commits[0][0], message))
        if self.require_conventional_subject:
            problems = ((sha, _find_subject_problem(message)) for sha, message in commits)
            violations += [RuleViolation("conventional-subject", sha, problem) for sha, problem in problems if problem]
        return violations


def _find_subject_problem(message: str) -> str | None:
    from revtrail.messages.conventional import STANDARD_TYPES, parse_conventional_commit  # Lazy, for startup time.

    if message.startswith(_GENERATED_PREFIXES):
        return None
    if not (commit := parse_conventional_commit(message)):
        return 'The subject must have the form "type(scope): description", as in "fix: Handle empty input".'
    if commit.type not in STANDARD_TYPES:
        return f"The subject's type must be one of {', '.join(STANDARD_TYPES)}; got {commit.type}."
    return None
