"""Inserts commits into the index, and deletes them from it."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, exists, select

from revtrail.db.bulk import insert_rows, reserve_ids, split_into_batches
from revtrail.db.database import Database
from revtrail.formatting import DAY
from revtrail.git.log import RawCommit
from revtrail.git.repository import decode_name
from revtrail.history import path_chunks, tables
from revtrail.history.areas import AREA_ATTRIBUTE, find_area
from revtrail.history.commits import get_commit_locations, normalize_change_id
from revtrail.history.intervals import IntervalSet
from revtrail.history.people import FROM_COMMIT, IdentityTable, Role, compute_review_columns
from revtrail.history.reachability import Reachability, compute_reachability, load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_paths, commit_words, commits, paths
from revtrail.messages.conventional import STANDARD_TYPES, ConventionalCommit
from revtrail.messages.identities import Identity
from revtrail.messages.parser import Message, parse_message
from revtrail.messages.references import parse_references

# A commit id is a timestamp followed by a serial number. The timestamp is the maximum of the commit time and the
# parents' timestamps, so every index that ends in the id, including the full-text index, is in log order.
_SERIAL_BITS = 30
# Otherwise a date far in the future would sort all its descendants above every other commit for years.
_MAX_CLOCK_SKEW_SECONDS = DAY

MAX_COMMIT_NUMBER = 2**31 - 2


class CommitPosition(NamedTuple):
    id: int
    number: int
    reachability: Reachability


class _ParsedCommit(NamedTuple):
    raw: RawCommit
    message: Message
    author: Identity
    people: list[tuple[Role, list[Identity]]]


def format_footer_line(key: str, value: str) -> str:
    """Format a trailer as it is stored in the `footers` column, which `footer:` searches."""
    return f"\n{key}={' '.join(value.split())}".lower()


class Indexer:
    """Adds commits, parents first, after `repo.last_number`. They stay hidden until a sync publishes them."""

    def __init__(self, database: Database, repo: Repository) -> None:
        self._database = database
        self._repo = repo
        self._last_number = repo.last_number
        self._ticket_projects = frozenset(repo.settings.ticket_projects)
        self._max_time = int(time.time()) + _MAX_CLOCK_SKEW_SECONDS
        self._path_ids: dict[bytes, int] = {}
        with database.open_reader() as connection:
            self._identities = IdentityTable(connection, repo)
            any_path = select(paths.c.id).filter_by(repo_id=repo.id).limit(1)
            self._has_older_paths = connection.scalar(any_path) is not None

    @property
    def pending_repo(self) -> Repository:
        """The repository including the unpublished commits, for queries that must see them."""
        return replace(self._repo, last_number=self._last_number)

    def add_commits(self, batch: list[RawCommit], tracked_count: int) -> None:
        """Add `batch`, whose first `tracked_count` commits are on the tracked branch."""
        positions = self._load_positions(batch)
        chunked_shas = {raw.sha for raw in batch[tracked_count:] if len(raw.paths) > path_chunks.MAX_PATH_ROWS}
        parsed = [self._parse_commit(raw) for raw in batch if raw.sha not in positions]
        if not parsed:
            return
        # The rows are built between two transactions, so that other writers are not blocked.
        with self._database.open_transaction(durable=False) as connection:
            variants = (identity for commit in parsed for _, identities in commit.people for identity in identities)
            self._identities.add_identities(connection, variants)
            path_maps = (commit.raw.paths for commit in parsed if commit.raw.sha not in chunked_shas)
            self._add_paths(connection, set[bytes]().union(*path_maps))
            serials = reserve_ids(connection, "commits", len(parsed))
        rows: dict[Table, list[tuple[Any, ...]]] = {table: [] for table in _TABLES}
        for commit, serial in zip(parsed, serials, strict=True):
            parents = [positions[sha] for sha in commit.raw.parents]
            position = positions[commit.raw.sha] = self._assign_position(commit.raw, parents, serial)
            rows[commits].append(self._build_commit_row(commit, position, parents))
            for table, row in self._build_detail_rows(commit, position.id):
                rows[table].append(row)
            if commit.raw.sha in chunked_shas:
                rows[tables.path_chunks] += path_chunks.build_chunk_rows(position.id, commit.raw.paths)
                continue
            # Keyed by id, because two names that are not valid UTF-8 can decode to the same path.
            status_by_path_id = {self._path_ids[path]: status for path, status in commit.raw.paths.items()}
            rows[commit_paths] += [(position.id, path_id, status) for path_id, status in status_by_path_id.items()]
        with self._database.open_transaction(durable=False) as connection:
            for table, table_rows in rows.items():
                insert_rows(connection, table, table_rows)
            messages = ((positions[commit.raw.sha].id, commit.raw.message) for commit in parsed)
            commit_words.add_texts(connection, messages)

    def _load_positions(self, batch: list[RawCommit]) -> dict[str, CommitPosition]:
        """Return the commits of `batch` and their parents that are already indexed, by sha."""
        shas = {sha for raw in batch for sha in (raw.sha, *raw.parents)}
        with self._database.open_reader() as connection:
            locations = get_commit_locations(connection, self.pending_repo, shas)
            reachabilities = load_reachabilities(connection, [commit_id for commit_id, _ in locations.values()])
        return {
            sha: CommitPosition(commit_id, number, reachabilities[commit_id])
            for sha, (commit_id, number) in locations.items()
        }

    def _parse_commit(self, raw: RawCommit) -> _ParsedCommit:
        message = parse_message(raw.message, self._ticket_projects, self._repo.issue_project)
        author = Identity(raw.author_name, raw.author_email)
        people: list[tuple[Role, list[Identity]]] = [
            ("author", [author]),
            ("committer", [Identity(raw.committer_name, raw.committer_email)]),
            ("reviewer", message.reviewers),
            ("tester", message.testers),
            ("signer", message.signoffs),
            ("coauthor", message.coauthors),
        ]
        return _ParsedCommit(raw, message, author, people)

    def _add_paths(self, connection: Connection, changed: set[bytes]) -> None:
        names = {raw: decode_name(raw) for raw in changed if raw not in self._path_ids}
        ids: dict[str, int] = {}
        if self._has_older_paths:
            query = select(paths.c.path, paths.c.id).filter_by(repo_id=self._repo.id)
            for batch in split_into_batches(names.values()):
                ids.update(connection.execute(query.where(paths.c.path.in_(batch))).all())
        if new_paths := sorted(set(names.values()) - ids.keys()):
            ids.update(zip(new_paths, reserve_ids(connection, "paths", len(new_paths)), strict=True))
            insert_rows(connection, paths, [(ids[name], self._repo.id, name) for name in new_paths])
        self._path_ids.update((raw, ids[name]) for raw, name in names.items())

    def _assign_position(self, raw: RawCommit, parents: list[CommitPosition], serial: int) -> CommitPosition:
        self._last_number += 1
        clamped_time = max(0, min(raw.committer_time, self._max_time))
        sort_time = max([clamped_time, *(parent.id >> _SERIAL_BITS for parent in parents)])
        reachability = compute_reachability(self._last_number, [(parent.id, parent.reachability) for parent in parents])
        return CommitPosition(sort_time << _SERIAL_BITS | serial, self._last_number, reachability)

    def _build_commit_row(
        self, parsed: _ParsedCommit, position: CommitPosition, parents: list[CommitPosition]
    ) -> tuple[Any, ...]:
        raw, message, author, _ = parsed
        person = self._identities.get_person
        return (
            position.id,
            self._repo.id,
            position.number,
            raw.sha,
            message.subject,
            self._identities.ids[author],
            *author,
            raw.author_time,
            raw.author_offset,
            raw.committer_name,
            raw.committer_email,
            raw.committer_time,
            raw.committer_offset,
            *compute_review_columns(person(author), map(person, message.reviewers)),
            bool(message.testers),
            message.change_id and normalize_change_id(message.change_id),
            raw.tree,
            " ".join(raw.parents),
            " ".join(str(parent.number) for parent in parents),
            position.reachability.base_id,
            position.reachability.delta.to_bytes(),
            "".join(format_footer_line(*trailer) for trailer in message.trailers) + "\n",
            raw.message,
        )

    def _build_detail_rows(self, parsed: _ParsedCommit, commit_id: int) -> Iterator[tuple[Table, tuple[Any, ...]]]:
        message = parsed.message
        for role, people in parsed.people:
            for position, identity in enumerate(people):
                yield (tables.commit_people, (commit_id, role, self._identities.ids[identity], FROM_COMMIT, position))
        for ticket in message.tickets:
            yield tables.commit_tickets, (commit_id, ticket.key, ticket.relation)
        for attribute in _list_attributes(message.conventional):
            yield tables.commit_attributes, (commit_id, *attribute)
        is_typed = message.conventional and message.conventional.type in STANDARD_TYPES
        if not is_typed and (area := find_area(parsed.raw.paths)) is not None:
            yield tables.commit_attributes, (commit_id, AREA_ATTRIBUTE, area)
        for position, review in enumerate(message.reviews):
            yield tables.commit_reviews, (commit_id, position, review.host, review.number, review.url)
        links: list[tuple[str, str | None, str | None, str | None]] = [
            *(("revert", revert.sha, revert.change_id, revert.subject) for revert in message.reverts),
            *(("cherry-pick", sha, None, None) for sha in message.cherry_picks),
        ]
        links += parse_references(parsed.raw.message, [message.change_id, *(link[1] or link[2] for link in links)])
        for position, link in enumerate(links):
            yield tables.commit_links, (commit_id, position, *link, None, None, None)


def _list_attributes(conventional: ConventionalCommit | None) -> set[tuple[str, str]]:
    if not conventional:
        return set()
    attributes = {("type", conventional.type), *(("scope", scope.lower()) for scope in conventional.scopes)}
    return attributes | {("breaking", "")} if conventional.is_breaking else attributes


_TABLES = (
    commits,
    tables.commit_people,
    tables.commit_tickets,
    tables.commit_attributes,
    tables.commit_reviews,
    tables.commit_links,
    tables.path_chunks,
    commit_paths,
)


def load_commit_ids(connection: Connection, repo_id: int, numbers: IntervalSet) -> list[int]:
    in_repo = select(commits.c.id).filter_by(repo_id=repo_id)
    return [
        commit_id
        for start, stop in numbers.iter_intervals()
        for commit_id in connection.scalars(in_repo.where(commits.c.number.between(start, stop - 1)))
    ]


def delete_commits(connection: Connection, commit_ids: Iterable[int]) -> None:
    """Delete `commit_ids` and all rows derived from them."""
    for ids in split_into_batches(sorted(commit_ids)):
        commit_words.remove_texts(connection, ids)
        connection.execute(commit_paths.delete().where(commit_paths.c.commit_id.in_(ids)))
        connection.execute(commits.delete().where(commits.c.id.in_(ids)))


def delete_unused_paths(connection: Connection, repo_id: int) -> None:
    """Delete the paths that no indexed commit changes."""
    is_used = exists().where(commit_paths.c.path_id == paths.c.id)
    connection.execute(paths.delete().where(paths.c.repo_id == repo_id, ~is_used))


def delete_unpublished_commits(database: Database, repo: Repository) -> None:
    """Delete the commits of an interrupted sync, and those of the old index after a rebuild."""
    published_numbers = IntervalSet.from_range(repo.first_number, repo.last_number)
    unpublished_numbers = IntervalSet.from_range(0, MAX_COMMIT_NUMBER) - published_numbers
    with database.open_reader() as connection:
        commit_ids = load_commit_ids(connection, repo.id, unpublished_numbers)
    for ids in split_into_batches(commit_ids):
        with database.open_transaction() as connection:
            delete_commits(connection, ids)


def delete_index_names(connection: Connection, repo_id: int) -> None:
    """Delete the refs, paths and identities of a repository whose commits have been deleted."""
    for table in (tables.refs, paths, tables.identities):
        connection.execute(table.delete().filter_by(repo_id=repo_id))
