"""Audit exports. They contain no export time or host name, so the same evidence produces the same bytes."""

import re
from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from revtrail.audit.formatting import (
    FINDING_STATUS_TITLES,
    format_headline,
    format_policy_lines,
    format_waiver,
)
from revtrail.audit.models import REQUIREMENT_TITLES, get_outcomes
from revtrail.audit.services import Audit, AuditedCommit
from revtrail.db.bulk import split_into_batches
from revtrail.formatting import format_utc_time
from revtrail.messages.identities import Identity
from revtrail.summaries.csv_export import build_merge_cells, format_csv

MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}
_COMMIT_BATCH_SIZE = 500
_FRAGMENT_BATCH_SIZE = 10_000
_CSV_HEADER = (
    *("sha", "standing", "findings", "reasons", "waivers", "notes", "subject", "author_name", "author_email"),
    *("author_time", "dco", "dco_reasons", "review", "reviewers", "review_url", "tests", "requirements"),
    *("repo", "range", "policy", "result", "incomplete_reasons", "pull_request", "merged_by", "advice"),
)


def export_audit(audit: Audit, output_format: str) -> Iterator[bytes]:
    """Yield `audit` in chunks. `output_format` is a key of `MEDIA_TYPES`."""
    return map(str.encode, {"html": _stream_html, "csv": _stream_csv, "json": _stream_json}[output_format](audit))


def build_export_file_name(audit: Audit, output_format: str) -> str:
    name = f"audit-{audit.repo.name.rpartition('/')[2]}-{audit.commit_range.text}"
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name)[:150] + f".{output_format}"


def _stream_json(audit: Audit) -> Iterator[str]:
    from revtrail.audit import schemas

    yield schemas.AuditSummary.from_audit(audit).model_dump_json().removesuffix("}") + ',"items":['
    for index, batch in enumerate(split_into_batches(audit.iter_commits(), _COMMIT_BATCH_SIZE)):
        lines = (schemas.AuditedCommitSchema.from_commit(commit).model_dump_json() for commit in batch)
        yield (",\n" if index else "\n") + ",\n".join(lines)
    yield f'\n],"total":{audit.totals.commits.commits},"next":null}}\n'


def _stream_csv(audit: Audit) -> Iterator[str]:
    """Yield CSV. Each row repeats the range, policy and result, as lines above the header would break imports."""
    commit_range, totals = audit.commit_range, audit.totals
    policy = " ".join([*(f"{title}: {text}" for title, text in format_policy_lines(audit)), *commit_range.warnings])
    sha_range = f"{commit_range.old}..{commit_range.new}" if commit_range.old else commit_range.new
    context = (audit.repo.name, sha_range, policy, totals.result, " ".join(totals.incomplete_reasons))
    advice = " ".join(audit.advice)
    yield format_csv([_CSV_HEADER])
    for batch in split_into_batches(audit.iter_commits(), _COMMIT_BATCH_SIZE):
        yield format_csv(
            (*_build_csv_cells(commit), *context, *build_merge_cells(commit.merge), advice) for commit in batch
        )


def _build_csv_cells(commit: AuditedCommit) -> tuple[str, ...]:
    findings = commit.findings
    return (
        commit.sha,
        commit.standing,
        "; ".join(f"{finding.outcome.kind}{' (waived)' if finding.waiver else ''}" for finding in findings),
        " ".join(finding.reason for finding in findings),
        "; ".join(dict.fromkeys(format_waiver(finding.waiver) for finding in findings if finding.waiver)),
        " ".join(commit.notes),
        commit.subject,
        commit.author_name,
        commit.author_email,
        commit.author_time,
        commit.facts.dco,
        "; ".join(commit.dco_reasons),
        commit.facts.review,
        "; ".join(str(Identity(reviewer.name, reviewer.email)) for reviewer in commit.reviewers),
        commit.review_url or "",
        commit.facts.tests,
        "; ".join(commit.requirements),
    )


@cache
def _load_template() -> Template:
    """Load the template in a separate Jinja environment, because the command line exports without Flask."""
    environment = Environment(
        loader=PackageLoader("revtrail.templates", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_number="{:,}".format, format_utc_time=format_utc_time, format_waiver=format_waiver
    )
    environment.globals.update(
        TITLES=REQUIREMENT_TITLES, FINDING_STATUS_TITLES=FINDING_STATUS_TITLES, get_outcomes=get_outcomes
    )
    return environment.get_template("audit/export.html")


def _stream_html(audit: Audit) -> Iterator[str]:
    fragments = _load_template().generate(
        audit=audit,
        headline=format_headline(audit.totals),
        policy=format_policy_lines(audit),
        advice=audit.advice,
    )
    return map("".join, split_into_batches(fragments, _FRAGMENT_BATCH_SIZE))
