"""Owns `runs`. A batch has at most one that is open, and each commit counts its pages into that."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.runs import OUTCOMES, Run, RunKind
from longline.state.batch_activity import LEFT_WAITING, RUN_GOES_ON
from longline.state.batch_steps import counted
from longline.state.batches import batch_filter
from longline.state.db.locks import RUN_LOCK, take_lock

KEPT = 1000  # of each batch

_FIELDS = [field.name for field in fields(Run)]
_COLUMNS = ", ".join(f"{counted(name)} AS {name}" if name in OUTCOMES else f"r.{name}" for name in _FIELDS)
_SUMS = ", ".join(f"coalesce(sum({counted(name)}), 0)" for name in OUTCOMES)
_OPEN = "batch_id = :batch AND ended_at IS NULL"
_CONTINUE = text(f"UPDATE runs SET ended_at = now(), ending = 'continued' WHERE {_OPEN}")
# An enqueue that was killed holds its run open for an hour at most.
_BEGIN = text(f"""
    WITH next AS (
        SELECT coalesce(max(number), 0) + 1 AS number FROM runs WHERE batch_id = :batch
        HAVING NOT EXISTS (SELECT FROM runs WHERE {_OPEN})
    ), forgotten AS (DELETE FROM runs WHERE batch_id = :batch AND number <= (SELECT number FROM next) - {KEPT})
    INSERT INTO runs (batch_id, number, kind, covers_until, not_before, since)
    SELECT :batch, number, :kind, :until, now() + CASE WHEN :loading THEN interval '1 hour' ELSE interval '0' END, head
    FROM next, change_positions
""")
_LOADED = text(f"UPDATE runs SET not_before = now() WHERE {_OPEN}")
_ADDED = ", ".join(f"{name} = {name} + :{name}" for name in OUTCOMES)
_COUNT = text(f"UPDATE runs SET {_ADDED} WHERE {_OPEN}")
_ADD_COUNTS = text(f"UPDATE runs SET {_ADDED} WHERE batch_id = :batch AND number = :number")
_IS_OVER = f"r.ended_at IS NULL AND (r.not_before <= now() OR b.cancelled) AND NOT {RUN_GOES_ON}"
_OVER = text(f"""
    SELECT b.id FROM runs r JOIN batches b ON b.id = r.batch_id
    WHERE (:all OR b.id = ANY(:batches)) AND CASE WHEN r.ended_at IS NULL THEN {_IS_OVER} END AND r.ended_at IS NULL
""")
_LOCK = text(f"SELECT FROM runs WHERE {_OPEN} FOR NO KEY UPDATE")
_END = text(f"""
    UPDATE runs r SET ended_at = clock_timestamp(), ending = CASE WHEN b.cancelled THEN 'cancelled' ELSE 'done' END,
        failed = failed + {LEFT_WAITING}
    FROM batches b WHERE b.id = :batch AND r.batch_id = b.id AND {_IS_OVER} RETURNING {_COLUMNS}
""")
# With the runs that it has continued.
_STRETCH = text(f"""
    SELECT min(since), {_SUMS} FROM runs r WHERE batch_id = :batch AND number <= :number AND number > (
        SELECT coalesce(max(number), 0) FROM runs WHERE batch_id = :batch AND number < :number
          AND ending <> 'continued')
""")
_OF_BATCH = text(f"SELECT {_COLUMNS} FROM runs r WHERE batch_id = :batch ORDER BY number")
_LATEST = text(f"""
    SELECT b.id, r.* FROM batches b, LATERAL (
        SELECT {_COLUMNS} FROM runs r WHERE batch_id = b.id ORDER BY number DESC LIMIT 1) r
""")
_SUM = text(f"""
    SELECT {_SUMS} FROM runs r
    WHERE (:all OR batch_id = ANY(:batches)) AND coalesce(ended_at > :since, true)
""")
_BEGAN = text("""
    SELECT greatest(now() - make_interval(secs => :seconds), coalesce((
        SELECT CASE WHEN ended_at IS NULL OR :ended THEN started_at END FROM runs WHERE batch_id = :batch
        ORDER BY number DESC LIMIT 1), now()))
""")
_REMOVE = text("DELETE FROM runs WHERE batch_id = :batch")


class EndedRun(NamedTuple):
    run: Run
    since: int  # the change feed's position as it began, or the first of the runs that it continued
    counts: dict[str, int]  # with theirs


def begin(
    connection: Connection, batch: int, kind: RunKind, until: datetime | None = None, *, loading: bool = False
) -> None:
    """In place of one that is open. With `loading`, it cannot end before `mark_loaded`."""
    take_lock(connection, RUN_LOCK, batch)
    connection.execute(_CONTINUE, {"batch": batch})
    connection.execute(_BEGIN, {"batch": batch, "kind": kind, "until": until, "loading": loading})


def join_or_begin(
    connection: Connection, batch: int, kind: RunKind, until: datetime | None = None, *, loading: bool = False
) -> None:
    take_lock(connection, RUN_LOCK, batch)
    connection.execute(_BEGIN, {"batch": batch, "kind": kind, "until": until, "loading": loading})


def mark_loaded(connection: Connection, batch: int) -> None:
    connection.execute(_LOADED, {"batch": batch})


def count(connection: Connection, batch: int, outcomes: Mapping[str, int], otherwise: RunKind) -> None:
    """Locks the open run, so that it cannot end first. With none open, it begins one of the kind `otherwise`."""
    row = dict.fromkeys(OUTCOMES, 0) | dict(outcomes) | {"batch": batch}
    if outcomes and not connection.execute(_COUNT, row).rowcount:
        join_or_begin(connection, batch, otherwise)
        connection.execute(_COUNT, row)


def add_counts(connection: Connection, batch: int, number: int, outcomes: Mapping[str, int]) -> None:
    connection.execute(_ADD_COUNTS, {**outcomes, "batch": batch, "number": number})


def began_within(connection: Connection, batch: int, seconds: float, *, even_if_ended: bool) -> datetime:
    """When its open run began, but no longer ago than that. Now, if it has none."""
    began: datetime = connection.scalar(_BEGAN, {"batch": batch, "seconds": seconds, "ended": even_if_ended})
    return began


def over(connection: Connection, batches: Sequence[int] | None) -> Sequence[int]:
    """The batches whose open run has nothing left to do."""
    return connection.scalars(_OVER, batch_filter(batches)).all()


def end(connection: Connection, batch: int) -> EndedRun | None:
    """None if it has ended already, or has work again."""
    connection.execute(_LOCK, {"batch": batch})
    if (row := connection.execute(_END, {"batch": batch}).first()) is None:
        return None
    since, *sums = connection.execute(_STRETCH, {"batch": batch, "number": row.number}).one()
    return EndedRun(_run(row), since, dict(zip(OUTCOMES, map(int, sums), strict=True)))


def of_batch(connection: Connection, batch: int) -> list[Run]:
    return list(map(_run, connection.execute(_OF_BATCH, {"batch": batch})))


def latest(connection: Connection) -> dict[int, Run]:
    """By batch."""
    return {row[0]: _run(row[1:]) for row in connection.execute(_LATEST)}


def counts_since(connection: Connection, batches: Sequence[int] | None, since: datetime) -> dict[str, int]:
    """Of the runs that had not ended by then."""
    sums = connection.execute(_SUM, batch_filter(batches) | {"since": since}).one()
    return dict(zip(OUTCOMES, map(int, sums), strict=True))


def remove_batch(connection: Connection, batch: int) -> None:
    connection.execute(_REMOVE, {"batch": batch})


def _run(row: Sequence[object]) -> Run:
    return Run(**dict(zip(_FIELDS, row, strict=True)))  # type: ignore[arg-type]
