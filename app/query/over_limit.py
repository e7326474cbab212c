"""How many of the queued URLs lie beyond their batches' limits. No tally knows, so the frontier must be asked."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, text

from longline.state.batch_steps import BELOW_MAX_PAGES

_MOST_COUNTED = 50_000  # URLs, in all batches together
_MOST_QUEUES = 10_000
_MOST_WAITING = 10_000
_LEAST_WAITING = 200
_SAMPLED_BYTES = 2_000_000

_OF_QUEUE = "(f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind)"
_UNCLAIMED = "NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)"
_RETRIES = text(f"""
    SELECT count(*) FROM lanes l JOIN frontier f ON {_OF_QUEUE}
    WHERE l.batch_id = :batch AND l.kind = 'retry' AND l.ready_at IS NOT NULL AND {_UNCLAIMED}
""")
_OVER_HOST_LIMIT = text(f"""
    SELECT count(*) FROM lanes l JOIN frontier f ON {_OF_QUEUE}
    WHERE l.batch_id = :batch AND l.kind = 'page' AND l.used >= :per_host
""")
_QUEUES = text(f"SELECT count(*) FROM (SELECT FROM lanes LIMIT {_MOST_QUEUES + 1}) few")
_HAS_ROOM = "(l.kind = 'retry' OR (l.kind = 'page' AND NOT :spent AND l.used < :per_host))"
_WAITING = text(f"""
    SELECT count(*) FROM (
        SELECT FROM lanes l, LATERAL (SELECT url_id FROM frontier f WHERE {_OF_QUEUE} OFFSET 0) f
        WHERE l.batch_id = :batch AND l.ready_at IS NOT NULL AND {_HAS_ROOM} AND {_UNCLAIMED} LIMIT :most) waiting
""")
# A fixed number of the table's pages, and the same ones each time, so that the estimate does not jitter.
_SHARES = text(f"""
    SELECT f.batch_id, CAST(sum(urls) FILTER (
        WHERE f.kind = 'retry' OR ({BELOW_MAX_PAGES} AND b.max_pages_per_host > (
            SELECT used FROM lanes l WHERE {_OF_QUEUE}))) AS float8) / sum(urls)
    FROM (
        SELECT host_id, batch_id, kind, count(*) AS urls FROM frontier
        TABLESAMPLE SYSTEM (least(100, 100.0 * {_SAMPLED_BYTES} / (pg_relation_size('frontier') + 1))) REPEATABLE (0)
        WHERE kind IN ('page', 'retry') AND batch_id = ANY(:batches) GROUP BY 1, 2, 3
    ) f JOIN batches b ON b.id = f.batch_id GROUP BY 1
""")


def count_held_back(connection: Connection, batches: Sequence[Any], queued: Mapping[int, int]) -> dict[int, int]:
    """Exactly, in a time that grows with the frontier."""
    held = {}
    for batch in batches:
        if batch.spent:
            held[batch.id] = max(queued[batch.id] - connection.scalar(_RETRIES, _limits(batch)), 0)
        else:
            held[batch.id] = min(queued[batch.id], connection.scalar(_OVER_HOST_LIMIT, _limits(batch)))
    return held


def gauge_held_back(
    connection: Connection, batches: Sequence[Any], queued: Mapping[int, int]
) -> tuple[dict[int, int], bool]:
    """In a bounded time, and whether that took an estimate. It counts what is not held back, while that is little."""
    if not batches or (
        sum(queued[batch.id] for batch in batches) <= _MOST_COUNTED and connection.scalar(_QUEUES) <= _MOST_QUEUES
    ):
        return count_held_back(connection, batches, queued), False
    most = max(_MOST_WAITING // len(batches), _LEAST_WAITING)
    waiting = {batch.id: connection.scalar(_WAITING, _limits(batch) | {"most": most}) for batch in batches}
    # In scope `any`, host queues that wait for their domain's budget sleep, and so were not counted.
    unsure = [batch.id for batch in batches if waiting[batch.id] == most or (batch.scope == "any" and not batch.spent)]
    for batch_id, share in connection.execute(_SHARES, {"batches": unsure}) if unsure else ():
        waiting[batch_id] = max(waiting[batch_id], round((share or 0) * queued[batch_id]))
    return {batch_id: max(queued[batch_id] - count, 0) for batch_id, count in waiting.items()}, bool(unsure)


def _limits(batch: Any) -> dict[str, object]:
    return {"batch": batch.id, "spent": bool(batch.spent), "per_host": batch.max_pages_per_host}
