"""Spares an export a request for each record: the second read from a block of an object fetches all of that block."""

import threading
import time
from collections import OrderedDict
from typing import Protocol

_BLOCK = 2_000_000
_BLOCKS = 16
_SECONDS = 5.0  # also how long a document that is in hand may stay readable after another process has purged it


class Source(Protocol):
    def read(self, name: str, start: int, length: int) -> bytes: ...


# With the time of its first use. None stands for a block that has been read from only once.
_blocks: OrderedDict[tuple[Source, str, int], tuple[float, bytes | None]] = OrderedDict()
_lock = threading.Lock()


def read(source: Source, name: str, start: int, length: int) -> bytes:
    number, offset = divmod(start, _BLOCK)
    key = (source, name, number)
    with _lock:
        since, block = _blocks.get(key, (-_SECONDS, None))
    if offset + length > _BLOCK:
        return source.read(name, start, length)
    if time.monotonic() - since > _SECONDS:
        record = source.read(name, start, length)
        _keep(key, None)
        return record
    if block is None:
        _keep(key, block := source.read(name, number * _BLOCK, _BLOCK))
    return block[offset : offset + length]


def forget(name: str) -> None:
    with _lock:
        for key in [key for key in _blocks if key[1] == name]:
            del _blocks[key]


def _keep(key: tuple[Source, str, int], block: bytes | None) -> None:
    with _lock:
        _blocks[key] = (time.monotonic(), block)
        _blocks.move_to_end(key)
        if len(_blocks) > _BLOCKS:
            _blocks.popitem(last=False)
