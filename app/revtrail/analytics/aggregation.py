"""Commit counts of the tracked branch by author month and by person, and the periods of a chart.

A sync stores the counts of each block of commit numbers. A change to a counted value deletes the block or changes its
fingerprint. Readers count such blocks with the same SQL statements, so their counts always equal those of a search.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    Subquery,
    Table,
    case,
    cast,
    extract,
    false,
    func,
    literal,
    literal_column,
    select,
    union_all,
)

from revtrail.analytics.tables import commit_counts, person_counts
from revtrail.db.database import Database
from revtrail.dco.tables import verdicts
from revtrail.errors import UnavailableError
from revtrail.history.aggregates import BLOCK_SIZE, delete_blocks, insert_block, load_block_ids
from revtrail.history.columns import COMMIT, COMMIT_PERSON, IDENTITY
from revtrail.history.identities import join_contributors, join_identities
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import Statement, select_commits
from revtrail.history.reachability import build_indexed_number_filter
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository, load_repository
from revtrail.reviews.evidence.coverage import load_covered_ranges, replace_covered_ranges
from revtrail.reviews.evidence.tables import commit_merges
from revtrail.search.periods import MONTH, QUARTER, YEAR, Period

_MAX_PERIODS = 40
# Longer gaps are omitted, so that one commit dated 1970 does not compress the rest of the chart.
_MAX_GAP_MONTHS = 3 * YEAR

# A source of reviews also covers this many months without a review, between two months that have one.
_MAX_UNREVIEWED_MONTHS = 2

_MAX_UNCOUNTED_COMMITS = 50_000
CountQueryBuilder = Callable[[Connection, Repository, ColumnElement[bool]], Statement]


def format_month(month: int) -> str:
    return Period(month, MONTH).name


def choose_periods(months: Collection[int]) -> list[Period]:
    """Return the finest periods (months, quarters or years) that cover `months`, omitting long gaps."""
    active_months = sorted(set(months))
    visible_months = set(active_months)
    for month, next_month in pairwise(active_months):
        if next_month - month <= _MAX_GAP_MONTHS:
            visible_months.update(range(month, next_month))
    for length in (MONTH, QUARTER, YEAR):
        periods = sorted({Period.from_month(month, length) for month in visible_months})
        if len(periods) <= _MAX_PERIODS:
            break
    return periods


class AggregationPendingError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("The history is still being counted. The figures appear when the next sync has finished.")


def build_author_month(connection: Connection) -> ColumnElement[int]:
    """Return the UTC author month, numbered as in `Period`. It binds no parameters, so PostgreSQL can group by it."""
    timestamp = (
        func.datetime(COMMIT.author_time, literal_column("'unixepoch'"))
        if connection.dialect.name == "sqlite"
        else func.timezone(literal_column("'UTC'"), func.to_timestamp(COMMIT.author_time))
    )
    return cast(
        extract("year", timestamp) * literal_column("12") + extract("month", timestamp) - literal_column("1"), Integer
    )


def build_commit_count_query(connection: Connection, repo: Repository, condition: ColumnElement[bool]) -> Statement:
    group_columns = (
        build_author_month(connection).label("month"),
        verdicts.c.verdict,
        COMMIT.review_state,
        func.coalesce(commit_merges.c.pull_reviews, literal_column("''")).label("pull_reviews"),
        func.coalesce(commit_merges.c.is_merged_by_other, false()).label("is_merged_by_other"),
    )
    counts = select_commits([repo], *group_columns, func.count().label("commits"), by_key=True)
    counts = counts.join(verdicts).outerjoin(commit_merges, commit_merges.c.commit_id == COMMIT.id)
    return counts.where(condition).group_by(*group_columns)


def _build_person_count_query(connection: Connection, repo: Repository, condition: ColumnElement[bool]) -> Statement:
    month = build_author_month(connection).label("month")
    columns = (
        func.min(IDENTITY.id).label("identity_id"),
        func.count(case((COMMIT_PERSON.role == "author", 1))).label("authored"),
        # A review can be recorded twice: in a trailer, and in the review system.
        func.count(case((COMMIT_PERSON.role == "reviewer", COMMIT.id)).distinct()).label("reviewed"),
    )
    counts = join_contributors(select_commits([repo], month, *columns, by_key=True))
    return counts.where(condition).group_by(month, IDENTITY.person)


_COUNT_QUERY_BUILDERS: dict[Table, CountQueryBuilder] = {
    commit_counts: build_commit_count_query,
    person_counts: _build_person_count_query,
}


class BlockCounts:
    """The stored and missing block counts of the tracked branch, read through one connection."""

    def __init__(self, connection: Connection, repo: Repository) -> None:
        self._connection, self._repo = connection, repo
        stored = load_block_ids(connection, repo.id)
        blocks = _split_into_blocks(load_ref_set(connection, repo).merged_numbers)
        expected = {_compute_fingerprint(repo, block): block for block in blocks}
        self.current_block_ids = [block_id for fingerprint, block_id in stored.items() if fingerprint in expected]
        self.outdated_block_ids = [block_id for fingerprint, block_id in stored.items() if fingerprint not in expected]
        self.uncounted_blocks = [block for fingerprint, block in expected.items() if fingerprint not in stored]

    def select_commit_counts(self) -> Subquery:
        """Return rows with the columns of `commit_counts` except `block_id`. Keys may repeat."""
        return self._select_counts(commit_counts, self.current_block_ids)

    def select_person_counts(self, since_month: int = 0) -> Subquery:
        """Return rows of `person_counts` in the same way. Months before `since_month` may be included."""
        recent = commit_counts.c.block_id.in_(self.current_block_ids), commit_counts.c.month >= since_month
        blocks = self._connection.scalars(select(commit_counts.c.block_id).where(*recent).distinct())
        return self._select_counts(person_counts, list(blocks))

    def _select_counts(self, table: Table, block_ids: list[int]) -> Subquery:
        stored = select(*list(table.c)[1:]).where(table.c.block_id.in_(block_ids))
        if not (uncounted := IntervalSet.from_union(self.uncounted_blocks)):
            return stored.subquery()
        if len(uncounted) > _MAX_UNCOUNTED_COMMITS:
            raise AggregationPendingError
        condition = build_indexed_number_filter(self._repo, uncounted)
        return union_all(stored, _COUNT_QUERY_BUILDERS[table](self._connection, self._repo, condition)).subquery()


def store_block_counts(database: Database, repo_id: int) -> None:
    """Delete outdated block counts and store missing ones. The caller must hold the repository's sync lock."""
    repo = load_repository(database, repo_id)
    with database.open_reader() as connection:
        block_counts = BlockCounts(connection, repo)
    if block_counts.outdated_block_ids:
        with database.open_transaction() as connection:
            delete_blocks(connection, block_counts.outdated_block_ids)
    for block in block_counts.uncounted_blocks:
        with database.open_transaction() as connection:
            _store_block(connection, repo, block)
    _store_review_coverage(database, repo)


def _store_review_coverage(database: Database, repo: Repository) -> None:
    """Store the author months in which some commit has a review, or a pull request whose reviews are imported."""
    with database.open_reader() as connection:
        rows = BlockCounts(connection, repo).select_commit_counts().c
        query = select(rows.month).where((rows.review_state != "none") | (rows.pull_reviews == "imported"))
        months = connection.scalars(query.distinct().order_by(rows.month)).all()
        stored_ranges = load_covered_ranges(connection, repo.id)
    spans: list[Period] = []
    for month in months:
        is_adjacent = spans and month - spans[-1].first_month - spans[-1].months <= _MAX_UNREVIEWED_MONTHS
        first_month = spans.pop().first_month if is_adjacent else month
        spans.append(Period(first_month, month + 1 - first_month))
    if (ranges := [range(span.start, span.stop) for span in spans]) != stored_ranges:
        with database.open_transaction() as connection:
            replace_covered_ranges(connection, repo.id, ranges)


def _store_block(connection: Connection, repo: Repository, block: IntervalSet) -> None:
    block_id = insert_block(connection, repo.id, block.bounds[-1] - 1, _compute_fingerprint(repo, block))
    for table, build_query in _COUNT_QUERY_BUILDERS.items():
        counts = build_query(connection, repo, build_indexed_number_filter(repo, block)).subquery()
        connection.execute(table.insert().from_select(table.c.keys(), select(literal(block_id, BigInteger), counts)))


def _split_into_blocks(numbers: IntervalSet) -> list[IntervalSet]:
    edges: dict[int, list[int]] = defaultdict(list)
    for start, stop in numbers.iter_intervals():
        for block in range(start // BLOCK_SIZE, (stop - 1) // BLOCK_SIZE + 1):
            edges[block] += max(start, block * BLOCK_SIZE), min(stop, (block + 1) * BLOCK_SIZE)
    return [IntervalSet(tuple(block_edges)) for block_edges in edges.values()]


def _compute_fingerprint(repo: Repository, block: IntervalSet) -> str:
    """Hash the numbers of `block` with `repo.policy_digest`, the digest of the policy and the .mailmap."""
    return hashlib.sha256(f"{repo.policy_digest}".encode() + block.to_bytes()).hexdigest()


class PersonTotals(NamedTuple):
    person: str
    authored: int
    reviewed: int
    first_month: int
    last_month: int


def _build_totals_query(block_counts: BlockCounts, since_month: int) -> Statement:
    rows = block_counts.select_person_counts(since_month).c
    # Group by identity first, so that each identity is joined once.
    by_identity = (
        select(
            rows.identity_id,
            func.sum(rows.authored).label("authored"),
            func.sum(rows.reviewed).label("reviewed"),
            func.min(rows.month).label("first"),
            func.max(rows.month).label("last"),
        )
        .where(rows.month >= since_month)
        .group_by(rows.identity_id)
        .subquery()
    )
    sums = (cast(func.sum(by_identity.c[name]), Integer).label(name) for name in ("authored", "reviewed"))
    totals = select(IDENTITY.person, *sums, func.min(by_identity.c.first), func.max(by_identity.c.last))
    return join_identities(totals, by_identity.c.identity_id).group_by(IDENTITY.person)


# Stored counts do not change within a generation.
_totals_cache: WeakKeyDictionary[Repository, Mapping[str, PersonTotals]] = WeakKeyDictionary()


def load_person_totals(connection: Connection, repo: Repository) -> Mapping[str, PersonTotals]:
    block_counts = BlockCounts(connection, repo)
    if block_counts.uncounted_blocks or (totals := _totals_cache.get(repo)) is None:
        rows = connection.execute(_build_totals_query(block_counts, 0)).all()
        totals = {row[0]: PersonTotals._make(row) for row in rows}
        if not block_counts.uncounted_blocks:
            _totals_cache[repo] = totals
    return totals


def list_top_reviewers(connection: Connection, block_counts: BlockCounts, since_month: int, limit: int) -> list[str]:
    totals = _build_totals_query(block_counts, since_month)
    ranked = totals.order_by(totals.selected_columns.reviewed.desc(), IDENTITY.person).limit(limit)
    return [row[0] for row in connection.execute(ranked) if row.reviewed]
