"""Lanes: the frontier's queues, one for each host, batch and kind of work."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, text

from longline.state.db.engine import as_json

LISTING_KINDS = ("listing", "poll")  # lanes of sitemaps and feeds: their first reads, and later ones
# The gap of a host, as `h`, and when it may next be asked.
HOST_GAP = "greatest(h.crawl_delay, coalesce(h.delay, :delay))"
HOST_READY_AT = f"greatest(h.next_at, h.last_request_at + make_interval(secs => {HOST_GAP}))"
# The arms of a CASE that name its state while failures or Retry-After hold it back.
WHEN_HELD_BACK = "WHEN h.next_at > now() + interval '1 minute' THEN 'parked' WHEN h.next_at > now() THEN 'backing_off'"
# Whether the limits of a batch, as `b`, leave room for the work of a lane, as `l`.
HOST_IS_SPENT = """b.max_pages_per_host IS NOT NULL AND b.max_pages_per_host <= (
    SELECT coalesce(max(used), 0) FROM lanes own
    WHERE (own.host_id, own.batch_id, own.kind) = (l.host_id, b.id, 'page'))"""
HAS_ROOM = f"""
    NOT b.cancelled
    AND (l.kind NOT IN ('page', 'listing') OR (b.used < coalesce(b.max_pages, b.used + 1) AND NOT ({HOST_IS_SPENT})))
"""

# The row is locked even where it is not changed. The dispatcher therefore cannot put a lane to sleep between a
# writer's look at it and that writer's commit.
_WAKE = text("""
    INSERT INTO lanes AS l (host_id, batch_id, kind, ready_at, soon, used, rank)
    SELECT w.host, w.batch, w.kind, greatest(now(), h.next_at),
           coalesce(h.next_at < now() + interval '1 minute', true), w.used,
           (SELECT min(rank) FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (w.host, w.batch, w.kind))
    FROM json_to_recordset(:lanes) AS w(host bigint, batch int, kind text, used int) JOIN hosts h ON h.id = w.host
    ORDER BY 1, 2, 3
    ON CONFLICT (host_id, batch_id, kind) DO UPDATE SET
        ready_at = CASE WHEN excluded.ready_at > now() THEN excluded.ready_at ELSE least(l.ready_at, now()) END,
        soon = excluded.soon, used = l.used + excluded.used, rank = excluded.rank
    WHERE l.ready_at IS NULL OR l.ready_at > excluded.ready_at OR excluded.ready_at > now() OR excluded.used > 0
       OR l.rank IS DISTINCT FROM excluded.rank
""")
_BRING_FORWARD = text("""
    UPDATE lanes SET soon = true WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM lanes WHERE NOT soon AND ready_at < now() + interval '1 minute' FOR UPDATE SKIP LOCKED))
""")
# One snapshot sees a URL either in a visit or in the frontier, so nothing slips between the two.
_VISITING = "SELECT EXISTS (SELECT FROM visits WHERE (:all OR batch_id = ANY(:batches)) AND kind LIKE :kind)"
_BUSY = text(f"""
    {_VISITING} OR EXISTS (
        SELECT FROM batches b JOIN lanes l ON l.batch_id = b.id JOIN hosts h ON h.id = l.host_id
        WHERE (:all OR b.id = ANY(:batches)) AND l.kind LIKE :kind AND {HAS_ROOM}
          AND l.ready_at <= now() + interval '1 minute'
          AND coalesce({HOST_READY_AT}, now()) <= now() + interval '1 minute'
          AND EXISTS (SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind)
                      AND f.due_at <= now() + interval '1 minute'))
""")


Lane = tuple[int, str]  # a host's id and a kind of work, within one batch


def wake(connection: Connection, lanes: Iterable[tuple[int, int, str, int]]) -> None:
    """Has the dispatcher look at each (host, batch, kind) again, and counts the pages that the lane has used."""
    rows = [{"host": host, "batch": batch, "kind": kind, "used": used} for host, batch, kind, used in lanes]
    if rows:
        connection.execute(_WAKE, {"lanes": as_json(rows)})


def wake_batch(connection: Connection, batch: int, lanes: Iterable[Lane]) -> None:
    wake(connection, [(host, batch, kind, 0) for host, kind in lanes])


def bring_forward(connection: Connection) -> None:
    """Lets the lanes whose time is near take part in the choice of hosts."""
    connection.execute(_BRING_FORWARD)


def has_work_soon(connection: Connection, batches: Sequence[int] | None, delay: float, kind: str = "%") -> bool:
    """Whether a visit is under way or a page is due within a minute, in these batches or in any."""
    choice = batch_filter(batches) | {"delay": delay, "kind": kind}
    return any(connection.scalar(query, choice) for query in (text(_VISITING), _BUSY))  # the first is far cheaper


def batch_filter(batches: Sequence[int] | None) -> dict[str, object]:
    """Parameters for `:all OR batch_id = ANY(:batches)`."""
    return {"all": batches is None, "batches": list(batches or ())}


# ---- owners ----
_HAS_WORK_WITHIN = text(f"""
    SELECT EXISTS (SELECT FROM lanes l JOIN batches b ON b.id = l.batch_id
                   WHERE l.host_id = :host AND l.ready_at <= now() + make_interval(secs => :seconds) AND {HAS_ROOM})
""")


def has_work_within(connection: Connection, host: int, seconds: float) -> bool:
    """Whether one of the host's queues is ready so soon, and within its batch's limits."""
    return bool(connection.scalar(_HAS_WORK_WITHIN, {"host": host, "seconds": seconds}))
