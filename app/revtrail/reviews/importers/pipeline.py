"""The sync stages that import changes, before and after commits are indexed."""

import logging
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, or_, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.git.repository import RawRef
from revtrail.history.columns import COMMIT, REVIEW_LINK
from revtrail.history.expressions import build_review_link_filter
from revtrail.history.identities import list_trailer_identities
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits, select_commits_by_number
from revtrail.history.reachability import build_indexed_number_filter
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.github.settings import load_github_settings
from revtrail.reviews.importers.approvals import revalue_github_votes
from revtrail.reviews.importers.completeness import BRANCH_CHECKPOINTS, INDEX_CHECKPOINTS, build_index_checkpoints
from revtrail.reviews.importers.gerrit import filter_public_refs, import_notedb, record_private_commits
from revtrail.reviews.importers.linking import link_pending_changes
from revtrail.reviews.importers.merge_detection import BranchAssignments
from revtrail.reviews.importers.merge_refs import mark_expired_pulls, record_merge_refs
from revtrail.reviews.importers.pull_refs import PULL_REF, import_pull_refs
from revtrail.reviews.importers.pull_storage import mark_matchable_pulls, mark_pulls_for_retry
from revtrail.reviews.importers.storage import (
    IS_PULL,
    delete_checkpoints,
    mark_for_relink,
    mark_ids_for_relink,
    read_checkpoints,
    write_checkpoints,
)
from revtrail.reviews.importers.trailers import rebuild_trailer_changes
from revtrail.reviews.models import Source, Status, build_email_account
from revtrail.reviews.tables import changes, github_pulls

ProgressCallback = Callable[[int, int], None]

REVIEW_REF_PREFIXES = ("refs/changes/", "refs/pull/", "refs/merge-requests/")
_COMMIT_BATCH_SIZE = 10_000
_log = logging.getLogger(__name__)


def prepare_changes(
    database: Database, repo: Repository, refs: Sequence[RawRef], report_progress: ProgressCallback, *, force: bool
) -> list[RawRef]:
    """Import a Gerrit mirror's changes, even unchanged ones if `force`. Return the public refs among `refs`."""
    for error in import_notedb(database, repo, refs, report_progress, force=force):
        _log.warning("%s: %s", repo.name, error)
    with database.open_reader() as connection:
        public = filter_public_refs(connection, repo, refs)
    record_private_commits(database, repo, refs, public)
    record_merge_refs(database, repo, refs)
    mark_pulls_for_retry(database, repo)
    return [*public, *(ref for ref in refs if PULL_REF.fullmatch(ref.name))]


def sync_github_pulls(database: Database, repo: Repository, report_progress: ProgressCallback) -> None:
    """Import pull requests from GitHub's API, if `repo` is on GitHub, and apply its maintainers to the votes."""
    settings = load_github_settings(repo)
    try:
        if settings:
            # Imported lazily: other repositories need neither the HTTP client nor the schemas.
            from revtrail.reviews.importers.github import import_github

            import_github(database, repo, settings, report_progress)
    finally:
        if revalue_github_votes(database, repo) or settings:
            update_changes_from_index(database, repo)


def update_changes_from_index(database: Database, repo: Repository) -> None:
    """Update changes to match the published commits and refs. Cheap if they are up to date."""
    import_pull_refs(database, repo)
    _mark_changes_after_reindex(database, repo)
    mark_expired_pulls(database, repo)
    with database.open_reader() as connection:
        previous = BranchAssignments.from_checkpoints(read_checkpoints(connection, repo.id, BRANCH_CHECKPOINTS))
        assignments = BranchAssignments.from_refs(load_ref_set(connection, repo))
    if assignments.numbers_by_branch == previous.numbers_by_branch:
        link_pending_changes(database, repo, assignments)
        return
    added_numbers = IntervalSet.from_union(assignments.get_added_numbers(previous).values())
    with database.open_transaction() as connection:
        _mark_affected_changes(connection, repo, previous, assignments, added_numbers)
    # Link first: trailer changes would otherwise consume numbers for commits that belong to these changes.
    link_pending_changes(database, repo, assignments)
    _update_orphaned_changes(database, repo, previous, assignments)
    for commit_filter in _build_batch_filters(repo, added_numbers):
        with database.open_transaction() as connection:
            rebuild_trailer_changes(connection, repo, assignments, commit_filter)
    with database.open_transaction() as connection:
        _upsert_trailer_accounts(connection, repo)
        delete_checkpoints(connection, repo.id, BRANCH_CHECKPOINTS, previous.numbers_by_branch)
        write_checkpoints(connection, repo.id, BRANCH_CHECKPOINTS, assignments.to_checkpoints())


def _mark_changes_after_reindex(database: Database, repo: Repository) -> None:
    """Mark changes for relinking after a reindex, which deleted the approvals with the old commit rows."""
    current = build_index_checkpoints(repo)
    with database.open_reader() as connection:
        if read_checkpoints(connection, repo.id, INDEX_CHECKPOINTS) == current:
            return
    with database.open_transaction() as connection:
        mark_for_relink(connection, repo.id)
        query = select(changes.c.id).filter_by(repo_id=repo.id).where(changes.c.locally_updated.is_not(None))
        mark_ids_for_relink(connection, connection.scalars(query).all())
        write_checkpoints(connection, repo.id, INDEX_CHECKPOINTS, current)


def _build_batch_filters(repo: Repository, numbers: IntervalSet) -> Iterator[ColumnElement[bool]]:
    for batch in split_into_batches(numbers, _COMMIT_BATCH_SIZE):
        yield build_indexed_number_filter(repo, numbers & IntervalSet.from_range(batch[0], batch[-1]))


def _list_truncated_branches(previous: BranchAssignments, assignments: BranchAssignments) -> list[str]:
    """Return the branches that had a commit which is now on no branch."""
    return [branch for branch, numbers in previous.numbers_by_branch.items() if numbers - assignments.all_numbers]


def _mark_affected_changes(
    connection: Connection,
    repo: Repository,
    previous: BranchAssignments,
    assignments: BranchAssignments,
    added_numbers: IntervalSet,
) -> None:
    tracked = repo.tracked or ""
    old_numbers = previous.numbers_by_branch.get(tracked)
    was_rewritten = old_numbers is None or old_numbers - assignments.numbers_by_branch.get(tracked, IntervalSet())
    if was_rewritten:
        mark_for_relink(connection, repo.id, IS_PULL)
    else:
        mark_for_relink(
            connection, repo.id, IS_PULL, changes.c.branch.in_(_list_truncated_branches(previous, assignments))
        )
        for commit_filter in _build_batch_filters(repo, added_numbers):
            shas = select_commits([repo], COMMIT.sha, by_key=True).where(commit_filter)
            change_ids = shas.with_only_columns(COMMIT.change_id)
            merged_pulls = select(github_pulls.c.change).where(github_pulls.c.merge_sha.in_(shas))
            is_affected = changes.c.sha.in_(shas) | changes.c.change_id.in_(change_ids) | changes.c.id.in_(merged_pulls)
            mark_for_relink(connection, repo.id, is_affected)
            mark_matchable_pulls(connection, repo, commit_filter)


def _update_orphaned_changes(
    database: Database, repo: Repository, previous: BranchAssignments, assignments: BranchAssignments
) -> None:
    """Update the trailer changes whose commit is on no branch after a force-push or a branch deletion."""
    if not (affected_branches := _list_truncated_branches(previous, assignments)):
        return
    branch_commits = select_commits_by_number(repo, assignments.all_numbers, COMMIT.id)
    is_on_branch = branch_commits.where(COMMIT.sha == changes.c.sha).correlate(changes).exists()
    orphan_query = select(*changes.c["id", "number", "change_id"]).where(
        disable_index(changes.c.repo_id) == repo.id,
        changes.c.source == Source.TRAILERS.value,
        changes.c.status == Status.MERGED.value,
        changes.c.branch.in_(affected_branches),
        ~is_on_branch,
    )
    with database.open_reader() as connection:
        rows = connection.execute(orphan_query).all()
    for batch in split_into_batches(rows):
        replacement_filter = or_(
            COMMIT.change_id.in_([row.change_id for row in batch if row.change_id]),
            build_review_link_filter(REVIEW_LINK.number.in_([row.number for row in batch])),
        )
        with database.open_transaction() as connection:
            rebuild_trailer_changes(connection, repo, assignments, replacement_filter, {row.id for row in batch})


def _upsert_trailer_accounts(connection: Connection, repo: Repository) -> None:
    """Store accounts for the reviewers and testers in trailers, so that their account ids can be resolved."""
    variants = list_trailer_identities(connection, repo)
    upsert_accounts(connection, repo.id, ((build_email_account(*variant), None) for variant in variants))
