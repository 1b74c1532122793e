"""A bounded value for SQLAlchemy's `compiled_cache` execution option."""

from threading import Lock
from typing import Any

from cachetools import LRUCache


class StatementCache(LRUCache[Any, Any]):
    """An LRU cache that locks the two operations that SQLAlchemy calls, as all threads share it."""

    def __init__(self, max_statements: int) -> None:
        super().__init__(max_statements)
        self._lock = Lock()

    def get(self, key: Any, default: Any = None) -> Any:
        with self._lock:
            return super().get(key, default)

    def __setitem__(self, key: Any, value: Any) -> None:
        with self._lock:
            super().__setitem__(key, value)
