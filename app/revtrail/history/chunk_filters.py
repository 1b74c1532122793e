"""A filter for each path chunk, with which a search for a file or directory name decompresses only a few chunks.

A filter is the 16-bit hashes of the lowercase segments of the chunk's paths. It has false positives and no false
negatives. The sync builds filters after it publishes the commits, so a chunked commit may not have them yet.
"""

import struct
from collections.abc import Callable, Collection
from zlib import crc32

from sqlalchemy import Connection, bindparam, select

from revtrail.db.bulk import insert_rows
from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.history.path_chunks import (
    SEPARATOR,
    find_chunk_matches,
    iter_chunk_texts,
    load_chunk_text,
    load_chunked_commits,
)
from revtrail.history.repositories import Repository
from revtrail.history.tables import path_chunk_filters

_IS_SELECTED = path_chunk_filters.c.commit_id.in_(bindparam("ids", expanding=True))
_FILTERS = PreparedQuery(select(path_chunk_filters).where(_IS_SELECTED))
_FILTERED_IDS = PreparedQuery(select(path_chunk_filters.c.commit_id).where(_IS_SELECTED).filter_by(position=0))


def _hash_segments(text: str) -> bytes:
    """Return the concatenated hashes of the segments of `text`, which is one path or the text of a chunk."""
    segments = set(text.lower().replace(SEPARATOR, "/").encode().split(b"/"))
    segments.discard(b"")
    checksums = struct.pack(f"<{len(segments)}I", *map(crc32, segments))
    return memoryview(checksums).cast("H")[::2].tobytes()  # The first two bytes of each.


def store_chunk_filters(database: Database, repo: Repository) -> None:
    """Build the filters of the chunked commits of `repo` that have none."""
    with database.open_reader() as connection:
        commit_ids = set(load_chunked_commits(connection, repo))
        commit_ids -= {commit_id for (commit_id,) in _FILTERED_IDS.fetch_rows(connection, {"ids": list(commit_ids)})}
        chunks = iter_chunk_texts(connection, commit_ids)
        rows = [(commit_id, position, _hash_segments(text)) for commit_id, position, text in chunks]
    if rows:
        with database.open_transaction() as connection:
            insert_rows(connection, path_chunk_filters, rows)


def find_segment_matches(
    connection: Connection, commit_ids: Collection[int], path: str, is_match: Callable[[str], object]
) -> set[int]:
    """Like `find_chunk_matches`, for an `is_match` that requires every segment of `path`, in any case."""
    hashes = [value for (value,) in struct.iter_unpack("2s", _hash_segments(path))]
    matched_ids, unfiltered_ids = set(), set(commit_ids)
    for commit_id, position, segment_hashes in _FILTERS.fetch_rows(connection, {"ids": list(commit_ids)}):
        unfiltered_ids.discard(commit_id)
        is_candidate = commit_id not in matched_ids and all(map(segment_hashes.__contains__, hashes))
        if is_candidate and is_match(load_chunk_text(connection, commit_id, position)):
            matched_ids.add(commit_id)
    return matched_ids | find_chunk_matches(connection, unfiltered_ids, is_match)
