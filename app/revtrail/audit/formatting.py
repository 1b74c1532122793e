"""Audit text shared by the page, the command line and the exports."""

import hashlib

from revtrail.audit.models import ACCEPTED_MERGE, REQUIREMENT_TITLES
from revtrail.audit.services import Audit
from revtrail.audit.totals import AuditTotals
from revtrail.dco.services import get_policy
from revtrail.formatting import format_count, format_utc_time
from revtrail.history.repositories import Repository
from revtrail.releases.mappings import SnapshotMapping
from revtrail.releases.models import Release
from revtrail.waivers.queries import Waiver

FINDING_STATUS_TITLES = {"open": "Open findings", "waived": "Waived", "clear": "No finding"}
_RULES = {
    "dco": "Required: any sign-off verdict but fail.",
    "review": "Required: a reviewer on record other than the author.",
    "tests": "Required: passing runs or, without a run, a Tested-by claim.",
}


def format_headline(totals: AuditTotals) -> str:
    """Return the result as one line. For a pass, it counts the commits with only a claim or a merge."""
    total, result = totals.commits.commits, totals.result
    if result == "empty":
        return "Nothing to audit: the range contains no commit."
    total_text = format_count(total, "commit")
    open_count, reasons = totals.status_counts["open"].commits, " ".join(totals.incomplete_reasons)
    if result == "failed":
        return f"Failed: open findings on {open_count:,} of {total_text}. {reasons}".strip()
    if totals.evidence_gaps:
        return f"Incomplete: open findings on {open_count:,} of {total_text} so far. {reasons}"
    if result == "incomplete":
        return f"Incomplete: only {total_text} could be audited. {reasons}"
    claimed_count = sum(count.total.commits for count in totals.outcome_counts if count.outcome.state == "reported")
    caveat = f" For {claimed_count:,}, the only test evidence is a Tested-by claim." if claimed_count else ""
    if merged_count := sum(count.total.commits for count in totals.outcome_counts if count.outcome is ACCEPTED_MERGE):
        caveat += f" For {merged_count:,}, the only review evidence is a merge by someone other than the author."
    if result == "waived":
        return f"Passed with waivers on {totals.status_counts['waived'].commits:,} of {total_text}.{caveat}"
    return f"Passed: no finding in {total_text}.{caveat}"


def compute_mailmap_digest(repo: Repository) -> str | None:
    return hashlib.sha256(repo.mailmap_text.encode()).hexdigest() if repo.mailmap_text else None


def format_policy_lines(audit: Audit) -> list[tuple[str, str]]:
    """Return (title, description) pairs for all inputs of the result other than the evidence."""
    lines = []
    for requirement, title in REQUIREMENT_TITLES.items():
        rule = _RULES[requirement] if requirement in audit.requirements else "Not required."
        if requirement == "review" and requirement in audit.requirements and audit.accepts_merges:
            rule += " A merge by someone other than the author is accepted instead."
        if requirement == "tests" and requirement in audit.requirements and audit.repo.settings.test_checks:
            rule += f" These GitHub checks count as runs: {', '.join(audit.repo.settings.test_checks)}."
        if start := audit.start_points.get(requirement):
            rule += f" Applies after {start.text} ({', '.join(start.shas)})."
        if requirement != "dco" and requirement in audit.requirements and (bots := audit.repo.settings.release_bots):
            rule += f" A release's version bump by {' or '.join(bots)} is exempt."
        lines.append((title, rule))
    if "dco" in audit.requirements:
        policy = get_policy(audit.repo)
        settings = (
            f"Starts after {', '.join(policy.since)}" if policy.since else "Evaluates every commit",
            f"merges: {policy.merges}",
            f"remediation: {policy.remediation}",
            f"co-authors: {policy.coauthors}",
            f"mailmap: {'on' if policy.mailmap else 'off'}",
            f"bots: {', '.join(policy.bots) or 'none'}",
        )
        lines.append(("DCO policy", "; ".join(settings) + "."))
    if digest := compute_mailmap_digest(audit.repo):
        lines.append((".mailmap", f"SHA-256 {digest}"))
    return [*lines, *(("Snapshot", _format_base(base.source)) for base in audit.commit_range.bases)]


def _format_base(source: SnapshotMapping | Release) -> str:
    if isinstance(source, SnapshotMapping):
        return _format_mapping(source)
    contents = source.contents
    return (
        f"{source.tag} ({source.sha}) {'probably ' if contents.is_probable else ''}represents {source.base}, with "
        f"{format_count(len(contents.backports), 'backport')} and {format_count(len(contents.omissions), 'omission')}, "
        "as inferred from its files. Other differences between the two are not audited."
    )


def _format_mapping(mapping: SnapshotMapping) -> str:
    return (
        f"{mapping.name} ({mapping.snapshot}) represents {mapping.sha}, as mapped by {mapping.mapped_by} on "
        f"{format_utc_time(mapping.mapped_at)}. What differs between the two is not audited."
    )


def format_waiver(waiver: Waiver) -> str:
    return f"Waiver {waiver.id}, by {waiver.waived_by} on {format_utc_time(waiver.waived_at)}: {waiver.reason}"
