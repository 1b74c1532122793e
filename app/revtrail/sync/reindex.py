"""The reindex steps for derived rows that do not come from git, and that outlive the commit rows."""

from sqlalchemy import select

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.history.indexer import delete_unused_paths
from revtrail.history.people import apply_mailmap
from revtrail.history.repositories import Repository
from revtrail.results.revalidation import recompute_test_statuses
from revtrail.reviews.storage import update_activity_summary
from revtrail.reviews.tables import changes

# Small enough that uploads and comments can acquire the write lock between batches.
_BATCH_SIZE = 200


def recompute_derived_data(database: Database, repo: Repository) -> None:
    apply_mailmap(database, repo)
    with database.open_transaction() as connection:
        delete_unused_paths(connection, repo.id)
    recompute_test_statuses(database, repo.id)
    _recompute_discussions(database, repo)


def _recompute_discussions(database: Database, repo: Repository) -> None:
    may_be_discussed = changes.c.locally_updated.is_not(None) | (changes.c.source != "trailers")
    query = select(changes.c.id).filter_by(repo_id=repo.id).where(may_be_discussed | (changes.c.comment_count > 0))
    with database.open_reader() as connection:
        change_ids = connection.scalars(query).all()
    for ids in split_into_batches(change_ids, _BATCH_SIZE):
        with database.open_transaction() as connection:
            connection.execute(select(changes.c.id).where(changes.c.id.in_(ids)).with_for_update())
            update_activity_summary(connection, ids)
