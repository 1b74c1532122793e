"""Decides which votes count as approvals, and records their voters as reviewers of commits."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, and_, exists, or_, select

from revtrail.db.bulk import upsert_rows
from revtrail.db.database import Database
from revtrail.history.commits import Commit, find_commits
from revtrail.history.people import replace_imported_reviewers
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.messages.identities import Identity, is_same_email
from revtrail.reviews.accounts import load_accounts
from revtrail.reviews.importers.storage import mark_ids_for_relink
from revtrail.reviews.maintainers import MAINTAINER_VOTE, list_revalued_votes, load_maintainers
from revtrail.reviews.models import CODE_REVIEW, Account, NameOrigin, Source, Status
from revtrail.reviews.tables import change_commits, changes, pull_matches, votes

# On GitHub an approval survives a push unless it is dismissed, so a merge can rely on an earlier approval.
_MERGED_ON_GITHUB = and_(votes.c.source == Source.GITHUB.value, changes.c.status == Status.MERGED.value)
# Anyone can approve on GitHub, at any time.
_IS_VALID = or_(votes.c.source != Source.GITHUB.value, and_(votes.c.value == MAINTAINER_VOTE, ~votes.c.post_submit))
# Two pull requests can have the same commit. Only the approvals of the one that it was merged through count.
_merged_pull = changes.alias()
_IS_MERGED_THROUGH_OTHER = ~change_commits.c.is_merged & exists().where(
    pull_matches.c.merged_sha == change_commits.c.sha,
    pull_matches.c.superseded_by.is_(None),
    pull_matches.c.change == _merged_pull.c.id,
    _merged_pull.c.repo_id == changes.c.repo_id,
)
_APPROVALS = (
    select(change_commits.c.sha, votes.c.account, votes.c.source, changes.c.owner)
    .add_columns((votes.c.sha == changes.c.sha).label("is_current"))
    .select_from(change_commits.join(changes).join(votes))
    .where(changes.c.visible, votes.c.label == CODE_REVIEW, votes.c.value > 0, _IS_VALID)
    .where(or_(votes.c.sha == changes.c.sha, _MERGED_ON_GITHUB), ~_IS_MERGED_THROUGH_OTHER)
    .order_by(votes.c.time, votes.c.account)
)


def record_approvals(connection: Connection, repo: Repository, shas: Collection[str]) -> None:
    """Replace the reviewers of the commits `shas` with the current approvers. Reviewers from trailers are kept."""
    commits_by_sha = find_commits(connection, repo, shas)
    query = _APPROVALS.where(disable_index(changes.c.repo_id) == repo.id, change_commits.c.sha.in_(commits_by_sha))
    approvals = connection.execute(query).all()
    voters = load_accounts(connection, repo.id, (approval.account for approval in approvals))
    reviewers = {}
    for approval in approvals:
        commit, voter = commits_by_sha[approval.sha], voters[approval.account]
        if identity := _get_reviewer_identity(voter, commit, is_owner=approval.account == approval.owner):
            reviewers[commit.id, identity] = _get_reviewer_source(approval, voter)

    replace_imported_reviewers(connection, repo, [commit.id for commit in commits_by_sha.values()], reviewers)


def _get_reviewer_identity(voter: Account, commit: Commit, *, is_owner: bool) -> Identity | None:
    """Return the reviewer identity of `voter`, or None for a change owner who may be the commit's author.

    An owner's approval must not count as independent only because their email is unknown.
    """
    identity = Identity(voter.name, voter.email or "")
    if not is_owner:
        return identity
    if is_same_email(commit.author_email, commit.committer_email) or is_same_email(identity.email, commit.author_email):
        return commit.author
    is_committer_only = identity.email and is_same_email(identity.email, commit.committer_email)
    return identity if is_committer_only or (identity.email and voter.name_origin is NameOrigin.OPERATOR) else None


def _get_reviewer_source(approval: Row[Any], voter: Account) -> str:
    """Return the value in `REVIEWER_SOURCES` for `approval`."""
    if not approval.is_current:
        return "github-earlier"
    return "gerrit-inferred" if voter.name_origin is NameOrigin.INFERRED else str(approval.source)


def revalue_github_votes(database: Database, repo: Repository) -> bool:
    """Apply the current maintainers to the stored votes, and mark their changes for relinking. Return True if any."""
    with database.open_reader() as connection:
        rows = list_revalued_votes(connection, repo, load_maintainers(connection, repo))
    if rows:
        with database.open_transaction() as connection:
            upsert_rows(connection, votes, rows)
            mark_ids_for_relink(connection, {row["change"] for row in rows})
    return bool(rows)
