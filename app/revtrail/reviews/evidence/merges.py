"""Records how each commit was merged. A merge by someone other than the author is evidence, but no approval."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, select

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.history.aggregates import invalidate_aggregates
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commits
from revtrail.history.repositories import Repository
from revtrail.history.visibility import is_restricted_sha
from revtrail.matching.models import Evidence
from revtrail.reviews.evidence.mergers import is_merged_by_other
from revtrail.reviews.evidence.tables import commit_merges
from revtrail.reviews.importers.storage import IS_PULL, read_checkpoints, write_checkpoints
from revtrail.reviews.models import Change, Source
from revtrail.reviews.pulls import MergedPull, load_merged_pulls
from revtrail.reviews.queries import list_changes
from revtrail.reviews.tables import change_commits, changes

_CHECKPOINTS = "merge-evidence"


class MergeEvidence(NamedTuple):
    """The fields up to `differs` are those of `MergedPull`."""

    pull_number: int
    head_sha: str
    reviewed_sha: str
    matched_by: Evidence
    differs: bool | None
    # A name. None if it is unknown.
    merged_by: str | None
    is_merged_by_other: bool
    # Whether the reviews of the pull request are known. Git alone does not have them.
    pull_reviews: Literal["imported", "missing"]


def describe_merge(pull_number: int, merged_by: str | None) -> str:
    return f"merged through #{pull_number}" + (f" by {merged_by}" if merged_by else "")


def _is_visible(repo_id: ColumnElement[int]) -> ColumnElement[bool]:
    """A pull request is hidden while its head is restricted."""
    return ~is_restricted_sha(repo_id, commit_merges.c.head_sha)


def _select_value[T](value: ColumnElement[T]) -> ColumnElement[T]:
    query = select(value).where(commit_merges.c.commit_id == COMMIT.id, _is_visible(COMMIT.repo_id))
    return query.correlate(None).scalar_subquery()


def has_merge(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match the commits whose row of `commit_merges` satisfies `condition`."""
    return exists().where(commit_merges.c.commit_id == COMMIT.id, condition).correlate(None)


# Expressions for queries over `commits`.
PULL_NUMBER = _select_value(commit_merges.c.pull_number)
MERGED_BY = _select_value(commit_merges.c.merged_by)
MERGE_DIFFERS = _select_value(commit_merges.c.differs)
IS_MERGED_BY_OTHER = has_merge(commit_merges.c.is_merged_by_other)

_BY_IDS = select(commit_merges).where(commit_merges.c.commit_id.in_(bindparam("ids", expanding=True)))
_VISIBLE_BY_IDS = PreparedQuery(_BY_IDS.where(_is_visible(bindparam("repo_id"))))


def load_merge_evidence(connection: Connection, repo: Repository, ids: Collection[int]) -> dict[int, MergeEvidence]:
    """Return the evidence of those of the visible commits `ids` that were merged through a pull request."""
    return {
        commit_id: MergeEvidence._make(fields)
        for batch in split_into_batches(ids)
        for commit_id, *fields in _VISIBLE_BY_IDS.fetch_rows(connection, {"ids": batch, "repo_id": repo.id})
    }


def record_merge_evidence(connection: Connection, repo: Repository, commits: Collection[Commit]) -> None:
    """Update the evidence of one batch of `commits`. Call it whenever their links to changes are replaced."""
    pulls = load_merged_pulls(connection, repo, commits)
    pull_changes = list_changes(connection, [repo], changes.c.id.in_({pull.change for pull in pulls.values()}))
    changes_by_id = {change.id: change for change in pull_changes}
    reviewed = find_commits(connection, repo, {pull.reviewed_sha for pull in pulls.values()})
    expected = {
        commit.id: _build_evidence(repo, commit, reviewed.get(pull.reviewed_sha), pull, changes_by_id[pull.change])
        for commit in commits
        if (pull := pulls.get(commit.sha))
    }
    rows = connection.execute(_BY_IDS, {"ids": [commit.id for commit in commits]})
    stored = {commit_id: MergeEvidence._make(fields) for commit_id, *fields in rows}
    if changed_ids := [id_ for id_ in expected.keys() | stored.keys() if expected.get(id_) != stored.get(id_)]:
        connection.execute(commit_merges.delete().where(commit_merges.c.commit_id.in_(changed_ids)))
        insert_rows(connection, commit_merges, [(id_, *expected[id_]) for id_ in changed_ids if id_ in expected])
        invalidate_aggregates(connection, changed_ids)


def _build_evidence(
    repo: Repository, commit: Commit, reviewed: Commit | None, pull: MergedPull, change: Change
) -> MergeEvidence:
    return MergeEvidence(
        pull_number=pull.number,
        head_sha=pull.head_sha,
        reviewed_sha=pull.reviewed_sha,
        matched_by=pull.evidence,
        differs=pull.differs,
        merged_by=pull.merged_by.name if pull.merged_by else None,
        is_merged_by_other=is_merged_by_other(repo, commit, reviewed, pull.merged_by, change.owner),
        pull_reviews="imported" if change.source is Source.GITHUB and not change.lacks_reviews else "missing",
    )


def refresh_merge_evidence(database: Database, repo: Repository) -> None:
    """Recompute all evidence if it was never computed, or if the .mailmap or the listed bots have changed."""
    checkpoints = {"policy": str(repo.policy_digest), "release-bots": repr(list(repo.settings.release_bots))}
    query = select(change_commits.c.sha).join(changes).where(changes.c.repo_id == repo.id, IS_PULL)
    with database.open_reader() as connection:
        if read_checkpoints(connection, repo.id, _CHECKPOINTS) == checkpoints:
            return
        merged_shas = set(connection.scalars(query.where(change_commits.c.is_merged)))
    for shas in split_into_batches(merged_shas):
        with database.open_transaction() as connection:
            record_merge_evidence(connection, repo, find_commits(connection, repo, shas).values())
    with database.open_transaction() as connection:
        write_checkpoints(connection, repo.id, _CHECKPOINTS, checkpoints)
