"""Holds the captures that were read until their turn, so that they are stored by date and find their companions."""

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import msgspec
from isal import isal_zlib
from msgspec.structs import replace

from longline.content.archives.entry import TICK, Entry, Kind, end_of
from longline.core.urls.keys import url_id

_WAVE = 100
_TRAILING = 50  # captures whose request or DOM may be yet to come
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE entries (number INTEGER PRIMARY KEY, turn, kind, id, url, at, dated, file, record_id, digest, entry);
    CREATE INDEX by_turn ON entries (turn, at, number);
    CREATE INDEX by_file ON entries (id, file, dated, number);
    CREATE INDEX by_date ON entries (id, kind, at);
    CREATE INDEX by_digest ON entries (digest, kind, number);
    CREATE INDEX by_record ON entries (record_id, kind, number);
    CREATE TABLE blocks (number INTEGER PRIMARY KEY, data);
    CREATE TABLE doms (response PRIMARY KEY, data);
    CREATE TABLE not_get (key PRIMARY KEY);
"""
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Entry).decode


class _Turn(IntEnum):
    WAITING = 0
    PUT_OFF = 1
    DONE = 2


class Spool:
    """On disk, in a file that has no name and so cannot be left behind."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self.size = 0  # of the blocks that came since the last round
        self.count = 0

    def close(self) -> None:
        self._db.close()

    def add(self, entry: Entry, block: bytes, file: int) -> None:
        """Of a file's captures with one URL and date, each that differs from the one before comes a tick later."""
        dated = _micros(entry.at)
        last = self._first("id = ? AND file = ? AND dated <= ? ORDER BY dated DESC, number DESC", entry.id, file, dated)
        if entry.is_ours:
            entry = replace(entry, follows=last is not None)
        elif last and last.at >= entry.at:
            entry = replace(entry, at=last.at + TICK * (last.fingerprint != entry.fingerprint))
        self.count += 1
        entry = replace(entry, number=self.count)
        keys = entry.kind, entry.id, entry.url, _micros(entry.at), dated, file, entry.record_id, entry.digest
        self._db.execute(
            "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (entry.number, _Turn.WAITING, *keys, _encode(entry)),
        )
        self._db.execute("REPLACE INTO blocks VALUES (?, ?)", (entry.number, self._packed(block)))

    def add_dom(self, url: str, response_id: str, html: bytes) -> None:
        self._db.execute("REPLACE INTO doms VALUES (?, ?)", (f"{url} {response_id}", self._packed(html)))

    def add_other_request(self, url: str, at: datetime, own_id: str, responses: list[str]) -> None:
        """One that is no GET. Some tools have it name its response, some the reverse, and some neither."""
        keys = [own_id, *(responses or [at.isoformat(timespec="seconds")])]
        self._db.executemany("REPLACE INTO not_get VALUES (?)", [(f"{url} {key}",) for key in keys if key])

    def answers_get(self, entry: Entry) -> bool:
        keys = entry.record_id, *(entry.concurrent or [entry.at.isoformat(timespec="seconds")])
        return not any(self._value("SELECT 1 FROM not_get WHERE key = ?", f"{entry.url} {key}") for key in keys)

    def block_of(self, entry: Entry) -> bytes:
        return isal_zlib.decompress(self._value("SELECT data FROM blocks WHERE number = ?", entry.number))

    def dom_of(self, entry: Entry) -> bytes | None:
        packed = self._value("SELECT data FROM doms WHERE response = ?", f"{entry.url} {entry.record_id}")
        return isal_zlib.decompress(packed) if packed else None

    def original_of(self, revisit: Entry) -> Entry | None:
        """If its block is still here."""
        named, whole = revisit.refers_to, f"kind = {Kind.RESPONSE:d}"
        choices: list[tuple[object, ...]] = [
            (f"{column} = ? AND {whole} ORDER BY number DESC", value)
            for column, value in (("digest", revisit.digest), ("record_id", named.record_id))
            if value
        ]
        if named.at:
            span = url_id(named.url or revisit.url), _micros(named.at), _micros(end_of(named.at))
            choices.append((f"id = ? AND {whole} AND at >= ? AND at < ? ORDER BY at", *span))
        found = filter(None, (self._first(str(condition), *values) for condition, *values in choices))
        return next((one for one in found if self._value("SELECT 1 FROM blocks WHERE number = ?", one.number)), None)

    def next_304(self, entry: Entry) -> Entry | None:
        return self._first("id = ? AND kind = ? AND at > ? ORDER BY at", entry.id, Kind.NOT_MODIFIED, _micros(entry.at))

    def put_off(self, entry: Entry) -> None:
        """Until the last round, as what it refers to may be yet to come."""
        self._set_turn(_Turn.PUT_OFF, [entry])

    def waves(self, *, last: bool) -> Iterator[list[Entry]]:
        """One round: the oldest first."""
        if last:
            self._db.execute("UPDATE entries SET turn = ? WHERE turn = ?", (_Turn.WAITING, _Turn.PUT_OFF))
        newest, after = self.count if last else self.count - _TRAILING, (-(1 << 62), 0)
        while wave := self._wave(after, newest):
            self._set_turn(_Turn.DONE, wave)
            yield wave
            after = _micros(wave[-1].at), wave[-1].number
        if not last:
            self._drop_stored()

    def _wave(self, after: tuple[int, int], newest: int) -> list[Entry]:
        chosen = "turn = ? AND (at, number) > (?, ?) AND +number <= ? ORDER BY at, number LIMIT ?"
        rows = self._db.execute(f"SELECT entry FROM entries WHERE {chosen}", (_Turn.WAITING, *after, newest, _WAVE))
        return [_decode(row) for (row,) in rows]

    def _drop_stored(self) -> None:
        done = f"FROM blocks CROSS JOIN entries USING (number) WHERE turn = {_Turn.DONE:d}"
        self._db.execute(f"DELETE FROM doms WHERE response IN (SELECT url || ' ' || record_id {done})")
        self._db.execute(f"DELETE FROM blocks WHERE number IN (SELECT number {done})")
        self.size = 0

    def _set_turn(self, turn: _Turn, entries: list[Entry]) -> None:
        self._db.executemany("UPDATE entries SET turn = ? WHERE number = ?", [(turn, one.number) for one in entries])

    def _packed(self, data: bytes) -> bytes:
        packed = isal_zlib.compress(data, 1)
        self.size += len(packed)
        return packed

    def _first(self, choice: str, *values: object) -> Entry | None:
        found = self._value(f"SELECT entry FROM entries WHERE {choice} LIMIT 1", *values)
        return _decode(found) if found else None

    def _value(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None


def _micros(moment: datetime) -> int:
    return (moment - _EPOCH) // TICK
