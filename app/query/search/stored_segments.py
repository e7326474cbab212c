"""Writes segments to PostgreSQL, and reads them back whole."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, text

from longline.query.search.index_entries import Numbers
from longline.query.search.segments import Segment
from longline.state import search_tables

ENTRY = np.dtype("<i8")
_LENGTH = np.dtype("<i4")
_BLOCK = 248  # entries; four such rows fill one of PostgreSQL's pages
_BLOCKS_AT_ONCE = 500

_LENGTHS = text("SELECT lengths FROM search_segments WHERE id = :segment")
_SLOTS = text("SELECT url_id, retired_at IS NULL FROM search_slots WHERE segment = :segment ORDER BY slot")
_BLOCKS = text("SELECT entries FROM search_blocks WHERE segment = :segment ORDER BY last")


def add_segment(connection: Connection, segment: Segment) -> None:
    if not segment.pages:
        return
    number = search_tables.add_segment(
        connection, segment.pages, segment.bulk, segment.lengths.astype(_LENGTH).tobytes()
    )
    for start in range(0, len(segment.entries), _BLOCK * _BLOCKS_AT_ONCE):
        part = segment.entries[start : start + _BLOCK * _BLOCKS_AT_ONCE].astype(ENTRY)
        lasts = [*part[_BLOCK - 1 : -1 : _BLOCK], part[-1]]
        search_tables.add_blocks(connection, number, part.tobytes(), _BLOCK * ENTRY.itemsize, lasts)
    search_tables.copy_ranks(connection, number)


def read_segment(connection: Connection, number: int) -> tuple[Segment, NDArray[np.bool_]]:
    """A segment, and which of its slots are not retired."""
    key = {"segment": number}
    pages, live = zip(*connection.execute(_SLOTS, key), strict=True)
    entries = bytearray()
    for block in connection.scalars(_BLOCKS, key, execution_options={"yield_per": _BLOCKS_AT_ONCE}):
        entries += block
    lengths = lengths_of(connection.scalar(_LENGTHS, key))
    return Segment(list(pages), lengths, np.frombuffer(entries, ENTRY)), np.array(live)


def lengths_of(packed: bytes) -> Numbers:
    return np.frombuffer(packed, _LENGTH).astype(np.int64).reshape(-1, 2)
