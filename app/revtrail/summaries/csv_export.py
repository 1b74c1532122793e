"""CSV output, with cells escaped so that spreadsheets do not evaluate them as formulas."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from revtrail.messages.identities import Identity

# Audit exports do not need this module, and importing it would take a fifth of their run time.
if TYPE_CHECKING:
    from revtrail.reviews.evidence.merges import MergeEvidence
    from revtrail.summaries.commits import CommitSummary

_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_COMMIT_HEADER = (
    *("repo", "sha", "subject", "author_name", "author_email", "author_time"),
    *("committer_name", "committer_email", "committer_time", "change_id", "review_url"),
    *("reviewers", "testers", "signoffs", "tickets", "dco", "dco_reasons", "tests", "pull_request", "merged_by"),
)


def _escape_formula(cell: str) -> str:
    is_formula = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell


def format_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_escape_formula(cell) for cell in row] for row in rows)
    return text.getvalue()


def stream_commits_csv(batches: Iterable[list[CommitSummary]]) -> Iterator[str]:
    yield format_csv([_COMMIT_HEADER])
    for batch in batches:
        yield format_csv(map(_build_commit_cells, batch))


def build_merge_cells(merge: MergeEvidence | None) -> tuple[str, str]:
    return (str(merge.pull_number), merge.merged_by or "") if merge else ("", "")


def _build_commit_cells(summary: CommitSummary) -> Sequence[str]:
    commit, message = summary.commit, summary.message
    reviewers = [Identity(reviewer.name, reviewer.email) for reviewer in summary.reviewers]
    return (
        summary.repo.name,
        commit.sha,
        commit.subject,
        *commit.author,
        commit.authored.isoformat(),
        *commit.committer,
        commit.committed_at.isoformat(),
        message.change_id or "",
        message.reviews[-1].url if message.reviews else "",
        *("; ".join(map(str, people)) for people in (reviewers, message.testers, message.signoffs)),
        "; ".join(ticket.key for ticket in message.tickets),
        summary.dco.verdict,
        "; ".join(summary.dco.reasons),
        summary.tests,
        *build_merge_cells(summary.merge),
    )
