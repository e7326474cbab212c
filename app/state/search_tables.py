"""Owns `search_index`, `search_segments`, `search_slots`, `search_blocks` and `search_unread`."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_RETIRE = "UPDATE search_slots s SET retired_at = now() WHERE retired_at IS NULL"
_WITHDRAWN = "NOT EXISTS (SELECT FROM pages WHERE url_id = s.url_id AND state = 'stored')"

_ADD_SEGMENT = text("""
    WITH segment AS (INSERT INTO search_segments (pages, bulk, lengths) VALUES (:pages, :bulk, :lengths) RETURNING id),
    slots AS (
        INSERT INTO search_slots
        SELECT id, number - 1, page FROM segment, unnest(CAST(:ids AS uuid[])) WITH ORDINALITY AS p(page, number)
    )
    SELECT id FROM segment
""")
_ADD_BLOCKS = text("""
    INSERT INTO search_blocks
    SELECT last, :segment, substr(decode(:hex, 'hex'), CAST(number - 1 AS int) * :size + 1, :size)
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
_DROP = text("""
    DELETE FROM search_blocks WHERE segment = ANY(:segments); DELETE FROM search_slots WHERE segment = ANY(:segments);
    DELETE FROM search_segments WHERE id = ANY(:segments)
""")
_ALL_SEGMENTS = text("SELECT id FROM search_segments")
_RESET = text("UPDATE search_index SET format = :format, position = 0, swept = 0; DELETE FROM search_unread")
_ADVANCE = text(f"{_RETIRE} AND url_id = ANY(CAST(:ids AS uuid[])); UPDATE search_index SET position = :position")
_SWEEP = text(f"{_RETIRE} AND {_WITHDRAWN}; UPDATE search_index SET swept = :expired")
_RETIRE_BETWEEN = text(f"{_RETIRE} AND url_id BETWEEN :first AND :last AND {_WITHDRAWN}")
_NOTE_UNREAD = text("""
    DELETE FROM search_unread WHERE url_id = ANY(CAST(:tried AS uuid[]));
    INSERT INTO search_unread SELECT DISTINCT unnest(CAST(:unread AS uuid[])), clock_timestamp()
""")


def add_segment(connection: Connection, ids: Sequence[str], bulk: int, lengths: bytes) -> int:
    """With a slot for each page, in order. Gives its id."""
    values = {"pages": len(ids), "ids": as_array(ids), "bulk": bulk, "lengths": lengths}
    return int(connection.scalar(_ADD_SEGMENT, values))


def add_blocks(connection: Connection, segment: int, entries: bytes, size: int, lasts: Iterable[int]) -> None:
    """Cuts the entries into blocks of `size` bytes, each found by its last entry."""
    connection.execute(_ADD_BLOCKS, {"segment": segment, "hex": entries.hex(), "size": size, "lasts": as_array(lasts)})


def copy_ranks(connection: Connection, segment: int | None = None) -> None:
    """Gives the present link scores to one segment, or to all that have older ones."""
    connection.execute(_COPY_RANKS, {"segment": segment})


def drop_segments(connection: Connection, segments: Sequence[int]) -> None:
    """With their slots and blocks."""
    connection.execute(_DROP, {"segments": list(segments)})


def reset(connection: Connection, new_format: int) -> None:
    """Empties the index, which then begins at the start of the change feed."""
    drop_segments(connection, connection.scalars(_ALL_SEGMENTS).all())
    connection.execute(_RESET, {"format": new_format})


def advance(connection: Connection, changed: Sequence[str], position: int) -> None:
    """Moves on in the change feed, and retires the slots that the changed pages had."""
    connection.execute(_ADVANCE, {"ids": as_array(changed), "position": position})


def sweep(connection: Connection, expired: int) -> None:
    """Retires all pages that are no documents, as retention may have dropped their deletes from the feed unseen."""
    connection.execute(_SWEEP, {"expired": expired})


def retire_between(connection: Connection, first: str, last: str) -> None:
    """Those of the pages that are no documents any more."""
    connection.execute(_RETIRE_BETWEEN, {"first": first, "last": last})


def note_unread(connection: Connection, tried: Sequence[str], unread: Sequence[str]) -> None:
    """Of the pages that were tried, only those whose text could not be read are to be tried again."""
    connection.execute(_NOTE_UNREAD, {"tried": as_array(tried), "unread": as_array(unread)})
