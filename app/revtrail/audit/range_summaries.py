"""Counts the audit outcomes of many ranges in one query. An `Audit` of each would compile a search of its own."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.audit.exemptions import load_exempt_bumps
from revtrail.audit.models import REQUIREMENTS, CommitStates, Outcome, get_outcomes
from revtrail.audit.services import build_state_columns
from revtrail.audit.totals import Result, decide_result, get_finding_status
from revtrail.db.prepared import PreparedQuery
from revtrail.dco.tables import verdicts
from revtrail.git.store import list_truncated_commits
from revtrail.history.columns import COMMIT
from revtrail.history.commits import get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.number_queries import fetch_rows_by_number, prepare_number_query
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.waivers.queries import get_waived_numbers, load_active_coverages


class AuditCount(NamedTuple):
    outcome: Outcome
    commit_count: int
    waived_count: int


class AuditSummary(NamedTuple):
    """The audit of a range with the default requirements."""

    counts: list[AuditCount]
    has_gaps: bool
    is_truncated: bool

    @property
    def result(self) -> Result:
        statuses = {
            get_finding_status([total == waived] if outcome.kind else []) for outcome, total, waived in self.counts
        }
        return decide_result(statuses, has_gaps=self.has_gaps, is_truncated=self.is_truncated)


@cache
def _prepare_state_query(*, accepts_merges: bool) -> PreparedQuery:
    state_columns = build_state_columns(accepts_merges=accepts_merges)
    return prepare_number_query(prepare_commit_select(COMMIT.number, *state_columns).outerjoin(verdicts))


def summarize_audits(
    connection: Connection, repo: Repository, ranges: Sequence[IntervalSet], *, has_gaps: bool
) -> list[AuditSummary]:
    query = _prepare_state_query(accepts_merges=repo.settings.review_evidence == "merge")
    numbers_by_states, all_numbers = defaultdict(list), IntervalSet.from_union(ranges)
    for row in fetch_rows_by_number(connection, repo, query, all_numbers):
        numbers_by_states[row[1:]].append(row[0])
    numbers_by_outcome: dict[Outcome, list[int]] = defaultdict(list)
    for states, numbers in numbers_by_states.items():
        for outcome in get_outcomes(CommitStates(*states), REQUIREMENTS):
            numbers_by_outcome[outcome] += numbers
    coverages = load_active_coverages(connection, repo)
    exempt_bumps = load_exempt_bumps(connection, repo, REQUIREMENTS, all_numbers)
    counts: list[list[AuditCount]] = [[] for _ in ranges]
    for outcome, outcome_numbers in numbers_by_outcome.items():
        numbers = sorted(set(outcome_numbers).difference(exempt_bumps.get(outcome.requirement, ())))
        waived = get_waived_numbers(coverages, outcome.kind) if outcome.kind else IntervalSet()
        for range_counts, range_numbers in zip(counts, ranges, strict=True):
            if commit_count := _count_members(numbers, range_numbers):
                waived_count = _count_members(numbers, range_numbers & waived) if waived.bounds else 0
                range_counts.append(AuditCount(outcome, commit_count, waived_count))
    boundary = get_commit_locations(connection, repo, list_truncated_commits(repo.git)).values()
    return [
        AuditSummary(range_counts, has_gaps, any(location.number in range_numbers for location in boundary))
        for range_counts, range_numbers in zip(counts, ranges, strict=True)
    ]


def _count_members(sorted_numbers: Sequence[int], members: IntervalSet) -> int:
    intervals = members.iter_intervals()
    return sum(bisect_left(sorted_numbers, stop) - bisect_left(sorted_numbers, start) for start, stop in intervals)
