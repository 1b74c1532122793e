"""Audits a range: checks that each commit is signed off, reviewed by another person, and tested."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, select

from revtrail.audit.evidence import find_evidence_gaps
from revtrail.audit.exemptions import load_exempt_bumps
from revtrail.audit.models import (
    ACCEPTED_MERGE,
    FINDINGS,
    MERGED_BY_OTHER_QUERY,
    NO_REVIEW_SOURCE_QUERY,
    OUTCOMES,
    CommitStates,
    Outcome,
    Requirement,
    get_outcomes,
    parse_requirements,
)
from revtrail.audit.reasons import explain_missing_review, format_reason, list_advice
from revtrail.audit.totals import FINDING_STATUSES, AuditTotals, FindingStatus, OutcomeCount, get_finding_status
from revtrail.db.database import Database, limit_query_time
from revtrail.dco.local import is_date, resolve_since
from revtrail.dco.tables import verdicts
from revtrail.errors import InvalidInputError
from revtrail.formatting import format_iso_time
from revtrail.git.store import list_truncated_commits
from revtrail.history.columns import COMMIT
from revtrail.history.commits import get_commit_locations
from revtrail.history.expressions import PRIMARY_REVIEW_URL
from revtrail.history.intervals import IntervalSet
from revtrail.history.people import Reviewer, load_reviewers
from revtrail.history.queries import Statement
from revtrail.history.reachability import build_bounds_filter, build_number_filter
from revtrail.history.revisions import resolve_revision
from revtrail.pagination import InvalidCursorError, Page
from revtrail.releases.lineage import load_lineage
from revtrail.releases.ranges import CommitRange, NoCommonHistoryError, build_contents_query
from revtrail.releases.selections import build_selection
from revtrail.results.status import CONFIG_STATUSES, TEST_STATUS
from revtrail.reviews.evidence.coverage import HAS_REVIEW_SOURCE
from revtrail.reviews.evidence.merges import IS_MERGED_BY_OTHER, MergeEvidence, describe_merge, load_merge_evidence
from revtrail.search.commits import (
    AGGREGATE_TIMEOUT_SECONDS,
    CommitCount,
    CommitSearch,
    Projection,
    join_queries_with_and,
    join_queries_with_or,
    select_matches,
)
from revtrail.waivers.queries import Waiver, get_waived_numbers, load_active_coverages

_ROW_BATCH_SIZE = 1000
_BUMP_FLAG = "bot-bump"

_REVIEW_STATE_WITH_MERGES = case(
    ((COMMIT.review_state != "independent") & IS_MERGED_BY_OTHER, ACCEPTED_MERGE.state), else_=COMMIT.review_state
)
_HAS_REVIEW_SOURCE = HAS_REVIEW_SOURCE.label("has_review_source")
_COMMIT_COLUMNS = COMMIT[
    "id", "number", "sha", "subject", "author_name", "author_email", "author_time", "author_offset"
]
_ROW_COLUMNS = (*_COMMIT_COLUMNS, PRIMARY_REVIEW_URL, verdicts.c.reasons, CONFIG_STATUSES, _HAS_REVIEW_SOURCE)


def build_state_columns(*, accepts_merges: bool) -> tuple[ColumnElement[str], ...]:
    """Return the columns of `CommitStates`, for a statement over commits that joins `verdicts`."""
    review_state = _REVIEW_STATE_WITH_MERGES if accepts_merges else COMMIT.review_state
    return verdicts.c.verdict.label("dco"), review_state.label("review"), TEST_STATUS.label("tests")


@dataclass(frozen=True)
class StartPoint:
    # The user's input.
    text: str
    # The requirement does not apply to these commits and their ancestors.
    shas: list[str]
    before: IntervalSet
    # The search terms that exclude `before`.
    query: str


def resolve_start_point(
    connection: Connection, commit_range: CommitRange, requirement: Requirement, text: str
) -> StartPoint:
    """Resolve `text`: a revision, or a date, which selects the last first-parent commit before it."""
    repo, name = commit_range.repo, text
    if is_date(text):
        try:
            name = resolve_since(repo.git, text, commit_range.selection.tips[-1])
        except InvalidInputError as error:
            raise InvalidInputError(
                f"The {requirement} requirement cannot start at {text}: either that is not a date such as "
                f"2019-01-30, or {commit_range.text} has no commit before it."
            ) from error
    start = load_lineage(connection, repo, resolve_revision(connection, repo, name), repo)
    if not start.full_history & commit_range.history:
        tip = load_lineage(connection, repo, resolve_revision(connection, repo, commit_range.new), repo)
        raise NoCommonHistoryError(connection, start, tip)
    selection = build_selection(connection, repo, start.tip_shas, [], start.full_history)
    terms = [f"range:{sha}" for sha in dict.fromkeys(start.tip_shas)]
    if selection.added or selection.removed:
        terms[1:] = [build_contents_query(start.revision.commit.sha)]
    return StartPoint(text, start.tip_shas, start.full_history, join_queries_with_and(*(f"-{term}" for term in terms)))


class Finding(NamedTuple):
    outcome: Outcome
    reason: str
    waiver: Waiver | None


class AuditedCommit(NamedTuple):
    sha: str
    subject: str
    author_name: str
    author_email: str
    author_time: str
    review_url: str | None
    reviewers: list[Reviewer]
    facts: CommitStates
    dco_reasons: list[str]
    # The requirements that apply to this commit.
    requirements: list[Requirement]
    findings: list[Finding]
    # Warnings, Tested-by claims and accepted merges, which do not fail the audit.
    notes: list[str]
    merge: MergeEvidence | None

    @property
    def merge_caption(self) -> str:
        return describe_merge(self.merge.pull_number, self.merge.merged_by) if self.merge else ""

    @property
    def standing(self) -> FindingStatus:
        return get_finding_status([finding.waiver is not None for finding in self.findings])


class Audit:
    def __init__(
        self,
        database: Database,
        connection: Connection,
        commit_range: CommitRange,
        require: Collection[str] = (),
        since: Mapping[str, str | None] | None = None,
    ) -> None:
        """`since` maps a requirement to its optional start point."""
        self._database, self._connection = database, connection
        self.commit_range, self.repo = commit_range, commit_range.repo
        self._id_bounds = build_bounds_filter(commit_range.numbers)
        self.accepts_merges = self.repo.settings.review_evidence == "merge"
        self._state_columns = build_state_columns(accepts_merges=self.accepts_merges)
        self._projection = Projection((*_ROW_COLUMNS, *self._state_columns), tuple, [self._id_bounds])
        self.requirements = parse_requirements(require)
        self.start_points = {
            requirement: resolve_start_point(connection, self.commit_range, requirement, start)
            for requirement in self.requirements
            if (start := ((since or {}).get(requirement) or "").strip())
        }
        self._exempt_bumps = load_exempt_bumps(connection, self.repo, self.requirements, commit_range.numbers)
        self._findings = {
            kind: outcome for kind, outcome in FINDINGS.items() if outcome.requirement in self.requirements
        }
        self._coverages = [
            coverage
            for coverage in load_active_coverages(connection, commit_range.repo)
            if coverage.numbers & commit_range.numbers and self._findings.keys() & coverage.waiver.kinds
        ]
        self._waived = {
            kind: waived for kind in self._findings if (waived := get_waived_numbers(self._coverages, kind))
        }

    @property
    def waivers(self) -> list[Waiver]:
        """The active waivers that overlap the range."""
        return [coverage.waiver for coverage in self._coverages]

    def _restrict_to_applicable(self, requirement: Requirement, query: str) -> str:
        start = self.start_points.get(requirement)
        bump_exclusion = "-is:bot-bump" if requirement in self._exempt_bumps else ""
        return join_queries_with_and(query, start.query if start else "", bump_exclusion)

    def _build_outcome_query(self, outcome: Outcome) -> str:
        is_replaced = self.accepts_merges and outcome.requirement == "review" and outcome.kind
        return f"{outcome.query} -{MERGED_BY_OTHER_QUERY}" if is_replaced else outcome.query

    def _build_findings_query(self, unless_waived: Collection[str]) -> str:
        def build_requirement_query(requirement: Requirement) -> str:
            return join_queries_with_or(
                self._build_outcome_query(outcome) + (f" -waived:{kind}" if kind in unless_waived else "")
                for kind, outcome in self._findings.items()
                if outcome.requirement == requirement
            )

        return join_queries_with_or(
            self._restrict_to_applicable(requirement, build_requirement_query(requirement))
            for requirement in self.requirements
        )

    def build_status_query(self, status: FindingStatus) -> str:
        has_finding, is_open = self._build_findings_query(unless_waived=()), self._build_findings_query(self._waived)
        terms = {"open": is_open, "waived": f"{has_finding} -({is_open})", "clear": f"-({has_finding})"}
        return join_queries_with_and(self.commit_range.query, terms[status])

    @cached_property
    def totals(self) -> AuditTotals:
        status_counts: Counter[FindingStatus] = Counter()
        outcome_counts: Counter[Outcome] = Counter()
        waived_counts: Counter[Outcome] = Counter()
        before_start_counts: Counter[Requirement] = Counter()
        subset_counts: Counter[str] = Counter()
        for states, flags, count in self._count_groups():
            before_start_counts.update({name: count for name in self.start_points if name in flags})
            exempt_names = [name for name in self._exempt_bumps if _BUMP_FLAG in flags]
            applicable = (name for name in self.requirements if name not in flags and name not in exempt_names)
            outcomes = get_outcomes(states, applicable)
            outcome_counts.update(dict.fromkeys(outcomes, count))
            if FINDINGS["no-review"] in outcomes:
                subset_counts.update(dict.fromkeys(flags, count))
            waived_counts.update({outcome: count for outcome in outcomes if outcome.kind in flags})
            status_counts[get_finding_status([outcome.kind in flags for outcome in outcomes if outcome.kind])] += count
        range_query = self.commit_range.query
        no_review_query = self._build_outcome_count(FINDINGS["no-review"], 0, 0).total.query
        merged_by_other, without_review_source = (
            CommitCount(commits=subset_counts[query], query=join_queries_with_and(no_review_query, query))
            for query in (MERGED_BY_OTHER_QUERY, NO_REVIEW_SOURCE_QUERY)
        )
        return AuditTotals(
            commits=CommitCount(commits=status_counts.total(), query=range_query),
            status_counts={
                status: CommitCount(commits=status_counts[status], query=self.build_status_query(status))
                for status in FINDING_STATUSES
            },
            outcome_counts=[
                self._build_outcome_count(outcome, outcome_counts[outcome], waived_counts[outcome])
                for outcome in (*OUTCOMES, *([ACCEPTED_MERGE] if self.accepts_merges else []))
                if outcome.requirement in self.requirements
            ],
            merged_by_other=merged_by_other,
            without_review_source=without_review_source,
            before_start={
                name: CommitCount(commits=before_start_counts[name], query=f"{range_query} -({start.query})")
                for name, start in self.start_points.items()
            },
            exempt_bumps={
                name: CommitCount(commits=len(numbers), query=f"{range_query} is:bot-bump")
                for name, numbers in self._exempt_bumps.items()
            },
            shallow_boundary=self._find_shallow_boundary(),
            evidence_gaps=self._find_evidence_gaps(),
        )

    @property
    def advice(self) -> list[str]:
        return list_advice(self.repo, self.totals)

    def _find_evidence_gaps(self) -> list[str]:
        names = [*self.commit_range.text.split(".."), *(start.text for start in self.start_points.values())]
        numbers = self.commit_range.numbers
        return list(find_evidence_gaps(self._database, self._connection, self.repo, names, self.requirements, numbers))

    def list_open_shas(self, outcome_count: OutcomeCount) -> Sequence[str]:
        """Return the sorted shas on which the finding of `outcome_count` is open."""
        query = f"{outcome_count.total.query} -waived:{outcome_count.outcome.kind}"
        return sorted(self._connection.scalars(self._select_matches(query, COMMIT.sha)))

    def _select_matches(self, query: str, *columns: ColumnElement[Any]) -> Statement:
        return select_matches(self._connection, self.repo, query, *columns).outerjoin(verdicts).where(self._id_bounds)

    def _find_shallow_boundary(self) -> str | None:
        locations = get_commit_locations(self._connection, self.repo, list_truncated_commits(self.repo.git))
        for sha, (_, number) in sorted(locations.items()):
            if number in self.commit_range.numbers and self._get_applicable_requirements(number):
                return sha
        return None

    def _get_applicable_requirements(self, number: int) -> list[Requirement]:
        starts = self.start_points
        names = (name for name in self.requirements if name not in starts or number not in starts[name].before)
        return [name for name in names if number not in self._exempt_bumps.get(name, ())]

    def _build_outcome_count(self, outcome: Outcome, commit_count: int, waived_count: int) -> OutcomeCount:
        outcome_query = self._restrict_to_applicable(outcome.requirement, self._build_outcome_query(outcome))
        query = join_queries_with_and(self.commit_range.query, outcome_query)
        waived = CommitCount(commits=waived_count, query=f"{query} waived:{outcome.kind}" if outcome.kind else "")
        return OutcomeCount(outcome, CommitCount(commits=commit_count, query=query), waived)

    def _count_groups(self) -> Iterator[tuple[CommitStates, set[str], int]]:
        """Count commits in one query, grouped by their states and flags.

        A flag is a requirement whose start point they precede, a waived kind, `_BUMP_FLAG`, or the query of a
        `no-review` subset.
        """
        number_sets = [*((name, start.before) for name, start in self.start_points.items()), *self._waived.items()]
        conditions: dict[str, ColumnElement[bool]] = {
            name: build_number_filter(self.repo, numbers) for name, numbers in number_sets
        }
        if bumps := IntervalSet.from_union(self._exempt_bumps.values()):
            conditions[_BUMP_FLAG] = build_number_filter(self.repo, bumps)
        conditions[MERGED_BY_OTHER_QUERY] = (COMMIT.review_state == "none") & IS_MERGED_BY_OTHER
        conditions[NO_REVIEW_SOURCE_QUERY] = ~HAS_REVIEW_SOURCE
        flags = [condition.label(f"flag_{index}") for index, condition in enumerate(conditions.values())]
        rows = self._select_matches(self.commit_range.query, *self._state_columns, *flags).subquery()
        with limit_query_time(self._connection, AGGREGATE_TIMEOUT_SECONDS):
            groups = self._connection.execute(select(func.count(), *rows.c).group_by(*rows.c)).all()
        for count, dco, review, tests, *flag_values in groups:
            names = {name for name, is_set in zip(conditions, flag_values, strict=True) if is_set}
            yield CommitStates(dco, review, tests), names, count

    def get_page(
        self, limit: int, cursor: str | None = None, statuses: Sequence[FindingStatus] = FINDING_STATUSES
    ) -> Page[AuditedCommit]:
        """Return a page of commits: open, then waived, then clear, each group newest first."""
        first_status, _, search_cursor = cursor.partition("-") if cursor else (statuses[0], "", "")
        if first_status not in statuses:
            raise InvalidCursorError
        counts = self.totals.status_counts
        total = sum(counts[status].commits for status in statuses)
        rows: list[Any] = []
        for status in statuses[statuses.index(first_status) :]:
            if not counts[status].commits:
                continue
            if len(rows) == limit:
                return Page(self._build_audited_commits(rows), total, status)
            search = CommitSearch(self._connection, [self.repo], counts[status].query)
            batch, next_cursor = search.fetch_items(
                self._projection, limit - len(rows), search_cursor if status == first_status else None
            )
            rows += batch
            if next_cursor:
                return Page(self._build_audited_commits(rows), total, f"{status}-{next_cursor}")
        return Page(self._build_audited_commits(rows), total, None)

    def iter_commits(self, statuses: Sequence[FindingStatus] = FINDING_STATUSES) -> Iterator[AuditedCommit]:
        """Stream all commits in the order of `get_page`."""
        for status in statuses:
            if (count := self.totals.status_counts[status]).commits:
                query = self._select_matches(count.query, *self._projection.columns)
                streamed = query.order_by(COMMIT.id.desc()).execution_options(yield_per=_ROW_BATCH_SIZE)
                with self._connection.execute(streamed) as result:
                    for rows in result.partitions():
                        yield from self._build_audited_commits(rows)

    def _build_audited_commits(self, rows: Sequence[Any]) -> list[AuditedCommit]:
        reviewers = load_reviewers(self._connection, [row[0] for row in rows])
        merges = load_merge_evidence(self._connection, self.repo, [row[0] for row in rows])
        audited = []
        for commit_id, number, sha, subject, name, email, time, offset, url, codes, configs, *rest in rows:
            has_review_source, *states = rest
            merge = merges.get(commit_id)
            facts, reasons = CommitStates(*states), codes.split()
            requirements = self._get_applicable_requirements(number)
            findings, notes = [], []
            for outcome in get_outcomes(facts, requirements):
                reason = (
                    explain_missing_review(merge, time, has_review_source=has_review_source)
                    if outcome.kind == "no-review"
                    else outcome.reason and format_reason(outcome, reasons, configs)
                )
                if outcome.kind:
                    findings.append(Finding(outcome, reason, self._find_waiver(outcome.kind, number)))
                elif reason:
                    notes.append(reason)
            authored = format_iso_time(time, offset)
            audited.append(
                AuditedCommit(
                    sha,
                    subject,
                    name,
                    email,
                    authored,
                    url,
                    reviewers[commit_id],
                    facts,
                    reasons,
                    requirements,
                    findings,
                    notes,
                    merge,
                )
            )
        return audited

    def _find_waiver(self, kind: str, number: int) -> Waiver | None:
        waivers = (coverage.waiver for coverage in self._coverages if number in coverage.numbers_by_kind.get(kind, ()))
        return next(waivers, None)
