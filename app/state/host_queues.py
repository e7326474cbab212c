"""Owns `lanes`, the frontier's queues, one for each host, batch and kind of work, and `wakes`, those yet to wake."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.states import Work
from longline.state.db.engine import as_array, as_json
from longline.state.host_gaps import HAS_ROOM, HOST_HELD_UNTIL

# The row is locked even where it is not changed. The dispatcher therefore cannot put a queue to sleep between a
# writer's look at it and that writer's commit.
_WAKE_CHOSEN = f"""
    INSERT INTO lanes AS l (host_id, batch_id, kind, ready_at, soon, used, rank)
    SELECT w.host, w.batch, w.kind, greatest(now(), {HOST_HELD_UNTIL}),
           coalesce({HOST_HELD_UNTIL} < now() + interval '1 minute', true), w.used,
           (SELECT min(rank) FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (w.host, w.batch, w.kind))
    FROM chosen w JOIN hosts h ON h.id = w.host
    ORDER BY 1, 2, 3
    ON CONFLICT (host_id, batch_id, kind) DO UPDATE SET
        ready_at = CASE WHEN excluded.ready_at > now() THEN excluded.ready_at ELSE least(l.ready_at, now()) END,
        soon = excluded.soon, used = l.used + excluded.used, rank = excluded.rank
    WHERE l.ready_at IS NULL OR l.ready_at > excluded.ready_at OR excluded.ready_at > now() OR excluded.used > 0
       OR l.rank IS DISTINCT FROM excluded.rank
"""
_GIVEN = "json_to_recordset(:queues) AS w(host bigint, batch int, kind text, used int)"
_ITS_ROW = "(host_id, batch_id, kind) = (w.host, w.batch, w.kind)"
_WAKE = text(f"WITH chosen AS (SELECT * FROM {_GIVEN}) {_WAKE_CHOSEN}")
_NEW = text(f"SELECT host, batch, kind FROM {_GIVEN} WHERE (SELECT true FROM lanes WHERE {_ITS_ROW}) IS NULL")
# A queue for which a wake waits is left unlocked, or the dispatcher might never find a popular one free.
_WAKE_OR_DEFER = text(f"""
    WITH chosen AS MATERIALIZED (
        SELECT w.* FROM {_GIVEN}, LATERAL (
            SELECT FROM lanes WHERE {_ITS_ROW} AND (SELECT true FROM wakes WHERE {_ITS_ROW} LIMIT 1) IS NULL
            FOR NO KEY UPDATE SKIP LOCKED) free
    ), deferred AS (
        INSERT INTO wakes SELECT host, batch, kind FROM {_GIVEN} EXCEPT SELECT host, batch, kind FROM chosen
    ) {_WAKE_CHOSEN}
""")
_WAKE_DEFERRED = text(f"""
    WITH chosen AS MATERIALIZED (
        SELECT w.*, 0 AS used FROM (SELECT DISTINCT host_id AS host, batch_id AS batch, kind FROM wakes) w,
            LATERAL (SELECT FROM lanes WHERE {_ITS_ROW} FOR NO KEY UPDATE SKIP LOCKED) free
    ), done AS (
        DELETE FROM wakes w WHERE (host_id, batch_id, kind) IN (SELECT host, batch, kind FROM chosen)
           OR (SELECT true FROM lanes WHERE (host_id, batch_id, kind) = (w.host_id, w.batch_id, w.kind)) IS NULL
    ) {_WAKE_CHOSEN}
""")
_BRING_FORWARD = text("""
    UPDATE lanes SET soon = true WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM lanes WHERE NOT soon AND ready_at < now() + interval '1 minute' FOR UPDATE SKIP LOCKED))
""")
# A queue with a backlog goes to the back of the line. Any other sleeps until its next URL is due, or until a visit's
# end or a new link wakes it; one that waits for another batch's visit looks again shortly.
_RESCHEDULE = text("""
    UPDATE lanes l SET (ready_at, soon, rank) = (
        SELECT at, coalesce(at < now() + interval '1 minute', false), rank FROM (
            SELECT now() AS at, r.next AS rank WHERE r.next IS NOT NULL
            UNION ALL
            SELECT min(greatest(f.due_at, now() + interval '0.2 seconds')), min(f.rank) FROM frontier f
            WHERE r.next IS NULL AND r.size > 0 AND (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind)
              AND l.batch_id IS DISTINCT FROM (
                  SELECT v.batch_id FROM claims c JOIN visits v ON v.token = c.visit WHERE c.url_id = f.url_id)
        ) choices ORDER BY at LIMIT 1)
    FROM json_to_recordset(:queues) AS r(host bigint, batch int, kind text, next float8, size int)
    WHERE (l.host_id, l.batch_id, l.kind) = (r.host, r.batch, r.kind)
""")
# It never waits for a lock: a rank that is out of date changes an order, never an outcome.
_IMPROVE_RANKS = text("""
    UPDATE lanes l SET rank = better.rank FROM (
        SELECT best.* FROM json_to_recordset(:ranks) AS best(host bigint, rank float8), LATERAL (
            SELECT FROM lanes WHERE (host_id, batch_id, kind) = (best.host, :batch, 'page') AND rank > best.rank
            FOR NO KEY UPDATE SKIP LOCKED) locked
    ) better WHERE (l.host_id, l.batch_id, l.kind) = (better.host, :batch, 'page')
""")
_REFUND = text("""
    UPDATE lanes SET used = 0 WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM lanes WHERE batch_id = :batch AND used > 0 ORDER BY host_id, kind FOR NO KEY UPDATE))
""")
_OF_BATCH = "host_id = ANY(CAST(:hosts AS bigint[])) AND batch_id = :batch"
_REMOVE = text(f"WITH unwanted AS (DELETE FROM wakes WHERE {_OF_BATCH}) DELETE FROM lanes WHERE {_OF_BATCH}")
_OF_HOSTS = text("SELECT host_id, batch_id, kind FROM lanes WHERE host_id = ANY(CAST(:hosts AS bigint[]))")
_OF_KIND = text("SELECT host_id FROM lanes WHERE batch_id = :batch AND kind = :kind")
_AWAKE = text("SELECT host_id, batch_id, kind FROM lanes WHERE batch_id = :batch AND ready_at IS NOT NULL")
_ASLEEP_WITH_WORK = text("""
    SELECT host_id, batch_id, kind FROM lanes l WHERE batch_id = :batch AND ready_at IS NULL
      AND EXISTS (SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind))
""")
_HAS_WORK_WITHIN = text(f"""
    SELECT EXISTS (SELECT FROM lanes l JOIN batches b ON b.id = l.batch_id
                   WHERE l.host_id = :host AND l.ready_at <= now() + make_interval(secs => :seconds) AND {HAS_ROOM})
""")


class HostQueue(NamedTuple):
    host: int
    batch: int
    kind: Work


class Served(Struct, frozen=True):
    """What a round of leasing did with a queue."""

    host: int
    batch: int
    kind: Work
    size: int  # the URLs that its limits allowed
    next: float | None  # the rank of the best URL that is due and was left in it


def wake(connection: Connection, queues: Iterable[HostQueue], used: Mapping[HostQueue, int] | None = None) -> None:
    """Has the dispatcher look at the queues again, and counts the pages that each has `used` against its limit.

    Every writer wants these rows, so this comes late in a transaction, and once.
    """
    if distinct := set(queues):
        connection.execute(_WAKE, _given(distinct, used))


def new_among(connection: Connection, queues: Collection[HostQueue]) -> set[HostQueue]:
    return queues_in(connection.execute(_NEW, _given(queues))) if queues else set()


def wake_without_waiting(connection: Connection, queues: set[HostQueue]) -> None:
    """For queues that are not new. Those that are locked are left to the next round of leases."""
    if queues:
        connection.execute(_WAKE_OR_DEFER, _given(queues))


def wake_deferred(connection: Connection) -> None:
    connection.execute(_WAKE_DEFERRED)


def _given(queues: Iterable[HostQueue], used: Mapping[HostQueue, int] | None = None) -> dict[str, str]:
    return {"queues": as_json([queue._asdict() | {"used": used.get(queue, 0) if used else 0} for queue in queues])}


def wake_hosts(connection: Connection, hosts: Collection[int]) -> None:
    wake(connection, queues_in(connection.execute(_OF_HOSTS, {"hosts": as_array(hosts)})))


def wake_held_back(connection: Connection, batch: int) -> None:
    """For when a batch's limit for each host may have risen."""
    wake(connection, queues_in(connection.execute(_ASLEEP_WITH_WORK, {"batch": batch})))


def refresh_ranks(connection: Connection, batch: int) -> None:
    wake(connection, queues_in(connection.execute(_AWAKE, {"batch": batch})))


def queues_in(rows: Iterable[Sequence[Any]]) -> set[HostQueue]:
    """Each row starts with a host, a batch and a kind."""
    return {HostQueue(row[0], row[1], Work(row[2])) for row in rows}


def improve_ranks(connection: Connection, batch: int, best_by_host: Mapping[int, float]) -> None:
    if ranks := [{"host": host, "rank": rank} for host, rank in best_by_host.items()]:
        connection.execute(_IMPROVE_RANKS, {"batch": batch, "ranks": as_json(ranks)})


def reschedule(connection: Connection, served: Sequence[Served]) -> None:
    connection.execute(_RESCHEDULE, {"queues": as_json(served)})


def refund_pages(connection: Connection, batch: int) -> None:
    connection.execute(_REFUND, {"batch": batch})


def remove(connection: Connection, batch: int, hosts: Collection[int]) -> None:
    connection.execute(_REMOVE, {"batch": batch, "hosts": as_array(hosts)})


def hosts_with(connection: Connection, batch: int, kind: Work) -> Sequence[int]:
    """It reads all queues."""
    return connection.scalars(_OF_KIND, {"batch": batch, "kind": kind}).all()


def bring_forward(connection: Connection) -> None:
    """Lets the queues whose time is near take part in the choice of hosts."""
    connection.execute(_BRING_FORWARD)


def has_work_within(connection: Connection, host: int, seconds: float) -> bool:
    """Whether one of the host's queues is ready so soon, and within its batch's limits."""
    return bool(connection.scalar(_HAS_WORK_WITHIN, {"host": host, "seconds": seconds}))
