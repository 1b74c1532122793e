"""Detects new releases. The cursor has every tag that was seen, so an old tag that becomes a release is not new."""

from collections.abc import Iterator

from revtrail.audit.formatting import format_headline
from revtrail.audit.services import Audit
from revtrail.errors import ConflictError, TooLargeError
from revtrail.formatting import format_count
from revtrail.history.refs import load_ref_set
from revtrail.notifications.models import Detection, DetectorInput
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Line, Notification, truncate_text
from revtrail.release_notes.models import ReleaseNotes
from revtrail.release_notes.services import build_notes
from revtrail.releases.models import Release
from revtrail.releases.queries import list_releases
from revtrail.releases.ranges import resolve_range
from revtrail.shas import abbreviate_sha_for_text

# More new releases than this, as when excluded tags are included again, are announced in one message without notes.
_MAX_SEPARATE_RELEASES = 5
_MAX_LISTED_RELEASES = 20
_MAX_LISTED_ENTRIES = 50


def detect_events(detector_input: DetectorInput) -> Detection:
    connection, repo, cursor = detector_input.connection, detector_input.repo, detector_input.cursor
    if repo.index_digest is None:
        return Detection(cursor)
    tags = {ref.short_name for ref in load_ref_set(connection, repo).tags}
    if cursor is None:
        return Detection({"tags": sorted(tags)})
    seen_tags = set(cursor["tags"])
    if tags <= seen_tags:
        return Detection(cursor)
    new_releases = [release for release in list_releases(connection, repo) if release.tag not in seen_tags]
    # A sync that failed may not have inferred their contents yet.
    pending_tags = {release.tag for release in new_releases if release.contents.is_pending}
    releases = [release for release in new_releases if release.tag not in pending_tags]
    if len(releases) > _MAX_SEPARATE_RELEASES:
        lines = [Line(release.tag, build_page_path(repo, f"+release/{release.tag}")) for release in releases]
        lines[_MAX_LISTED_RELEASES:] = [Line("All releases:", build_page_path(repo, "+releases"))]
        notifications = [Notification(f"[{repo.name}] {len(releases):,} new releases", lines)]
    else:
        notifications = [_build_notification(detector_input, release) for release in reversed(releases)]
    entries = [(subscriber.id, entry) for entry in notifications for subscriber in detector_input.subscribers]
    return Detection({"tags": sorted(seen_tags | tags - pending_tags)}, entries)


def _build_notification(detector_input: DetectorInput, release: Release) -> Notification:
    connection, repo = detector_input.connection, detector_input.repo
    title = f"[{repo.name}] New {'pre-release' if release.is_prerelease else 'release'} {release.tag}"
    path = build_page_path(repo, f"+release/{release.tag}")
    try:
        notes = build_notes(connection, repo, release.tag)
    except (ConflictError, TooLargeError) as error:
        return Notification(title, [Line(f"It has no notes. {error.public_text}", path)])
    summary = format_count(notes.commit_count, "commit") + (f" since {release.previous}" if release.previous else "")
    commit_range = resolve_range(connection, repo, notes.range)
    audit_result = format_headline(Audit(detector_input.database, connection, commit_range).totals)
    return Notification(title, [Line(summary, path), Line(f"Audit: {audit_result}"), *_format_notes(notes)])


def _format_notes(notes: ReleaseNotes) -> Iterator[Line]:
    yield from map(Line, notes.warnings)
    remaining_count = _MAX_LISTED_ENTRIES
    for section in notes.sections:
        if entries := section.entries[:remaining_count]:
            yield from (Line(), Line(truncate_text(section.title)))
        for entry in entries:
            scopes = f"{', '.join(entry.scopes)}: " if entry.scopes else ""
            yield Line(f"- {truncate_text(scopes + entry.description)} ({abbreviate_sha_for_text(entry.sha)})")
        remaining_count -= len(entries)
    if omitted_count := max(len(notes.entries) - _MAX_LISTED_ENTRIES, 0):
        yield from (Line(), Line(f"… and {omitted_count:,} more"))
