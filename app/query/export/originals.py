"""What an export has written so far, which is all that its revisit records may refer to.

A revisit refers only to its own URL. So no filter can take its original away, and nor can a split by host.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import msgspec
from msgspec import Struct

from longline.query.export.scratch import scratch_table
from longline.state.warc.record_format import Body


class Original(Struct, frozen=True):
    """A response, as it is in the export."""

    body: Body
    head: bytes


class Originals:
    def __init__(self, table: sqlite3.Connection) -> None:
        self._table = table

    def add_original(self, url_id: str, content_hash: bytes, content_type: str, original: Original) -> None:
        self._put((url_id, content_hash, content_type), original)

    def original(self, url_id: str, content_hash: bytes, content_type: str) -> Original | None:
        found = self._get((url_id, content_hash, content_type))
        return msgspec.msgpack.decode(found, type=Original) if found else None

    def add_version(self, url_id: str, record: Body) -> None:
        self._put((url_id, record.fetched_at), record)

    def version(self, url_id: str, fetched_at: datetime) -> Body | None:
        found = self._get((url_id, fetched_at))
        return msgspec.msgpack.decode(found, type=Body) if found else None

    def _put(self, key: object, value: object) -> None:
        self._table.execute("REPLACE INTO written VALUES (?, ?)", [*map(msgspec.msgpack.encode, (key, value))])

    def _get(self, key: object) -> bytes | None:
        row = self._table.execute("SELECT value FROM written WHERE key = ?", [msgspec.msgpack.encode(key)]).fetchone()
        return row[0] if row else None


@contextmanager
def originals() -> Iterator[Originals]:
    with scratch_table("written (key BLOB PRIMARY KEY, value BLOB)") as table:
        yield Originals(table)
