"""Loads a change's details for its page and its JSON, and the rows of lists of changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import BindParameter, Connection, bindparam, select

from revtrail.dco.fixes import SuggestedFix, suggest_fix
from revtrail.dco.models import WORST_VERDICT_FIRST
from revtrail.dco.services import build_commit_input, get_policy
from revtrail.dco.tables import verdicts
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params
from revtrail.releases.models import ReleaseStatus
from revtrail.releases.queries import load_combined_status
from revtrail.results.models import RunStatus, get_worst_status
from revtrail.results.series import load_merge_series
from revtrail.results.status import CHANGE_TEST_STATUS, CONFIG_STATUSES, MERGE_CONFIG_STATUSES
from revtrail.reviews.accounts import load_accounts
from revtrail.reviews.locations import get_patch_set
from revtrail.reviews.models import (
    CODE_REVIEW,
    VERIFIED,
    Account,
    Activity,
    Change,
    PatchSet,
    ReviewerState,
    Source,
    Status,
    Thread,
    Vote,
    build_email_account,
)
from revtrail.reviews.queries import list_merged_commits, list_patch_set_commits, load_activity
from revtrail.reviews.submit_requirements import SubmitStatus, evaluate_requirements
from revtrail.reviews.tables import change_commits, changes, reviewers, votes
from revtrail.reviews.threads import build_threads
from revtrail.summaries.commits import CommitSummary

_CHANGE_IDS: BindParameter[list[int]] = bindparam("changes", expanding=True)
_HEADS = (
    prepare_commit_select(COMMIT.sha, COMMIT.reviewer_names, verdicts.c.verdict, CHANGE_TEST_STATUS)
    .add_columns(CONFIG_STATUSES, MERGE_CONFIG_STATUSES)
    .join(verdicts)
    .where(COMMIT.sha.in_(bindparam("shas", expanding=True)))
)
_ABSENT_HEAD = ("", None, "none", None, None)
_MEMBER_VERDICTS = (
    prepare_commit_select(change_commits.c.change, verdicts.c.verdict)
    .join(verdicts)
    .join(change_commits, change_commits.c.sha == COMMIT.sha)
    .where(change_commits.c.change.in_(_CHANGE_IDS), change_commits.c.member)
    .distinct()
)
_CURRENT_VOTES = (
    select(*votes.c["change", "account", "label", "value"])
    .join_from(votes, changes)
    .where(votes.c.change.in_(_CHANGE_IDS), votes.c.sha == changes.c.sha)
    .order_by(votes.c.label, votes.c.time)
)
_REQUESTED_REVIEWERS = (
    select(*reviewers.c["change", "account"])
    .where(reviewers.c.change.in_(_CHANGE_IDS), reviewers.c.state == ReviewerState.REVIEWER.value)
    .order_by(reviewers.c.time)
)


class Participant(NamedTuple):
    account: Account
    state: ReviewerState
    source: Source
    # On the current patch set.
    votes: list[Vote]
    added_by: Account | None = None


@dataclass(frozen=True)
class ChangeDetail:
    repo: Repository
    change: Change
    activity: Activity
    threads: list[Thread]
    # The commits of the current patch set, newest first.
    commits: list[Commit]
    merged: list[Commit]
    readiness: SubmitStatus | None
    release_status: ReleaseStatus | None

    @property
    def participants(self) -> list[Participant]:
        """Reviewers, CCs and voters on the current patch set. Voters come first."""
        participants = {
            reviewer.account: Participant(reviewer.account, reviewer.state, reviewer.source, [], reviewer.set_by)
            for reviewer in self.activity.reviewers
            if reviewer.state is not ReviewerState.REMOVED
        }
        for vote in self.activity.votes:
            if vote.patch_set == self.change.patch_set:
                voter = Participant(vote.account, ReviewerState.REVIEWER, vote.source, [])
                participants.setdefault(vote.account, voter).votes.append(vote)
        return sorted(participants.values(), key=lambda participant: not participant.votes)

    def load_patch_set_commits(self, connection: Connection, patch_set: PatchSet) -> list[Commit]:
        if patch_set.number == self.change.patch_set:
            return self.commits
        return list_patch_set_commits(connection, self.repo, self.change, patch_set)


def load_change_detail(connection: Connection, repo: Repository, change: Change) -> ChangeDetail:
    activity = load_activity(connection, repo, change)
    commits = list_patch_set_commits(connection, repo, change, get_patch_set(activity, change.patch_set))
    merged = list_merged_commits(connection, repo, change)
    return ChangeDetail(
        repo=repo,
        change=change,
        activity=activity,
        threads=build_threads(activity.comments),
        commits=commits,
        merged=merged,
        release_status=load_combined_status(connection, repo, merged),
        # A clone without pull-request refs has only the squashed or rebased commits.
        readiness=evaluate_requirements(connection, repo, change, activity, commits or merged),
    )


def add_test_merge_runs(connection: Connection, summary: CommitSummary) -> CommitSummary:
    """Return the `summary` of a patch set's head with the runs of its test merge, which count for the pull request."""
    commit = summary.commit
    merge_series = [
        item for item in load_merge_series(connection, commit.repo_id, commit.sha) if item not in summary.test_series
    ]
    if not merge_series:
        return summary
    statuses = [item.status for item in merge_series] + [status for status in RunStatus if status == summary.tests]
    return replace(summary, tests=get_worst_status(statuses), test_series=[*summary.test_series, *merge_series])


class DcoProblem(NamedTuple):
    """A commit whose DCO verdict is `fail` or `warn`."""

    summary: CommitSummary
    suggested_fix: SuggestedFix | None


def build_dco_problem(detail: ChangeDetail, patch_set: PatchSet, summary: CommitSummary) -> DcoProblem:
    repo, commit = detail.repo, summary.commit
    suggested_fix = suggest_fix(
        summary.dco,
        build_commit_input(commit),
        get_policy(repo),
        merged=detail.change.status is Status.MERGED,
        is_tip=commit.sha == patch_set.sha,
        mailmap=repo.mailmap,
    )
    return DcoProblem(summary, suggested_fix)


class ChangeRow(NamedTuple):
    repo: Repository
    change: Change
    # Voters first.
    reviewers: list[Account]
    # The value that decides each label; 0 without a vote.
    code_review: int
    verified: int
    # The worst over the patch set's commits. None if the repository lacks them.
    dco: str | None
    tests: str
    test_configs: dict[str, str] | None


def load_change_rows(
    connection: Connection, repos: Collection[Repository], page_changes: Sequence[Change]
) -> list[ChangeRow]:
    """Return a row for each of `page_changes`, in the same order."""
    rows: dict[int, ChangeRow] = {}
    for repo in repos:
        if repo_changes := [change for change in page_changes if change.repo_id == repo.id]:
            rows |= {row.change.id: row for row in _load_repo_rows(connection, repo, repo_changes)}
    return [rows[change.id] for change in page_changes]


def _load_repo_rows(connection: Connection, repo: Repository, page_changes: list[Change]) -> Iterator[ChangeRow]:
    head_rows = connection.execute(_HEADS, build_visibility_params(repo, shas=[change.sha for change in page_changes]))
    heads = {sha: fields for sha, *fields in head_rows}
    member_verdicts = defaultdict(list)
    if pulls := [change.id for change in page_changes if change.pull_number]:
        for change_id, verdict in connection.execute(_MEMBER_VERDICTS, build_visibility_params(repo, changes=pulls)):
            member_verdicts[change_id].append(verdict)
    people, scores = _load_reviews(connection, repo, page_changes)
    for change in page_changes:
        commit_reviewers, verdict, tests, test_configs, merge_configs = heads.get(change.sha, _ABSENT_HEAD)
        if merge_configs and merge_configs != test_configs:
            test_configs = (test_configs or {}) | {
                f"{name} (test merge)": value for name, value in merge_configs.items()
            }
        accounts = [account for account in people[change.id] if account != change.owner]
        if change.source in (Source.TRAILERS, Source.REFS):
            existing_names = {account.name for account in people[change.id]}
            accounts += [
                build_email_account(name, "") for name in commit_reviewers.splitlines() if name not in existing_names
            ]
        code_review, verified = (_get_deciding_vote(scores[change.id, label]) for label in (CODE_REVIEW, VERIFIED))
        dco = verdict and get_worst_verdict([verdict, *member_verdicts[change.id]])
        yield ChangeRow(repo, change, accounts, code_review, verified, dco, tests, test_configs)


def _load_reviews(
    connection: Connection, repo: Repository, page_changes: list[Change]
) -> tuple[dict[int, list[Account]], dict[tuple[int, str], list[int]]]:
    """Return the reviewers by change id, and the vote values by change id and label."""
    params = {"changes": [change.id for change in page_changes]}
    reviewer_keys, scores = [], defaultdict(list)
    for change_id, key, label, value in connection.execute(_CURRENT_VOTES, params):
        reviewer_keys.append((change_id, key))
        scores[change_id, label].append(value)
    reviewer_keys += [(change_id, key) for change_id, key in connection.execute(_REQUESTED_REVIEWERS, params)]
    accounts, people = load_accounts(connection, repo.id, (key for _, key in reviewer_keys)), defaultdict(list)
    for change_id, key in dict.fromkeys(reviewer_keys):
        people[change_id].append(accounts[key])
    return people, scores


def get_worst_verdict(verdict_names: Iterable[str]) -> str:
    return min(verdict_names, key=WORST_VERDICT_FIRST.index)


def _get_deciding_vote(values: list[int]) -> int:
    """Return the vote with the largest magnitude, preferring the negative on a tie, as Gerrit does."""
    return max(values, key=lambda value: (abs(value), -value), default=0)
