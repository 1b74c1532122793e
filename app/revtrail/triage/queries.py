"""Loads the stored analyses of changes, and decides each change's next step."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, select

from revtrail.formatting import format_count
from revtrail.history.commits import Commit, find_commits
from revtrail.history.repositories import Repository
from revtrail.reviews.models import CODE_REVIEW, LABEL_RANGES, Change, Status
from revtrail.reviews.pulls import load_merged_pulls
from revtrail.reviews.queries import list_changes
from revtrail.reviews.tables import changes
from revtrail.summaries.changes import ChangeRow, load_change_detail, load_change_rows
from revtrail.triage.models import ChangeAnalysis, NextStep, Overlap
from revtrail.triage.tables import change_analyses

_UNMERGED_STATUSES = (Status.OPEN, Status.UNKNOWN)
_APPROVAL = LABEL_RANGES[CODE_REVIEW][-1]


class ChangeOverlap(NamedTuple):
    change: Change
    overlap: Overlap


class CommitOverlap(NamedTuple):
    commit: Commit
    # The pull request that it was merged through.
    pull_number: int | None
    overlap: Overlap


@dataclass(frozen=True)
class ChangeTriage:
    analysis: ChangeAnalysis
    # The visible ones. Those that are certain come first.
    change_overlaps: list[ChangeOverlap] = field(default_factory=list)
    commit_overlaps: list[CommitOverlap] = field(default_factory=list)


class TriageRow(NamedTuple):
    summary: ChangeRow
    # None if no sync has analysed the current patch set.
    triage: ChangeTriage | None
    next_step: NextStep
    # Why the next step is the author's, or what an approved change still lacks.
    reasons: list[str]


def load_triages(
    connection: Connection, repo: Repository, listed_changes: Collection[Change]
) -> dict[int, ChangeTriage]:
    """Return the triage of each of `listed_changes` whose current patch set is unmerged and analysed, by change id."""
    shas = {change.id: change.sha for change in listed_changes if change.status in _UNMERGED_STATUSES}
    if not shas:
        return {}
    query = select(*change_analyses.c["change", "sha", "analysis", "change_overlaps"]).filter_by(repo_id=repo.id)
    stored_rows = connection.execute(query.where(change_analyses.c.change.in_(shas)))
    rows = [row for row in stored_rows if row.sha == shas[row.change]]
    other_ids = {int(key) for row in rows for key in row.change_overlaps}
    other_changes = list_changes(connection, [repo], changes.c.id.in_(other_ids)) if other_ids else []
    commits = find_commits(connection, repo, {sha for row in rows for sha in row.analysis["commit_overlaps"]})
    pull_numbers = {sha: pull.number for sha, pull in load_merged_pulls(connection, repo, commits.values()).items()}
    triages = {}
    for row in rows:
        change_overlaps = [
            ChangeOverlap(other, Overlap(*row.change_overlaps[str(other.id)]))
            for other in other_changes
            if str(other.id) in row.change_overlaps and other.status in _UNMERGED_STATUSES
        ]
        overlaps_by_sha = {sha: Overlap(*values) for sha, values in row.analysis["commit_overlaps"].items()}
        commit_overlaps = [
            CommitOverlap(commits[sha], pull_numbers.get(sha), overlap)
            for sha, overlap in overlaps_by_sha.items()
            if sha in commits
        ]
        for entries in (change_overlaps, commit_overlaps):
            entries.sort(key=lambda entry: not entry.overlap.is_certain)
        analysis = ChangeAnalysis(**row.analysis | {"commit_overlaps": overlaps_by_sha})
        triages[row.change] = ChangeTriage(analysis, change_overlaps, commit_overlaps)
    return triages


def has_recent_unknown_change(connection: Connection, repos: Collection[Repository]) -> bool:
    """Return whether a change of unknown status is recent enough to be analysed."""
    is_analysed = changes.c.id.in_(select(change_analyses.c.change))
    return bool(list_changes(connection, repos, is_analysed, changes.c.status == Status.UNKNOWN.value, limit=1))


def load_triage_rows(
    connection: Connection, repos: Collection[Repository], listed_changes: Sequence[Change]
) -> list[TriageRow]:
    """Return a row for each of `listed_changes`, in the same order."""
    triages: dict[int, ChangeTriage] = {}
    for repo in repos:
        triages |= load_triages(connection, repo, [change for change in listed_changes if change.repo_id == repo.id])
    summaries = load_change_rows(connection, repos, listed_changes)
    return [_build_row(connection, summary, triages.get(summary.change.id)) for summary in summaries]


def _build_row(connection: Connection, summary: ChangeRow, triage: ChangeTriage | None) -> TriageRow:
    if reasons := list(_iter_author_reasons(summary, triage.analysis if triage else ChangeAnalysis())):
        return TriageRow(summary, triage, NextStep.AUTHOR, reasons)
    is_approved = summary.code_review == _APPROVAL
    readiness = load_change_detail(connection, summary.repo, summary.change).readiness if is_approved else None
    if not readiness:
        return TriageRow(summary, triage, NextStep.REVIEW, [])
    reasons = [f"needs {requirement.name}" for requirement in readiness.unmet_requirements]
    return TriageRow(summary, triage, NextStep.REVIEW if reasons else NextStep.MERGE, reasons)


def _iter_author_reasons(summary: ChangeRow, analysis: ChangeAnalysis) -> Iterator[str]:
    change = summary.change
    conditions = {
        "work in progress": change.wip,
        "conflicts": analysis.conflicting_paths,
        "sign-off fails": summary.dco == "fail",
        # A Verified +1 overrides a failed run, as it does for readiness.
        "tests fail": summary.verified < 0 or (summary.tests == "failed" and not summary.verified),
        "changes requested": summary.code_review < 0,
        format_count(change.unresolved_count, "unresolved thread"): change.unresolved_count,
        "violates contribution rules": analysis.rule_violations,
    }
    return (reason for reason, applies in conditions.items() if applies)
