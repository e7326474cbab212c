"""A corpus's batches, with their options and progress."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, text

from longline.core.errors import NotFound
from longline.core.events import OPTION_OF, Webhook
from longline.core.settings.batch_settings import masked
from longline.query.progress import Progress, batch_progress, progress_by_batch
from longline.query.requisite_status import count_requisites
from longline.state import events, runs
from longline.state.batch_activity import NEXT_RECRAWL
from longline.state.batches import IS_RUNNING, batch_filter, receivers_of, settings_of
from longline.state.events import Undelivered

_BATCHES = text(f"""
    SELECT id, name, cancelled, created_at, scope, include, exclude, max_pages, max_pages_per_host, max_depth, priority,
           topic, recrawl, paused, CASE WHEN {IS_RUNNING} THEN {NEXT_RECRAWL} END AS next_run_at
    FROM batches b WHERE expires_at IS NULL AND (:all OR id = ANY(:batches)) ORDER BY id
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


def describe_batch(connection: Connection, batch: int, *, quickly: bool = False) -> dict[str, Any]:
    """As `list_batches`, with its settings, receivers, runs and, unless `quickly`, requisites. No secret is shown."""
    listed = next(
        iter(list_batches(connection, {batch: batch_progress(connection, batch, quickly=quickly)}, [batch])), None
    )
    if listed is None:
        raise NotFound("this batch has been deleted")
    receivers = {OPTION_OF[kind]: repr(one) for kind, one in receivers_of(connection, batch).items()}
    waiting = events.undelivered(connection, [batch]).get(batch, Undelivered(0, None))
    return listed | {
        "settings": masked(settings_of(connection, [batch])[batch].values),
        **dict.fromkeys(OPTION_OF.values()) | receivers,
        "events_waiting": waiting.events,
        "events_trouble": waiting.trouble,
        "runs": list(map(asdict, runs.of_batch(connection, batch))),
        **({} if quickly else {"requisites": count_requisites(connection, batch)}),
    }


def webhook_secret(connection: Connection, batch: int) -> str | None:
    return next((one.secret for one in receivers_of(connection, batch).values() if isinstance(one, Webhook)), None)
