"""An LRU cache that is bounded in bytes and safe to read from any thread."""

import threading
from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache


class ByteCache:
    def __init__(self, limit: int, most_items: int | None = None):
        self._limit, self._least_size = limit, limit // most_items if most_items else 0
        self._items: LRUCache[Hashable, tuple[Any, int]] = LRUCache(limit, getsizeof=lambda item: item[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._items.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """A value larger than the limit is kept alone, since the next request needs it."""
        with self._lock:
            self._items[key] = (value, min(max(size, self._least_size), self._limit))

    def make_room(self, size: int) -> None:
        """Evict before a large value is computed, so that old and new are never in memory together."""
        with self._lock:
            while self._items and self._items.currsize + size > self._limit:
                self._items.popitem()

    def clear(self) -> None:
        with self._lock:
            self._items.clear()

    @property
    def size(self) -> int:
        return int(self._items.currsize)
