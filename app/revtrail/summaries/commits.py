"""Loads a commit's details for its page, its JSON and the command line, and the rows of lists of commits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam

from revtrail.db.prepared import PreparedQuery
from revtrail.dco.fixes import SuggestedFix, suggest_fix
from revtrail.dco.models import DcoResult
from revtrail.dco.services import build_commit_input, get_policy
from revtrail.dco.tables import verdicts
from revtrail.git.merges import MergeOutcome
from revtrail.history.columns import COMMIT
from revtrail.history.commits import COMMIT_COLUMNS, Commit, fetch_rows_by_id, parse_commit_message
from revtrail.history.people import Reviewer, load_reviewers
from revtrail.history.queries import prepare_commit_select
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.relations import Relations, load_relations
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params
from revtrail.messages.parser import Message
from revtrail.releases.models import Release, ReleaseStatus
from revtrail.releases.queries import find_tagged_release, load_first_releases, load_release_status
from revtrail.results.checks import CheckResult, load_check_results
from revtrail.results.models import RunStatus
from revtrail.results.series import SeriesStatus, load_commit_series, load_pre_merge_series
from revtrail.results.status import CONFIG_STATUSES, TEST_STATUS
from revtrail.reviews.evidence.merges import MERGE_DIFFERS, MERGED_BY, PULL_NUMBER, MergeEvidence, load_merge_evidence
from revtrail.search.commits import Projection
from revtrail.summaries.merges import MergeDetail, load_merge_detail

_RUN_STATUSES = frozenset(RunStatus)
_STATUS_COLUMNS = (*verdicts.c["verdict", "reasons", "line", "merge_outcome"], TEST_STATUS)
_STATUS = PreparedQuery(prepare_commit_select(*_STATUS_COLUMNS).outerjoin(verdicts).where(COMMIT.id == bindparam("id")))


class CommitWithStatus(NamedTuple):
    commit: Commit
    dco: DcoResult
    # A merge evaluated as an ordinary commit, because the blobs needed to repeat the merge are missing.
    is_unverified_merge: bool
    tests: str


def _attach_status(commit: Commit, status: Any) -> CommitWithStatus:
    verdict, reasons, line, merge_outcome, tests = status
    is_unverified = merge_outcome == MergeOutcome.UNKNOWN.value and verdict != "exempt"
    return CommitWithStatus(commit, DcoResult(verdict, tuple(reasons.split()), line), is_unverified, tests)


STATUS_PROJECTION = Projection(
    (*COMMIT_COLUMNS, *_STATUS_COLUMNS),
    lambda row: _attach_status(Commit._make(row[: len(COMMIT_COLUMNS)]), row[len(COMMIT_COLUMNS) :]),
)


@dataclass(frozen=True)
class CommitSummary:
    repo: Repository
    commit: Commit
    dco: DcoResult
    is_unverified_merge: bool
    tests: str
    message: Message
    reviewers: list[Reviewer]
    test_series: list[SeriesStatus]
    # The GitHub checks that count as tests.
    test_checks: list[CheckResult]
    merge: MergeEvidence | None
    first_release: Release | None

    @property
    def passed_on_retry(self) -> bool:
        return self.tests == RunStatus.PASSED and any(series.on_retry for series in self.test_series)


@dataclass(frozen=True)
class CommitDetail:
    summary: CommitSummary
    is_merged: bool
    branches: list[Ref]
    # Oldest first.
    tags: list[Ref]
    relations: Relations
    suggested_fix: SuggestedFix | None
    merge: MergeDetail | None
    # The results of its pull request on other trees. They are not part of the commit's status.
    pre_merge_series: list[SeriesStatus]
    release_status: ReleaseStatus | None
    # The release whose tag points at this commit.
    tagged_release: Release | None


def load_commit_summaries(
    connection: Connection, repos: Iterable[Repository], items: list[CommitWithStatus]
) -> list[CommitSummary]:
    by_id = {repo.id: repo for repo in repos}
    reviewers = load_reviewers(connection, [item.commit.id for item in items])
    summaries = {}
    for repo_id in {item.commit.repo_id for item in items}:
        repo, repo_items = by_id[repo_id], [item for item in items if item.commit.repo_id == repo_id]
        tested = [item.commit for item in repo_items if item.tests in _RUN_STATUSES]
        series = load_commit_series(connection, repo_id, [commit.sha for commit in tested])
        check_keys = {key for commit in tested for key in (commit.sha, commit.tree) if repo.settings.test_checks}
        checks = load_check_results(connection, repo_id, check_keys) if check_keys else {}
        merges = load_merge_evidence(connection, repo, [item.commit.id for item in repo_items])
        releases = load_first_releases(connection, repo, [item.commit.number for item in repo_items])
        for item in repo_items:
            commit = item.commit
            summaries[commit.id] = CommitSummary(
                repo,
                *item,
                message=parse_commit_message(repo, commit),
                reviewers=reviewers[commit.id],
                test_series=series.get(commit.sha, []),
                test_checks=checks.get(commit.sha) or checks.get(commit.tree, []),
                merge=merges.get(commit.id),
                first_release=releases.get(commit.number),
            )
    return [summaries[item.commit.id] for item in items]


def load_commit_summary(connection: Connection, repo: Repository, commit: Commit) -> CommitSummary:
    [status] = _STATUS.fetch_rows(connection, build_visibility_params(repo, id=commit.id))
    return load_commit_summaries(connection, [repo], [_attach_status(commit, status)])[0]


def load_commit_detail(connection: Connection, repo: Repository, commit: Commit) -> CommitDetail:
    summary = load_commit_summary(connection, repo, commit)
    refs = load_ref_set(connection, repo)
    branches = refs.filter_containing_refs(commit.number, refs.branches)
    is_merged = commit.number in refs.merged_numbers
    is_tip = all(branch.peeled == commit.sha for branch in branches)
    tags = refs.filter_containing_refs(commit.number, reversed(refs.tags))
    merge = summary.merge
    return CommitDetail(
        summary=summary,
        is_merged=is_merged,
        branches=branches,
        tags=tags,
        release_status=load_release_status(connection, repo, commit),
        tagged_release=find_tagged_release(connection, repo, commit),
        relations=load_relations(connection, repo, commit),
        merge=load_merge_detail(connection, repo, merge) if merge else None,
        pre_merge_series=load_pre_merge_series(connection, repo, commit, merge.head_sha if merge else commit.sha),
        suggested_fix=suggest_fix(
            summary.dco,
            build_commit_input(commit),
            get_policy(repo),
            merged=is_merged or bool(tags),  # A commit that a tag reaches is published, and must not be amended.
            is_tip=is_tip,
            mailmap=repo.mailmap,
        ),
    )


class CommitRow(NamedTuple):
    id: int
    repo_id: int
    number: int
    sha: str
    subject: str
    author_name: str
    author_time: int
    author_offset: int
    committer_time: int
    review_state: str
    # Newline-separated.
    reviewer_names: str
    dco: str
    tests: str
    # The status of each configuration, if there are runs.
    test_configs: dict[str, str] | None
    # The pull request that it was merged through, and the name of who merged it.
    pull_number: int | None
    merged_by: str | None
    # Whether the merged patch differs from the reviewed one.
    merge_differs: bool | None


_EVIDENCE_COLUMNS = (verdicts.c.verdict, TEST_STATUS, CONFIG_STATUSES, PULL_NUMBER, MERGED_BY, MERGE_DIFFERS)
_ROW_COLUMNS = (*COMMIT[CommitRow._fields[: -len(_EVIDENCE_COLUMNS)]], *_EVIDENCE_COLUMNS)
ROW_PROJECTION = Projection(_ROW_COLUMNS, CommitRow._make)
_BY_IDS = PreparedQuery(
    prepare_commit_select(*_ROW_COLUMNS).outerjoin(verdicts).where(COMMIT.id.in_(bindparam("ids", expanding=True)))
)


def load_commit_rows(connection: Connection, repos: Iterable[Repository], ids: Sequence[int]) -> list[CommitRow]:
    return list(map(CommitRow._make, fetch_rows_by_id(connection, repos, _BY_IDS, ids)))
