"""`revtrail audit`."""

from collections.abc import Iterator
from typing import BinaryIO

import click

from revtrail.audit.formatting import format_headline, format_policy_lines, format_waiver
from revtrail.audit.models import REQUIREMENT_TITLES
from revtrail.audit.services import Audit
from revtrail.audit.totals import Result
from revtrail.cli.audit_options import add_start_options, require_option
from revtrail.cli.options import inject_database, repo_option
from revtrail.cli.terminal import print_text, sanitize_text
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError, RevtrailError
from revtrail.history.repositories import RepositoryCache, choose_repository
from revtrail.releases.ranges import resolve_range
from revtrail.shas import abbreviate_sha_for_text

# An empty range is an error: usually its endpoints are swapped, or both name the new tag.
_EXIT_CODES: dict[Result, int] = {"passed": 0, "waived": 0, "failed": 1, "empty": 2, "incomplete": 2}


@click.command()
@click.argument("text", metavar="RANGE")
@repo_option
@require_option
@add_start_options
@click.option(
    "--format", "output_format", type=click.Choice(["text", "html", "csv", "json"]), default="text", show_default=True
)
@click.option("-o", "--output", "file", type=click.File("wb"), default="-", help="Write the report to this file.")
@click.option("--allow-empty", is_flag=True, help="Exit with 0 if both ends are the same commit.")
@inject_database
def audit(
    database: Database,
    text: str,
    name: str | None,
    require: tuple[str, ...],
    output_format: str,
    file: BinaryIO,
    allow_empty: bool,
    **since: str | None,
) -> None:
    """Audit RANGE, as in: revtrail audit v23.08..main

    Exits with 1 if a finding is open, and with 2 if the audit could not run, is incomplete or has no commits.
    """
    try:
        with database.open_reader() as connection:
            repo = choose_repository(RepositoryCache(database).get_repositories(connection, is_maintainer=True), name)
            report = Audit(database, connection, resolve_range(connection, repo, text), require, since)
            totals = report.totals
            for chunk in _render_report(report, output_format):
                file.write(sanitize_text(chunk.decode()).encode() if file.isatty() else chunk)
    except (RevtrailError, click.FileError) as error:
        # Exit with 2, so that CI can distinguish an invalid range from open findings.
        raise InvalidInputError(error.format_message() if isinstance(error, click.FileError) else str(error)) from error
    file.flush()
    if output_format != "text":
        print_text("\n".join([*report.commit_range.warnings, format_headline(totals)]), err=True)
    is_allowed_empty = allow_empty and totals.result == "empty" and report.commit_range.old == report.commit_range.new
    click.get_current_context().exit(0 if is_allowed_empty else _EXIT_CODES[totals.result])


def _render_report(report: Audit, output_format: str) -> Iterator[bytes]:
    if output_format == "text":
        return (f"{sanitize_text(line)}\n".encode() for line in _format_report_lines(report))
    from revtrail.audit.exports import export_audit

    return export_audit(report, output_format)


def _format_report_lines(report: Audit) -> Iterator[str]:
    audit_range, totals = report.commit_range, report.totals
    yield f"Audit of {audit_range.text} in {report.repo.name}"
    endpoints = [("From", audit_range.old or "the first commit"), ("To", audit_range.new)]
    for title, text in [*endpoints, *format_policy_lines(report)]:
        yield f"  {title:<11} {text}"
    for commit in report.iter_commits(["open", "waived"]):
        yield ""
        yield f"{abbreviate_sha_for_text(commit.sha)} {commit.subject} ({commit.author_name})"
        if commit.merge:
            yield f"  {commit.merge_caption}"
        for outcome, reason, waiver in commit.findings:
            yield f"  {'waived' if waiver else 'OPEN':<6} {outcome.kind}: {reason}"
            if waiver:
                yield f"         {format_waiver(waiver)}"
    for requirement in report.requirements:
        yield ""
        yield REQUIREMENT_TITLES[requirement]
        for outcome, total, waived in totals.get_outcome_counts(requirement):
            if total.commits:
                waived_suffix = f", {waived.commits:,} of them waived" if waived.commits else ""
                yield f"  {total.commits:>7,} {outcome.label}{waived_suffix}"
            for label, count in totals.list_subsets(outcome):
                yield f"  {'':>7} including {count.commits:,} {label}"
        if exempt := totals.before_start.get(requirement):
            yield f"  {exempt.commits:>7,} before the start"
        if bumps := totals.exempt_bumps.get(requirement):
            yield f"  {bumps.commits:>7,} exempt as a version bump"
    yield ""
    yield from audit_range.warnings
    yield from report.advice
    yield format_headline(totals)
