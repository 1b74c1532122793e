"""Turns the commits of a range into entries, and groups the entries into sections."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from sqlalchemy import Connection, bindparam

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.history.areas import AREA_ATTRIBUTE
from revtrail.history.columns import ATTRIBUTE, COMMIT, REVIEW_LINK, TICKET
from revtrail.history.commits import Commit, fetch_rows_by_id
from revtrail.history.people import Person
from revtrail.history.queries import join_attributes, join_review_links, join_tickets, prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params
from revtrail.messages.conventional import STANDARD_TYPES, parse_conventional_commit
from revtrail.release_notes.models import NoteEntry, NoteSection, NoteTicket
from revtrail.reviews.pulls import load_merged_pulls

# In the order of the notes.
_TYPE_TITLES = {
    "feat": "Features",
    "fix": "Bug fixes",
    "perf": "Performance",
    "revert": "Reverts",
    "refactor": "Refactoring",
    "docs": "Documentation",
    "test": "Tests",
    "build": "Build",
    "ci": "Continuous integration",
    "style": "Style",
    "bump": "Maintenance",
    "chore": "Maintenance",
}
_ROOT_TITLE = "Top-level files"
_OTHER_TITLE = "Other changes"
# With more areas than this, those that have one entry share a section.
_MAX_UNMERGED_AREAS = 6
_PULL_SUFFIX = re.compile(r" \(#([1-9][0-9]{0,8})\)\Z")
# A cherry-pick of GitHub's merge commit keeps its message, in which the pull request's title follows the subject.
_PICKED_MERGE = re.compile(
    r"Merge pull request #(?P<number>[1-9][0-9]{0,8}) from \S++\s*\n(?!\(cherry picked)(?P<title>\S.*)"
)
_TICKET_PREFIX = re.compile(r"\[?([A-Z][A-Z0-9]++-[0-9]++)\]?(?:\s*+[:-])?\s++(?=\S)")

_IS_SELECTED = COMMIT.id.in_(bindparam("ids", expanding=True))
_TICKETS = PreparedQuery(join_tickets(prepare_commit_select(COMMIT.id, TICKET.key)).where(_IS_SELECTED))
_AREAS = PreparedQuery(
    join_attributes(prepare_commit_select(COMMIT.id, ATTRIBUTE.value)).where(
        _IS_SELECTED,
        ATTRIBUTE.name.concat("") == AREA_ATTRIBUTE,  # Avoids the index on the name.
    )
)
_REVIEW_LINKS = PreparedQuery(
    join_review_links(prepare_commit_select(COMMIT.id, REVIEW_LINK.url, REVIEW_LINK.number))
    .where(_IS_SELECTED)
    .order_by(REVIEW_LINK.position)
)


def build_entries(
    connection: Connection, repo: Repository, authors: Mapping[Commit, Person], revert_ids: set[int]
) -> dict[int, NoteEntry]:
    """Return the entry of each commit in `authors`, by commit id. Those in `revert_ids` get the type `revert`."""
    tickets = defaultdict(list)
    reviews: dict[int, tuple[str, int]] = {}
    for ids in split_into_batches(commit.id for commit in authors):
        params = build_visibility_params(repo, ids=ids)
        for commit_id, key in sorted(map(tuple, _TICKETS.fetch_rows(connection, params))):
            tickets[commit_id].append(NoteTicket(key, repo.build_tracker_url(key)))
        reviews |= {commit_id: (url, number) for commit_id, url, number in _REVIEW_LINKS.fetch_rows(connection, params)}
    pulls = load_merged_pulls(connection, repo, authors)
    entries = {}
    for commit, author in authors.items():
        subject, message = commit.subject, commit.message
        if picked_merge := _PICKED_MERGE.match(message):
            subject = f"{picked_merge['title'].strip()} (#{picked_merge['number']})"
            message = subject + message[picked_merge.end() :]
        conventional = parse_conventional_commit(message)
        # In `net: fix a leak`, the prefix names a component.
        is_typed = conventional is not None and conventional.type in STANDARD_TYPES
        description = conventional.description if conventional and is_typed else subject
        pull = pulls.get(commit.sha)
        pull_number = pull.number if pull else None
        if (suffix := _PULL_SUFFIX.search(description)) and (picked_merge or pull_number in (None, int(suffix[1]))):
            description, pull_number = description[: suffix.start()], pull_number or int(suffix[1])
        if (prefix := _TICKET_PREFIX.match(description)) and any(prefix[1] == item.key for item in tickets[commit.id]):
            description = description[prefix.end() :]
        review_url, review_number = reviews.get(commit.id, (None, None))
        entries[commit.id] = NoteEntry(
            sha=commit.sha,
            subject=commit.subject,
            description=description,
            type=conventional.type if conventional and is_typed else "revert" if commit.id in revert_ids else None,
            scopes=conventional.scopes if conventional and is_typed else (),
            breaking=conventional is not None and conventional.is_breaking,
            breaking_description=conventional.breaking_description if conventional else None,
            author=author.name,
            pull_request=pull_number,
            pull_request_evidence=pull.evidence if pull else "subject-suffix" if pull_number else None,
            review_url=review_url,
            review_number=review_number,
            tickets=tickets[commit.id],
        )
    return entries


def group_entries(connection: Connection, repo: Repository, entries: Mapping[int, NoteEntry]) -> list[NoteSection]:
    """Group `entries`, which are by commit id: breaking changes, then by type, then the rest by area."""
    breaking, untyped = [], {}
    by_title: dict[str, list[NoteEntry]] = {title: [] for title in _TYPE_TITLES.values()}
    for commit_id, entry in entries.items():
        if entry.breaking:
            breaking.append(entry)
        elif entry.type:
            by_title[_TYPE_TITLES[entry.type]].append(entry)
        else:
            untyped[commit_id] = entry
    areas = {
        commit_id: area or _ROOT_TITLE for commit_id, area in fetch_rows_by_id(connection, [repo], _AREAS, untyped)
    }
    sections = [
        NoteSection("breaking", "Breaking changes", breaking),
        *(NoteSection("type", title, typed) for title, typed in by_title.items()),
        *_group_by_area(untyped, areas),
    ]
    return [section for section in sections if section.entries]


def _group_by_area(entries: Mapping[int, NoteEntry], areas: Mapping[int, str]) -> Iterator[NoteSection]:
    """Yield the largest area first."""
    area_sizes = Counter(areas.values())
    min_size = 2 if len(area_sizes) > _MAX_UNMERGED_AREAS else 1
    by_area = defaultdict(list)
    for commit_id, entry in entries.items():
        area = areas.get(commit_id, "")
        by_area[area if area_sizes[area] >= min_size else ""].append(entry)
    for area in sorted(by_area, key=lambda area: (not area, -len(by_area[area]), area)):
        yield NoteSection("area", area or _OTHER_TITLE, by_area[area])
