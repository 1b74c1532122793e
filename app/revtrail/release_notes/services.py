"""Builds the release notes of a release or a range."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

from sqlalchemy import Connection

from revtrail.errors import TooLargeError
from revtrail.formatting import format_iso_date
from revtrail.git.store import list_truncated_commits
from revtrail.history.authors import find_authors_in
from revtrail.history.commits import COMMIT_COLUMNS, Commit, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.number_queries import fetch_rows_by_number, prepare_number_query
from revtrail.history.people import Person, resolve_person
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.reverts import Revert, exclude_partial_reverts, find_effective_reverts, load_reverts
from revtrail.release_notes.models import (
    NoteContributor,
    NoteEntry,
    OmissionReason,
    OmittedCommit,
    ReleaseNotes,
    VersionSuggestion,
)
from revtrail.release_notes.ranges import NotesRange, find_preceding_release, resolve_notes_range
from revtrail.release_notes.sections import build_entries, group_entries
from revtrail.release_notes.versions import suggest_version
from revtrail.releases.bumps import is_version_bump
from revtrail.releases.catalog import load_catalog
from revtrail.reviews.github.settings import API_URL_VARIABLE, parse_repository_name

MAX_NOTE_COMMITS = 20_000
_TRUNCATION_WARNING = "The source is a shallow clone, so the older commits of this range are missing."

_COMMITS = prepare_number_query(prepare_commit_select(*COMMIT_COLUMNS))


def build_notes(connection: Connection, repo: Repository, text: str) -> ReleaseNotes:
    """Return the notes of `text`, which `resolve_notes_range` describes."""
    return build_range_notes(connection, resolve_notes_range(connection, repo, text))


def build_range_notes(connection: Connection, commit_range: NotesRange) -> ReleaseNotes:
    repo, numbers, release = commit_range.repo, commit_range.numbers, commit_range.release
    if len(numbers) > MAX_NOTE_COMMITS:
        raise TooLargeError(
            f"{commit_range.text} has {len(numbers):,} commits, and release notes are limited to {MAX_NOTE_COMMITS:,}."
        )
    commits = sorted(map(Commit._make, fetch_rows_by_number(connection, repo, _COMMITS, numbers)), reverse=True)
    reverts = [revert for revert in load_reverts(connection, repo) if revert.number in numbers]
    reasons = _find_omitted_commits(connection, commits, reverts, numbers)
    people = {author: resolve_person(author, repo.mailmap) for author in {commit.author for commit in commits}}
    authors = {commit: people[commit.author] for commit in commits if commit.id not in reasons}
    entries = build_entries(connection, repo, authors, {revert.id for revert in reverts})
    boundary = get_commit_locations(connection, repo, list_truncated_commits(repo.git)).values()
    is_truncated = any(location.number in numbers for location in boundary)
    return ReleaseNotes(
        repo=repo.name,
        range=commit_range.text,
        release=release.tag if release else None,
        date=format_iso_date(release.time) if release else None,
        query=commit_range.query,
        commit_count=len(commits),
        sections=group_entries(connection, repo, entries),
        contributors=_list_contributors(connection, commit_range, authors, is_shallow=bool(boundary)),
        omitted=[
            OmittedCommit(commit.sha, commit.subject, reasons[commit.id]) for commit in commits if commit.id in reasons
        ],
        next_version=_suggest_next_version(connection, commit_range, list(entries.values())),
        warnings=[*commit_range.warnings, *([_TRUNCATION_WARNING] if is_truncated else [])],
        github_url=_build_github_url(repo),
    )


def _find_omitted_commits(
    connection: Connection, commits: Sequence[Commit], reverts: Collection[Revert], numbers: IntervalSet
) -> Mapping[int, OmissionReason]:
    """Return the reason for each of `commits` that gets no entry, by commit id."""
    reasons: dict[int, OmissionReason] = {}
    for commit in commits:
        if commit.is_merge:
            reasons[commit.id] = "merge"
        elif is_version_bump(commit.subject):
            reasons[commit.id] = "version-bump"
    # The commits that a merge added stay listed, so a revert of the merge must be listed too.
    commit_ids = {commit.id for commit in commits if not commit.is_merge}
    complete_reverts = exclude_partial_reverts(
        connection, [revert for revert in reverts if revert.target_id in commit_ids]
    )
    cancelling_reverts = set(find_effective_reverts(complete_reverts, numbers).values())
    # A revert stays listed if it also reverts a commit that it does not cancel.
    listed_ids = {revert.id for revert in reverts if revert not in cancelling_reverts}
    reasons |= {revert.id: "revert" for revert in cancelling_reverts if revert.id not in listed_ids}
    reasons |= {revert.target_id: "reverted" for revert in cancelling_reverts}
    return reasons


def _list_contributors(
    connection: Connection, commit_range: NotesRange, authors: Mapping[Commit, Person], *, is_shallow: bool
) -> list[NoteContributor]:
    """`authors` has the author of each entry. People with the same name are one contributor."""
    repo, commit_counts = commit_range.repo, Counter(authors.values())
    earlier_numbers, newest_id = (
        commit_range.history - commit_range.numbers,
        max((commit.id for commit in authors), default=0),
    )
    returning = find_authors_in(connection, repo, commit_counts, earlier_numbers, newest_id)
    people_by_name = defaultdict(list)
    for person, _ in commit_counts.most_common():
        people_by_name[person.name].append(person)
    contributors = [
        NoteContributor(
            id=people[0].key,
            name=name,
            commits=sum(commit_counts[person] for person in people),
            # A shallow clone cannot show that an author has no earlier commit.
            first_time=not is_shallow and returning.isdisjoint(people),
        )
        for name, people in people_by_name.items()
    ]
    return sorted(contributors, key=lambda contributor: (-contributor.commits, contributor.name.casefold()))


def _suggest_next_version(
    connection: Connection, commit_range: NotesRange, entries: Sequence[NoteEntry]
) -> VersionSuggestion | None:
    catalog = load_catalog(connection, commit_range.repo)
    if commit_range.release or not commit_range.numbers - catalog.released_numbers:
        return None
    previous = find_preceding_release(connection, commit_range.repo, commit_range.history)
    if previous is None or previous.sha != commit_range.old:
        return None
    suggestion = suggest_version(previous.tag, entries, catalog.by_tag)
    return suggestion if suggestion and suggestion.version not in catalog.by_tag else None


def _build_github_url(repo: Repository) -> str | None:
    """Return the URL of `repo` on GitHub, or on the Enterprise server whose API is configured."""
    host = urlsplit(os.environ.get(API_URL_VARIABLE, "")).hostname or "github.com"
    site_url = f"https://{host.removeprefix('api.')}"
    name = repo.settings.github or parse_repository_name(repo.upstream_url, site_url)
    return f"{site_url}/{name}" if name else None
