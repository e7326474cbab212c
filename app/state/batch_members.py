"""Reads which URLs a batch has."""

from collections.abc import Collection, Iterator

from msgspec import Struct
from sqlalchemy import Connection, Engine, text

from longline.core.batch import FoundLink
from longline.core.reasons import Reason
from longline.core.urls.keys import is_padded
from longline.state.batch_urls import WEAK
from longline.state.db.engine import allow_idling, as_array, as_json

_CHUNK = 5000
_REACHED = text("""
    SELECT url_id, (SELECT url FROM urls WHERE id = url_id), depth, parent FROM members
    WHERE batch_id + 0 = :batch AND reached
""")
_AMONG = text(f"""
    SELECT url_id, reached FROM members m
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch AND NOT {WEAK.format("m")}
""")
# The links that tell the batch nothing new. Leaving them out first spares judging them and locking their rows.
_KNOWN = text(f"""
    SELECT l.id, m.padded AND l.padded IS NULL AND l.weak IS NULL AS respelt
    FROM json_to_recordset(:links) AS l(id uuid, depth int, weak text, padded bool)
    JOIN members m ON m.url_id = l.id AND m.batch_id = :batch
    WHERE l.weak IS NOT NULL OR (m.depth <= l.depth AND NOT {WEAK.format("m")}) OR (m.padded AND l.padded IS NULL)
""")


class _LinkKey(Struct, omit_defaults=True, gc=False):
    """PostgreSQL is slow to read JSON, so what is usual is left out."""

    id: str
    depth: int
    weak: Reason | None = None
    padded: bool = False


def known_links(connection: Connection, batch: int, links: Collection[FoundLink]) -> dict[str, bool]:
    """For each link that is no shorter a way to its URL, whether it is at least a plainer spelling."""
    if not links:
        return {}
    rows = [_LinkKey(link.id, link.depth, link.weak, is_padded(link.url)) for link in links]
    return dict(connection.execute(_KNOWN, {"batch": batch, "links": as_json(rows)}).all())


def reached_among(connection: Connection, batch: int, ids: Collection[str]) -> dict[str, bool]:
    """For each of the URLs that the batch knows by more than a weak link, whether it has reached its page."""
    return dict(connection.execute(_AMONG, {"batch": batch, "ids": as_array(ids)}).all())


def reached_in_chunks(engine: Engine, batch: int) -> Iterator[list[FoundLink]]:
    with engine.connect() as reader:
        allow_idling(reader)
        for rows in reader.execution_options(yield_per=_CHUNK).execute(_REACHED, {"batch": batch}).partitions():
            yield [FoundLink(*row) for row in rows]
