"""Queues sitemaps and feeds to be read again, when they are due or asked for."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, text

from longline.core.urls.keys import listing_id
from longline.pipeline.frontier.feed_admission import TO_FRONTIER
from longline.state.db.engine import as_array
from longline.state.host_queues import batch_filter, wake

# The read will set the true time. This one stands if the read is never made.
_POLL = """
    WITH chosen AS (
        UPDATE listings SET due_at = CASE WHEN due_at IS NOT NULL THEN now() + interval '1 day' END
        WHERE ctid = ANY(ARRAY(SELECT l.ctid FROM listings l JOIN batches b ON b.id = l.batch_id
                               WHERE NOT b.cancelled AND l.state <> 'removed' AND {condition}
                               FOR UPDATE OF l SKIP LOCKED))
        RETURNING *
    )
"""
_AS_POLLS = TO_FRONTIER.format(kind="'poll'")
_POLL_DUE = text(_POLL.format(condition="l.batch_id + 0 = :batch AND l.due_at <= now()") + _AS_POLLS)
_POLL_CHOSEN = text(
    _POLL.format(
        condition="""(:all OR l.batch_id + 0 = ANY(:batches)) AND l.checked_at <= now() - make_interval(secs => :age)
                     AND (CAST(:ids AS uuid[]) IS NULL OR l.url_id = ANY(CAST(:ids AS uuid[])))"""
    )
    + _AS_POLLS
)


def queue_due_listings(connection: Connection, batch: int) -> None:
    wake(connection, set(connection.execute(_POLL_DUE, {"batch": batch})))


def poll_now(connection: Connection, batches: Sequence[int] | None, urls: Collection[str] | None, age: float) -> int:
    ids = None if urls is None else as_array(map(listing_id, urls))
    lanes = connection.execute(_POLL_CHOSEN, batch_filter(batches) | {"ids": ids, "age": age}).all()
    wake(connection, set(lanes))
    return len(lanes)
