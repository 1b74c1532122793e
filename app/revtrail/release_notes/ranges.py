"""Resolves the range of release notes."""

from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.errors import ConflictError, InvalidInputError
from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.releases.catalog import load_catalog
from revtrail.releases.models import Release
from revtrail.releases.queries import find_release, get_release
from revtrail.releases.ranges import resolve_range
from revtrail.search.grammar import quote_value


class NotesRange(NamedTuple):
    """The fields of a `CommitRange` that notes need. For a release, the catalog has them without a query."""

    repo: Repository
    text: str
    old: str | None
    new: str
    history: IntervalSet
    numbers: IntervalSet
    query: str
    warnings: list[str]
    # Set if the range is what this release adds.
    release: Release | None


def get_release_range(connection: Connection, repo: Repository, release: Release) -> NotesRange:
    if not (text := release.range_text):
        raise ConflictError(f"The commits of {release.tag} are unknown. {release.contents.explanation}")
    old = get_release(connection, repo, release.previous).sha if release.previous and text != release.tag else None
    numbers, query = release.range_numbers, f"range:{quote_value(text)}"
    return NotesRange(repo, text, old, release.sha, release.contents.numbers, numbers, query, [], release)


def resolve_notes_range(connection: Connection, repo: Repository, text: str) -> NotesRange:
    """Resolve `text`: `A..B`, or one revision for what it adds to the release before it."""
    if not (text := text.strip()):
        raise InvalidInputError("The range is empty. Name a release, such as v1.2.0, or write A..B.")
    if text == "HEAD" and repo.tracked:
        text = shorten_ref_name(repo.tracked)
    release = find_release(connection, repo, text.rpartition("..")[2])
    if release and (".." not in text or text == release.range_text):
        return get_release_range(connection, repo, release)
    resolved = resolve_range(connection, repo, text)
    if resolved.old is None and (previous := find_preceding_release(connection, repo, resolved.history)):
        resolved = resolve_range(connection, repo, f"{previous.tag}..{text}")
    return NotesRange(
        repo,
        resolved.text,
        resolved.old,
        resolved.new,
        resolved.history,
        resolved.numbers,
        resolved.query,
        resolved.warnings,
        None,
    )


def find_preceding_release(connection: Connection, repo: Repository, history: IntervalSet) -> Release | None:
    """Return the final release with the newest base in `history`; of several, the newest."""
    releases = reversed(load_catalog(connection, repo).final_releases)
    candidates = (release for release in releases if release.contents.base_number in history)
    return max(candidates, key=lambda release: release.contents.base_number, default=None)
