"""Which host queues may be served now, the best first, and what is left of their limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, TextClause, text

from longline.core.settings.model import Settings
from longline.core.states import Work
from longline.state.batch_steps import BELOW_MAX_PAGES, PAGES_USED
from longline.state.batches import IS_RUNNING, batch_filter
from longline.state.frontier_rank import TOPIC_POINTS
from longline.state.host_gaps import AWAITED_HOSTS, HOST_GAP, HOST_IS_SPENT, HOST_READY_AT, gap_parameters

# A focused crawl always takes links that score this much. Lesser ones wait while clearly better ones are about, even
# if their own host is idle: else every host would be crawled at full pace, whatever its links scored.
_SURE_TOPIC = 0.5
_TOPIC_BAND = 0.1
# A host's time cannot be made up for. Without this, those whose pages score a little less are left to the end, and the
# crawl then waits for their gaps.
_PATIENT_SECONDS, _POINTS_A_SECOND, _MOST_WAITING_POINTS = 5, 0.1, 2
# Whether a host, as `h`, belongs to the `Pool` in the parameters.
IN_POOL = """CASE WHEN h.queue IS NULL THEN CAST(:queue AS text) IS NULL
                  ELSE coalesce(h.queue = :queue, h.queue <> ALL(CAST(:served AS text[]))) END"""


@dataclass(frozen=True)
class Pool:
    """Fetch workers that serve the same hosts, and what they can take."""

    visits: int  # being fetched at once
    pages: int  # leased and not yet stored
    queue: str | None = None  # the hosts pinned to this queue, or else those that are not pinned
    served: list[str] | None = None  # if given, also the hosts of every queue but these

    @property
    def choice(self) -> dict[str, object]:
        return {"queue": self.queue, "served": self.served}


class ReadyQueue(NamedTuple):
    host_id: int
    used: int  # pages, so far
    ready_at: datetime
    rank: float | None
    name: str
    domain_id: int
    queue: str | None  # the Celery queue to which its host is pinned
    gap: float
    sends_requests: bool | None  # its host was asked about when it joined the line, or since
    batch_id: int
    batch_name: str
    kind: Work
    priority: int  # its batch's
    waited: float  # seconds
    steered_size: int | None  # the most URLs a visit, where what one finds must steer the next
    horizon: float | None  # the worst rank that a focused crawl takes for now
    batch_room: int | None  # these are the pages left of each limit
    host_room: int | None
    domain_room: int | None


_HORIZON = f"""greatest({-_SURE_TOPIC * TOPIC_POINTS}, {_TOPIC_BAND * TOPIC_POINTS} + least(
    (SELECT min(rank) FROM visits WHERE batch_id = b.id AND kind = 'page'),
    (SELECT l.rank FROM lanes l JOIN hosts h ON h.id = l.host_id
     WHERE l.batch_id = b.id AND l.kind = 'page' AND l.soon AND l.rank IS NOT NULL AND NOT h.paused
       AND coalesce({HOST_READY_AT}, now()) < now() + interval '1 minute' ORDER BY l.rank LIMIT 1),
    'Infinity'))"""


def _ready(condition: str, queue_order: str, order: str) -> TextClause:
    # A queue has one visit being fetched while the last is stored, unless what that one found must steer the next.
    # `awake` skips along an index, so a batch whose queues all sleep costs nothing.
    return text(f"""
        WITH RECURSIVE open AS (
            SELECT v.host_id, h.domain_id, batch_id, kind, count(*) AS visits, sum(size) AS pages
            FROM visits v JOIN hosts h ON h.id = v.host_id GROUP BY 1, 2, 3, 4
        ), by_domain AS (
            SELECT jsonb_object_agg(batch_id || ' ' || domain_id, pages) AS pages FROM (
                SELECT batch_id, domain_id, sum(pages) AS pages FROM open WHERE kind = 'page' GROUP BY 1, 2) sums
        ), awake AS (
            (SELECT batch_id, kind, ready_at FROM lanes WHERE ready_at IS NOT NULL ORDER BY 1, 2, 3 LIMIT 1)
            UNION ALL SELECT next.* FROM awake a, LATERAL (
                SELECT batch_id, kind, ready_at FROM lanes
                WHERE ready_at IS NOT NULL AND (batch_id, kind, ready_at) > (a.batch_id, a.kind, 'infinity')
                ORDER BY 1, 2, 3 LIMIT 1) next
        ), active AS MATERIALIZED (
            SELECT b.id, b.name, b.expires_at, b.priority, b.max_pages_per_host, k.kind,
                   first AND b.scope = 'any' AND :budgets AS budgeted,
                   CASE WHEN NOT first THEN NULL WHEN b.strategy = 'depth-first' THEN 1
                        WHEN b.topic IS NOT NULL THEN 8 END AS steered_size,
                   CASE WHEN first AND b.topic IS NOT NULL AND b.strategy = 'best-first' THEN {_HORIZON} END AS horizon,
                   CASE WHEN first THEN b.max_pages_per_host END AS per_host,
                   CASE WHEN first THEN b.max_pages - {PAGES_USED}
                        - coalesce((SELECT sum(pages) FROM open WHERE batch_id = b.id AND kind = 'page'), 0) END AS room
            FROM awake k, LATERAL (SELECT * FROM batches WHERE id = k.batch_id OFFSET 0) b,
                 LATERAL (SELECT k.kind = 'page' AS first) f
            WHERE {IS_RUNNING} AND (:all OR k.batch_id = ANY(:batches)) AND k.kind = ANY(CAST(:kinds AS text[]))
              AND k.ready_at <= now() AND (k.kind NOT IN ('page', 'listing') OR {BELOW_MAX_PAGES})
        )
        SELECT l.*, b.id AS batch_id, b.name AS batch_name, b.kind, b.priority,
               date_part('epoch', now() - l.ready_at) AS waited,
               b.steered_size, b.horizon, b.room AS batch_room,
               CASE WHEN b.kind = 'listing' AND {HOST_IS_SPENT} THEN 0
                    ELSE b.per_host - l.used - coalesce(o.pages, 0) END AS host_room,
               CASE WHEN b.budgeted THEN (
                   SELECT CASE WHEN NOT coalesce(bool_or(seed), false) THEN coalesce(sum(budget - used), 0) END
                   FROM domains WHERE batch_id = b.id AND id = l.domain_id
               ) - coalesce(CAST((SELECT pages FROM by_domain) ->> (b.id || ' ' || l.domain_id) AS bigint), 0)
               END AS domain_room
        FROM active b CROSS JOIN LATERAL (
            SELECT l.host_id, l.used, l.ready_at, l.rank, h.name, h.domain_id, h.queue, {HOST_GAP} AS gap,
                   h.last_request_at > l.ready_at - make_interval(secs => {HOST_GAP} + 5) AS sends_requests
            FROM lanes l JOIN hosts h ON h.id = l.host_id
            WHERE l.batch_id = b.id AND l.kind = b.kind AND l.ready_at <= now() AND h.lease IS NULL AND {condition}
              AND NOT h.paused AND {IN_POOL} AND (b.expires_at IS NOT NULL OR l.host_id <> ALL({AWAITED_HOSTS}))
              AND coalesce(greatest({HOST_READY_AT}, h.wanted_until), now()) <= now()
              AND l.host_id NOT IN (SELECT host_id FROM open WHERE batch_id = b.id AND kind = b.kind
                                    AND visits >= CASE WHEN b.steered_size IS NULL THEN 2 ELSE 1 END)
            ORDER BY {queue_order} LIMIT :limit FOR NO KEY UPDATE OF l, h SKIP LOCKED
        ) l LEFT JOIN open o ON (o.host_id, o.batch_id, o.kind) = (l.host_id, b.id, b.kind)
        WHERE coalesce(b.room, 1) > 0 ORDER BY {order} LIMIT :limit
    """)


_WITHIN_HORIZON = "l.soon AND coalesce(l.rank <= b.horizon, true)"
_IN_TURN = "b.priority DESC, array_position(CAST(:kinds AS text[]), b.kind), l.rank, l.ready_at"
_BEST = _ready(_WITHIN_HORIZON, "l.rank, l.ready_at", _IN_TURN)
_WAITING = _ready(f"l.ready_at < now() - interval '{_PATIENT_SECONDS} s' AND b.horizon IS NULL", "l.ready_at", _IN_TURN)
_STARVED = _ready("l.ready_at < now() - make_interval(secs => :max_wait)", "l.ready_at", "l.ready_at")


def lock_ready(
    connection: Connection,
    settings: Settings,
    batches: Sequence[int] | None,
    pool: Pool,
    limit: int,
    kinds: Sequence[Work],
    starved_first: bool,
) -> list[ReadyQueue]:
    """Locks the queues and their hosts. Within a batch's priority, the `kinds` go in the order given."""
    choice = batch_filter(batches) | {"limit": limit, "kinds": list(kinds), "budgets": settings.trust_budgets}
    choice |= gap_parameters(settings) | {"max_wait": settings.max_wait} | pool.choice

    def lock(query: TextClause) -> list[ReadyQueue]:
        return [ReadyQueue(*row)._replace(kind=Work(row.kind)) for row in connection.execute(query, choice)]

    def place(queue: ReadyQueue) -> tuple[int, int, float]:
        points = min(max(queue.waited - _PATIENT_SECONDS, 0) * _POINTS_A_SECOND, _MOST_WAITING_POINTS)
        return -queue.priority, kinds.index(queue.kind), math.inf if queue.rank is None else queue.rank - points

    starved, best = lock(_STARVED) if starved_first else [], lock(_BEST)
    return starved + sorted(best + (lock(_WAITING) if len(best) == limit else []), key=place)
