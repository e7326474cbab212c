"""Ends the runs that have nothing left to do, each together with its event."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.events import EventType
from longline.state import batches, change_log, events, runs
from longline.state.db.engine import transact


def end_runs(engine: Engine, batch_ids: Sequence[int] | None) -> None:
    """It may run in several processes at once. None means every batch."""
    with engine.connect() as connection:
        over = runs.over(connection, batch_ids)
        heard = any(batches.receivers_of(connection, batch) for batch in over)
    if heard:  # so that the event's cursor lies after all that the run has changed
        change_log.publish(engine)
    for batch in over:
        transact(engine, partial(_end, batch))


def _end(batch: int, connection: Connection) -> None:
    if ended := runs.end(connection, batch):
        run = {name: getattr(ended.run, name) for name in ("number", "kind", "started_at", "ended_at", "ending")}
        cursors = {"since": change_log.cursor_at(connection, ended.since), "cursor": change_log.cursor_at(connection)}
        events.add(connection, batch, EventType.DONE, {"run": run, "counts": ended.counts, **cursors})
