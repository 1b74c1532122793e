"""The routes of the Releases tab."""

from typing import Any

from flask import Blueprint, Response, request

from revtrail.api.release_lookup import look_up_reference
from revtrail.audit.evidence import find_evidence_gaps
from revtrail.audit.models import REQUIREMENTS
from revtrail.audit.range_summaries import AuditSummary, summarize_audits
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError, TooLargeError
from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import load_ref_set, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.http.context import get_app_state, get_read_connection, get_repository
from revtrail.pagination import paginate_items
from revtrail.release_notes.ranges import NotesRange, get_release_range, resolve_notes_range
from revtrail.release_notes.regressions import list_known_regressions
from revtrail.release_notes.services import build_range_notes
from revtrail.releases.queries import find_latest_release, get_release, get_unreleased_range_text, list_releases
from revtrail.web.templating import render_page

blueprint = Blueprint("releases", __name__)

_PAGE_SIZE = 25
_MAX_SUGGESTED_RANGES = 12


@blueprint.get("/<repo:name>/+releases")
def show_releases(name: str) -> Response:
    connection, repo = get_read_connection(), get_repository(name)
    releases, cursor = list_releases(connection, repo), request.args.get("cursor")
    page = paginate_items(releases, _PAGE_SIZE, cursor)
    latest = find_latest_release(connection, repo)
    unreleased_text = None if cursor else get_unreleased_range_text(connection, repo)
    unreleased = load_ref_set(connection, repo).merged_numbers - (latest.contents.numbers if latest else IntervalSet())
    ranges = [*(release.range_numbers for release in page.items), *([unreleased] if unreleased_text else [])]
    branch = shorten_ref_name(repo.tracked or "")
    summaries, gaps = _summarize_audits(repo, ranges, branch)
    return render_page(
        "releases/list.html",
        repo=repo,
        releases=releases,
        latest=latest,
        branch=branch,
        rows=list(zip(page.items, summaries, strict=False)),
        unreleased_text=unreleased_text,
        unreleased=unreleased,
        unreleased_audit=summaries[-1] if unreleased_text else None,
        evidence_gaps=gaps,
        next_cursor=page.next,
        is_first_page=not cursor,
        **_look_up_query(repo, request.args.get("release") or (latest.tag if latest else None)),
    )


def _look_up_query(repo: Repository, tag: str | None) -> dict[str, Any]:
    """Return the template values of the form that checks the parameter `q` against the release `tag`."""
    text, memberships, error = request.args.get("q", "").strip(), [], None
    try:
        if text:
            memberships = look_up_reference(get_read_connection(), repo, text, tag)
    except NotFoundError as not_found:
        error = not_found
    return {"lookup_text": text, "lookup_tag": tag, "memberships": memberships, "lookup_error": error}


@blueprint.get("/<repo:name>/+release/<path:tag>")
def show_release(name: str, tag: str) -> Response:
    connection, repo = get_read_connection(), get_repository(name)
    release = get_release(connection, repo, tag)
    commit_range = get_release_range(connection, repo, release) if release.range_text else None
    releases = list_releases(connection, repo)
    index = releases.index(release)
    return render_page(
        "releases/release.html",
        repo=repo,
        release=release,
        newer=releases[index - 1] if index else None,
        older=releases[index + 1] if releases[index + 1 :] else None,
        regressions=list_known_regressions(connection, repo, release),
        commit_range=commit_range,
        **(_load_range_values(commit_range) if commit_range else {}),
        **_look_up_query(repo, release.tag),
    )


@blueprint.get("/<repo:name>/+notes")
def show_notes(name: str) -> Response:
    connection, repo = get_read_connection(), get_repository(name)
    unreleased_text = get_unreleased_range_text(connection, repo)
    text = request.args.get("range", "").strip() or unreleased_text or "HEAD"
    recent_ranges = [release.range_text for release in list_releases(connection, repo)[:_MAX_SUGGESTED_RANGES]]
    form: dict[str, Any] = {"repo": repo, "text": text, "ranges": list(filter(None, [unreleased_text, *recent_ranges]))}
    try:
        commit_range = resolve_notes_range(connection, repo, text)
    except (ConflictError, InvalidInputError, NotFoundError) as error:
        return render_page("releases/notes.html", status=error.status, commit_range=None, error=error, **form)
    return render_page(
        "releases/notes.html",
        commit_range=commit_range,
        is_unreleased=commit_range.text == unreleased_text,
        **_load_range_values(commit_range),
        **form,
    )


def _load_range_values(commit_range: NotesRange) -> dict[str, Any]:
    """Return the template values for the notes and the audit of `commit_range`."""
    connection, notes, error = get_read_connection(), None, None
    try:
        notes = build_range_notes(connection, commit_range)
    except TooLargeError as too_large:
        error = too_large
    summaries, gaps = _summarize_audits(commit_range.repo, [commit_range.numbers], commit_range.text)
    return {"notes": notes, "error": error, "audit": summaries[0], "evidence_gaps": gaps}


def _summarize_audits(repo: Repository, ranges: list[IntervalSet], text: str) -> tuple[list[AuditSummary], list[str]]:
    """Return the summaries of `ranges` and the gaps in their evidence. `text` is a range that names their branches."""
    connection, numbers = get_read_connection(), IntervalSet.from_union(ranges)
    gaps = list(find_evidence_gaps(get_app_state().database, connection, repo, text.split(".."), REQUIREMENTS, numbers))
    return summarize_audits(connection, repo, ranges, has_gaps=bool(gaps)), gaps
