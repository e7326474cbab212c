"""Owns `ranks`: the PageRank of every live document."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_CLEAR = text("DELETE FROM ranks")  # TRUNCATE would block readers
# A page may have gone, or have been purged, since its score was computed.
_ADD = text("""
    INSERT INTO ranks SELECT id, CASE WHEN score < 1e-37 THEN 0 ELSE score END
    FROM unnest(CAST(:ids AS uuid[]), CAST(:scores AS float8[])) AS given(id, score)
    WHERE (SELECT state FROM pages WHERE url_id = id) = 'stored'
""")
_REMOVE = text("DELETE FROM ranks WHERE url_id = ANY(CAST(:ids AS uuid[]))")


def replace_all(connection: Connection, chunks: Iterable[tuple[Sequence[str], Sequence[float]]]) -> int:
    """Each chunk has ids and their scores. Counts the new ranks."""
    connection.execute(_CLEAR)
    rows = ({"ids": as_array(ids), "scores": as_array(scores)} for ids, scores in chunks)
    return sum(connection.execute(_ADD, some).rowcount for some in rows)


def remove(connection: Connection, ids: Collection[str]) -> None:
    """For purged pages, which cannot wait for the next ranking."""
    connection.execute(_REMOVE, {"ids": as_array(ids)})
