"""`revtrail check`: applies the DCO and contribution rules to a local clone, and prints the result."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from revtrail.cli.policy_options import add_policy_options, add_rule_options
from revtrail.cli.terminal import print_text, sanitize_text
from revtrail.dco.contribution_rules import ContributionRules
from revtrail.dco.local import CheckReport, CheckRequest, Finding, check_range
from revtrail.dco.models import WORST_VERDICT_FIRST, explain_reason
from revtrail.errors import InvalidInputError, RevtrailError
from revtrail.formatting import format_count
from revtrail.git.launchers import bypass_gitpython
from revtrail.git.repository import open_local_repository
from revtrail.shas import abbreviate_sha_for_text

_VERDICT_COLORS = {"fail": "red", "warn": "yellow", "pass": "green", "exempt": None}
_VERDICT_LABELS = {
    verdict: click.style(verdict.upper(), fg=color, bold=True) for verdict, color in _VERDICT_COLORS.items()
}

_DEFAULT_RANGE = "@{upstream}..HEAD"
_RULES_SUITE = "Contribution rules"


def _get_subject(finding: Finding) -> str:
    return finding.commit.message.partition("\n")[0].strip()


def _format_title(finding: Finding) -> str:
    return sanitize_text(f"{abbreviate_sha_for_text(finding.commit.sha)} {_get_subject(finding)}".strip())


def _format_details(finding: Finding) -> str:
    commit, result, fix, _ = finding
    lines = [f"{reason}: {explain_reason(reason)}" for reason in result.reasons]
    lines.append(f"Author: {commit.author}")
    if result.line:
        lines.append("Line:   " + result.line.replace("\n", " "))
    if fix:
        lines.append(f"Fix:    {fix.text}")
    if fix and fix.command:
        lines.append(f"        {fix.command}")
    return sanitize_text("\n".join(lines))


def _format_violations(finding: Finding) -> str:
    return "\n".join(f"{violation.rule}: {violation.message}" for violation in finding.violations)


def _format_block(verdict: str, finding: Finding, details: str) -> str:
    return f"{_VERDICT_LABELS[verdict]} {_format_title(finding)}\n{details}".replace("\n", "\n  ")


def format_text(findings: list[Finding]) -> str:
    """Format the warnings, then the failures (last, so that they stay on the screen), then the counts."""
    blocks = [
        _format_block(verdict, finding, _format_details(finding))
        for verdict in ("warn", "fail")
        for finding in findings
        if finding.result.verdict == verdict
    ]
    blocks += [
        _format_block("fail", finding, _format_violations(finding)) for finding in findings if finding.violations
    ]
    return "\n\n".join([*blocks, _format_summary(findings)])


def _format_summary(findings: list[Finding]) -> str:
    if not findings:
        return "The range has no commits."
    counts = Counter(finding.result.verdict for finding in findings)
    parts = [
        click.style(f"{count:,} {verdict}", fg=_VERDICT_COLORS[verdict])
        for verdict, count in sorted(counts.items(), key=lambda item: WORST_VERDICT_FIRST.index(item[0]))
    ]
    summary = f"Checked {format_count(len(findings), 'commit')}: {', '.join(parts)}."
    if violation_count := sum(len(finding.violations) for finding in findings):
        summary += click.style(f" Contribution rules: {format_count(violation_count, 'violation')}.", fg="red")
    return summary


def format_json(findings: list[Finding]) -> str:
    """Format the findings as a JSON array with one commit per line."""
    import json  # Lazy import, for startup time.

    items = (
        json.dumps(
            {
                "sha": finding.commit.sha or None,
                "verdict": finding.result.verdict,
                "reasons": finding.result.reasons,
                "subject": _get_subject(finding),
                "line": finding.result.line,
                "remedy": finding.fix._asdict() if finding.fix else None,
                "violations": [{"rule": rule, "message": message} for rule, _, message in finding.violations],
            }
        )
        for finding in findings
    )
    return "[" + ",\n ".join(items) + "]"


def format_junit(findings: list[Finding]) -> str:
    """Format the findings as JUnit XML. JUnit has no warnings, so a warning passes with its details as output."""
    from xml.etree import ElementTree  # Lazy import, for startup time.

    counts = Counter(finding.result.verdict for finding in findings)
    totals = {"tests": str(len(findings)), "failures": str(counts["fail"]), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="DCO", skipped=str(counts["exempt"]))
    for finding in findings:
        case = ElementTree.SubElement(suite, "testcase", classname="DCO", name=_format_title(finding))
        verdict, reasons, _ = finding.result
        if verdict == "fail":
            failure = ElementTree.SubElement(case, "failure", type=reasons[0], message=explain_reason(reasons[0]))
            failure.text = _format_details(finding)
        elif verdict == "warn":
            ElementTree.SubElement(case, "system-out").text = _format_details(finding)
        elif verdict == "exempt":
            ElementTree.SubElement(case, "skipped", message=f"{reasons[0]}: {explain_reason(reasons[0])}")
    if violating := [finding for finding in findings if finding.violations]:
        count = len(violating)
        root.attrib.update(tests=str(len(findings) + count), failures=str(counts["fail"] + count))
        suite = ElementTree.SubElement(root, "testsuite", name=_RULES_SUITE, tests=str(count), failures=str(count))
        for finding in violating:
            case = ElementTree.SubElement(suite, "testcase", classname=_RULES_SUITE, name=_format_title(finding))
            rule, _, message = finding.violations[0]
            ElementTree.SubElement(case, "failure", type=rule, message=message).text = _format_violations(finding)
    ElementTree.indent(root)
    # ASCII with character references is valid in any encoding of standard output.
    xml_bytes: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return xml_bytes.decode()


FORMATTERS = {"text": format_text, "json": format_json, "junit": format_junit}


class CannotCheckError(click.ClickException):
    """The check could not run. Exits with 2, so that CI can distinguish it from a failing commit."""

    exit_code = 2


@click.command(short_help="Check the DCO sign-offs of commits in a local clone.")
@click.argument("range_text", metavar="[RANGE]", required=False)
@click.option("--repo", type=click.Path(path_type=Path), help="The clone. By default, the one that you are in.")
@click.option(
    "--message-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Check the message of a commit that is being made, as a commit-msg hook.",
)
@click.option("--format", "format_name", type=click.Choice(list(FORMATTERS)), default="text", show_default=True)
@click.option(
    "--tracked-branch",
    metavar="REV",
    envvar="REVTRAIL_TRACKED_BRANCH",
    show_envvar=True,
    help="The branch that maintainers control: its commits count as merged, and its .mailmap applies. "
    "By default the base of RANGE, or else origin's default branch.",
)
@click.option(
    "--uploader",
    metavar="EMAIL",
    envvar="REVTRAIL_UPLOADER",
    show_envvar=True,
    help="Who sent the commits, as your CI authenticated them. A listed bot is exempt if it is the uploader.",
)
@add_policy_options
@add_rule_options
@bypass_gitpython()
def check(
    range_text: str | None,
    repo: Path | None,
    message_file: Path | None,
    format_name: str,
    tracked_branch: str | None,
    uploader: str | None,
    policy_changes: dict[str, Any],
    rules: ContributionRules,
) -> None:
    """Check the DCO sign-offs of commits in a local clone.

    RANGE is BASE..TIP, TIP for its whole history, or TIP^! for one commit. The default is @{upstream}..HEAD.

    Exits with 1 if a commit fails or violates a --require-* rule, and with 2 if the check cannot run.
    A warning does not fail.
    """
    if message_file and range_text is not None:
        raise click.UsageError("Give either RANGE or --message-file, not both.")
    request = CheckRequest(policy_changes, tracked_branch, uploader, rules)
    try:
        if message_file:
            report = _check_message_file(repo, message_file, request)
        else:
            git = open_local_repository(repo or Path(), search_parents=True)
            report = check_range(git, _DEFAULT_RANGE if range_text is None else range_text, request)
    except RevtrailError as error:
        raise CannotCheckError(str(error)) from error
    for note in report.notes:
        print_text(f"Note: {note}", err=True)
    has_violations = any(finding.violations for finding in report.findings)
    # As a hook, print nothing if there is nothing to fix.
    if has_violations or not (message_file and format_name == "text" and not report.findings[0].fix):
        click.echo(FORMATTERS[format_name](report.findings))
    if has_violations or any(finding.result.verdict == "fail" for finding in report.findings):
        raise SystemExit(1)


def _check_message_file(repo: Path | None, message_file: Path, request: CheckRequest) -> CheckReport:
    from revtrail.dco.commit_hook import NO_REPOSITORY, check_pending_commit  # Lazy import, for startup time.

    try:
        git = open_local_repository(repo or Path(), search_parents=True)
    except InvalidInputError:
        if repo:
            raise
        git = NO_REPOSITORY
    return check_pending_commit(git, message_file, request)
