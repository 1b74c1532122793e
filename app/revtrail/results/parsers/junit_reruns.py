"""Matches the JUnit cases of a rerun with those of the earlier runs of its commit.

A name is qualified only where it is ambiguous within one upload. Without this step, a rerun of one suite would give
its case a different name than the full run did, or the name of another suite's failed case.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from revtrail.results.models import FAILING, Report
from revtrail.results.parsers.junit_names import append_qualifier, strip_qualifier


@dataclass(frozen=True)
class EarlierRun:
    name_counts: Counter[str]
    # The scope labels of the failing cases, by name. None if the run was stored without labels.
    failure_labels: Mapping[str, set[str | None]]


def group_failures_by_scope(reports: Sequence[Report], numbers: Sequence[Sequence[int]]) -> dict[str, list[int]]:
    """Return the test numbers of the failing JUnit cases by scope label, to be stored with the run."""
    failures = defaultdict(list)
    for report, report_numbers in zip(reports, numbers, strict=True):
        for index, scope in enumerate(report.scopes):
            if report.outcomes[index] in FAILING:
                failures[scope.label].append(report_numbers[index])
    return dict(failures)


def match_rerun_names(reports: Sequence[Report], earlier_runs: Sequence[EarlierRun]) -> None:
    """Rename cases of `reports` so that each has the name of a case in `earlier_runs` only if it is that case."""
    earlier_names = {name for run in earlier_runs for name in run.name_counts}
    failure_labels: dict[str, set[str | None]] = {}
    for run in earlier_runs:
        for name, labels in run.failure_labels.items():
            failure_labels.setdefault(name, set()).update(labels)
    affected_names = {strip_qualifier(name) for name in earlier_names if strip_qualifier(name) != name}
    affected_names.update(failure_labels)
    for report in reports:
        for index, scope in enumerate(report.scopes):
            name = report.names[index]
            if name in affected_names or strip_qualifier(name) in affected_names:
                report.names[index] = _match_name(name, scope.label, report.source, earlier_names, failure_labels)
    _rename_partial_repeats([report for report in reports if report.scopes], earlier_runs)


def _match_name(
    name: str, label: str, source: str, earlier_names: set[str], failure_labels: Mapping[str, set[str | None]]
) -> str:
    base_name = strip_qualifier(name)
    if name == base_name or name not in earlier_names:
        candidates = [append_qualifier(base_name, *labels) for labels in ((label, source), (label,), (source,))]
        matches = [candidate for candidate in candidates if candidate != base_name and candidate in earlier_names]
        if matches:
            name = matches[0]
        elif failure_labels.get(base_name, set()) & {label, None}:
            name = base_name
    if name in failure_labels and not failure_labels[name] & {label, None}:
        return append_qualifier(base_name, label or "no suite", "" if name == base_name else source)
    return name


def _rename_partial_repeats(reports: Sequence[Report], earlier_runs: Sequence[EarlierRun]) -> None:
    """Only their order distinguishes same-named cases of one suite, so a subset of them matches none.

    A rerun that has every test name of the earlier run is no subset: the repeats were attempts of one test.
    """
    name_counts = Counter(name for report in reports for name in report.names)
    partial_names = {
        name
        for run in earlier_runs
        if len(run.name_counts) == 1 or not run.name_counts.keys() <= name_counts.keys()
        for name in run.failure_labels
        if name_counts[name] < run.name_counts[name]
    }
    for report in reports:
        report.names = [
            append_qualifier(strip_qualifier(name), "partial rerun") if name in partial_names else name
            for name in report.names
        ]
