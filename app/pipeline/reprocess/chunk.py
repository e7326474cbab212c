"""Some pages to read again, as the command and a worker hand them to each other through Redis."""

from typing import cast

import msgspec
from msgspec import Struct

from longline.core.settings.batch_settings import BatchSettings
from longline.pipeline.payload import LIFETIME, Payload


class ChunkOrder(Struct, frozen=True):
    ids: list[str]
    dry_run: bool
    shaping: str  # the settings by which the pages were found outdated
    flags: BatchSettings


class ChunkReport(Struct, frozen=True):
    read: int = 0
    changed: int = 0
    left: list[str] = []  # for each page that stays as it was, its URL and why
    error: str | None = None  # why none could be stored


class Chunk(Payload):
    """If its order is gone, nobody waits for it any more."""

    def put_order(self, order: ChunkOrder) -> None:
        self._redis.set(self._key + "order", msgspec.msgpack.encode(order), ex=LIFETIME)

    def order(self) -> ChunkOrder | None:
        packed = cast(bytes | None, self._redis.get(self._key + "order"))
        return msgspec.msgpack.decode(packed, type=ChunkOrder) if packed else None

    def put_report(self, report: ChunkReport) -> None:
        """The first stands: a second delivery finds nothing left to do."""
        self._redis.set(self._key + "report", msgspec.msgpack.encode(report), ex=LIFETIME, nx=True)

    def report(self) -> ChunkReport | None:
        packed = cast(bytes | None, self._redis.get(self._key + "report"))
        return msgspec.msgpack.decode(packed, type=ChunkReport) if packed else None

    def discard(self) -> None:
        self._redis.delete(self._key + "order", self._key + "report")
        super().discard()
