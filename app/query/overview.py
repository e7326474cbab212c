"""Lists of a corpus's batches and hosts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.core.events import OPTION_OF, Webhook
from longline.core.settings.batch_settings import masked
from longline.core.settings.model import Settings
from longline.query.document_filters import on_host
from longline.query.progress import Progress, batch_progress, progress_by_batch
from longline.state import events, runs
from longline.state.batch_activity import NEXT_RECRAWL
from longline.state.batches import IS_RUNNING, batch_filter, receivers_of, settings_of
from longline.state.db.engine import stream
from longline.state.events import Undelivered
from longline.state.host_gaps import HAS_ROOM, HOST_GAP, HOST_HELD_UNTIL, gap_parameters
from longline.state.hosts import HOST_TROUBLE, WHEN_HELD_BACK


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


_BATCHES = text(f"""
    SELECT id, name, cancelled, created_at, scope, include, exclude, max_pages, max_pages_per_host, max_depth, priority,
           topic, recrawl, paused, CASE WHEN {IS_RUNNING} THEN {NEXT_RECRAWL} END AS next_run_at
    FROM batches b WHERE expires_at IS NULL AND (:all OR id = ANY(:batches)) ORDER BY id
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


def list_batches(
    connection: Connection, progress: dict[int, Progress] | None = None, chosen: Sequence[int] | None = None
) -> list[dict[str, Any]]:
    """Each batch's name, state, options, progress and last run."""
    rows, latest = connection.execute(_BATCHES, batch_filter(chosen)).all(), runs.latest(connection)
    progress = progress or progress_by_batch(connection)
    batches = []
    for row in (row for row in rows if row.id in progress):
        options = row._asdict()
        own, cancelled, last = progress[options.pop("id")], options.pop("cancelled"), latest.get(row.id)
        state = "cancelled" if cancelled else "paused" if row.paused else "done" if own.done else "unfinished"
        batches.append(
            {"name": row.name, "state": state, **options, "progress": asdict(own), "last_run": last and asdict(last)}
        )
    return batches


def describe_batch(connection: Connection, batch: int) -> dict[str, Any]:
    """As `list_batches`, with its settings, receivers and runs. No secret is shown."""
    listed = next(iter(list_batches(connection, {batch: batch_progress(connection, batch)}, [batch])), None)
    if listed is None:
        raise LonglineError("this batch has been deleted")
    receivers = {OPTION_OF[kind]: repr(one) for kind, one in receivers_of(connection, batch).items()}
    waiting = events.undelivered(connection, [batch]).get(batch, Undelivered(0, None))
    return listed | {
        "settings": masked(settings_of(connection, [batch])[batch].values),
        **dict.fromkeys(OPTION_OF.values()) | receivers,
        "events_waiting": waiting.events,
        "events_trouble": waiting.trouble,
        "runs": list(map(asdict, runs.of_batch(connection, batch))),
    }


def webhook_secret(connection: Connection, batch: int) -> str | None:
    return next((one.secret for one in receivers_of(connection, batch).values() if isinstance(one, Webhook)), None)


def list_hosts(
    engine: Engine, settings: Settings, batches: list[int] | None = None, paused: bool = False
) -> Iterator[HostSummary]:
    """The longest queue first. `paused` keeps only the hosts whose URLs wait for a pause to end."""
    choice = batch_filter(batches) | gap_parameters(settings) | {"paused": paused}
    return (HostSummary(*tuple(row)) for row in stream(engine, _HOSTS, choice))
