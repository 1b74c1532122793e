"""The reasons that an audit gives for its findings and notes, and its advice on missing reviews."""

import shlex
from collections.abc import Mapping

from revtrail.audit.models import FINDINGS, Outcome
from revtrail.audit.totals import AuditTotals
from revtrail.dco.models import explain_reason
from revtrail.formatting import format_count, to_datetime
from revtrail.history.repositories import Repository
from revtrail.reviews.evidence.merges import MergeEvidence
from revtrail.reviews.github.settings import TOKEN_VARIABLE


def format_reason(outcome: Outcome, dco_reasons: list[str], configs: Mapping[str, str]) -> str:
    if outcome.requirement == "dco":
        return " ".join(map(explain_reason, dco_reasons))
    if outcome.kind in ("tests-failed", "tests-incomplete"):
        config_names = [config for config, status in sorted(configs.items()) if status == outcome.state]
        return f"{outcome.reason.removesuffix('.')}: {', '.join(config_names)}."
    return outcome.reason


def explain_missing_review(merge: MergeEvidence | None, author_time: int, *, has_review_source: bool) -> str:
    reason = FINDINGS["no-review"].reason
    if not has_review_source:
        cause = (
            f"the reviews of #{merge.pull_number} are not imported"
            if merge
            else f"no source of reviews covers {to_datetime(author_time):%Y-%m}"
        )
        reason = f"{reason.removesuffix('.')}: {cause}."
    return f"{reason} Someone else merged it, which is no approval." if merge and merge.is_merged_by_other else reason


def list_advice(repo: Repository, totals: AuditTotals) -> list[str]:
    """Return why reviews are not on record, and what an operator can do about it."""
    command = f"revtrail repo set {shlex.quote(repo.name)}"
    advice = []
    if count := totals.without_review_source.commits:
        advice.append(
            f"No source of reviews covers {format_count(count, 'commit')}, so a review may have happened without a "
            "record here: git does not contain the approvals of pull requests. "
            f"A sync imports them if the source is a GitHub URL, or after `{command} --github OWNER/NAME`; "
            f"{TOKEN_VARIABLE} raises the rate limit. For Gerrit, track a mirror that has refs/changes/."
        )
    if count := totals.merged_by_other.commits:
        advice.append(
            f"Someone other than the author merged {format_count(count, 'commit')} with no review on record. "
            f"That is no approval. To accept it as evidence, run `{command} --review-evidence merge`."
        )
    return advice
