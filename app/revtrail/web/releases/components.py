"""HTML fragments of the Releases tab: the entries of notes, and the state of an audit requirement."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from urllib.parse import quote

from markupsafe import Markup

from revtrail.audit.models import Requirement
from revtrail.audit.range_summaries import AuditCount, AuditSummary
from revtrail.history.commits import Commit
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection
from revtrail.release_notes.models import NoteEntry, NoteSection
from revtrail.release_notes.regressions import Regression, list_commit_regressions
from revtrail.releases.queries import list_releases
from revtrail.shas import abbreviate_sha
from revtrail.waivers.queries import FindingKind
from revtrail.web.components import render_badge
from revtrail.web.formatting import escape_code
from revtrail.web.gitiles.slices import select_slice
from revtrail.web.urls import UrlBuilder

# Findings that evidence shows, most severe first. The others mean that evidence is missing.
_FAILURE_LABELS: dict[FindingKind, str] = {
    "dco-fail": "missing",
    "self-review": "self-reviewed",
    "tests-failed": "failed",
    "tests-incomplete": "incomplete",
}


def load_commit_regressions(repo: Repository, commit: Commit) -> tuple[list[Regression], bool]:
    """Return the regressions of `commit`, and whether `repo` has a release."""
    connection = get_read_connection()
    return list_commit_regressions(connection, repo, commit), bool(list_releases(connection, repo))


def render_requirement_badge(requirement: Requirement, summary: AuditSummary) -> Markup:
    """Summarize `requirement` by its worst outcome. Incomplete evidence is never shown as a pass."""
    counts = [count for count in summary.counts if count.outcome.requirement == requirement]
    tooltip = ", ".join(
        f"{total:,} {outcome.label}" + (f" ({waived:,} waived)" if waived else "") for outcome, total, waived in counts
    )
    css_class, text = _summarize_counts(counts)
    if css_class == "success" and (summary.has_gaps or summary.is_truncated):
        css_class = "unverified"
    return render_badge(css_class, text, tooltip)


def _summarize_counts(counts: Sequence[AuditCount]) -> tuple[str, str]:
    """Return the CSS class and the text of the badge."""
    open_counts = {outcome.kind: total - waived for outcome, total, waived in counts if outcome.kind}
    for kind, label in _FAILURE_LABELS.items():
        if open_count := open_counts.get(kind):
            return "danger", f"{open_count:,} {label}"
    required_count = sum(total for outcome, total, _ in counts if outcome.css_class != "none")
    waived_count = sum(waived for _, _, waived in counts)
    if not required_count:
        return "none", "exempt"
    if missing_count := sum(open_counts.values()):
        if missing_count == required_count:
            return "none", "no record"
        return "warning", f"{missing_count:,} with no record"
    if waived_count:
        return "warning", f"{waived_count:,} waived"
    for outcome, total, _ in counts:
        if outcome.css_class == "unverified":
            return "unverified", f"{total:,} {'claimed' if outcome.requirement == 'tests' else 'only merged'}"
    return "success", f"all {required_count:,}"


def slice_sections(sections: Sequence[NoteSection]) -> tuple[list[tuple[NoteSection, list[NoteEntry]]], Markup]:
    """Return the sections of the requested slice of all entries, each with its entries in it, and the pager."""
    indexed_entries = [(index, entry) for index, section in enumerate(sections) for entry in section.entries]
    selected, pager = select_slice(indexed_entries, "entry", "entries")
    groups = groupby(selected, key=lambda item: item[0])
    return [(sections[index], [entry for _, entry in group]) for index, group in groups], pager


def render_entries(entries: Iterable[NoteEntry], urls: UrlBuilder, github_url: str | None) -> Markup:
    """Render the `<li>` of each of `entries`."""
    commit_url, page_url = escape(urls.build_commit_url("")), escape(urls.build_page_url(""))

    def render_links(entry: NoteEntry) -> Iterator[str]:
        for ticket in entry.tickets:
            yield f'<a href="{page_url}ticket/{quote(ticket.key)}">{escape(ticket.key)}</a>'
        if (number := entry.pull_request) and entry.pull_request_evidence != "subject-suffix":
            yield f'<a href="{page_url}pull/{number}">#{number}</a>'
        elif number and github_url:
            yield f'<a href="{escape(github_url)}/pull/{number}">#{number}</a>'
        elif number:
            yield f"<span>#{number}</span>"
        elif entry.review_url:
            yield f'<a href="{page_url}review/{entry.sha}">review {entry.review_number}</a>'
        yield f'<a class="mono" href="{commit_url}{entry.sha}">{abbreviate_sha(entry.sha)}</a>'

    def render_entry(entry: NoteEntry) -> str:
        scopes = f"<strong>{escape_code(', '.join(entry.scopes))}:</strong> " if entry.scopes else ""
        text = f'<a href="{commit_url}{entry.sha}">{scopes}{escape_code(entry.description) or "(no message)"}</a>'
        detail = f"<p>{escape_code(entry.breaking_description)}</p>" if entry.breaking_description else ""
        return f'<li>{text}<span class="entry-links">{" ".join(render_links(entry))}</span>{detail}</li>'

    return Markup("\n".join(map(render_entry, entries)))
