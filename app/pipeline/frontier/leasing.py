"""Hands out visits: leases ready hosts and their best URLs, within every limit."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, TextClause, text

from longline.core.settings.model import Settings
from longline.pipeline.frontier.ready_queues import IN_POOL, Pool, is_fair_round, ready_lanes
from longline.state.db.engine import as_json
from longline.state.db.locks import ROUND_LOCK

SINGLY_AFTER = 2  # lost visits, after which a URL travels alone
_FIRST_VISIT_PAGES = 8  # visits start small, so that what the first pages show can steer the rest
_GROWTH = 2  # a visit may take this many times the pages that its lane has had
_LANES_A_ROUND = 200
_LEAST_WEIGHT = 3  # the pages that a visit counts for at least, against what a pool can hold


@dataclass(frozen=True, slots=True)
class Lease:
    token: str
    host: str
    pages: int
    backlog: bool
    queue: str | None  # to which its host is pinned


class Round(NamedTuple):
    leases: list[Lease]
    fetching: int  # visits that were under way before it


# Rounds take turns, so that two dispatchers cannot both spend the same pages of a limit.
_TAKE_TURN = text("SELECT pg_advisory_xact_lock(:lock)")
_LOAD = text(f"""
    SELECT count(*) FILTER (WHERE stage <> 'fetched'), coalesce(sum(greatest(size, {_LEAST_WEIGHT})), 0) FROM visits v
    WHERE :for_all OR (SELECT {IN_POOL} FROM hosts h WHERE h.id = v.host_id)
""")
_URLS = """
    SELECT l.host, f.url_id, f.lost, f.rank
    FROM json_to_recordset(:lanes) AS l(host bigint, batch int, kind text, size int) CROSS JOIN LATERAL (
        SELECT url_id, lost, rank, position, due_at FROM frontier f
        WHERE (f.host_id, f.batch_id, f.kind) = (l.host, l.batch, l.kind) AND f.due_at <= now()
          AND (SELECT visit FROM claims WHERE url_id = f.url_id) IS NULL
        ORDER BY {order} LIMIT l.size + 1
    ) f WHERE {condition} ORDER BY {order}
"""
_BEST_URLS = text(_URLS.format(order="rank, position", condition="true"))
_STARVED_URLS = text(_URLS.format(order="position", condition="due_at < now() - make_interval(secs => :max_wait)"))
_OPEN_VISITS = text("""
    WITH planned AS (
        SELECT * FROM json_to_recordset(:visits)
            AS v(token uuid, host bigint, batch int, kind text, urls uuid[], best float8)
    ), opened AS (
        INSERT INTO visits (token, host_id, batch_id, kind, size, rank, expires_at)
        SELECT token, host, batch, kind, cardinality(urls), best, now() + make_interval(secs => :lease) FROM planned
    ), claimed AS (
        INSERT INTO claims SELECT unnest(urls), token FROM planned ON CONFLICT DO NOTHING
    )
    UPDATE hosts SET lease = token FROM planned WHERE id = host
""")
# A lane with a backlog goes to the back of the line. Any other sleeps until its next URL is due, or until a visit's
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
    FROM json_to_recordset(:lanes) AS r(host bigint, batch int, kind text, next float8, size int)
    WHERE (l.host_id, l.batch_id, l.kind) = (r.host, r.batch, r.kind)
""")


def lease_visits(
    connection: Connection,
    settings: Settings,
    batches: Sequence[int] | None,
    pool: Pool,
    round_number: int,
) -> Round:
    """One round. Counting the visits under way, the pool gets no more than it can take."""
    connection.execute(_TAKE_TURN, {"lock": ROUND_LOCK})
    fetching, held = connection.execute(_LOAD, pool.choice | {"for_all": pool.served == []}).one()
    limit = min(pool.visits - fetching, _LANES_A_ROUND)
    # A visit costs as much as some twenty pages, so it is better to wait for room than to send a part of one.
    if limit <= 0 or (held and held + settings.visit_pages > pool.pages):
        return Round([], fetching)
    limit = min(limit, pool.pages - held)
    ready = ready_lanes(connection, settings, batches, pool, limit, round_number)
    plans = _plan(ready, settings, pool.pages - held, limit)
    if not plans:
        return Round([], fetching)

    best = _urls(connection, _BEST_URLS, plans, settings)
    starved = _urls(connection, _STARVED_URLS, plans, settings) if is_fair_round(round_number) else {}
    leases, visits = [], []
    for plan in plans:
        rows = best[plan["host"]] if plan["size"] else []
        within = [row for row in rows if plan["horizon"] is None or row.rank <= plan["horizon"]]
        taken = _travel_together((starved.get(plan["host"]) or within)[: plan["size"]])
        urls = {row.url_id: row.rank for row in taken}
        plan["next"] = next((row.rank for row in rows if row.url_id not in urls), None)
        if urls:
            token = uuid.uuid4().hex
            visits.append(plan | {"token": token, "urls": list(urls), "best": min(urls.values())})
            leases.append(Lease(token, plan["name"], len(urls), plan["next"] is not None, plan["queue"]))
    if visits:
        connection.execute(_OPEN_VISITS, {"visits": as_json(visits), "lease": settings.lease_seconds})
    connection.execute(_RESCHEDULE, {"lanes": as_json(plans)})
    return Round(leases, fetching)


def _urls(
    connection: Connection, query: TextClause, plans: list[dict[str, Any]], settings: Settings
) -> dict[int, list[Row[Any]]]:
    by_host = defaultdict(list)
    for row in connection.execute(query, {"lanes": as_json(plans), "max_wait": settings.max_wait}):
        by_host[row.host].append(row)
    return by_host


def _plan(ready: Sequence[Row[Any]], settings: Settings, room: int, most: int) -> list[dict[str, Any]]:
    """How many URLs to take from each lane, one lane a host. A lane that may have none goes to sleep."""
    plans: dict[int, dict[str, Any]] = {}
    spent: Counter[tuple[int, int | None]] = Counter()  # by batch, and by batch and domain
    for lane in ready:
        size = _visit_size(lane, settings)
        if (size > room and plans) or len(plans) == most:
            break
        size = min(size, room)
        batch, domain = (lane.batch_id, None), (lane.batch_id, lane.domain_id)
        if lane.batch_room is not None:
            size = min(size, int(lane.batch_room) - spent[batch])
        if size <= 0 or lane.host_id in plans:
            continue
        if lane.host_room is not None:
            size = max(0, min(size, int(lane.host_room)))
        if lane.domain_room is not None:
            size = max(0, min(size, int(lane.domain_room) - spent[domain]))
        room -= size
        if lane.kind == "page":
            spent.update({batch: size, domain: size})
        key = {"host": lane.host_id, "batch": lane.batch_id, "kind": lane.kind}
        plans[lane.host_id] = key | {"name": lane.name, "size": size, "horizon": lane.horizon, "queue": lane.queue}
    return list(plans.values())


def _visit_size(lane: Row[Any], settings: Settings) -> int:
    size: int = min(settings.visit_pages, lane.steered_size or max(_FIRST_VISIT_PAGES, _GROWTH * lane.used))
    # A lane that sends no requests is walking pages that another batch fetched, and the gap does not slow that.
    if lane.gap and lane.in_use:
        size = min(size, 1 + int(settings.visit_seconds / lane.gap))
    return size


def _travel_together(rows: list[Row[Any]]) -> list[Row[Any]]:
    if rows and rows[0].lost >= SINGLY_AFTER:
        return rows[:1]
    return [row for row in rows if row.lost < SINGLY_AFTER]
