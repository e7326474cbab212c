"""Owns `frontier`: the work that is left. Whoever adds to it must wake the host queues that are returned."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.batch import FoundLink
from longline.core.fetch_results import Deferred
from longline.core.states import Work
from longline.core.urls.keys import host_id_of
from longline.state import hosts
from longline.state.batches import batch_filter
from longline.state.db.engine import as_array, as_json
from longline.state.frontier_rank import RETRY_POINTS, feature, features_with, rank_of
from longline.state.host_queues import HostQueue, queues_in

_QUEUES = "host_id, batch_id, kind"
_UNCLAIMED = "NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)"
_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"

_QUEUE = text(f"""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, hops)
    SELECT r.id, b.id, host, kind, m.depth, m.merit, {rank_of("m")}, hops
    FROM ROWS FROM (json_to_recordset(:rows) AS (id uuid, host bigint, kind text, hops int))
         WITH ORDINALITY AS r(id, host, kind, hops, place)
    JOIN batches b ON b.id = :batch,
    LATERAL (SELECT depth, merit FROM members WHERE url_id = r.id AND batch_id = :batch OFFSET 0) m ORDER BY place
    ON CONFLICT (url_id, batch_id) DO UPDATE SET depth = excluded.depth, merit = excluded.merit, rank = excluded.rank
    WHERE excluded.rank < f.rank
""")
_QUEUE_UNRANKED = text(f"""
    INSERT INTO frontier (url_id, batch_id, host_id, kind, depth, merit, rank, due_at)
    SELECT id, batch, host_of(id), work, depth, '{{}}', rank, coalesce(since, now())
    FROM json_to_recordset(:reads) AS r(id uuid, batch int, work text, depth int, rank float8, since timestamptz)
    ON CONFLICT DO NOTHING RETURNING {_QUEUES}
""")
_QUEUE_DUE = text(f"""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, due_at)
    SELECT m.url_id, b.id, host_of(m.url_id), 'recrawl', m.depth, m.merit, {rank_of("m")}, m.due_at
    FROM members m JOIN batches b ON b.id = m.batch_id WHERE m.{_OF_IDS} AND m.batch_id = :batch ORDER BY m.due_at
    ON CONFLICT DO NOTHING RETURNING {_QUEUES}
""")
# Under each batch, so that each follows the page's links; only the first sends a request.
_RECRAWL = text(f"""
    WITH due AS (
        INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank)
        SELECT m.url_id, m.batch_id, host_of(m.url_id), 'recrawl', m.depth, m.merit, {rank_of("m")}
        FROM members m JOIN pages p USING (url_id) JOIN batches b ON b.id = m.batch_id
        WHERE m.reached AND NOT b.cancelled AND (:all OR m.batch_id + 0 = ANY(:batches))
          AND (CAST(:ids AS uuid[]) IS NULL OR m.url_id = ANY(CAST(:ids AS uuid[])))
          AND p.checked_at <= now() - make_interval(secs => :age) AND b.expires_at IS NULL
          AND (NOT :only_failed OR p.state = 'failed' OR p.failing)
        ORDER BY m.url_id, m.batch_id
        ON CONFLICT (url_id, batch_id) DO UPDATE SET kind = 'recrawl', due_at = now()
        RETURNING url_id, host_id, batch_id
    )
    SELECT host_id, batch_id, count(*) FILTER (WHERE is_first) FROM (
        SELECT *, batch_id = min(batch_id) OVER (PARTITION BY url_id) AS is_first FROM due) counted GROUP BY 1, 2
""")
# It came due before the new version, so it needs no request and finds the page changed.
_SHARE = text(f"""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, due_at)
    SELECT m.url_id, b.id, host_of(m.url_id), 'recrawl', m.depth, m.merit, {rank_of("m")},
           least(now(), (SELECT version_at FROM pages WHERE url_id = m.url_id)) - interval '1 ms'
    FROM members m JOIN batches b ON b.id = m.batch_id
    WHERE m.{_OF_IDS} AND m.reached AND NOT b.cancelled AND b.expires_at IS NULL AND b.id <> :batch
    ORDER BY 1, 2 ON CONFLICT DO NOTHING RETURNING {_QUEUES}
""")
# Likewise under each batch. It is due after the page's last check, which a later transaction may have written.
_RECHECK = text(f"""
    INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, due_at)
    SELECT m.url_id, b.id, host_of(m.url_id), 'recrawl', m.depth, m.merit, {rank_of("m")} + :turn,
           clock_timestamp() + make_interval(secs => :wait)
    FROM members m JOIN batches b ON b.id = m.batch_id
    WHERE m.{_OF_IDS} AND m.reached AND NOT b.cancelled AND coalesce(b.id + 0 = :batch, true)
    ORDER BY (SELECT version_at FROM pages WHERE url_id = m.url_id), m.url_id, b.id
    ON CONFLICT (url_id, batch_id) DO UPDATE SET kind = 'recrawl', due_at = excluded.due_at, rank = excluded.rank
    RETURNING {_QUEUES}
""")
_HAS_ANY = text(f"SELECT EXISTS (SELECT FROM frontier WHERE {_OF_IDS})")
_NEXT = """
    SELECT l.host, f.url_id, f.lost, f.rank
    FROM json_to_recordset(:queues) AS l(host bigint, batch int, kind text, size int) CROSS JOIN LATERAL (
        SELECT url_id, lost, rank, position, due_at FROM frontier f
        WHERE (f.host_id, f.batch_id, f.kind) = (l.host, l.batch, l.kind) AND f.due_at <= now()
          AND (SELECT visit FROM claims WHERE url_id = f.url_id) IS NULL
        ORDER BY {order} LIMIT l.size + 1
    ) f WHERE {condition} ORDER BY {order}
"""
_BEST_URLS = text(_NEXT.format(order="rank, position", condition="true"))
_STARVED_URLS = text(_NEXT.format(order="position", condition="due_at < now() - make_interval(secs => :max_wait)"))
# A page counts against the limits at its first try, so its later tries wait in a queue that has none.
_DEFER = text(f"""
    UPDATE frontier f SET tries = tries + 1, rank = rank + {RETRY_POINTS}, last_error = o.error,
        due_at = now() + make_interval(secs => o.seconds), kind = CASE kind WHEN 'page' THEN 'retry' ELSE kind END
    FROM json_to_recordset(:rows) AS o(id uuid, error text, seconds float8)
    WHERE f.url_id = o.id AND f.batch_id = :batch
""")
_TRIED = text("UPDATE frontier SET tries = 1 WHERE url_id = :id AND batch_id = :batch")
_COUNT_LOST = text("""
    UPDATE frontier f SET lost = lost + 1 FROM json_to_recordset(:rows) AS l(id uuid, batch int)
    WHERE (f.url_id, f.batch_id) = (l.id, l.batch)
""")
_REMOVE = text("DELETE FROM frontier WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch")
_REMOVE_QUEUE = text(f"DELETE FROM frontier WHERE ({_QUEUES}) = (:host, :batch, :kind)")
_REMOVE_UNCLAIMED = text(f"DELETE FROM frontier f WHERE {_OF_IDS} AND {_UNCLAIMED}")
_REMOVE_OF_HOST = text(f"""
    DELETE FROM frontier WHERE host_id = :host AND (url_id, batch_id) IN (
        SELECT url_id, batch_id FROM frontier f WHERE host_id = :host AND {_UNCLAIMED} LIMIT 10000)
    RETURNING url_id, batch_id
""")
_RANK_AGAIN = text(f"""
    UPDATE frontier f SET rank = {rank_of("f")} + {RETRY_POINTS} * f.tries
    FROM batches b WHERE b.id = f.batch_id AND b.id = :batch AND f.kind NOT IN ('listing', 'poll', 'requisite')
""")
_MARK_AS_NEWS = text(f"""
    UPDATE frontier f SET (merit, rank) = (
        SELECT n.merit, {rank_of("n")} + {RETRY_POINTS} * f.tries
        FROM (SELECT f.depth, {features_with("f", news="1")} AS merit) n, batches b WHERE b.id = :batch)
    WHERE {_OF_IDS} AND batch_id = :batch AND kind = 'page' AND {feature("f", "news")} = 0 RETURNING {_QUEUES}
""")
_RAISED = features_with(
    "f",
    opic=f"{feature('f', 'opic')} + g.opic",
    topic=f"greatest({feature('f', 'topic')}, g.topic)",
    off_topic_steps=f"least({feature('f', 'off_topic_steps')}, g.off_topic_steps)",
)
# It never waits for a lock, and so cannot hold up a commit for long or be part of a deadlock.
_RAISE = text(f"""
    WITH found AS (
        SELECT f.ctid AS place, f.depth, {_RAISED} AS merit
        FROM json_to_recordset(:gains) AS g(id uuid, opic real, topic real, off_topic_steps real), LATERAL (
            SELECT ctid, depth, merit FROM frontier WHERE url_id = g.id AND batch_id = :batch AND kind = 'page'
            FOR NO KEY UPDATE SKIP LOCKED) f
    )
    UPDATE frontier f SET merit = found.merit, rank = {rank_of("found")} + {RETRY_POINTS} * f.tries
    FROM found, batches b WHERE f.ctid = found.place AND f.ctid = ANY(ARRAY(SELECT place FROM found)) AND b.id = :batch
    RETURNING f.url_id, f.host_id, f.rank, {feature("f", "opic")}, {feature("f", "topic")}
""")


class Turn(IntEnum):
    """Points that are added to a rank."""

    FIRST = -1_000_000
    USUAL = 0
    LAST = 1_000_000


class QueuedUrl(NamedTuple):
    id: str
    lost: int  # visits that held it and never ended
    rank: float


class UnrankedWork(Struct, frozen=True):
    """A sitemap, feed or requisite: it is no URL of its batch, and so brings a rank of its own."""

    id: str
    batch: int
    work: Work
    depth: int
    rank: float
    since: datetime | None = None  # when it came due, if not now


class PriorityGain(Struct, frozen=True):
    id: str
    opic: float
    topic: float
    off_topic_steps: float


class RaisedUrl(NamedTuple):
    id: str
    host: int
    rank: float
    opic: float
    topic: float


def add(connection: Connection, batch: int, work: Collection[tuple[FoundLink, Work]]) -> set[HostQueue]:
    """For URLs of the batch whose rows there the caller has locked. Those of equal rank keep the order given."""
    if not work:
        return set()
    placed = [(host_id_of(link.id), link, kind) for link, kind in work]
    hosts.add(connection, {host: link.url for host, link, _ in placed})
    rows = [{"id": link.id, "host": host, "kind": kind, "hops": link.hops} for host, link, kind in placed]
    connection.execute(_QUEUE, {"batch": batch, "rows": as_json(rows)})
    return {HostQueue(host, batch, kind) for host, kind in {(host, kind) for host, _, kind in placed}}


def add_unranked(connection: Connection, reads: Sequence[UnrankedWork]) -> list[HostQueue]:
    """Gives a queue for each one that was not waiting already."""
    rows = connection.execute(_QUEUE_UNRANKED, {"reads": as_json(reads)}).all() if reads else []
    return [HostQueue(host, batch, Work(kind)) for host, batch, kind in rows]


def add_due_recrawls(connection: Connection, batch: int, ids: Collection[str]) -> set[HostQueue]:
    return queues_in(connection.execute(_QUEUE_DUE, {"batch": batch, "ids": as_array(ids)}))


def add_recrawls(
    connection: Connection,
    batches: Sequence[int] | None,
    ids: Collection[str] | None,
    older_than: float,
    *,
    only_failed: bool = False,
) -> dict[HostQueue, int]:
    """None means every batch, or every page. Counts each page for one of its queues."""
    choice = batch_filter(batches) | {"ids": None if ids is None else as_array(ids), "age": older_than}
    choice["only_failed"] = only_failed
    return {HostQueue(host, batch, Work.RECRAWL): pages for host, batch, pages in connection.execute(_RECRAWL, choice)}


def share_changes(connection: Connection, batch: int, ids: Collection[str]) -> set[HostQueue]:
    """Has the other batches that hold these pages follow their links anew."""
    return queues_in(connection.execute(_SHARE, {"batch": batch, "ids": as_array(ids)})) if ids else set()


def add_rechecks(
    connection: Connection, ids: Collection[str], batch: int | None, turn: Turn, wait: float
) -> set[HostQueue]:
    """Pages to fetch again in `wait` seconds, whatever the recrawl rules say. None means every batch."""
    choice = {"ids": as_array(ids), "batch": batch, "turn": turn.value, "wait": wait}
    return queues_in(connection.execute(_RECHECK, choice)) if ids else set()


def has_any(connection: Connection, ids: Collection[str]) -> bool:
    return bool(connection.scalar(_HAS_ANY, {"ids": as_array(ids)}))


def next_urls(
    connection: Connection, sizes: Mapping[HostQueue, int], waiting_for: float | None = None
) -> dict[int, list[QueuedUrl]]:
    """By host, the best URLs that are due and unclaimed, or the oldest that have been `waiting_for` so many seconds.

    There is one more than each size, by which the caller can tell whether any is left.
    """
    queues = as_json([queue._asdict() | {"size": size} for queue, size in sizes.items()])
    query = _BEST_URLS if waiting_for is None else _STARVED_URLS
    by_host = defaultdict(list)
    for host, *url in connection.execute(query, {"queues": queues, "max_wait": waiting_for}):
        by_host[host].append(QueuedUrl(*url))
    return by_host


def defer(connection: Connection, batch: int, failures: Sequence[Deferred]) -> None:
    if rows := [{"id": one.target.id, "error": f"{one.reason}: {one.detail}", "seconds": one.wait} for one in failures]:
        connection.execute(_DEFER, {"rows": as_json(rows), "batch": batch})


def mark_tried(connection: Connection, batch: int, url_id: str) -> None:
    connection.execute(_TRIED, {"id": url_id, "batch": batch})


def count_lost_visit(connection: Connection, held: Iterable[tuple[str, int]]) -> None:
    """Each is a URL and its batch."""
    if rows := [{"id": url_id, "batch": batch} for url_id, batch in held]:
        connection.execute(_COUNT_LOST, {"rows": as_json(rows)})


def remove(connection: Connection, batch: int, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_REMOVE, {"ids": as_array(ids), "batch": batch})


def remove_queues(connection: Connection, queues: Iterable[HostQueue]) -> None:
    for queue in queues:
        connection.execute(_REMOVE_QUEUE, queue._asdict())


def remove_unclaimed(connection: Connection, ids: Collection[str]) -> None:
    """From every batch. A URL that a visit holds leaves the frontier with that visit."""
    connection.execute(_REMOVE_UNCLAIMED, {"ids": as_array(ids)})


def remove_some_of_host(connection: Connection, host: int) -> list[tuple[str, int]]:
    """Gives each URL with its batch. Repeat it until it gives none."""
    return [(url_id, batch) for url_id, batch in connection.execute(_REMOVE_OF_HOST, {"host": host})]


def rank_again(connection: Connection, batch: int) -> None:
    connection.execute(_RANK_AGAIN, {"batch": batch})


def mark_as_news(connection: Connection, batch: int, ids: Collection[str]) -> set[HostQueue]:
    return queues_in(connection.execute(_MARK_AS_NEWS, {"batch": batch, "ids": as_array(ids)}))


def raise_priorities(connection: Connection, batch: int, gains: Sequence[PriorityGain]) -> list[RaisedUrl]:
    """Passes over the URLs that are locked, or are no longer queued."""
    return [RaisedUrl(*row) for row in connection.execute(_RAISE, {"batch": batch, "gains": as_json(gains)})]
