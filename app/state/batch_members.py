"""Reads through all the URLs of a batch, a chunk at a time."""

from collections.abc import Iterator

from sqlalchemy import Engine, text

from longline.core.batch import FoundLink
from longline.state.db.engine import allow_idling

_CHUNK = 5000
_REACHED = text("""
    SELECT url_id, (SELECT url FROM urls WHERE id = url_id), depth, parent FROM members
    WHERE batch_id + 0 = :batch AND reached
""")


def reached_in_chunks(engine: Engine, batch: int) -> Iterator[list[FoundLink]]:
    with engine.connect() as reader:
        allow_idling(reader)
        for rows in reader.execution_options(yield_per=_CHUNK).execute(_REACHED, {"batch": batch}).partitions():
            yield [FoundLink(*row) for row in rows]
