"""Hands out visits: leases ready hosts and their best URLs, within every limit."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.db.engine import as_json
from longline.frontier.lanes import HOST_READY_AT, batch_filter
from longline.settings.model import Settings

SINGLY_AFTER = 2  # lost visits, after which a URL travels alone
_FIRST_VISIT_PAGES = 8  # visits start small, so that what the first pages show can steer the rest
_GROWTH = 2  # a visit may take this many times the pages that its lane has had
_OPEN_VISITS_A_LANE = 2  # one being fetched while the last is stored
_LANES_A_ROUND = 200
_ROUND_LOCK = 0x4C4C_0002


@dataclass(frozen=True, slots=True)
class Lease:
    token: str
    host: str
    pages: int
    backlog: bool


# Rounds take turns, so that two dispatchers cannot both spend the same pages of a limit.
_TAKE_TURN = text("SELECT pg_advisory_xact_lock(:lock)")
_LOAD = text("SELECT count(*) FILTER (WHERE stage <> 'fetched'), coalesce(sum(size), 0) FROM visits")
# The lanes that have waited longest, of the most urgent batches, with what is left of their limits.
_READY_LANES = text(f"""
    WITH open AS (
        SELECT host_id, batch_id, kind, count(*) AS visits, sum(size) AS pages FROM visits GROUP BY 1, 2, 3
    ), active AS (
        SELECT b.id, b.priority, k.kind, CASE WHEN k.kind = 'page' THEN b.max_pages_per_host END AS per_host,
               CASE WHEN k.kind = 'page' THEN b.max_pages - b.used
                    - coalesce((SELECT sum(pages) FROM open WHERE batch_id = b.id AND kind = 'page'), 0) END AS room
        FROM batches b, unnest(ARRAY['page', 'walk', 'recrawl']) AS k(kind)
        WHERE NOT b.cancelled AND (:all OR b.id = ANY(:batches))
    )
    SELECT l.*, b.id AS batch_id, b.kind, b.room AS batch_room, b.per_host - l.used - coalesce(o.pages, 0) AS host_room
    FROM active b CROSS JOIN LATERAL (
        SELECT l.host_id, l.used, l.ready_at, h.name, greatest(h.crawl_delay, :delay) AS gap,
               h.last_request_at > now() - make_interval(secs => greatest(h.crawl_delay, :delay) + 5) AS in_use
        FROM lanes l JOIN hosts h ON h.id = l.host_id
        WHERE l.batch_id = b.id AND l.kind = b.kind AND l.ready_at <= now() AND h.lease IS NULL
          AND coalesce(greatest({HOST_READY_AT}, h.wanted_until), now()) <= now()
          AND l.host_id NOT IN (
              SELECT host_id FROM open WHERE batch_id = b.id AND kind = b.kind AND visits >= {_OPEN_VISITS_A_LANE})
        ORDER BY l.ready_at LIMIT :limit FOR NO KEY UPDATE OF l, h SKIP LOCKED
    ) l LEFT JOIN open o ON (o.host_id, o.batch_id, o.kind) = (l.host_id, b.id, b.kind)
    WHERE coalesce(b.room, 1) > 0 ORDER BY b.priority DESC, l.ready_at LIMIT :limit
""")
_BEST_URLS = text("""
    SELECT l.host, f.url_id, f.lost
    FROM json_to_recordset(:lanes) AS l(host bigint, batch int, kind text, size int) CROSS JOIN LATERAL (
        SELECT url_id, lost, rank, position FROM frontier f
        WHERE (f.host_id, f.batch_id, f.kind) = (l.host, l.batch, l.kind) AND f.due_at <= now()
          AND (SELECT visit FROM claims WHERE url_id = f.url_id) IS NULL
        ORDER BY rank, position LIMIT l.size
    ) f ORDER BY f.rank, f.position
""")
_OPEN_VISITS = text("""
    WITH planned AS (
        SELECT * FROM json_to_recordset(:visits) AS v(token uuid, host bigint, batch int, kind text, urls uuid[])
    ), opened AS (
        INSERT INTO visits (token, host_id, batch_id, kind, size, expires_at)
        SELECT token, host, batch, kind, cardinality(urls), now() + make_interval(secs => :lease) FROM planned
    ), claimed AS (
        INSERT INTO claims SELECT unnest(urls), token FROM planned ON CONFLICT DO NOTHING
    )
    UPDATE hosts SET lease = token FROM planned WHERE id = host
""")
# A lane with a backlog goes to the back of the line. Any other sleeps until its next URL is due, or until a visit's
# end or a new link wakes it; one that waits for another batch's visit looks again shortly.
_RESCHEDULE = text("""
    UPDATE lanes l SET ready_at = CASE WHEN r.backlog THEN now() WHEN r.open THEN (
        SELECT min(greatest(f.due_at, now() + interval '0.2 seconds')) FROM frontier f
        WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind) AND l.batch_id IS DISTINCT FROM (
            SELECT v.batch_id FROM claims c JOIN visits v ON v.token = c.visit WHERE c.url_id = f.url_id)
    ) END
    FROM json_to_recordset(:lanes) AS r(host bigint, batch int, kind text, backlog bool, open bool)
    WHERE (l.host_id, l.batch_id, l.kind) = (r.host, r.batch, r.kind)
""")


def lease_visits(
    connection: Connection, settings: Settings, batches: Sequence[int] | None, max_visits: int, max_pages: int
) -> list[Lease]:
    """One round. Counting those under way, at most `max_visits` are being fetched and `max_pages` are held."""
    connection.execute(_TAKE_TURN, {"lock": _ROUND_LOCK})
    fetching, held = connection.execute(_LOAD).one()
    limit = min(max_visits - fetching, _LANES_A_ROUND)
    # A visit costs as much as some twenty pages, so it is better to wait for room than to send a part of one.
    if limit <= 0 or (held and held + settings.visit_pages > max_pages):
        return []
    limit = min(limit, max_pages - held)
    ready = connection.execute(_READY_LANES, batch_filter(batches) | {"delay": settings.delay, "limit": limit}).all()
    plans = _plan(ready, settings, max_pages - held)
    if not plans:
        return []

    picked: dict[int, list[Row[Any]]] = defaultdict(list)
    for row in connection.execute(_BEST_URLS, {"lanes": as_json(plans)}):
        picked[row.host].append(row)
    leases, visits = [], []
    for plan in plans:
        rows = picked[plan["host"]]
        urls = _travel_together(rows)
        plan["backlog"] = bool(rows) and (len(rows) == plan["size"] or len(urls) < len(rows))
        if urls:
            token = uuid.uuid4().hex
            visits.append(plan | {"token": token, "urls": urls})
            leases.append(Lease(token, plan["name"], len(urls), plan["backlog"]))
    if visits:
        connection.execute(_OPEN_VISITS, {"visits": as_json(visits), "lease": settings.lease_seconds})
    connection.execute(_RESCHEDULE, {"lanes": as_json(plans)})
    return leases


def _plan(ready: Sequence[Row[Any]], settings: Settings, room: int) -> list[dict[str, Any]]:
    """How many URLs to take from each lane, one lane a host."""
    plans: dict[int, dict[str, Any]] = {}
    spent: Counter[int] = Counter()
    for lane in ready:
        size = _visit_size(lane, settings)
        if size > room and plans:
            break
        size = min(size, room)
        if lane.batch_room is not None:
            size = min(size, int(lane.batch_room) - spent[lane.batch_id])
        if size <= 0 or lane.host_id in plans:
            continue
        if lane.host_room is not None:
            size = max(0, min(size, int(lane.host_room)))
        room -= size
        spent[lane.batch_id] += size if lane.kind == "page" else 0
        key = {"host": lane.host_id, "batch": lane.batch_id, "kind": lane.kind}
        plans[lane.host_id] = key | {"name": lane.name, "size": size, "open": size > 0}
    return list(plans.values())


def _visit_size(lane: Row[Any], settings: Settings) -> int:
    size: int = min(settings.visit_pages, max(_FIRST_VISIT_PAGES, _GROWTH * lane.used))
    # A lane that sends no requests is walking pages that another batch fetched, and the gap does not slow that.
    if lane.gap and lane.in_use:
        size = min(size, 1 + int(settings.visit_seconds / lane.gap))
    return size


def _travel_together(rows: list[Row[Any]]) -> list[str]:
    if rows and rows[0].lost >= SINGLY_AFTER:
        return [rows[0].url_id]
    return [row.url_id for row in rows if row.lost < SINGLY_AFTER]
