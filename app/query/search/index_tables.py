"""Writes segments to PostgreSQL, and reads them back whole."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, text

from longline.query.search.index_entries import Numbers
from longline.query.search.segments import Segment
from longline.state.db.engine import as_array

ENTRY = np.dtype("<i8")
_LENGTH = np.dtype("<i4")
_BLOCK = 248  # entries; four such rows fill one of PostgreSQL's pages
_BLOCKS_AT_ONCE = 500

_ADD_SEGMENT = text("""
    WITH segment AS (INSERT INTO search_segments (pages, bulk, lengths) VALUES (:pages, :bulk, :lengths) RETURNING id),
    slots AS (
        INSERT INTO search_slots
        SELECT id, number - 1, page FROM segment, unnest(CAST(:ids AS uuid[])) WITH ORDINALITY AS p(page, number)
    )
    SELECT id FROM segment
""")
_ADD_BLOCKS = text(f"""
    INSERT INTO search_blocks
    SELECT last, :segment, substr(decode(:hex, 'hex'), CAST(number - 1 AS int) * {_BLOCK * 8} + 1, {_BLOCK * 8})
    FROM unnest(CAST(:lasts AS bigint[])) WITH ORDINALITY AS b(last, number)
""")
# One statement, so that the scores and their date are of one ranking. OFFSET 0 makes each score a look-up by key.
_COPY_RANKS = text("""
    UPDATE search_segments s SET ranked_at = c.ranked_at, link_scores = (
        SELECT string_agg(float4send(CAST(coalesce(pagerank * c.ranked_pages, 0) AS real)), '' ORDER BY slot)
        FROM search_slots l LEFT JOIN LATERAL (SELECT pagerank FROM ranks WHERE url_id = l.url_id OFFSET 0) r ON true
        WHERE segment = s.id)
    FROM corpus c WHERE s.id = :segment OR (:segment IS NULL AND s.ranked_at IS DISTINCT FROM c.ranked_at)
""")
_LENGTHS = text("SELECT lengths FROM search_segments WHERE id = :segment")
_SLOTS = text("SELECT url_id, retired_at IS NULL FROM search_slots WHERE segment = :segment ORDER BY slot")
_BLOCKS = text("SELECT entries FROM search_blocks WHERE segment = :segment ORDER BY last")
_DROP = text("""
    DELETE FROM search_blocks WHERE segment = ANY(:segments); DELETE FROM search_slots WHERE segment = ANY(:segments);
    DELETE FROM search_segments WHERE id = ANY(:segments)
""")


def add_segment(connection: Connection, segment: Segment) -> None:
    if not segment.pages:
        return
    values = {"pages": len(segment.pages), "bulk": segment.bulk, "lengths": segment.lengths.astype(_LENGTH).tobytes()}
    number = connection.scalar(_ADD_SEGMENT, {**values, "ids": as_array(segment.pages)})
    for start in range(0, len(segment.entries), _BLOCK * _BLOCKS_AT_ONCE):
        part = segment.entries[start : start + _BLOCK * _BLOCKS_AT_ONCE].astype(ENTRY)
        lasts = as_array([*part[_BLOCK - 1 : -1 : _BLOCK], part[-1]])
        connection.execute(_ADD_BLOCKS, {"segment": number, "lasts": lasts, "hex": part.tobytes().hex()})
    connection.execute(_COPY_RANKS, {"segment": number})


def copy_ranks(connection: Connection) -> None:
    """Gives the present link scores to the segments that have older ones."""
    connection.execute(_COPY_RANKS, {"segment": None})


def read_segment(connection: Connection, number: int) -> tuple[Segment, NDArray[np.bool_]]:
    """A segment, and which of its slots are not retired."""
    key = {"segment": number}
    pages, live = zip(*connection.execute(_SLOTS, key), strict=True)
    entries = bytearray()
    for block in connection.scalars(_BLOCKS, key, execution_options={"yield_per": _BLOCKS_AT_ONCE}):
        entries += block
    lengths = lengths_of(connection.scalar(_LENGTHS, key))
    return Segment(list(pages), lengths, np.frombuffer(entries, ENTRY)), np.array(live)


def drop_segments(connection: Connection, numbers: Sequence[int]) -> None:
    connection.execute(_DROP, {"segments": list(numbers)})


def lengths_of(packed: bytes) -> Numbers:
    return np.frombuffer(packed, _LENGTH).astype(np.int64).reshape(-1, 2)
