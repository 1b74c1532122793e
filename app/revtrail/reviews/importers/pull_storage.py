"""Stores what `pull_linking.py` has inferred about pull requests, and finds those that new commits may affect."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, or_, select

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.db.database import Database
from revtrail.history.columns import COMMIT, PATH
from revtrail.history.commits import list_commits
from revtrail.history.path_chunks import load_chunked_changes, load_chunked_commits
from revtrail.history.paths import load_path_summaries
from revtrail.history.queries import join_paths, select_commits
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository, adjust_commit_count
from revtrail.history.reverts import load_reverts
from revtrail.matching.models import SeriesMatch
from revtrail.matching.pull_numbers import parse_merged_number
from revtrail.messages.bots import is_web_flow
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.importers.pull_linking import PullLink, is_gitlab_repository
from revtrail.reviews.importers.storage import (
    IS_PULL,
    delete_checkpoints,
    mark_for_relink,
    mark_ids_for_relink,
    read_checkpoints,
    write_checkpoints,
)
from revtrail.reviews.models import Account, Status, build_email_account, build_pull_key
from revtrail.reviews.pulls import count_copies
from revtrail.reviews.tables import change_commits, changes, patch_sets, pull_copies, pull_matches

# The ids of the requests that were matched while git failed or timed out.
_RETRY_CHECKPOINTS = "retry match"

_SUBMITTED = bindparam("submitted_at", type_=changes.c.submitted.type)
_UPDATE_CHANGE = changes.update().where(changes.c.id == bindparam("change"))
_UPDATE_STATUS = _UPDATE_CHANGE.values(
    submitted=_SUBMITTED, updated=case((changes.c.updated < _SUBMITTED, _SUBMITTED), else_=changes.c.updated)
)
_UPDATE_BASE = patch_sets.update().filter_by(change=bindparam("change_key"), number=bindparam("patch_set"))


def iter_commit_links(link: PullLink) -> Iterator[tuple[int, str, bool, bool]]:
    """Yield the request's rows of `change_commits`. A rebased commit belongs only to the request that it came from."""
    member_shas, merged_shas = set(link.member_shas), {merged.commit.sha for merged in link.own_commits}
    if link.match:
        merged_shas |= {
            merged.commit.sha for merged in link.match.commits if link.stated_status or merged.commit.sha in member_shas
        }
    return ((link.row.id, sha, sha in member_shas, sha in merged_shas) for sha in member_shas | merged_shas)


def store_pull_links(connection: Connection, repo: Repository, links: Sequence[PullLink]) -> None:
    """Store everything about `links` but their rows of `change_commits`."""
    if not links:
        return
    previous_copy_count = count_copies(connection, repo)
    for ids in split_into_batches(link.row.id for link in links):
        connection.execute(pull_matches.delete().where(pull_matches.c.change.in_(ids)))
        connection.execute(pull_copies.delete().where(pull_copies.c.change.in_(ids)))
    insert_rows(connection, pull_matches, [row for link in links for row in _iter_match_rows(link)])
    insert_rows(connection, pull_copies, [(commit_id, link.row.id) for link in links for commit_id in link.copy_ids])
    if difference := previous_copy_count - count_copies(connection, repo):
        adjust_commit_count(connection, repo.id, difference)
    bases = [{"change_key": link.row.id, "patch_set": link.row.patch_set, "base": link.location.base} for link in links]
    stated = [
        {"change": link.row.id, "change_id": _get_change_id(link)} for link in links if link.stated_status is not None
    ]
    inferred = _build_inferred_columns(connection, repo, [link for link in links if not link.stated_status])
    for statement, parameters in ((_UPDATE_BASE, bases), (_UPDATE_CHANGE, stated), (_UPDATE_STATUS, inferred)):
        if parameters:
            connection.execute(statement, parameters)
    write_checkpoints(
        connection, repo.id, _RETRY_CHECKPOINTS, {str(link.row.id): "" for link in links if link.has_read_error}
    )


def mark_pulls_for_retry(database: Database, repo: Repository) -> None:
    """Mark for relinking the requests whose patches git could not read. Call it once per sync."""
    with database.open_reader() as connection:
        ids = read_checkpoints(connection, repo.id, _RETRY_CHECKPOINTS)
    for batch in split_into_batches(ids):
        with database.open_transaction() as connection:
            mark_for_relink(connection, repo.id, changes.c.id.in_([int(change) for change in batch]))
            delete_checkpoints(connection, repo.id, _RETRY_CHECKPOINTS, batch)


def _iter_match_rows(link: PullLink) -> Iterator[tuple[Any, ...]]:
    lost = link.supersession
    for commit, source_sha, evidence, differs in lost.match.commits[:1] if lost else link.own_commits:
        yield link.row.id, commit.sha, source_sha, evidence, differs, lost and lost.superseded_by


def _get_change_id(link: PullLink) -> str | None:
    if link.series:
        return link.series.last_commit.change_id
    return link.match.tip.change_id if link.match else None


def _build_inferred_columns(
    connection: Connection, repo: Repository, links: Sequence[PullLink]
) -> list[dict[str, Any]]:
    """Return the columns of requests that are known only from their refs, and store the accounts in them."""
    tracked_numbers = load_ref_set(connection, repo).merged_numbers
    rows, accounts = [], list[Account]()
    for link in links:
        if not link.series:
            continue
        commit, match = link.series.last_commit, link.match
        owner, merger = build_email_account(*commit.author), _find_merger(match) if match else None
        accounts += filter(None, (owner, merger))
        rows.append(
            {
                "change": link.row.id,
                "status": link.status.value,
                "subject": commit.subject,
                "owner": owner.key,
                "change_id": commit.change_id,
                "created": min(link.row.created, commit.author_time),
                "branch": repo.tracked if match and match.tip.number in tracked_numbers else link.location.branch,
                "submitted_at": match.tip.committer_time if match else None,
                "submitter": merger and merger.key,
            }
        )
    upsert_accounts(connection, repo.id, ((account, None) for account in accounts))
    return rows


def _find_merger(match: SeriesMatch) -> Account | None:
    """Return who merged: the author of a merge commit, or the committer of a copy. A fast-forward records nobody."""
    tip, source_sha = match.tip, match.commits[0].source_sha
    person = tip.author if tip.is_merge else tip.committer
    return None if tip.sha == source_sha or is_web_flow(person.email) else build_email_account(*person)


def _list_reverted_shas(connection: Connection, repo: Repository, commit_ids: set[int]) -> set[str]:
    """Return the commits that `commit_ids` revert and, recursively, those that these revert."""
    reverts, shas = load_reverts(connection, repo), set[str]()
    while direct := {revert for revert in reverts if revert.id in commit_ids}:
        shas.update(revert.target_sha for revert in direct)
        reverts, commit_ids = reverts - direct, {revert.target_id for revert in direct}
    return shas


def mark_matchable_pulls(connection: Connection, repo: Repository, commit_filter: ColumnElement[bool]) -> None:
    """Mark for relinking the requests that the new commits of `commit_filter` may match better than any before.

    A commit that can match a request names it, or has a subject, a Change-Id or all its paths in common with it.
    A request with an exact match is affected only by a commit that names it, or that reverts that match.
    """
    exact_matches = select(pull_matches.c.change).where(pull_matches.c.superseded_by.is_(None), ~pull_matches.c.differs)
    is_unsettled = or_(changes.c.status != Status.MERGED.value, changes.c.id.not_in(exact_matches))
    pulls = select(changes.c.id).where(changes.c.repo_id == repo.id, IS_PULL)
    if connection.scalar(pulls.limit(1)) is None:
        return
    commits, is_gitlab = list_commits(connection, repo, commit_filter), is_gitlab_repository(connection, repo)
    numbers = {parse_merged_number(commit.message, is_gitlab=is_gitlab) for commit in commits}
    for keys in split_into_batches(build_pull_key(number) for number in numbers if number):
        mark_for_relink(connection, repo.id, changes.c.key.in_(keys))
    new_ids = {commit.id for commit in commits}
    for shas in split_into_batches(_list_reverted_shas(connection, repo, new_ids)):
        matched = select(pull_matches.c.change).where(pull_matches.c.merged_sha.in_(shas))
        mark_for_relink(connection, repo.id, changes.c.id.in_(matched))
    ids = set[int]()
    members = (
        select_commits([repo], change_commits.c.change, by_key=True)
        .join(change_commits, change_commits.c.sha == COMMIT.sha)
        .where(change_commits.c.change.in_(pulls.where(is_unsettled)))
    )
    paths = {path for _, path, _ in load_path_summaries(connection, (commit.id for commit in commits))}
    chunked_ids = load_chunked_changes(connection, load_chunked_commits(connection, repo), paths).keys()
    for query, column, values in (
        (members, COMMIT.subject, {commit.subject for commit in commits}),
        (members, COMMIT.change_id, {commit.change_id for commit in commits if commit.change_id}),
        (join_paths(members), PATH.path, paths),
        (members, COMMIT.id, chunked_ids),
    ):
        for batch in split_into_batches(values):
            ids.update(connection.scalars(query.where(column.in_(batch)).distinct()))
    mark_ids_for_relink(connection, ids)
