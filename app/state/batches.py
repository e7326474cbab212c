"""Owns `batches`: each batch's options, and what it has used of its limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, text

from longline.core.batch import BatchOptions, BatchRules
from longline.core.errors import NotFound
from longline.core.events import EventType, Receiver
from longline.core.plain_text import one_line
from longline.core.settings.batch_settings import BatchSettings, as_stored
from longline.state.db.engine import as_json
from longline.state.db.locks import RENEWAL_LOCK, try_lock

ON_REQUEST = "on request"  # of a pause that a user asked for, which an enqueue does not lift
OPTIONS = [option.name for option in fields(BatchOptions)]

# The fields of the `BatchSettings` of a batch, as `b`.
SETTINGS = "CAST(b.settings AS text), b.command"
IS_RUNNING = "NOT b.cancelled AND b.paused IS NULL"

_READ = text(f"SELECT {SETTINGS}, id, name, revision, {', '.join(OPTIONS)} FROM batches b WHERE id = :batch")
_SETTINGS_OF = text(f"SELECT id, {SETTINGS} FROM batches b WHERE :all OR id = ANY(:batches)")
_SET_SETTINGS = text("UPDATE batches SET settings = CAST(:own AS jsonb), defaulted = :defaulted WHERE id = :batch")
_DEFAULTED = text("SELECT defaulted FROM batches WHERE id = :batch")
_RECEIVERS = text("SELECT CAST(receivers AS text) FROM batches WHERE id = :batch")
_SET_RECEIVERS = text("UPDATE batches SET receivers = CAST(:receivers AS jsonb) WHERE id = :batch")
_WORK_ON = text("UPDATE batches SET command = :command WHERE id = ANY(:batches) AND command IS DISTINCT FROM :command")
_ALIKE = text(
    f"SELECT array_agg(id), delay, strategy, {SETTINGS} FROM batches b WHERE {IS_RUNNING} GROUP BY 2, 3, 4, 5"
)
_ADOPT_DELAY = text("UPDATE batches SET delay = :delay WHERE id = ANY(:batches)")
_OWN_VALUES = text("""
    SELECT name, key FROM batches, jsonb_each(settings) own JOIN jsonb_each(CAST(:given AS jsonb)) given USING (key)
    WHERE NOT cancelled AND expires_at IS NULL AND own.value <> given.value ORDER BY id, key
""")
_PAUSE = text("UPDATE batches SET paused = :why WHERE id = :batch AND paused IS NULL")
_PAUSES = text("SELECT name, paused FROM batches WHERE paused IS NOT NULL AND (:all OR id = ANY(:batches)) ORDER BY id")
_GO_ON = text(
    """
    UPDATE batches SET paused = NULL, cancelled = false
    WHERE id = :batch AND (paused IS NOT NULL OR cancelled) AND NOT deleting
"""
)
_BY_NAME = text("SELECT id FROM batches WHERE name = :name")
_NAMES = text("SELECT id, name FROM batches WHERE expires_at IS NULL ORDER BY id")
_BY_IDENTITY = text("SELECT id FROM batches WHERE identity = :identity")
_CREATE = text(f"""
    INSERT INTO batches (name, identity, expires_at, {", ".join(OPTIONS)})
    VALUES (:name, :identity, now() + make_interval(secs => :lifetime), {", ".join(f":{one}" for one in OPTIONS)})
    RETURNING id
""")
_CHANGE = text(f"""
    UPDATE batches SET cancelled = false, paused = CASE WHEN paused = '{ON_REQUEST}' THEN paused END,
        revision = revision + :step,
        {", ".join(f"{option} = :{option}" for option in OPTIONS)}
    WHERE id = :batch
""")
_DELETING = text("SELECT deleting FROM batches WHERE id = :batch FOR SHARE")
_BEGIN_DELETING = text("""
    UPDATE batches SET cancelled = true, deleting = true, receivers = '{}',
        expires_at = CASE WHEN expires_at IS NOT NULL THEN now() END
    WHERE id = :batch
""")
_REMOVE = text("DELETE FROM batches WHERE id = :batch")
_EXPIRED = text("SELECT id FROM batches WHERE expires_at < now()")
_GUARD = text("UPDATE batches SET guarded = true WHERE id = :batch")
_CANCEL = text("UPDATE batches SET cancelled = true WHERE id = :batch")
_RAISE_REVISION = text("UPDATE batches SET revision = revision + 1 WHERE id = :batch")
_JUDGED = text("SELECT judged FROM batches WHERE id = :batch")
_MARK_JUDGED = text("UPDATE batches SET judged = :revision WHERE id = :batch")
_MARK_UNJUDGED = text("UPDATE batches SET judged = revision - 1 WHERE id = :batch AND judged <> revision - 1")
_LOCK = "SELECT FROM batches WHERE id = :batch FOR NO KEY UPDATE"
_SPEND = text("UPDATE batches SET used = used + :pages WHERE id = :batch")
_SET_CUTOFF = text("""
    UPDATE batches SET stale_before = now() - make_interval(secs => :age) WHERE :all OR id = ANY(:batches)
""")
_ADOPT_STRATEGY = text("""
    UPDATE batches SET strategy = :strategy WHERE strategy <> :strategy AND (:all OR id = ANY(:batches)) RETURNING id
""")
_RESCALE = text("UPDATE batches SET trust_scale = :scale WHERE id = :batch AND trust_scale < :scale")
_RENEWAL = text("""
    SELECT renewing_since, renewing_since < now() - interval '10 minutes' OR NOT EXISTS (
        SELECT FROM lanes l JOIN frontier f USING (host_id, batch_id, kind)
        WHERE l.batch_id = :batch AND (l.kind = 'poll' OR (l.kind = 'recrawl' AND f.depth = 0))) AS seeds_are_read
    FROM batches WHERE id = :batch AND renews_at <= now()
""")
_BEGIN_RENEWAL = text("UPDATE batches SET renewing_since = now() WHERE id = :batch")
_RENEW = text("UPDATE batches SET used = 0, renewing_since = NULL, renews_at = :later WHERE id = :batch")
_PLAN_RENEWAL = text("UPDATE batches SET renews_at = :at, renewing_since = NULL WHERE id = :batch")


class AlikeBatches(NamedTuple):
    ids: list[int]
    delay: float | None  # these two as the dispatcher goes by them at present
    strategy: str
    settings: BatchSettings


class Renewal(NamedTuple):
    begun_at: datetime | None
    seeds_are_read: bool


def batch_filter(batches: Sequence[int] | None) -> dict[str, object]:
    """Parameters for `:all OR batch_id = ANY(:batches)`."""
    return {"all": batches is None, "batches": list(batches or ())}


def read_rules(connection: Connection, batch: int) -> BatchRules:
    if (row := connection.execute(_READ, {"batch": batch}).first()) is None:
        raise NotFound("this batch has been deleted")
    own, command, *rest = row
    named = dict(zip(("id", "name", "revision", *OPTIONS), rest, strict=True))
    return BatchRules(**named, settings=BatchSettings(own, command))


def settings_of(connection: Connection, batches: Sequence[int] | None) -> dict[int, BatchSettings]:
    return {batch: BatchSettings(*row) for batch, *row in connection.execute(_SETTINGS_OF, batch_filter(batches))}


def set_settings(connection: Connection, batch: int, values: Mapping[str, Any], defaulted: Iterable[str]) -> None:
    connection.execute(_SET_SETTINGS, {"batch": batch, "own": as_stored(values), "defaulted": sorted(defaulted)})


def defaulted_keys(connection: Connection, batch: int) -> list[str]:
    return list(connection.scalar(_DEFAULTED, {"batch": batch}))


def receivers_of(connection: Connection, batch: int) -> dict[EventType, Receiver]:
    stored = connection.scalar(_RECEIVERS, {"batch": batch})
    return msgspec.json.decode(stored or "{}", type=dict[EventType, Receiver])


def set_receivers(connection: Connection, batch: int, receivers: Mapping[EventType, Receiver]) -> None:
    connection.execute(_SET_RECEIVERS, {"batch": batch, "receivers": as_json(receivers)})


def work_on(connection: Connection, batches: Sequence[int], command: str) -> None:
    """The command's flags then govern them, for as long as it runs."""
    connection.execute(_WORK_ON, {"batches": list(batches), "command": command})


def alike_in_settings(connection: Connection) -> list[AlikeBatches]:
    return [AlikeBatches(ids, delay, by, BatchSettings(*own)) for ids, delay, by, *own in connection.execute(_ALIKE)]


def adopt_delay(connection: Connection, batches: Sequence[int], delay: float | None) -> None:
    connection.execute(_ADOPT_DELAY, {"batches": list(batches), "delay": delay})


def with_other_values(connection: Connection, given: Mapping[str, Any]) -> dict[str, list[str]]:
    """By name, the batches that have values of their own for some of these settings, and for which."""
    found: dict[str, list[str]] = {}
    for name, key in connection.execute(_OWN_VALUES, {"given": as_stored(given)}):
        found.setdefault(name, []).append(key)
    return found


def pause(connection: Connection, batch: int, why: str = ON_REQUEST) -> bool:
    """False if it was paused already."""
    return connection.execute(_PAUSE, {"batch": batch, "why": why}).rowcount > 0


def pauses_of(connection: Connection, batches: Sequence[int] | None) -> dict[str, str]:
    """By name, why each is paused."""
    return dict(connection.execute(_PAUSES, batch_filter(batches)).all())


def go_on(connection: Connection, batch: int) -> bool:
    """False if it was neither paused nor cancelled."""
    return connection.execute(_GO_ON, {"batch": batch}).rowcount > 0


def named(connection: Connection, name: str) -> int | None:
    return connection.execute(_BY_NAME, {"name": name}).scalar_one_or_none()


def all_names(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(_NAMES).all())


def with_identity(connection: Connection, identity: str) -> int | None:
    return connection.execute(_BY_IDENTITY, {"identity": identity}).scalar_one_or_none()


def find_batch(connection: Connection, name: str) -> int:
    if (batch := named(connection, one_line(name))) is None:
        raise NotFound(f"there is no batch named {name!r}: `longline batches list` shows them")
    return batch


def find_batches(connection: Connection, names: Iterable[str] | None) -> list[int] | None:
    """None, for no choice of batches, stays None."""
    return None if names is None else sorted({find_batch(connection, name) for name in names})


def create(
    connection: Connection, name: str, identity: str | None, options: BatchOptions, lifetime: float | None
) -> int:
    row = asdict(options) | {"name": name, "identity": identity, "lifetime": lifetime}
    return int(connection.execute(_CREATE, row).scalar_one())


def guard(connection: Connection, batch: int) -> None:
    """For good: its seeds stay in it, and a later enqueue judges them again."""
    connection.execute(_GUARD, {"batch": batch})


def is_being_deleted(connection: Connection, batch: int) -> bool:
    """If not, that cannot begin until the transaction ends."""
    return bool(connection.scalar(_DELETING, {"batch": batch}))


def resume(connection: Connection, batch: int, options: BatchOptions, *, rules_changed: bool) -> None:
    connection.execute(_CHANGE, asdict(options) | {"batch": batch, "step": int(rules_changed)})


def cancel_batch(connection: Connection, batch_id: int) -> None:
    """No more of its URLs are handed out. They stay in the frontier, so enqueueing the batch again resumes it."""
    connection.execute(_CANCEL, {"batch": batch_id})


def begin_deleting(connection: Connection, batch: int) -> None:
    connection.execute(_BEGIN_DELETING, {"batch": batch})


def remove(connection: Connection, batch: int) -> None:
    connection.execute(_REMOVE, {"batch": batch})


def expired(connection: Connection) -> Sequence[int]:
    return connection.scalars(_EXPIRED).all()


def raise_revision(connection: Connection, batch: int) -> None:
    connection.execute(_RAISE_REVISION, {"batch": batch})


def judged_revision(connection: Connection, batch: int) -> int:
    """The revision of the rules by which its refused URLs were last judged."""
    return int(connection.execute(_JUDGED, {"batch": batch}).scalar_one())


def mark_judged(connection: Connection, rules: BatchRules) -> None:
    connection.execute(_MARK_JUDGED, {"batch": rules.id, "revision": rules.revision})


def mark_unjudged(connection: Connection, batch: int) -> None:
    """Its next enqueue judges all its refused URLs again."""
    connection.execute(_MARK_UNJUDGED, {"batch": batch})


def lock(connection: Connection, batch: int, *, wait: bool) -> bool:
    return connection.execute(text(_LOCK if wait else f"{_LOCK} SKIP LOCKED"), {"batch": batch}).rowcount > 0


def spend_pages(connection: Connection, batch: int, pages: int) -> None:
    connection.execute(_SPEND, {"batch": batch, "pages": pages})


def set_max_age(connection: Connection, batches: Sequence[int] | None, max_age: float | None) -> None:
    """A page that is older than this now is fetched again when one of the batches reaches it."""
    connection.execute(_SET_CUTOFF, batch_filter(batches) | {"age": max_age})


def adopt_strategy(connection: Connection, batches: Sequence[int] | None, strategy: str) -> Sequence[int]:
    """Returns those that had another."""
    return connection.scalars(_ADOPT_STRATEGY, batch_filter(batches) | {"strategy": strategy}).all()


def raise_trust_scale(connection: Connection, batch: int, scale: float) -> None:
    connection.execute(_RESCALE, {"batch": batch, "scale": scale})


def plan_renewal(connection: Connection, batch: int, at: datetime | None) -> None:
    connection.execute(_PLAN_RENEWAL, {"batch": batch, "at": at})


def claim_renewal(connection: Connection, batch: int) -> Renewal | None:
    """None if it is not due, or another process is at it."""
    row = connection.execute(_RENEWAL, {"batch": batch}).first() if try_lock(connection, RENEWAL_LOCK, batch) else None
    return Renewal(*row) if row else None


def begin_renewal(connection: Connection, batch: int) -> None:
    connection.execute(_BEGIN_RENEWAL, {"batch": batch})


def finish_renewal(connection: Connection, batch: int, next_at: datetime | None) -> None:
    connection.execute(_RENEW, {"batch": batch, "later": next_at})
