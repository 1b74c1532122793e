"""Loads one page of a log, and reads only as many commits as its filters require to fill the page."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import re2
from sqlalchemy import ColumnElement, Connection, null

from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.log.indexed import IndexedLog
from revtrail.browse.log.models import NO_FILTERS, Filters, WalkOptions
from revtrail.browse.log.walker import Walker
from revtrail.db.bulk import MAX_PARAMETERS
from revtrail.errors import InvalidInputError, UnavailableError
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, load_commit
from revtrail.history.lookups import build_person_substring_filter
from revtrail.history.queries import select_commits
from revtrail.history.reachability import build_number_filter
from revtrail.history.repositories import Repository

FILTER_TIMEOUT_SECONDS = 10.0
MAX_PATTERN_LENGTH = 500
_INITIAL_BATCH_SIZE = 125


class CommitFilter:
    def __init__(self, connection: Connection, repo: Repository, filters: Filters) -> None:
        self._repo = repo
        self._connection = connection
        self._filters = filters
        self._matches = _compile_pattern(filters.grep) if filters.grep else None
        self._deadline = time.monotonic() + FILTER_TIMEOUT_SECONDS

    def filter_ids(self, commit_ids: Iterable[int]) -> Iterator[int]:
        return iter(commit_ids) if self._filters == NO_FILTERS else self._filter_batches(iter(commit_ids))

    def _filter_batches(self, remaining: Iterator[int]) -> Iterator[int]:
        message = COMMIT.message if self._matches else null()
        query = select_commits([self._repo], COMMIT.id, message, by_key=True).where(*_build_conditions(self._filters))
        if self._filters.numbers is not None:
            query = query.where(build_number_filter(self._repo, self._filters.numbers))
        batch_size = _INITIAL_BATCH_SIZE
        while batch := list(islice(remaining, batch_size)):
            messages: dict[int, str] = dict(self._connection.execute(query.where(COMMIT.id.in_(batch))).all())
            for commit_id in batch:
                if time.monotonic() > self._deadline:
                    raise UnavailableError(
                        f"Filtering was stopped after {FILTER_TIMEOUT_SECONDS:g} seconds. Narrow the log to a range."
                    )
                if commit_id in messages and (not self._matches or self._matches(messages[commit_id])):
                    yield commit_id
            batch_size = min(2 * batch_size, MAX_PARAMETERS)


def _build_conditions(filters: Filters) -> Iterator[ColumnElement[bool]]:
    if filters.author:
        yield build_person_substring_filter("author", filters.author)
    if filters.committer:
        yield build_person_substring_filter("committer", filters.committer)
    if filters.since is not None:
        yield COMMIT.committer_time >= filters.since
    if filters.until is not None:
        yield COMMIT.committer_time <= filters.until
    if filters.no_merges:
        yield ~COMMIT.parents.contains(" ")


def _compile_pattern(pattern: str) -> Callable[[str], object]:
    """Compile `pattern` with RE2, which matches in linear time. Python's engine cannot be interrupted."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise InvalidInputError(f"grep takes a pattern of up to {MAX_PATTERN_LENGTH} characters.")
    options = re2.Options()
    options.log_errors = options.case_sensitive = False
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise InvalidInputError(f"grep needs a regular expression, and this is none: {reason}.") from None
    return search


@dataclass(frozen=True)
class LogPage:
    commit_ids: list[int] = field(default_factory=list)
    # The renames that a file's history followed, by commit id.
    moves: Mapping[int, FileChange] = field(default_factory=dict)
    # The shas that start the adjacent pages.
    previous: str | None = None
    next: str | None = None
    previous_is_first: bool = False


def load_log_page(
    connection: Connection,
    repo: Repository,
    walk: WalkOptions,
    filters: Filters = NO_FILTERS,
    *,
    page_size: int,
    start: Commit | None = None,
    reverse: bool = False,
) -> LogPage:
    """Return one page of the log. `start` is a position, not a new tip; one outside the walk gives an empty page."""
    commit_filter, selected = CommitFilter(connection, repo, filters), walk.range.get_commit_numbers(connection)
    if start and start.number not in selected:
        return LogPage()

    def take_page(ids: Iterable[int]) -> list[int]:
        return list(islice(commit_filter.filter_ids(ids), page_size + 1))

    if log := IndexedLog.from_walk(connection, repo, walk, selected):
        following_ids = take_page(log.iter_ids(start.id if start else None, newest_first=not reverse))
        preceding_ids = (
            take_page(log.iter_ids(start.id + (-1 if reverse else 1), newest_first=reverse)) if start else []
        )
        moves = log.moves
    else:
        walker = Walker(connection, repo, walk, selected)
        sides = _split_at_start(walker, start, reverse, limit=page_size + 1 if filters == NO_FILTERS else None)
        preceding_ids, following_ids = (take_page(map(walker.graph.get_commit_id, numbers)) for numbers in sides)
        moves = {walker.graph.get_commit_id(number): move for number, move in walker.moves.items()}
    if start and following_ids[:1] != [start.id]:
        return LogPage()
    return LogPage(
        commit_ids=following_ids[:page_size],
        moves=moves,
        previous=load_commit(connection, repo, preceding_ids[:page_size][-1]).sha if preceding_ids else None,
        next=load_commit(connection, repo, following_ids[page_size]).sha if len(following_ids) > page_size else None,
        previous_is_first=len(preceding_ids) <= page_size,
    )


def _split_at_start(
    walker: Walker, start: Commit | None, reverse: bool, limit: int | None
) -> tuple[Iterable[int], Iterable[int]]:
    """Return the commit numbers before `start`, nearest first, and those from `start` onward."""
    if not (start or reverse):
        return (), walker.iter_numbers(limit)
    numbers = walker.list_all_numbers()[::-1] if reverse else walker.list_all_numbers()
    try:
        index = numbers.index(start.number) if start else 0
    except ValueError:
        return (), ()
    return reversed(numbers[:index]), numbers[index:]
