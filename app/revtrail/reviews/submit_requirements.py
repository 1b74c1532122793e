"""Evaluates a change against the submit requirements of its source: Gerrit's labels, or a pull request's rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, bindparam, select

from revtrail.db.bulk import split_into_batches
from revtrail.dco.services import find_rule_violations, get_contribution_rules
from revtrail.dco.tables import verdicts
from revtrail.formatting import format_count
from revtrail.history.commits import Commit
from revtrail.history.people import resolve_person
from revtrail.history.repositories import Repository
from revtrail.messages.identities import Identity
from revtrail.results.series import load_change_test_status
from revtrail.reviews.models import (
    CODE_REVIEW,
    NO_PATCH_SET,
    VERIFIED,
    Account,
    Activity,
    Change,
    CheckStatus,
    Source,
    Status,
    Vote,
)

_SELECT_VERDICTS = select(verdicts.c.verdict).where(verdicts.c.commit_id.in_(bindparam("ids", expanding=True)))


class RequirementState(StrEnum):
    MET = "met"
    # Met, with a warning.
    MET_WITH_WARNING = "doubtful"
    MISSING = "missing"
    BLOCKED = "blocked"
    # The source has the answer, but it is not imported.
    UNKNOWN = "unknown"


type _Evaluation = tuple[RequirementState, str]


@dataclass(frozen=True, slots=True)
class Requirement:
    name: str
    state: RequirementState
    reason: str
    is_optional: bool = False

    @property
    def is_met(self) -> bool:
        return self.state in (RequirementState.MET, RequirementState.MET_WITH_WARNING)


@dataclass(frozen=True, slots=True)
class SubmitStatus:
    requirements: Sequence[Requirement]
    is_merged: bool

    @property
    def unmet_requirements(self) -> list[Requirement]:
        return [requirement for requirement in self.requirements if not (requirement.is_met or requirement.is_optional)]

    @property
    def is_ready(self) -> bool:
        return self.is_merged or not self.unmet_requirements


def evaluate_requirements(
    connection: Connection, repo: Repository, change: Change, activity: Activity, commits: list[Commit]
) -> SubmitStatus | None:
    """Evaluate `change`, whose current patch set has `commits`. Return None for a trailer change: it has no votes."""
    if change.source is Source.TRAILERS:
        return None
    if change.pull_number:
        review_name, tests_name = "Approval", "Tests"
        review = _evaluate_approval(repo, change, commits, activity)
    else:
        review_name, tests_name = CODE_REVIEW, VERIFIED
        review = _evaluate_code_review(repo, change, commits, activity.get_votes(change.patch_set))
    test_status = load_change_test_status(connection, repo.id, change.sha)
    dco_verdicts = [
        verdict
        for batch in split_into_batches(commit.id for commit in commits)
        for verdict in connection.scalars(_SELECT_VERDICTS, {"ids": batch})
    ]
    requirements = [
        Requirement(review_name, *_add_cleared_vetoes(review, change, activity)),
        Requirement(tests_name, *_evaluate_tests(repo, change, activity, test_status)),
        _build_comments_requirement(change),
        Requirement("DCO", *_evaluate_dco(dco_verdicts, len(commits))),
    ]
    if change.status is not Status.MERGED and commits and get_contribution_rules(repo).is_enabled:
        requirements.append(Requirement("Contribution rules", *_evaluate_contribution_rules(repo, commits)))
    return SubmitStatus(requirements, is_merged=change.status is Status.MERGED)


def _evaluate_contribution_rules(repo: Repository, commits: list[Commit]) -> tuple[RequirementState, str]:
    if messages := dict.fromkeys(violation.message for violation in find_rule_violations(repo, commits)):
        return RequirementState.BLOCKED, " ".join(messages)
    return RequirementState.MET, "No rule is violated."


def _list_voters(votes: Iterable[Vote], label: str, value: int) -> list[Account]:
    return [vote.account for vote in votes if vote.label == label and vote.value == value]


def _format_names(accounts: Iterable[Account]) -> str:
    return ", ".join(account.name for account in accounts)


def _list_independent_voters(
    repo: Repository, change: Change, commits: list[Commit], voters: list[Account]
) -> list[Account]:
    # Merging the target branch into a pull request does not make the merger an author.
    authors = [commit.author for commit in commits if not commit.is_merge or len(commits) == 1]
    if change.owner.email:
        authors.append(Identity(change.owner.name, change.owner.email))
    author_keys = {resolve_person(author, repo.mailmap).key for author in authors}
    # The owner counts as an author, as a mirror rarely has their email.
    return [
        voter
        for voter in voters
        if voter != change.owner
        and resolve_person(Identity(voter.name, voter.email or ""), repo.mailmap).key not in author_keys
    ]


def _evaluate_code_review(repo: Repository, change: Change, commits: list[Commit], votes: list[Vote]) -> _Evaluation:
    if vetoes := _list_voters(votes, CODE_REVIEW, -2):
        return RequirementState.BLOCKED, f"Blocked by a −2 from {_format_names(vetoes)}."
    approvers = _list_voters(votes, CODE_REVIEW, 2)
    if independent_approvers := _list_independent_voters(repo, change, commits, approvers):
        return RequirementState.MET, f"+2 from {_format_names(independent_approvers)}."
    is_merged = change.status is Status.MERGED
    if approvers:
        reason = f"The +2 from {_format_names(approvers)} is on their own change."
        return RequirementState.MISSING, reason if is_merged else f"{reason} Needs another’s."
    reason = "No +2 is on record." if is_merged else "Needs a +2 from someone other than the author."
    return RequirementState.MISSING, reason


def _evaluate_approval(repo: Repository, change: Change, commits: list[Commit], activity: Activity) -> _Evaluation:
    """Evaluate the reviews of a pull request. Only a maintainer's are stored as +2 and -2."""
    is_merged = change.status is Status.MERGED
    votes = [vote for vote in activity.votes if not (vote.source is Source.GITHUB and vote.post_submit)]
    # On GitHub a review survives a push. An approval of an earlier push counts once a merge has relied on it.
    current_votes = [
        vote
        for vote in votes
        if vote.patch_set == change.patch_set or (vote.source is Source.GITHUB and (vote.value < 0 or is_merged))
    ]
    if vetoes := _list_voters(current_votes, CODE_REVIEW, -2):
        return RequirementState.BLOCKED, f"Changes requested by {_format_names(vetoes)}."
    approvers = _list_voters(current_votes, CODE_REVIEW, 2)
    if independent_approvers := _list_independent_voters(repo, change, commits, approvers):
        state = RequirementState.MET_WITH_WARNING if change.lacks_reviews else RequirementState.MET
        warning = " Later reviews may not be imported yet." if change.lacks_reviews else ""
        return state, f"Approved by {_format_names(independent_approvers)}.{warning}"
    reasons = ["No maintainer’s approval is on record." if is_merged else "Needs a maintainer’s approval."]
    if approvers:
        reasons.append(f"{_format_names(approvers)} approved their own change.")
    elif earlier_approvers := _list_voters(votes, CODE_REVIEW, 2):
        reasons.append(f"{_format_names(dict.fromkeys(earlier_approvers))} approved an earlier push.")
    if change.source is Source.REFS or change.lacks_reviews:
        return RequirementState.UNKNOWN, " ".join([*reasons, "Its upstream reviews are not imported."])
    return RequirementState.MISSING, " ".join(reasons)


def _add_cleared_vetoes(evaluation: _Evaluation, change: Change, activity: Activity) -> _Evaluation:
    """Mention each -2 that a newer patch set has cleared, until its voter votes again: the objection may remain."""
    votes = sorted((vote for vote in activity.votes if vote.label == CODE_REVIEW), key=lambda vote: vote.patch_set)
    latest_votes = {vote.account: vote for vote in votes if vote.source is not Source.GITHUB}
    notes = [
        f"The −2 from {vote.account.name} on patch set {vote.patch_set} no longer blocks, but they have not approved."
        for vote in latest_votes.values()
        if vote.value == -2 and vote.patch_set not in (NO_PATCH_SET, change.patch_set)
    ]
    state, reason = evaluation
    if notes and state is RequirementState.MET:
        state = RequirementState.MET_WITH_WARNING
    return state, " ".join([reason, *notes])


def _evaluate_tests(repo: Repository, change: Change, activity: Activity, test_status: str | None) -> _Evaluation:
    votes, checks = activity.get_votes(change.patch_set), activity.get_checks(change.patch_set)
    if negative_voters := _list_voters(votes, VERIFIED, -1):
        return RequirementState.BLOCKED, f"Blocked by a −1 from {_format_names(negative_voters)}."
    subject = "test run or named check" if repo.settings.test_checks and checks else "test run"
    failure = {"failed": f"a {subject} failed", "incomplete": f"a {subject} is incomplete"}.get(test_status or "")
    if not failure and any(check.status is CheckStatus.FAILED for check in checks):
        failure = "a check on GitHub failed"
    if test_status == "passed":
        evidence = f"Every {subject} passed"
    elif voters := _list_voters(votes, VERIFIED, 1):
        evidence = f"+1 from {_format_names(voters)}"
    else:
        need = "Needs passing tests" if change.pull_number else "Needs passing test runs or a +1"
        need = "No passing test is on record" if change.status is Status.MERGED else need
        if failure:
            conjunction = "and" if change.status is Status.MERGED else "but"
            return RequirementState.BLOCKED, f"{need}, {conjunction} {failure}."
        if change.lacks_checks:
            return RequirementState.UNKNOWN, f"{need}. Its checks on GitHub are not imported."
        return RequirementState.MISSING, f"{need}."
    if failure := failure or ("its checks on GitHub are not imported" if change.lacks_checks else None):
        return RequirementState.MET_WITH_WARNING, f"{evidence}, though {failure}."
    return RequirementState.MET, f"{evidence}."


def _build_comments_requirement(change: Change) -> Requirement:
    """Refs never have threads, so an unknown state must not keep a request that is reviewed here from being ready."""
    state, reason = _evaluate_comments(change)
    is_unavailable = state is RequirementState.UNKNOWN and change.source is Source.REFS
    return Requirement("Comments", state, reason, is_optional=is_unavailable and change.status is not Status.MERGED)


def _evaluate_comments(change: Change) -> _Evaluation:
    if count := change.unresolved_count:
        return RequirementState.MISSING, f"{format_count(count, 'thread is', 'threads are')} unresolved."
    if change.source is Source.REFS or change.lacks_comments:
        return RequirementState.UNKNOWN, "No unresolved thread here. Its upstream threads are not imported."
    if change.notice and change.source is Source.GERRIT:
        return RequirementState.MET_WITH_WARNING, "No unresolved thread among those that could be read."
    return RequirementState.MET, "No unresolved thread."


def _evaluate_dco(dco_verdicts: list[str], commit_count: int) -> _Evaluation:
    def describe_commits(verdict: str) -> str:
        return "The commit" if commit_count == 1 else f"{dco_verdicts.count(verdict):,} of {commit_count:,} commits"

    if "fail" in dco_verdicts:
        return RequirementState.BLOCKED, f"{describe_commits('fail')} failed the sign-off check."
    if not dco_verdicts or len(dco_verdicts) < commit_count:
        return RequirementState.MISSING, "The commit is not in this clone, so it was not checked."
    if "warn" in dco_verdicts:
        return RequirementState.MET_WITH_WARNING, f"{describe_commits('warn')} passed with a warning."
    reason = "Signed off." if "pass" in dco_verdicts else "The sign-off rule does not apply to this change."
    return RequirementState.MET, reason
