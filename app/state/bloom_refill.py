"""What the Bloom filter needs of PostgreSQL when it is refilled."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, text

from longline.state.db.locks import BLOOM_LOCK

_CHUNK_ROWS = 5000

_TRY_LOCK = text("SELECT pg_try_advisory_xact_lock(:lock)")
# A better link may lift these refusals, so it must get past the filter to the database.
_SEEN_URLS = text("""
    SELECT batch_id, url_id FROM members
    WHERE (state = 'skipped' AND reason IN ('depth', 'nofollow', 'off_topic', 'imported')) IS NOT TRUE
""")


def try_refill_lock(connection: Connection) -> bool:
    """False if another process is refilling the filter. The lock lasts until the transaction ends."""
    return bool(connection.scalar(_TRY_LOCK, {"lock": BLOOM_LOCK}))


def seen_urls(connection: Connection) -> Iterator[tuple[Sequence[int], Sequence[str]]]:
    """All that the filter should hold, in chunks: the batches' ids, and beside each its URL's id."""
    for rows in connection.execute(_SEEN_URLS, execution_options={"yield_per": _CHUNK_ROWS}).partitions(_CHUNK_ROWS):
        batch_ids, url_ids = zip(*rows, strict=True)
        yield batch_ids, url_ids
