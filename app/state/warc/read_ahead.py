"""Spares an export a request for each record: the second read from a block of an object fetches all of that block."""

import threading
from typing import Protocol

from cachetools import TTLCache

_BLOCK_BYTES = 2_000_000


class RangeReader(Protocol):
    def read(self, name: str, start: int, length: int) -> bytes: ...


# None stands for a block that has been read from only once.
# The TTL is also how long a document that is in hand may stay readable after another process has purged it.
_blocks: TTLCache[tuple[RangeReader, str, int], bytes | None] = TTLCache(maxsize=16, ttl=5.0)
_lock = threading.Lock()  # never held during a request


def read(source: RangeReader, name: str, start: int, length: int) -> bytes:
    number, offset = divmod(start, _BLOCK_BYTES)
    if offset + length > _BLOCK_BYTES:
        return source.read(name, start, length)
    key = (source, name, number)
    with _lock:
        read_before, block = key in _blocks, _blocks.get(key)
    if not read_before:
        record = source.read(name, start, length)
        _keep(key, None)
        return record
    if block is None:
        _keep(key, block := source.read(name, number * _BLOCK_BYTES, _BLOCK_BYTES))
    return block[offset : offset + length]


def forget(name: str) -> None:
    with _lock:
        for key in [key for key in _blocks if key[1] == name]:
            _blocks.pop(key, None)


def _keep(key: tuple[RangeReader, str, int], block: bytes | None) -> None:
    with _lock:
        _blocks[key] = block
