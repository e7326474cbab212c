"""Keeps in memory what was read of the documents that a program asks for by URL."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from longline.state.purges import TRUSTED_SECONDS
from longline.state.warc.stored_records import Stored

_ENTRY_BYTES = 400  # its key and its place in the table
_POPULAR_SHARE = 0.8
_LARGEST_SHARE = 0.125

_IS_KEPT = text("SELECT EXISTS (SELECT FROM versions WHERE url_id = :url AND fetched_at = :at)")


def _segment() -> LRUCache[Hashable, bytes]:
    """Unbounded, since the two segments share one bound, which may change: `DocumentCache._trim` evicts."""
    return LRUCache(math.inf, getsizeof=lambda value: len(value) + _ENTRY_BYTES)


class DocumentCache:
    """A segmented LRU: what was read twice is safe from any amount of what is read once."""

    def __init__(self, capacity: int = 0) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._new, self._popular = _segment(), _segment()

    @property
    def size(self) -> int:
        with self._lock:
            return int(self._new.currsize + self._popular.currsize)

    def resize(self, capacity: int) -> None:
        with self._lock:
            self._capacity = capacity
            self._trim()

    def get(self, key: Hashable) -> bytes | None:
        with self._lock:
            if (value := self._take(key)) is not None:
                self._popular[key] = value
                self._trim()
            return value

    def put(self, key: Hashable, value: bytes) -> None:
        with self._lock:
            if key not in self._popular and len(value) <= self._capacity * _LARGEST_SHARE:
                self._new[key] = value
                self._trim()

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._take(key)

    def clear(self) -> None:
        with self._lock:
            self._new, self._popular = _segment(), _segment()

    def _take(self, key: Hashable) -> bytes | None:
        value = self._popular.pop(key, None)
        return self._new.pop(key, None) if value is None else value

    def _trim(self) -> None:
        while self._popular.currsize > self._capacity * _POPULAR_SHARE:
            key, value = self._popular.popitem()
            self._new[key] = value
        while self._new.currsize + self._popular.currsize > self._capacity:
            self._new.popitem()


@dataclass(frozen=True, slots=True)
class CachedParts:
    """Reads one version's parts through the cache. Any process may purge it."""

    cache: DocumentCache
    stored: Stored
    reading: Hashable  # changes when the version is read again
    asked_at: float

    def part(self, name: str, read: Callable[[], bytes]) -> bytes:
        key = (self.stored.url_id, self.stored.fetched_at, self.reading, name)
        if (value := self.cache.get(key)) is not None:
            if time.monotonic() - self.asked_at < TRUSTED_SECONDS or self._is_kept():
                return value
            self.cache.discard(key)
            return read()
        self.cache.put(key, value := read())
        return value

    def _is_kept(self) -> bool:
        if self.stored.engine is None:
            return False
        try:
            with self.stored.engine.connect() as connection:
                return bool(connection.scalar(_IS_KEPT, {"url": self.stored.url_id, "at": self.stored.fetched_at}))
        except DBAPIError:  # a document may outlive its crawler's servers
            return False

    def __reduce__(self) -> tuple[Any, ...]:
        """A document can be sent to another process, and leaves the cache behind."""
        return type(None), ()
