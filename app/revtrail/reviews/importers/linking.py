"""Links changes to their commits when either has changed, and records approvers as reviewers of those commits."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.db.database import Database
from revtrail.history.columns import COMMIT
from revtrail.history.commits import find_commits
from revtrail.history.repositories import Repository
from revtrail.reviews.evidence.merges import record_merge_evidence
from revtrail.reviews.importers.account_names import infer_names
from revtrail.reviews.importers.approvals import record_approvals
from revtrail.reviews.importers.merge_detection import BranchAssignments
from revtrail.reviews.importers.pull_linking import PullLink, resolve_pull_links
from revtrail.reviews.importers.pull_storage import iter_commit_links, store_pull_links
from revtrail.reviews.importers.storage import select_unlinked_changes
from revtrail.reviews.importers.trailers import rebuild_trailer_changes
from revtrail.reviews.models import Status, parse_pull_number
from revtrail.reviews.tables import change_commits, changes, relink_queue

_CHANGE_BATCH_SIZE = 250


def link_pending_changes(database: Database, repo: Repository, assignments: BranchAssignments) -> None:
    pending_query = select_unlinked_changes(repo.id)
    with database.open_reader() as connection:
        if connection.scalar(pending_query.limit(1)) is None:
            return
    with database.open_transaction() as connection:
        infer_names(connection, repo)
        ids = sorted(connection.scalars(pending_query))
    for batch in split_into_batches(ids, _CHANGE_BATCH_SIZE):
        # Matching runs git, so it stays outside the transaction, which would block other writers.
        with database.open_reader() as connection:
            pull_links = resolve_pull_links(connection, repo, batch)
        with database.open_transaction() as connection:
            _link_changes(connection, repo, assignments, {*batch, *(link.row.id for link in pull_links)}, pull_links)
            connection.execute(relink_queue.delete().where(relink_queue.c.change.in_(batch)))


def _link_changes(
    connection: Connection,
    repo: Repository,
    assignments: BranchAssignments,
    ids: Collection[int],
    pull_links: Sequence[PullLink],
) -> None:
    store_pull_links(connection, repo, pull_links)
    links = [link for pull_link in pull_links for link in iter_commit_links(pull_link)]
    affected_shas, change_ids = set[str](), set[str]()
    for batch in split_into_batches(ids):
        # Lock the rows, so that a concurrent vote marks its change for relinking after this transaction, not before.
        rows = connection.execute(select(changes).where(changes.c.id.in_(batch)).with_for_update()).all()
        others = (row for row in rows if row.visible and not parse_pull_number(row.key))
        links += [(row.id, row.sha, True, row.status == Status.MERGED) for row in others]
        change_ids.update(row.change_id for row in rows if row.change_id)
        delete_links = change_commits.delete().where(change_commits.c.change.in_(batch))
        affected_shas.update(connection.scalars(delete_links.returning(change_commits.c.sha)))
    affected_shas.update(sha for _, sha, _, _ in links)
    insert_rows(connection, change_commits, links)
    for shas in split_into_batches(affected_shas):
        record_approvals(connection, repo, shas)
        record_merge_evidence(connection, repo, find_commits(connection, repo, shas).values())
        rebuild_trailer_changes(connection, repo, assignments, COMMIT.sha.in_(shas))
    # Cherry-picks of a change share only its Change-Id.
    for same_ids in split_into_batches(change_ids):
        rebuild_trailer_changes(connection, repo, assignments, COMMIT.change_id.in_(same_ids))
