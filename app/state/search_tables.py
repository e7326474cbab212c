"""Owns `search_erasures`: the pages whose words every search index must erase, wherever it is kept."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.state.db.engine import as_array
from longline.state.db.locks import ERASURE_LOCK, take_lock

_NOTE = text("""
    INSERT INTO search_erasures
    SELECT (SELECT coalesce(max(number), 0) FROM search_erasures) + place, first, last
    FROM unnest(CAST(:firsts AS uuid[]), CAST(:lasts AS uuid[])) WITH ORDINALITY AS span(first, last, place)
""")
_AFTER = text("SELECT number, first_id, last_id FROM search_erasures WHERE number > :number ORDER BY number")


def note_erasures(connection: Connection, spans: Sequence[tuple[str, str]]) -> None:
    take_lock(connection, ERASURE_LOCK)  # so that no number is committed behind a later one
    firsts, lasts = (as_array(span[end] for span in spans) for end in (0, 1))
    connection.execute(_NOTE, {"firsts": firsts, "lasts": lasts})


def erasures_after(connection: Connection, number: int) -> Sequence[Row[Any]]:
    return connection.execute(_AFTER, {"number": number}).all()
