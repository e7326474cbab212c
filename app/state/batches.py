"""Owns `batches`: each batch's options, and what it has used of its limits."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.batch import BatchOptions, BatchRules
from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.state.db.locks import RENEWAL_LOCK, try_lock

OPTIONS = [option.name for option in fields(BatchOptions)]

_READ = text(f"SELECT {', '.join(column.name for column in fields(BatchRules))} FROM batches WHERE id = :batch")
_BY_NAME = text("SELECT id FROM batches WHERE name = :name")
_BY_IDENTITY = text("SELECT id FROM batches WHERE identity = :identity")
_CREATE = text(f"""
    INSERT INTO batches (name, identity, {", ".join(OPTIONS)})
    VALUES (:name, :identity, {", ".join(f":{option}" for option in OPTIONS)}) RETURNING id
""")
_CHANGE = text(f"""
    UPDATE batches SET cancelled = false, revision = revision + :step,
        {", ".join(f"{option} = :{option}" for option in OPTIONS)}
    WHERE id = :batch
""")
_CANCEL = text("UPDATE batches SET cancelled = true WHERE id = :batch")
_RAISE_REVISION = text("UPDATE batches SET revision = revision + 1 WHERE id = :batch")
_JUDGED = text("SELECT judged FROM batches WHERE id = :batch")
_MARK_JUDGED = text("UPDATE batches SET judged = :revision WHERE id = :batch")
_MARK_UNJUDGED = text("UPDATE batches SET judged = revision - 1 WHERE id = :batch")
_SPEND = text("UPDATE batches SET used = used + :pages WHERE id = :batch")
_SET_CUTOFF = text("""
    UPDATE batches SET stale_before = now() - make_interval(secs => :age) WHERE :all OR id = ANY(:batches)
""")
_ADOPT_STRATEGY = text("""
    UPDATE batches SET strategy = :strategy WHERE strategy <> :strategy AND (:all OR id = ANY(:batches)) RETURNING id
""")
_OF_SCOPE_ANY = text("SELECT id FROM batches WHERE scope = 'any' AND NOT cancelled AND (:all OR id = ANY(:batches))")
_RESCALE = text("UPDATE batches SET trust_scale = :scale WHERE id = :batch AND trust_scale < :scale")
_DUE_BATCHES = text("""
    SELECT id, now(), renews_at <= now() AND (max_pages IS NOT NULL OR max_pages_per_host IS NOT NULL) AS renews
    FROM batches b WHERE NOT cancelled AND (:all OR id = ANY(:batches)) AND (
        (renews_at <= now() AND (max_pages IS NOT NULL OR max_pages_per_host IS NOT NULL))
        OR (SELECT min(due_at) FROM members WHERE batch_id + 0 = b.id) <= now()
        OR (SELECT min(due_at) FROM listings WHERE batch_id + 0 = b.id) <= now())
""")
_DUE_SOON = text("""
    SELECT EXISTS (SELECT FROM batches b WHERE NOT cancelled AND (:all OR id = ANY(:batches))
                   AND (SELECT min(due_at) FROM members WHERE batch_id + 0 = b.id) <= now() + interval '1 minute')
""")
_RENEWAL = text("""
    SELECT renewing_since, renewing_since < now() - interval '10 minutes' OR NOT EXISTS (
        SELECT FROM lanes l JOIN frontier f USING (host_id, batch_id, kind)
        WHERE l.batch_id = :batch AND (l.kind = 'poll' OR (l.kind = 'recrawl' AND f.depth = 0))) AS seeds_are_read
    FROM batches WHERE id = :batch AND renews_at <= now()
""")
_BEGIN_RENEWAL = text("UPDATE batches SET renewing_since = now() WHERE id = :batch")
_RENEW = text("UPDATE batches SET used = 0, renewing_since = NULL, renews_at = :later WHERE id = :batch")
_PLAN_RENEWAL = text("UPDATE batches SET renews_at = :at, renewing_since = NULL WHERE id = :batch")


class DueBatch(NamedTuple):
    id: int
    now: datetime  # on the database's clock
    renews: bool | None  # its page limits are due to start afresh


class Renewal(NamedTuple):
    begun_at: datetime | None
    seeds_are_read: bool


def batch_filter(batches: Sequence[int] | None) -> dict[str, object]:
    """Parameters for `:all OR batch_id = ANY(:batches)`."""
    return {"all": batches is None, "batches": list(batches or ())}


def read_rules(connection: Connection, batch: int) -> BatchRules:
    return BatchRules(**connection.execute(_READ, {"batch": batch}).one()._mapping)


def named(connection: Connection, name: str) -> int | None:
    return connection.execute(_BY_NAME, {"name": name}).scalar_one_or_none()


def with_identity(connection: Connection, identity: str) -> int | None:
    return connection.execute(_BY_IDENTITY, {"identity": identity}).scalar_one_or_none()


def find_batch(connection: Connection, name: str) -> int:
    if (batch := named(connection, one_line(name))) is None:
        raise LonglineError(f"there is no batch named {name!r}: `longline batches list` shows them")
    return batch


def find_batches(connection: Connection, names: Iterable[str] | None) -> list[int] | None:
    """None, for no choice of batches, stays None."""
    return None if names is None else sorted({find_batch(connection, name) for name in names})


def create(connection: Connection, name: str, identity: str | None, options: BatchOptions) -> int:
    return int(connection.execute(_CREATE, asdict(options) | {"name": name, "identity": identity}).scalar_one())


def resume(connection: Connection, batch: int, options: BatchOptions, *, rules_changed: bool) -> None:
    connection.execute(_CHANGE, asdict(options) | {"batch": batch, "step": int(rules_changed)})


def cancel_batch(connection: Connection, batch_id: int) -> None:
    """No more of its URLs are handed out. They stay in the frontier, so enqueueing the batch again resumes it."""
    connection.execute(_CANCEL, {"batch": batch_id})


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


def spend_pages(connection: Connection, batch: int, pages: int) -> None:
    connection.execute(_SPEND, {"batch": batch, "pages": pages})


def set_max_age(connection: Connection, batches: Sequence[int] | None, max_age: float | None) -> None:
    """A page that is older than this now is fetched again when one of the batches reaches it."""
    connection.execute(_SET_CUTOFF, batch_filter(batches) | {"age": max_age})


def adopt_strategy(connection: Connection, batches: Sequence[int] | None, strategy: str) -> Sequence[int]:
    """Returns those that had another."""
    return connection.scalars(_ADOPT_STRATEGY, batch_filter(batches) | {"strategy": strategy}).all()


def of_scope_any(connection: Connection, batches: Sequence[int] | None) -> Sequence[int]:
    return connection.scalars(_OF_SCOPE_ANY, batch_filter(batches)).all()


def raise_trust_scale(connection: Connection, batch: int, scale: float) -> None:
    connection.execute(_RESCALE, {"batch": batch, "scale": scale})


def due(connection: Connection, batches: Sequence[int] | None) -> list[DueBatch]:
    """Those with a page, sitemap or feed to fetch again, or with limits to renew."""
    return [DueBatch(*row) for row in connection.execute(_DUE_BATCHES, batch_filter(batches))]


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


def recrawl_is_near(connection: Connection, batches: Sequence[int] | None) -> bool:
    """Whether a page comes due within a minute. Sitemaps and feeds do not count."""
    return bool(connection.scalar(_DUE_SOON, batch_filter(batches)))
