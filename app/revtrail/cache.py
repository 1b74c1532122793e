"""Caches for large values: one in each process's memory, and one in files, which all server processes share."""

import hashlib
import tempfile
import zlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import wraps
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Any, cast

from cachetools import LRUCache

# A subdirectory of each repository's object store.
BLAME_CACHE_DIRECTORY = "blame-pages"
# Direct-mapped: each key hashes to one of `_SLOT_COUNT` files and overwrites it, which bounds the directory size.
_SLOT_COUNT = 2048
_MAX_FILE_BYTES = 128 * 1024
# The compression ratio of text rarely exceeds 30.
_MAX_VALUE_BYTES = 30 * _MAX_FILE_BYTES

# For all functions together, so that each can hold a large value and the sum stays small.
MAX_MEMORY_CACHE_BYTES = 16 * 1024 * 1024
_ENTRY_OVERHEAD_BYTES = 500

# Each entry has a value and its size in bytes.
_memory_cache: LRUCache[Hashable, tuple[Any, float]] = LRUCache(MAX_MEMORY_CACHE_BYTES, getsizeof=itemgetter(1))
_memory_cache_lock = Lock()


def cache_in_memory[T, *Args](
    estimate_bytes: Callable[[Any], float],
) -> Callable[[Callable[[*Args], T]], Callable[[*Args], T]]:
    """Cache a function by its positional arguments. A result larger than `MAX_MEMORY_CACHE_BYTES` is not cached."""

    def wrap_function(function: Callable[[*Args], T]) -> Callable[[*Args], T]:
        @wraps(function)
        def get_result(*args: *Args) -> T:
            key = function, args
            with _memory_cache_lock:
                if entry := _memory_cache.get(key):
                    return cast("T", entry[0])
            result = function(*args)
            if (byte_count := estimate_bytes(result) + _ENTRY_OVERHEAD_BYTES) <= MAX_MEMORY_CACHE_BYTES:
                with _memory_cache_lock:
                    _memory_cache[key] = result, byte_count
            return result

        return get_result

    return wrap_function


class SharedCache:
    """The cache entry for `key`, which must have the same `repr` in every process."""

    def __init__(self, directory: Path, key: object) -> None:
        self._digest = hashlib.sha256(ascii(key).encode()).digest()
        self._file = directory / f"{int.from_bytes(self._digest) % _SLOT_COUNT:03x}"

    def read_value(self) -> bytes | None:
        with suppress(OSError, zlib.error):
            if (stored := self._file.read_bytes()).startswith(self._digest):
                return zlib.decompress(stored[len(self._digest) :], bufsize=len(stored))
        return None

    def write_value(self, value: bytes) -> None:
        """Store `value`. An oversized value or a write error only causes a later cache miss."""
        level = 0 if len(value) < _MAX_FILE_BYTES - 1024 else 1  # Decompression is slower than I/O.
        if len(value) <= _MAX_VALUE_BYTES and len(compressed := zlib.compress(value, level)) <= _MAX_FILE_BYTES:
            with suppress(OSError):
                self._file.parent.mkdir(exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._file.parent) as temporary_file:
                    temporary_file.write(self._digest + compressed)
                    temporary_file.flush()
                    self._file.unlink(missing_ok=True)
                    self._file.hardlink_to(temporary_file.name)
