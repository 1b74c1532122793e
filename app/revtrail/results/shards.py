"""Combines the reports of one upload into a run, and computes its verdict.

A run passes only if none of its reports could be concealing a failure.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import IO

from revtrail.errors import InvalidInputError
from revtrail.formatting import format_count
from revtrail.results import models
from revtrail.results.invocation import Invocation, build_environment, describe_filter, find_shard_gap
from revtrail.results.models import WALL_CLOCK, Counts, Outcome, Report, RunStatus, Timings, UploadBudget
from revtrail.results.parsers import read_file
from revtrail.results.parsers.junit_names import rename_duplicate_cases
from revtrail.results.queries import derive_status

# The framework prints a missing asset at `debug`.
_LEVELS_WITHOUT_MISSING_ASSETS = {"errors", "warnings"}
_MAX_MESSAGES = 20


def evaluate_report(report: Report) -> Counts:
    """Add the problems of `report`, set the outcomes that it does not prove to `UNKNOWN`, and return its totals."""
    invocation = Invocation.from_origin(report.origin)
    hides_errors = report.names_only or invocation.hides_errors
    if not report.closed:
        report.add_problem(_explain_truncation(report, invocation))
    if "configure-only" in invocation.options:
        report.add_problem("With --configure-only the tests are configured, but neither run nor checked.")
    if report.summary is not None:
        counts = _evaluate_with_summary(report, report.summary, hides_errors)
    else:
        counts = _evaluate_without_summary(report, invocation, hides_errors)
    if counts.passed and (report.names_only or invocation.hides_skips):
        report.warnings.append(
            "The log level hides skip messages, so the passed count may include tests that skipped themselves. "
            "Run with the default --log-level."
        )
    if invocation.has_mixed_units and report.timings.tests:
        report.timings = Timings()
        report.warnings.append("Timings were left out: these --instruments mix samples in different units.")
    return counts


def _explain_truncation(report: Report, invocation: Invocation) -> str:
    if "stop-on-error" in invocation.options and Counts.from_outcomes(report.outcomes).failing_count:
        return "The run stopped at its first failure (--stop-on-error), so later tests did not run."
    if report.origin.format == "acl-pretty" and invocation.options.keys() & {"log-file", "pretty-file"}:
        return (
            "There is no summary line, so nothing shows that the run finished. --log-file and --pretty-file "
            "leave it on standard output: send that with this file, or use --json-file."
        )
    return (
        "The output stops before its end: the run was killed or crashed, or the file is truncated. "
        "The last test named need not be the one at fault."
    )


def _evaluate_without_summary(report: Report, invocation: Invocation, hides_errors: bool) -> Counts:
    if hides_errors:
        _mark_passes_unknown(report)
        report.add_problem(
            "The log level hides failures, and there is no summary line. Run with the default --log-level."
        )
    elif invocation.log_level in _LEVELS_WITHOUT_MISSING_ASSETS and "error-on-missing-assets" not in invocation.options:
        _mark_passes_unknown(report)
        report.add_problem(
            f"At --log-level={invocation.log_level} a test that did not run looks like one that passed, and there is "
            "no summary line. Send standard output too, add --error-on-missing-assets, or drop the option."
        )
    return Counts.from_outcomes(report.outcomes)


def _evaluate_with_summary(report: Report, summary: Counts, hides_errors: bool) -> Counts:
    printed = Counts.from_outcomes(report.outcomes)
    # The summary counts a test that skips itself as passed. Its `skipped` are disabled tests, which are never printed.
    skip_count = min(printed.skipped, summary.passed)
    summary = replace(summary, passed=summary.passed - skip_count, skipped=summary.skipped + skip_count)
    expected = replace(summary, skipped=skip_count)
    if printed == expected:
        return summary
    has_same_total = printed.total == expected.total
    if not report.names:
        report.add_problem(
            "Only the totals were printed, and no test. Send all the output, at the default --log-level."
        )
    elif has_same_total and hides_errors:
        report.warnings.append("The log level hides which tests did not pass. The totals are the summary's.")
    elif has_same_total and printed.failing_count == expected.failing_count and printed.not_run < expected.not_run:
        report.warnings.append("The output does not say which tests did not run. The totals are the summary's.")
    else:
        report.add_problem(
            f"The summary ({expected.format_summary()}) disagrees with the tests printed ({printed.format_summary()})."
        )
    _mark_untimed_passes_unknown(report)
    if report.outcomes.count(Outcome.PASSED) > summary.passed:
        _mark_passes_unknown(report)
    # The summary takes precedence, except over a failure that is printed.
    if printed.failing_count <= summary.failing_count:
        return summary
    passed = max(summary.passed - (printed.failing_count - summary.failing_count), 0)
    return replace(summary, passed=passed, failed=printed.failed, crashed=printed.crashed)


def _mark_untimed_passes_unknown(report: Report) -> None:
    """Where the wall clock times every test, a test without a timing did not finish."""
    if WALL_CLOCK in report.timings.timers:
        timed_indexes = set(report.timings.tests)
        for index, outcome in enumerate(report.outcomes):
            if outcome == Outcome.PASSED and index not in timed_indexes:
                report.outcomes[index] = Outcome.UNKNOWN


def _mark_passes_unknown(report: Report) -> None:
    report.outcomes = report.outcomes.replace(bytes([Outcome.PASSED]), bytes([Outcome.UNKNOWN]))


@dataclass(frozen=True)
class ParsedRun:
    reports: list[Report]
    status: RunStatus
    counts: Counts
    # The reasons why the run is incomplete. A failed run may have some too.
    problems: list[str]
    warnings: list[str]
    # Whether an unlisted test can be assumed not to exist.
    is_complete: bool
    # The shas in the headers.
    commits: list[str]
    build: str
    mode: str
    filter: str
    environment: str
    has_id_gap: bool


def read_run(files: Iterable[tuple[str, IO[bytes]]]) -> ParsedRun:
    budget = UploadBudget()
    reports = [report for name, file in files for report in read_file(name, file, budget)]
    if not reports:
        raise InvalidInputError("The upload contains no file.")
    reports = _deduplicate_reports(_attach_summaries(reports))
    rename_duplicate_cases(reports)
    counts = sum(map(evaluate_report, reports), Counts())

    problems = _merge_messages(reports, [report.problems for report in reports])
    problems += _find_coverage_problems(counts, reports)
    warnings = _merge_messages(reports, [report.warnings for report in reports])
    if budget.dropped_timings:
        warnings.append(f"Only the first {models.MAX_TIMINGS:,} timings, of {models.MAX_TIMERS:,} timers, were kept.")
    invocations = [Invocation.from_origin(report.origin) for report in reports if report.origin.header]
    if id_gap := find_shard_gap(invocations):
        problems.append(id_gap)
    return ParsedRun(
        reports,
        derive_status(counts, problems),
        counts,
        problems,
        warnings,
        is_complete=not any(report.problems for report in reports) and counts.total > 0,
        commits=_list_distinct_values(invocation.commit_sha for invocation in invocations),
        build="+".join(_list_distinct_values(invocation.build_name for invocation in invocations)),
        mode="+".join(_list_distinct_values(invocation.mode for invocation in invocations)),
        filter=describe_filter(invocations),
        environment=build_environment(invocations),
        has_id_gap=bool(id_gap),
    )


def _attach_summaries(reports: list[Report]) -> list[Report]:
    """Attach each standalone summary to its report: with --log-file, only the summary line goes to standard output."""
    standalone = [report for report in reports if report.summary and not report.names and not report.origin.header]
    merged = [report for report in reports if not any(report is summary for summary in standalone)]
    unmatched = [report for report in merged if report.summary is None and report.origin.format != "junit"]
    for source in standalone:
        summary = source.summary or Counts()
        candidates = [report for report in unmatched if len(report.names) == summary.total - summary.skipped]
        candidates.sort(key=lambda report: Counts.from_outcomes(report.outcomes).failing_count != summary.failing_count)
        if candidates:
            target = candidates[0]
            unmatched = [report for report in unmatched if report is not target]
            target.summary = summary
            target.closed = target.closed or target.origin.format == "acl-pretty"
            target.problems += source.problems
        elif not any(report.summary == summary for report in merged):  # Otherwise a script printed the line again.
            merged.append(source)
    return merged


def _deduplicate_reports(reports: list[Report]) -> list[Report]:
    """One process can write both text and JSON, and `upload results/*` then sends its tests twice."""
    unique_reports: dict[object, Report] = {}
    for report in sorted(reports, key=lambda report: (not report.closed, report.summary is None)):
        key = (tuple(report.origin.header.items()), tuple(report.names), bytes(report.outcomes), report.digest)
        first = unique_reports.setdefault(key, report)
        if first is report:
            continue
        if report.summary not in (None, first.summary):
            unique_reports[id(report)] = report
        else:
            first.problems += [problem for problem in report.problems if problem not in first.problems]
            if report.names:
                first.warnings.append(f"The same results are in {report.source}; they are counted once.")
    unique_ids = {id(report) for report in unique_reports.values()}
    return [report for report in reports if id(report) in unique_ids]


def _find_coverage_problems(counts: Counts, reports: list[Report]) -> list[str]:
    problems = []
    if counts.not_run:
        tests = format_count(counts.not_run, "test")
        problems.append(f"{tests} did not run, which happens when an asset such as an image is missing.")
    if any(report.problems for report in reports):
        return problems
    if counts.unknown:
        problems.append(f"The outcome of {counts.unknown:,} of the tests is unknown.")
    if not counts.total:
        problems.append("No test was selected. Check the filter.")
    elif counts.total == counts.skipped:
        problems.append("Every test was skipped.")
    else:
        # Surefire writes an empty file for a class that only holds other classes.
        empty = [report for report in reports if not report.names and report.origin.format != "junit"]
        problems += [f"{report.source}: No test ran. Check the filter." for report in empty[:_MAX_MESSAGES]]
    return problems


def _merge_messages(reports: list[Report], messages_by_report: list[list[str]]) -> list[str]:
    has_multiple_files = len({report.source for report in reports}) > 1
    messages = [
        f"{report.source}: {message}" if has_multiple_files else message
        for report, report_messages in zip(reports, messages_by_report, strict=True)
        for message in report_messages
    ]
    return list(dict.fromkeys(messages))[:_MAX_MESSAGES]


def _list_distinct_values(values: Iterable[str | None]) -> list[str]:
    return sorted({value for value in values if value})
