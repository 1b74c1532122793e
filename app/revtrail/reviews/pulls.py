"""Reads how pull requests were merged, and builds the conditions on commits that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, false, func, or_, select

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commits
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository
from revtrail.matching.models import EVIDENCE_NAMES, Evidence, combine_differences
from revtrail.reviews.accounts import load_accounts
from revtrail.reviews.models import Account, Change, build_pull_key, parse_pull_number
from revtrail.reviews.queries import (
    PREPARED_VISIBILITY_FILTER,
    build_change_visibility_filter,
    build_change_visibility_params,
)
from revtrail.reviews.tables import change_commits, changes, pull_copies, pull_matches

# The commit is one of a merged or superseded request, which a commit on a branch has replaced.
IS_COPY = exists().where(pull_copies.c.commit_id == COMMIT.id).correlate_except(pull_copies)


@dataclass(frozen=True, slots=True)
class MergedPull:
    """The pull request that one commit was merged through."""

    # The number that GitHub or GitLab gave it.
    number: int
    # `Change.id`, for its votes and threads.
    change: int
    head_sha: str
    # The request's commit that corresponds to the merged one. It is `head_sha` for a squash or a merge commit.
    reviewed_sha: str
    evidence: Evidence
    # Whether the merged patch differs from the request's; None if unknown.
    differs: bool | None
    # None if unknown, as after a fast-forward, or a squash that GitHub committed.
    merged_by: Account | None


_MERGED_PULLS = (
    select(*pull_matches.c["merged_sha", "reviewed_sha", "evidence", "differs"])
    .add_columns(*changes.c["id", "key", "sha", "submitter"])
    .join(changes)
    .where(pull_matches.c.merged_sha.in_(bindparam("shas", expanding=True)), pull_matches.c.superseded_by.is_(None))
    .where(PREPARED_VISIBILITY_FILTER)
)


def load_merged_pulls(connection: Connection, repo: Repository, commits: Iterable[Commit]) -> dict[str, MergedPull]:
    """Map the sha of each of `commits` that was merged through a pull request to that request."""
    params = build_change_visibility_params([repo])
    batches = split_into_batches(commit.sha for commit in commits)
    rows = [row for shas in batches for row in connection.execute(_MERGED_PULLS, {"shas": shas, **params})]
    submitters = load_accounts(connection, repo.id, (row.submitter for row in rows))
    return {
        merged_sha: MergedPull(
            parse_pull_number(key) or 0, change, head_sha, reviewed_sha, evidence, differs, submitters.get(submitter)
        )
        for merged_sha, reviewed_sha, evidence, differs, change, key, head_sha, submitter in rows
    }


class PullMatch(NamedTuple):
    """How a merged or superseded pull request was matched with the commits on its branch."""

    # Newest first.
    commits: list[Commit]
    evidence: Evidence
    # Whether any merged patch differs from the request's; None if unknown.
    differs: bool | None
    # The newest of `commits` whose patch differs, or may differ.
    differing_sha: str | None
    # The number of the request that `commits` were merged through instead.
    superseded_by: int | None

    @property
    def evidence_name(self) -> str:
        return EVIDENCE_NAMES[self.evidence]


def load_pull_match(connection: Connection, repo: Repository, change: Change) -> PullMatch | None:
    if not change.pull_number:
        return None
    rows = {row.merged_sha: row for row in connection.execute(select(pull_matches).filter_by(change=change.id))}
    if not (commits := sorted(find_commits(connection, repo, rows).values(), reverse=True)):
        return None
    newest = rows[commits[0].sha]
    differs = combine_differences(row.differs for row in rows.values())
    differing_sha = next((commit.sha for commit in commits if rows[commit.sha].differs is not False), None)
    return PullMatch(commits, newest.evidence, differs, differing_sha, newest.superseded_by)


def count_copies(connection: Connection, repo: Repository) -> int:
    """Count the public commits that are copies. `Repository.commit_count` leaves them out."""
    query = select_commits([replace(repo, is_maintainer_view=False)], func.count(), by_key=True)
    return connection.scalar(query.where(COMMIT.id.in_(select(pull_copies.c.commit_id)))) or 0


def build_pull_filter(repos: Iterable[Repository], number: int) -> ColumnElement[bool]:
    """Match the commits of pull request `number` in each of `repos`, and those that were merged through it."""
    conditions = []
    for repo in repos:
        is_pull = changes.c.repo_id == repo.id, changes.c.key == build_pull_key(number)
        shas = select(change_commits.c.sha).join(changes).where(*is_pull, build_change_visibility_filter([repo]))
        conditions.append(COMMIT.id.in_(select_commits([repo], COMMIT.id, by_key=True).where(COMMIT.sha.in_(shas))))
    return or_(false(), *conditions)
