"""Converts between commit numbers, interval sets and shas."""

from collections.abc import Iterable

from sqlalchemy import Connection

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository


def build_interval_set(numbers: Iterable[int]) -> IntervalSet:
    return IntervalSet.from_union(IntervalSet.from_range(number, number) for number in numbers)


def load_shas(connection: Connection, repo: Repository, numbers: Iterable[int]) -> dict[int, str]:
    """Return the sha of each visible commit in `numbers`, by number."""
    query = select_commits([repo], COMMIT.number, COMMIT.sha)
    return {
        number: sha
        for batch in split_into_batches(numbers)
        for number, sha in connection.execute(query.where(COMMIT.number.in_(batch)))
    }
