"""Prefetches the diff of two trees and their small text files in one request, while the caller does other work.

This is a fast path: `diff.py` needs each file's size first. The prefetch ends at the first missing or very large file.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from revtrail.errors import UnavailableError
from revtrail.git.command import Git, split_records
from revtrail.git.diff import (
    EMPTY_TREE,
    NO_OBJECT,
    PATCH_OPTIONS,
    RAW_OPTIONS,
    BlobPair,
    RawChange,
    parse_raw_changes,
    stream_tree_diff,
)

# Slower diffs fall back to `compute_file_diffs`, which uses the `SLOW_REQUEST_LIMITER` limiter for large input.
_TIMEOUT_SECONDS = 0.5
_MAX_CONSECUTIVE_FAILURES = 3
_PAUSE_SECONDS = 60
_SETTINGS = {
    # Git treats a larger file as binary, and prints no hunks.
    "core.bigFileThreshold": "256k",
    # Git 2.43 to 2.45 would take .gitattributes from HEAD.
    "attr.tree": EMPTY_TREE,
}
# Without this, git loads a file of any size if it replaces a small one.
_ALLOCATION_LIMIT_ENV = {"GIT_ALLOC_LIMIT": "16m"}
_FILE_SEPARATOR = b"\ndiff --git "
_OPTIONS = (*RAW_OPTIONS, "--no-renames", *PATCH_OPTIONS)
_HEADER = re.compile(rb".*\n(?:(?:old|new|deleted) .*\n)*index (\w{40})\.\.(\w{40}).*\n--- .*\n\+\+\+ .*\n")


class PrefetchedDiff(NamedTuple):
    # Without renames.
    changes: list[RawChange]
    # In the format of `compute_blob_patches`, for files with hunks. Consume the iterator before the next git request.
    patches: Iterator[tuple[BlobPair, bytes]]


@dataclass
class _CircuitBreaker:
    """Pauses prefetching after repeated failures: in a blobless clone, every attempt would cost a new process."""

    failure_count: int = 0
    last_failure_time: float = 0

    @property
    def is_open(self) -> bool:
        is_recent = time.monotonic() < self.last_failure_time + _PAUSE_SECONDS
        return is_recent and self.failure_count >= _MAX_CONSECUTIVE_FAILURES


_circuit_breakers: defaultdict[Git, _CircuitBreaker] = defaultdict(_CircuitBreaker)


@contextmanager
def prefetch_diff(git: Git, old_tree: str | None, new_tree: str) -> Iterator[Callable[[], PrefetchedDiff | None]]:
    """Start a diff of trees that differ in few files. Yield a function to call once, which waits for the result."""
    with closing(_stream_diff(git, old_tree or EMPTY_TREE, new_tree)) as chunks:
        next(chunks, None)
        yield lambda: _read_diff(chunks)


def _stream_diff(git: Git, old_tree: str, new_tree: str) -> Generator[bytes]:
    """Yield the diff. Only complete output ends in a file separator, so a truncated last patch is never parsed."""
    if (breaker := _circuit_breakers[git]).is_open:
        return
    try:
        yield from stream_tree_diff(_apply_limits(git), old_tree, new_tree, *_OPTIONS, timeout=_TIMEOUT_SECONDS)
    except UnavailableError:
        breaker.failure_count, breaker.last_failure_time = breaker.failure_count + 1, time.monotonic()
    else:
        breaker.failure_count = 0
        yield _FILE_SEPARATOR[1:]


@lru_cache(maxsize=256)
def _apply_limits(git: Git) -> Git:
    return replace(git, env={**git.env, **_ALLOCATION_LIMIT_ENV}).copy_with_config(_SETTINGS)


def _read_diff(chunks: Iterator[bytes]) -> PrefetchedDiff | None:
    buffer = b""
    for chunk in chunks:
        raw, has_ended, rest = (buffer := buffer + chunk).partition(b"\0\0")
        if has_ended:
            return PrefetchedDiff(parse_raw_changes(raw + b"\0"), _parse_patches(chain([rest], chunks)))
    return None


def _parse_patches(chunks: Iterator[bytes]) -> Iterator[tuple[BlobPair, bytes]]:
    for patch in split_records(chunks, _FILE_SEPARATOR):
        if header := _HEADER.match(patch):
            old, new = (None if side == NO_OBJECT else side for side in map(bytes.decode, header.groups()))
            yield (old, new), patch[header.end() :]
