"""Stores the paths of a large commit in compressed chunks instead of a row for each. Such a commit is *chunked*.

Snapshots and branches of generated files can change many times as many paths as the whole tracked branch. The chunks
are lossless, and a commit stays chunked if it is merged later, so every reader of `commit_paths` must read them too.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from compression import zstd
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from revtrail.db.bulk import select_integers
from revtrail.db.prepared import PreparedQuery
from revtrail.git.repository import decode_name
from revtrail.history.intervals import IntervalSet
from revtrail.history.repositories import Repository
from revtrail.history.tables import commits, path_chunks
from revtrail.history.visibility import disable_index

# A commit off the tracked branch that changes more paths than this is chunked.
MAX_PATH_ROWS = 1000
CHUNK_PATH_COUNT = 500
SEPARATOR = "\0"
_COMPRESSION_LEVEL = 1
_FETCH_CHUNK_COUNT = 100

_CHUNK = path_chunks.c


def build_chunk_rows(commit_id: int, status_by_path: Mapping[bytes, str]) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `path_chunks` for one commit."""
    if not all(map(bytes.isascii, status_by_path)):
        status_by_path = {decode_name(path).encode(): status for path, status in status_by_path.items()}
    # UTF-8 sorts by code point, as the database and `str` do.
    sorted_paths = sorted(status_by_path)
    for position, start in enumerate(range(0, len(sorted_paths), CHUNK_PATH_COUNT)):
        paths = sorted_paths[start : start + CHUNK_PATH_COUNT]
        statuses = "".join(map(status_by_path.__getitem__, paths))
        compressed_paths = zstd.compress(SEPARATOR.encode().join(paths), _COMPRESSION_LEVEL)
        yield commit_id, position, paths[0].decode(), paths[-1].decode(), statuses, compressed_paths


def _decompress_text(compressed_paths: bytes) -> str:
    return zstd.decompress(compressed_paths).decode()


def _unpack_chunk(statuses: str, compressed_paths: bytes) -> Iterable[tuple[str, str]]:
    return zip(_decompress_text(compressed_paths).split(SEPARATOR), statuses, strict=True)


class ChunkedCommit(NamedTuple):
    number: int
    path_count: int


# Cached, because commit numbers are never reassigned. The entry of a commit that was deleted since has no chunks.
@cached(LRUCache(256), key=lambda _connection, repo: (repo.git, repo.first_number, repo.last_number), lock=Lock())
def load_chunked_commits(connection: Connection, repo: Repository) -> Mapping[int, ChunkedCommit]:
    """Return the chunked commits of `repo`, visible or not, by id."""
    path_count = func.sum(func.length(_CHUNK.statuses))
    counts = select(_CHUNK.commit_id, path_count.label("path_count")).group_by(_CHUNK.commit_id).subquery()
    query = (
        select(commits.c.id, commits.c.number, counts.c.path_count)
        .join_from(counts, commits, commits.c.id == counts.c.commit_id)
        .where(disable_index(commits.c.repo_id) == repo.id)
        .where(disable_index(commits.c.number).between(repo.first_number, repo.last_number))
    )
    return {commit_id: ChunkedCommit(number, count) for commit_id, number, count in connection.execute(query)}


def list_chunked_ids(connection: Connection, repo: Repository, numbers: IntervalSet) -> list[int]:
    """Return the ids of the chunked commits of `repo` that have one of `numbers`."""
    return [key for key, commit in load_chunked_commits(connection, repo).items() if commit.number in numbers]


_COMMIT_CHUNKS = PreparedQuery(
    select(_CHUNK.statuses, _CHUNK.compressed_paths)
    .where(_CHUNK.commit_id == bindparam("id"), _CHUNK.position <= bindparam("last_position"))
    .order_by(_CHUNK.position)
)


def load_chunked_paths(connection: Connection, commit_id: int, limit: int) -> dict[str, str]:
    """Return the status letters of at least the first `limit` paths of `commit_id`, or none if it is not chunked."""
    status_by_path: dict[str, str] = {}
    parameters = {"id": commit_id, "last_position": limit // CHUNK_PATH_COUNT}
    for statuses, compressed_paths in _COMMIT_CHUNKS.fetch_rows(connection, parameters):
        status_by_path.update(_unpack_chunk(statuses, compressed_paths))
    return status_by_path


_COMMIT_STATUSES = PreparedQuery(select(_CHUNK.statuses).filter_by(commit_id=bindparam("id")))


def load_chunked_statuses(connection: Connection, commit_id: int) -> str:
    """Return a status letter for each path of `commit_id`, in any order, or none if it is not chunked."""
    return "".join(statuses for (statuses,) in _COMMIT_STATUSES.fetch_rows(connection, {"id": commit_id}))


def _iter_chunks(
    connection: Connection, commit_ids: Collection[int], *conditions: ColumnElement[bool]
) -> Iterator[Any]:
    if commit_ids:
        query = select(path_chunks).where(_CHUNK.commit_id.in_(select_integers(connection, list(commit_ids))))
        with connection.execute(query.where(*conditions).execution_options(yield_per=_FETCH_CHUNK_COUNT)) as chunks:
            yield from chunks


def iter_chunk_texts(connection: Connection, commit_ids: Collection[int]) -> Iterator[tuple[int, int, str]]:
    """Yield the commit id, the position and the paths, joined by `SEPARATOR`, of each chunk of `commit_ids`."""
    for chunk in _iter_chunks(connection, commit_ids):
        yield chunk.commit_id, chunk.position, _decompress_text(chunk.compressed_paths)


def iter_chunked_paths(connection: Connection, commit_ids: Collection[int]) -> Iterator[tuple[int, list[str]]]:
    """Yield the commit id and the paths of each chunk of `commit_ids`."""
    for commit_id, _, text in iter_chunk_texts(connection, commit_ids):
        yield commit_id, text.split(SEPARATOR)


_ONE_CHUNK = PreparedQuery(
    select(_CHUNK.compressed_paths).filter_by(commit_id=bindparam("id"), position=bindparam("position"))
)


def load_chunk_text(connection: Connection, commit_id: int, position: int) -> str:
    [(compressed_paths,)] = _ONE_CHUNK.fetch_rows(connection, {"id": commit_id, "position": position})
    return _decompress_text(compressed_paths)


def load_chunked_changes(
    connection: Connection, commit_ids: Collection[int], paths: Collection[str]
) -> dict[int, dict[str, str]]:
    """Return by commit id the status letters of those of `paths` that the chunked ones of `commit_ids` change."""
    if not (commit_ids and paths):
        return {}
    changes: dict[int, dict[str, str]] = defaultdict(dict)
    sorted_paths = sorted(paths)
    is_in_range = _CHUNK.first_path <= sorted_paths[-1], _CHUNK.last_path >= sorted_paths[0]
    for chunk in _iter_chunks(connection, commit_ids, *is_in_range):
        start, stop = bisect_left(sorted_paths, chunk.first_path), bisect_right(sorted_paths, chunk.last_path)
        if start < stop:
            status_by_path = dict(_unpack_chunk(chunk.statuses, chunk.compressed_paths))
            for path in status_by_path.keys() & sorted_paths[start:stop]:
                changes[chunk.commit_id][path] = status_by_path[path]
    return dict(changes)


def find_chunk_matches(
    connection: Connection,
    commit_ids: Collection[int],
    is_match: Callable[[str], object],
    *conditions: ColumnElement[bool],
) -> set[int]:
    """Return those of `commit_ids` that have a chunk whose paths, joined by `SEPARATOR`, satisfy `is_match`."""
    matched_ids = set()
    for chunk in _iter_chunks(connection, commit_ids, *conditions):
        if chunk.commit_id not in matched_ids and is_match(_decompress_text(chunk.compressed_paths)):
            matched_ids.add(chunk.commit_id)
    return matched_ids


def find_subtree_matches(connection: Connection, commit_ids: Collection[int], path: str) -> set[int]:
    """Return the chunked ones of `commit_ids` that change `path`, or a path below it."""

    def is_match(text: str) -> bool:
        delimited = f"{SEPARATOR}{text}{SEPARATOR}"
        return f"{SEPARATOR}{path}{SEPARATOR}" in delimited or f"{SEPARATOR}{path}/" in delimited

    # "0" follows "/" in ASCII.
    is_in_range = _CHUNK.first_path < f"{path}0", _CHUNK.last_path >= path
    return find_chunk_matches(connection, commit_ids, is_match, *is_in_range)
