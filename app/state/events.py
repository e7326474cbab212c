"""Owns `events`, the outbox. Each is written with what it tells of, and leaves once its receiver has taken it."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, text

from longline.core.events import EventType, Receiver
from longline.state.batches import batch_filter
from longline.state.db.engine import as_json

_ADD = text("""
    INSERT INTO events (batch_id, type, body)
    SELECT id, :type, CAST(:body AS json) FROM batches WHERE id = :batch AND receivers ? :type
""")
# Each receiver gets a batch's events in order, so only the first is tried. The end of a run waits for the changes
# before it, unless another receiver is refusing those.
_CLAIM = text("""
    UPDATE events e SET due_at = now() + make_interval(secs => :lease), tries = tries + 1
    FROM batches b WHERE EXISTS (SELECT FROM events WHERE due_at <= now())
      AND b.id = e.batch_id AND e.position = ANY(ARRAY(
        SELECT position FROM events e WHERE due_at <= now() AND position = ANY(ARRAY(
            SELECT (SELECT min(position) FROM events WHERE (batch_id, type) = (b.id, r.type))
            FROM batches b, jsonb_object_keys(b.receivers) AS r(type)))
          AND NOT coalesce((
            SELECT c.trouble IS NULL OR b.receivers -> c.type = b.receivers -> e.type
            FROM events c JOIN batches b ON b.id = c.batch_id
            WHERE c.batch_id = e.batch_id AND c.type = 'documents.changed' AND e.type <> c.type
              AND c.position < e.position ORDER BY c.position LIMIT 1), false)
        ORDER BY due_at LIMIT :most FOR UPDATE OF e SKIP LOCKED))
    RETURNING e.position, e.tries, CAST(b.receivers -> e.type AS text), e.id, e.type, e.created_at, b.name, e.body
""")
_REMOVE = text("DELETE FROM events WHERE position = :position")
_PUT_OFF = text("""
    UPDATE events SET due_at = now() + make_interval(secs => :seconds), trouble = :trouble WHERE position = :position
""")
_HURRY = text("UPDATE events SET due_at = now(), tries = 0 WHERE batch_id = :batch AND trouble IS NOT NULL")
_REMOVE_UNHEARD = text("""
    DELETE FROM events e WHERE batch_id = :batch
      AND NOT EXISTS (SELECT FROM batches WHERE id = :batch AND receivers ? e.type)
""")
_WAITING = text("""
    SELECT batch_id, count(*), (array_agg(trouble ORDER BY position) FILTER (WHERE trouble IS NOT NULL))[1]
    FROM events WHERE :all OR batch_id = ANY(:batches) GROUP BY 1
""")


class DueEvent(NamedTuple):
    position: int
    tries: int  # with this one
    receiver: Receiver
    body: dict[str, Any]


class Undelivered(NamedTuple):
    events: int
    trouble: str | None  # of the last try


def add(connection: Connection, batch: int, kind: EventType, facts: Mapping[str, Any]) -> None:
    """Unless the batch has no receiver for it."""
    connection.execute(_ADD, {"batch": batch, "type": kind, "body": as_json(facts)})


def claim(connection: Connection, most: int, lease: float) -> list[DueEvent]:
    """Each comes due again after `lease` seconds, in case its claimant dies."""
    return [
        DueEvent(position, tries, msgspec.json.decode(receiver, type=Receiver), _body(*body))
        for position, tries, receiver, *body in connection.execute(_CLAIM, {"most": most, "lease": lease})
    ]


def _body(key: str, kind: str, at: datetime, batch: str, facts: dict[str, Any]) -> dict[str, Any]:
    return {"type": kind, "id": str(uuid.UUID(key)), "timestamp": msgspec.to_builtins(at), "batch": batch, **facts}


def remove(connection: Connection, position: int) -> None:
    connection.execute(_REMOVE, {"position": position})


def put_off(connection: Connection, position: int, seconds: float, trouble: str) -> None:
    connection.execute(_PUT_OFF, {"position": position, "seconds": seconds, "trouble": trouble})


def follow_receivers(connection: Connection, batch: int) -> None:
    """Drops the events that nobody receives any more, and has those that failed tried again now."""
    connection.execute(_REMOVE_UNHEARD, {"batch": batch})
    connection.execute(_HURRY, {"batch": batch})


def undelivered(connection: Connection, batches: Sequence[int] | None) -> dict[int, Undelivered]:
    return {batch: Undelivered(*rest) for batch, *rest in connection.execute(_WAITING, batch_filter(batches))}
