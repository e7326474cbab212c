"""What a batch, as `b`, has to do, and so the one meaning of done. Each test is one statement, with one snapshot."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.states import Work
from longline.state.batch_steps import BELOW_MAX_PAGES
from longline.state.batches import IS_RUNNING, batch_filter
from longline.state.db.engine import as_array
from longline.state.host_gaps import HAS_ROOM, HOST_HELD_UNTIL, host_ready_at

SOON = "now() + interval '1 minute'"
_OF_QUEUE = "(f.host_id, f.batch_id, f.kind) = (l.host_id, l.batch_id, l.kind)"
_ALL_KINDS = f"CAST('{as_array(Work)}' AS text[])"
# A gap that a user chose is waited out, however long, and so is the pause after a failover.
_SITE_LETS_AT = host_ready_at("h.crawl_delay", "h.last_request_at")


def _has_work(ready_at: str, kinds: str = _ALL_KINDS) -> str:
    """A visit under way, a queue to wake, or a URL that is due within a minute on a host that may be asked by then."""
    return f"""EXISTS (SELECT FROM visits WHERE batch_id = b.id AND kind = ANY({kinds}))
    OR NOT b.cancelled AND EXISTS (SELECT FROM wakes WHERE batch_id = b.id AND kind = ANY({kinds}))
    OR NOT b.cancelled AND EXISTS (
        SELECT FROM unnest({kinds}) AS k(kind), LATERAL (
            SELECT FROM lanes l, LATERAL (SELECT * FROM hosts WHERE id = l.host_id OFFSET 0) h
            WHERE l.batch_id = b.id AND l.kind = k.kind AND l.ready_at <= {SOON} AND {HAS_ROOM}
              AND coalesce({ready_at}, now()) <= {SOON}
              AND (SELECT true FROM frontier f WHERE {_OF_QUEUE} AND f.due_at <= {SOON} LIMIT 1) LIMIT 1) found
        WHERE k.kind NOT IN ('page', 'listing') OR {BELOW_MAX_PAGES})"""


# Domains that have spent their budget sleep until the dispatcher raises it, which it does once all else is done.
_IS_BUDGETED = f"""b.scope = 'any' AND NOT b.cancelled AND {BELOW_MAX_PAGES}
    AND (SELECT sum(count) FROM tallies WHERE batch_id = b.id AND state = 'queued') > 0"""
_AWAITS_BUDGETS = f"""CASE WHEN {_IS_BUDGETED} THEN EXISTS (
        SELECT FROM lanes l WHERE l.batch_id = b.id AND l.kind = 'page' AND l.ready_at IS NULL AND {HAS_ROOM}
          AND (SELECT true FROM frontier f WHERE {_OF_QUEUE} LIMIT 1)) ELSE false END"""
NEXT_RECRAWL = "(SELECT min(due_at) FROM members WHERE batch_id + 0 = b.id)"

IS_BUSY = f"""({_has_work(_SITE_LETS_AT)} OR (NOT b.cancelled AND {NEXT_RECRAWL} <= {SOON}) IS TRUE
    OR {_AWAITS_BUDGETS})"""
# For a run as `r`. It outlasts a long Crawl-delay, and does not wait for the recrawls of the next one.
RUN_GOES_ON = f"""({_has_work(HOST_HELD_UNTIL)}
    OR (NOT b.cancelled AND {NEXT_RECRAWL} < least({SOON}, coalesce(r.covers_until, '-infinity'))) IS TRUE
    OR {_AWAITS_BUDGETS})"""
# The URLs that were due in a run, and are left waiting for a parked host.
LEFT_WAITING = f"""(
    SELECT count(*) FROM lanes l JOIN hosts h ON h.id = l.host_id JOIN frontier f ON {_OF_QUEUE}
    WHERE l.batch_id = b.id AND l.kind IN ('page', 'retry', 'recrawl') AND l.ready_at IS NOT NULL AND {HAS_ROOM}
      AND {HOST_HELD_UNTIL} > {SOON} AND greatest(h.last_request_at, f.due_at + interval '5 s') >= r.started_at)"""

_OF_KIND = "(l.batch_id, l.kind) = (b.id, k.kind)"
_READY = f"""lanes l, LATERAL (SELECT * FROM hosts WHERE id = l.host_id OFFSET 0) h
    WHERE {_OF_KIND} AND l.ready_at <= now() AND NOT h.paused"""
# When it next has anything to do, if nothing is written until then. A ready queue may be of a host that is parked.
NEXT_WORK = f"""least(
    (SELECT min(CASE WHEN first.at <= now() THEN coalesce(
                (SELECT now() FROM {_READY} AND coalesce({HOST_HELD_UNTIL}, now()) <= now() LIMIT 1),
                least((SELECT min({HOST_HELD_UNTIL}) FROM {_READY}),
                      (SELECT min(ready_at) FROM lanes l WHERE {_OF_KIND} AND ready_at > now()))) ELSE first.at END)
     FROM unnest({_ALL_KINDS}) AS k(kind), LATERAL (SELECT min(ready_at) AS at FROM lanes l WHERE {_OF_KIND}) first
     WHERE k.kind NOT IN ('page', 'listing') OR {BELOW_MAX_PAGES}),
    {NEXT_RECRAWL}, (SELECT min(due_at) FROM listings WHERE batch_id + 0 = b.id),
    CASE WHEN max_pages IS NOT NULL OR max_pages_per_host IS NOT NULL THEN renews_at END,
    CASE WHEN {_AWAITS_BUDGETS} THEN now() END)"""

_VISITING = text("SELECT EXISTS (SELECT FROM visits WHERE :all OR batch_id = ANY(:batches))")
_ANY_BUSY = text(f"""
    SELECT EXISTS (SELECT FROM batches b WHERE (:all AND b.paused IS NULL OR b.id = ANY(:batches)) AND {IS_BUSY})
""")
_COUNT_DUE = text(f"""
    SELECT count(*) FROM batches b JOIN lanes l ON l.batch_id = b.id JOIN frontier f ON {_OF_QUEUE}
    WHERE b.id = :batch AND l.kind IN ('page', 'retry', 'recrawl') AND {HAS_ROOM}
""")
_HAS_WORK = text(f"SELECT {_has_work(_SITE_LETS_AT, 'CAST(:kinds AS text[])')} FROM batches b WHERE id = :batch")
_BUDGETED = text(f"SELECT id FROM batches b WHERE {_IS_BUDGETED} AND (:all OR id = ANY(:batches))")
_DUE_BATCHES = text(f"""
    SELECT id, now(), renews_at <= now() AND (max_pages IS NOT NULL OR max_pages_per_host IS NOT NULL) AS renews
    FROM batches b WHERE {IS_RUNNING} AND (:all OR id = ANY(:batches)) AND (
        (renews_at <= now() AND (max_pages IS NOT NULL OR max_pages_per_host IS NOT NULL))
        OR (SELECT min(due_at) FROM members WHERE batch_id + 0 = b.id) <= now()
        OR (SELECT min(due_at) FROM listings WHERE batch_id + 0 = b.id) <= now())
""")


class DueBatch(NamedTuple):
    id: int
    now: datetime  # on the database's clock
    renews: bool | None  # its page limits are due to start afresh


def due(connection: Connection, batches: Sequence[int] | None) -> list[DueBatch]:
    """Those with a page, sitemap or feed to fetch again, or with limits to renew."""
    return [DueBatch(*row) for row in connection.execute(_DUE_BATCHES, batch_filter(batches))]


def budgeted(connection: Connection, batches: Sequence[int] | None) -> Sequence[int]:
    """Those whose domains' budgets may be holding pages back."""
    return connection.scalars(_BUDGETED, batch_filter(batches)).all()


def any_is_busy(connection: Connection, batches: Sequence[int] | None) -> bool:
    """None means all that are not paused."""
    return any(connection.scalar(query, batch_filter(batches)) for query in (_VISITING, _ANY_BUSY))  # cheapest first


def has_work_soon(connection: Connection, batch: int, kinds: Sequence[Work]) -> bool:
    return bool(connection.scalar(_HAS_WORK, {"batch": batch, "kinds": list(kinds)}))


def count_due(connection: Connection, batch: int) -> int:
    """The queued pages that its limits let it fetch."""
    return int(connection.scalar(_COUNT_DUE, {"batch": batch}))
