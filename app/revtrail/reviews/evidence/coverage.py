"""Decides for which commits a review would be on record if there had been one.

A commit has a source of reviews if it has a review. Otherwise its pull request decides: its reviews must be imported.
Without a pull request, a source must cover its author time. `analytics/aggregation.py` computes those time ranges.
"""

from sqlalchemy import Connection, exists, select, true

from revtrail.db.bulk import insert_rows
from revtrail.history.columns import COMMIT
from revtrail.history.repositories import update_repository
from revtrail.reviews.evidence.merges import has_merge
from revtrail.reviews.evidence.tables import commit_merges, review_coverage

_IS_IN_COVERED_RANGE = (
    exists()
    .where(review_coverage.c.repo_id == COMMIT.repo_id)
    .where(review_coverage.c.start_time <= COMMIT.author_time, review_coverage.c.stop_time > COMMIT.author_time)
    .correlate(None)
)
HAS_REVIEW_SOURCE = (
    (COMMIT.review_state != "none")
    | has_merge(commit_merges.c.pull_reviews == "imported")
    | (~has_merge(true()) & _IS_IN_COVERED_RANGE)
)


def load_covered_ranges(connection: Connection, repo_id: int) -> list[range]:
    """Return the ranges of author times that a source of reviews covers, in order."""
    query = select(*review_coverage.c["start_time", "stop_time"]).filter_by(repo_id=repo_id)
    return [range(*row) for row in connection.execute(query.order_by(review_coverage.c.start_time))]


def replace_covered_ranges(connection: Connection, repo_id: int, ranges: list[range]) -> None:
    connection.execute(review_coverage.delete().filter_by(repo_id=repo_id))
    insert_rows(connection, review_coverage, [(repo_id, times.start, times.stop) for times in ranges])
    update_repository(connection, repo_id)
