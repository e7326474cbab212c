"""Keeps in memory what was read of the documents that a program asks for by URL."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from longline.query.stored_records import Stored
from longline.state.purges import TRUSTED_SECONDS

_ENTRY_BYTES = 400  # its key and its place in the table
_POPULAR_SHARE = 0.8
_LARGEST_SHARE = 0.125

_IS_KEPT = text("SELECT EXISTS (SELECT FROM versions WHERE url_id = :url AND fetched_at = :at)")


class _Segment:
    """Entries, the least recently used first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[Hashable, bytes] = OrderedDict()
        self.size = 0

    def add(self, key: Hashable, value: bytes) -> None:
        self.entries[key] = value
        self.size += len(value) + _ENTRY_BYTES

    def take(self, key: Hashable) -> bytes | None:
        if (value := self.entries.pop(key, None)) is not None:
            self.size -= len(value) + _ENTRY_BYTES
        return value

    def take_oldest(self) -> tuple[Hashable, bytes]:
        key, value = self.entries.popitem(last=False)
        self.size -= len(value) + _ENTRY_BYTES
        return key, value


class DocumentCache:
    """A segmented LRU: what was read twice is safe from any amount of what is read once."""

    def __init__(self, capacity: int = 0) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._new, self._popular = _Segment(), _Segment()

    @property
    def size(self) -> int:
        with self._lock:
            return self._new.size + self._popular.size

    def resize(self, capacity: int) -> None:
        with self._lock:
            self._capacity = capacity
            self._trim()

    def get(self, key: Hashable) -> bytes | None:
        with self._lock:
            if (value := self._take(key)) is not None:
                self._popular.add(key, value)
                self._trim()
            return value

    def put(self, key: Hashable, value: bytes) -> None:
        with self._lock:
            if key not in self._popular.entries and len(value) <= self._capacity * _LARGEST_SHARE:
                self._new.take(key)
                self._new.add(key, value)
                self._trim()

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._take(key)

    def clear(self) -> None:
        with self._lock:
            self._new, self._popular = _Segment(), _Segment()

    def _take(self, key: Hashable) -> bytes | None:
        value = self._popular.take(key)
        return self._new.take(key) if value is None else value

    def _trim(self) -> None:
        while self._popular.size > self._capacity * _POPULAR_SHARE:
            self._new.add(*self._popular.take_oldest())
        while self._new.size + self._popular.size > self._capacity:
            self._new.take_oldest()


@dataclass(frozen=True, slots=True)
class CachedParts:
    """One version's way to the cache. A version never changes, but any process may purge it."""

    cache: DocumentCache
    stored: Stored
    asked_at: float

    def part(self, name: str, read: Callable[[], bytes]) -> bytes:
        key = (self.stored.url_id, self.stored.fetched_at, name)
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
