"""What the hosts that have work are doing. Beyond a few thousand of them, a random sample stands for all."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from longline.core.settings.model import Settings
from longline.state.batch_steps import BELOW_MAX_PAGES
from longline.state.batches import IS_RUNNING
from longline.state.host_gaps import CHOSEN_GAP, HAS_ROOM, HOST_GAP, HOST_READY_AT, gap_parameters
from longline.state.hosts import HOST_TROUBLE, WHEN_HELD_BACK
from longline.state.throughput import RATE_SECONDS

HOST_STATES = ("fetching", "gap", "ready", "later", "backing_off", "parked", "paused")
ACTIVE = HOST_STATES[:3]
MOST_COUNTED = 10_000  # of a host's URLs
_SAMPLE_QUEUES = 2000
_COUNTED_BYTES = 4_000_000
_BUSIEST = 5
_TROUBLED = 10

_AWAKE = f"""
    JOIN batches b ON b.id = l.batch_id WHERE l.ready_at IS NOT NULL AND {IS_RUNNING}
      AND (l.kind NOT IN ('page', 'listing') OR {BELOW_MAX_PAGES})
"""
_PART = f"least(1, {_COUNTED_BYTES}.0 / (pg_relation_size('lanes') + 1))"
# This only sets the size of the sample, so a part of a large table tells enough.
_COUNT = text(f"""
    SELECT count(*) FILTER (WHERE soon) / {_PART}, count(*) FILTER (WHERE NOT soon) / {_PART}
    FROM lanes l TABLESAMPLE SYSTEM (100 * {_PART}) REPEATABLE (0) {_AWAKE}
""")
# Hosts' ids are hashes, so a range of them is a random sample. Queues that are due soon are sampled apart from the
# rest, or a crowd of parked hosts would hide the few that are at work.
_QUEUES = f"""
    SELECT l.host_id, l.ready_at, CAST(:{{0}}_weight AS float8) AS weight FROM lanes l {_AWAKE}
      AND {{1}} AND l.host_id <= :{{0}}_last AND {HAS_ROOM} AND (
        SELECT true FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind) LIMIT 1)
"""
_SAMPLE = text(f"""
    SELECT h.id, h.name, h.queue, weight, {HOST_GAP} AS gap, h.crawl_delay > {CHOSEN_GAP} AS asked,
           h.failures, {HOST_TROUBLE} AS trouble, at,
           CASE WHEN h.paused THEN 'paused' WHEN h.lease IS NOT NULL THEN 'fetching'
                {WHEN_HELD_BACK}
                WHEN ready_at > now() + interval '1 second' THEN 'later' WHEN at > now() THEN 'gap' ELSE 'ready'
           END AS state
    FROM (
        SELECT host_id, min(ready_at) AS ready_at, min(weight) AS weight FROM (
            {_QUEUES.format("soon", "l.soon")} UNION ALL {_QUEUES.format("later", "NOT l.soon")}
            UNION ALL SELECT host_id, now(), CAST(:soon_weight AS float8) FROM visits
            WHERE stage <> 'fetched' AND host_id <= :soon_last
        ) queues GROUP BY 1
    ) sampled, LATERAL (SELECT * FROM hosts WHERE id = host_id OFFSET 0) h,
    LATERAL (SELECT greatest(ready_at, {HOST_READY_AT}) AS at) next
""")
_BUSIEST_HOSTS = text(f"""
    SELECT h.id, h.name, requests, {HOST_GAP} AS gap FROM (
        SELECT host_id, sum(requests) AS requests FROM (
            SELECT host_id, requests FROM request_log WHERE ended_at > now() - interval '{RATE_SECONDS} s' OFFSET 0
        ) recent GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_BUSIEST}
    ) top JOIN hosts h ON h.id = host_id ORDER BY requests DESC, h.name
""")
_QUEUED = text(f"""
    SELECT host, (SELECT count(*) FROM (
        SELECT FROM lanes l JOIN batches b ON b.id = l.batch_id, LATERAL (
            SELECT FROM frontier f WHERE (f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind) OFFSET 0) f
        WHERE l.host_id = host AND {HAS_ROOM} LIMIT {MOST_COUNTED}) urls)
    FROM unnest(CAST(:hosts AS bigint[])) AS host
""")


@dataclass(frozen=True)
class BusyHost:
    host: str
    requests_per_second: float
    gap: float
    queued: int


@dataclass(frozen=True)
class TroubledHost:
    host: str
    state: str
    failures: int  # in a row
    trouble: str
    until: datetime | None
    queued: int


@dataclass(frozen=True, kw_only=True)
class Hosts:
    states: dict[str, int]
    estimated: bool = False
    pins: dict[str | None, int] = field(default_factory=dict)  # the active hosts, by the queue that they are pinned to
    ceiling: float = 0.0  # the most requests a second that the active hosts' gaps allow
    usual_gap: float = 0.0
    asking: int = 0  # active hosts whose gap is their Crawl-delay
    slowest_asker: tuple[str, float] | None = None
    next_at: dict[str, datetime] = field(default_factory=dict)  # by state, when the first host may be asked
    busiest: list[BusyHost] = field(default_factory=list)
    troubled: list[TroubledHost] = field(default_factory=list)

    @property
    def active(self) -> int:
        return sum(self.states[state] for state in ACTIVE)


def read_hosts(connection: Connection, settings: Settings, rate_seconds: float) -> Hosts:
    soon, later = (max(1.0, float(count) / _SAMPLE_QUEUES) for count in connection.execute(_COUNT).one()[:])
    ranges = {"soon_weight": soon, "soon_last": _last_id(soon), "later_weight": later, "later_last": _last_id(later)}
    rows = connection.execute(_SAMPLE, ranges | gap_parameters(settings)).all()
    active = [row for row in rows if row.state in ACTIVE]
    askers = [row for row in active if row.asked]
    busiest = connection.execute(_BUSIEST_HOSTS, gap_parameters(settings)).all()
    troubled = heapq.nlargest(_TROUBLED, (row for row in rows if row.trouble), lambda row: (row.failures, row.name))
    shown = [row.id for row in (*busiest, *troubled)]
    queued: dict[int, int] = dict(connection.execute(_QUEUED, {"hosts": shown}).all())
    return Hosts(
        states=dict.fromkeys(HOST_STATES, 0) | _weighed(rows, "state"),
        estimated=max(soon, later) > 1,
        pins=_weighed(active, "queue"),
        ceiling=sum(row.weight / row.gap if row.gap else math.inf for row in active),
        usual_gap=Counter(row.gap for row in active).most_common(1)[0][0] if active else settings.delay,
        asking=round(sum(row.weight for row in askers)),
        slowest_asker=max(((row.name, row.gap) for row in askers), key=lambda asker: asker[1], default=None),
        next_at={row.state: row.at for row in sorted(rows, key=lambda row: row.at, reverse=True)},
        busiest=[BusyHost(row.name, round(row.requests / rate_seconds, 3), row.gap, queued[row.id]) for row in busiest],
        troubled=[_troubled(row, queued[row.id]) for row in troubled],
    )


def _last_id(weight: float) -> int:
    """One host in `weight` has an id up to this."""
    return int(2**64 / weight) - 2**63 - 1


def _weighed(rows: Sequence[Any], column: str) -> dict[Any, int]:
    sums: dict[Any, float] = {}
    for row in rows:
        sums[getattr(row, column)] = sums.get(getattr(row, column), 0) + row.weight
    return {key: round(weight) for key, weight in sums.items()}


def _troubled(row: Any, queued: int) -> TroubledHost:
    until = row.at if row.state in ("later", "backing_off", "parked") else None
    return TroubledHost(row.name, row.state, row.failures, row.trouble, until, queued)
