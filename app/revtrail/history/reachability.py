"""Precomputed reachability: the numbers of each commit's ancestors."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, LargeBinary, and_, bindparam, false, func, literal, or_, select, true

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.history.intervals import IntervalSet
from revtrail.history.repositories import Repository
from revtrail.history.tables import commits
from revtrail.history.visibility import disable_index

# A commit with more intervals than this becomes the base set of its descendants, which store only a delta. This bounds
# the row size in a fragmented history.
_MAX_DELTA_INTERVALS = 32
_MAX_SQL_INTERVALS = 12
# Up to this range size, fetching and sorting the commits is faster than scanning the history in order.
_MAX_NARROW_RANGE_SIZE = 1000
_MAX_SORTED_RANGE_SIZE = 10_000

_base = commits.alias("base")
_REACHABILITY = PreparedQuery(
    select(commits.c.id, commits.c.reach, commits.c.reach_base, _base.c.reach)
    .outerjoin_from(commits, _base, _base.c.id == commits.c.reach_base)
    .where(commits.c.id.in_(bindparam("ids", expanding=True)))
)


class Reachability(NamedTuple):
    delta: IntervalSet
    base_id: int | None = None
    base: IntervalSet = IntervalSet()

    def to_interval_set(self) -> IntervalSet:
        return self.delta | self.base if self.base_id else self.delta


def compute_reachability(number: int, parents: list[tuple[int, Reachability]]) -> Reachability:
    """Compute the reachability of the new commit `number` from the id and reachability of its `parents`."""
    if not parents:
        return Reachability(IntervalSet.from_range(number, number))
    first_id, reachability = parents[0]
    if reachability.base_id is None and _is_fragmented(reachability.delta):
        reachability = Reachability(IntervalSet(), first_id, reachability.delta)
    delta = reachability.delta
    for _, other in parents[1:]:
        delta |= other.delta if other.base_id == reachability.base_id else other.to_interval_set()
    if len(parents) > 1 and reachability.base_id:
        delta -= reachability.base
    delta = delta.add_maximum(number)
    if _is_fragmented(delta):
        return Reachability(delta | reachability.base)
    return Reachability(delta, reachability.base_id, reachability.base)


def _is_fragmented(numbers: IntervalSet) -> bool:
    return len(numbers.bounds) > 2 * _MAX_DELTA_INTERVALS


def load_reachabilities(connection: Connection, commit_ids: Collection[int]) -> dict[int, Reachability]:
    bases: dict[int | None, IntervalSet] = {None: IntervalSet()}
    reachabilities = {}
    for batch in split_into_batches(commit_ids):
        for commit_id, delta, base_id, base in _REACHABILITY.fetch_rows(connection, {"ids": batch}):
            if base_id not in bases:
                bases[base_id] = IntervalSet.from_bytes(base)
            reachabilities[commit_id] = Reachability(IntervalSet.from_bytes(delta), base_id, bases[base_id])
    return reachabilities


def get_reachable_numbers(connection: Connection, *commit_ids: int) -> IntervalSet:
    """Return the numbers of `commit_ids` and all their ancestors."""
    reachabilities = load_reachabilities(connection, commit_ids).values()
    bases = {reachability.base_id: reachability.base for reachability in reachabilities}
    return IntervalSet.from_union([*(reachability.delta for reachability in reachabilities), *bases.values()])


def build_number_filter(repo: Repository, numbers: IntervalSet) -> ColumnElement[bool]:
    """Return the condition that a row of `commits` in `repo` has one of `numbers`."""
    is_small = len(numbers.bounds) <= 2 * _MAX_SQL_INTERVALS
    return (_build_cached_filter if is_small else _build_filter)(repo.id, numbers)


def _build_filter(repo_id: int, numbers: IntervalSet) -> ColumnElement[bool]:
    if not numbers.bounds:
        return false()
    first, stop = numbers.bounds[0], numbers.bounds[-1]
    is_narrow = stop - first <= _MAX_NARROW_RANGE_SIZE
    number = commits.c.number if is_narrow else disable_index(commits.c.number)
    if len(numbers.bounds) <= 2 * _MAX_SQL_INTERVALS:
        is_member = or_(*(number.between(start, end - 1) for start, end in numbers.iter_intervals()))
    else:
        mask = bytearray(stop - first)
        for start, end in numbers.iter_intervals():
            mask[start - first : end - first] = b"\1" * (end - start)
        flag = func.substr(literal(bytes(mask), LargeBinary), number - (first - 1), 1, type_=LargeBinary)
        is_member = and_(number.between(first, stop - 1), flag == b"\1")
    condition = and_(commits.c.repo_id == repo_id, is_member)
    if is_narrow:
        return commits.c.id.in_(select(commits.c.id).where(condition).correlate(None))
    return condition


# Most searches and reports name the same few branches.
_build_cached_filter = lru_cache(maxsize=128)(_build_filter)


def build_bounds_filter(numbers: IntervalSet) -> ColumnElement[bool]:
    """Return a range condition that avoids a full scan, for a query that matches only `numbers`, if they are close."""
    if not numbers.bounds:
        return false()
    first, stop = numbers.bounds[0], numbers.bounds[-1]
    return commits.c.number.between(first, stop - 1) if stop - first <= _MAX_SORTED_RANGE_SIZE else true()


def build_indexed_number_filter(repo: Repository, numbers: IntervalSet) -> ColumnElement[bool]:
    """Return a filter on `numbers` that uses the number index, for a query that reads all matches in any order."""
    if not numbers.bounds:
        return false()
    return and_(commits.c.number.between(numbers.bounds[0], numbers.bounds[-1] - 1), build_number_filter(repo, numbers))
