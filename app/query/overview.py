"""Lists of a corpus's batches and hosts."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.query.document_filters import on_host
from longline.query.progress import Progress, progress_by_batch
from longline.state.batches import batch_filter
from longline.state.db.engine import stream
from longline.state.host_queues import HAS_ROOM
from longline.state.hosts import HOST_GAP, HOST_HELD_UNTIL, HOST_TROUBLE, WHEN_HELD_BACK


@dataclass(frozen=True)
class HostSummary:
    host: str
    state: str  # fetching, backing_off, parked, waiting or idle
    queued: int
    pages: int
    gap: float
    paused_until: datetime | None
    trouble: str | None
    mirror_of: str | None


_BATCHES = text("""
    SELECT id, name, cancelled, created_at, scope, include, exclude, max_pages, max_pages_per_host, max_depth, priority,
           topic, recrawl
    FROM batches ORDER BY id
""")
_HOSTS = text(f"""
    SELECT h.name,
           CASE WHEN h.lease IS NOT NULL THEN 'fetching' {WHEN_HELD_BACK}
                WHEN backlog.urls > 0 THEN 'waiting' ELSE 'idle' END,
           backlog.urls, (SELECT count(*) FROM pages WHERE {on_host("url_id", "h.id")}) AS pages,
           {HOST_GAP}, CASE WHEN {HOST_HELD_UNTIL} > now() THEN {HOST_HELD_UNTIL} END,
           nullif({HOST_TROUBLE}, ''),
           (SELECT origin FROM mirrors WHERE host_id = h.id AND marked)
    FROM hosts h, LATERAL (
        SELECT count(*) AS urls
        FROM lanes l JOIN batches b ON b.id = l.batch_id JOIN frontier USING (host_id, batch_id, kind)
        WHERE l.host_id = h.id AND {HAS_ROOM}
    ) backlog
    WHERE EXISTS (SELECT FROM lanes WHERE host_id = h.id AND (:all OR batch_id = ANY(:batches)))
      AND (NOT :paused OR ({HOST_HELD_UNTIL} > now() AND backlog.urls > 0))
    ORDER BY backlog.urls DESC, pages DESC, h.name
""")


def list_batches(connection: Connection, progress: dict[int, Progress] | None = None) -> list[dict[str, Any]]:
    """Each batch's name, state, options and progress."""
    rows = connection.execute(_BATCHES).all()
    progress = progress or progress_by_batch(connection)
    batches = []
    for row in rows:
        options = row._asdict()
        own, cancelled = progress[options.pop("id")], options.pop("cancelled")
        state = "cancelled" if cancelled else "done" if own.done else "unfinished"
        batches.append({"name": row.name, "state": state, **options, "progress": asdict(own)})
    return batches


def list_hosts(
    engine: Engine, delay: float, batches: list[int] | None = None, paused: bool = False
) -> Iterator[HostSummary]:
    """The longest queue first. `paused` keeps only the hosts whose URLs wait for a pause to end."""
    choice = batch_filter(batches) | {"delay": delay, "paused": paused}
    return (HostSummary(*tuple(row)) for row in stream(engine, _HOSTS, choice))
