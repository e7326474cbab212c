"""Moves what has come due into the frontier, and renews recurring batches' limits.

All that a tick knows is in the rows that it locks, so it may be repeated, missed, or run twice at once.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.settings.model import Settings
from longline.pipeline.frontier.feed_polls import queue_due_listings
from longline.pipeline.frontier.link_rules import Link, Rules, read_rules, refusals
from longline.pipeline.frontier.requeue import wake_full_lanes
from longline.pipeline.policies.freshness.schedule import next_period, rule_of
from longline.pipeline.policies.priority import rank_of
from longline.state.db.engine import as_array, transact
from longline.state.db.locks import RENEWAL_LOCK
from longline.state.host_queues import batch_filter, wake

_PAGES_A_TICK = 10_000  # of each batch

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
_DUE_PAGES = text(f"""
    SELECT url_id, (SELECT url FROM urls WHERE id = url_id), depth, parent FROM members
    WHERE batch_id + 0 = :batch AND due_at <= now() ORDER BY due_at LIMIT {_PAGES_A_TICK}
    FOR NO KEY UPDATE SKIP LOCKED
""")
# The visit will set the true time. This one stands if it never does, as when robots.txt has come to forbid the page.
_QUEUE = text(f"""
    WITH queued AS (
        INSERT INTO frontier AS f (url_id, batch_id, host_id, kind, depth, merit, rank, due_at)
        SELECT m.url_id, b.id, host_of(m.url_id), 'recrawl', m.depth, m.merit, {rank_of("m")}, m.due_at
        FROM members m JOIN batches b ON b.id = m.batch_id
        WHERE m.url_id = ANY(CAST(:allowed AS uuid[])) AND m.batch_id = :batch ORDER BY m.due_at
        ON CONFLICT DO NOTHING RETURNING host_id
    ), put_off AS (
        UPDATE members SET due_at = :later WHERE url_id = ANY(CAST(:ids AS uuid[])) AND batch_id = :batch
    )
    SELECT DISTINCT host_id FROM queued
""")
_RENEWAL = text("""
    SELECT renewing_since, renewing_since < now() - interval '10 minutes' OR NOT EXISTS (
        SELECT FROM lanes l JOIN frontier f USING (host_id, batch_id, kind)
        WHERE l.batch_id = :batch AND (l.kind = 'poll' OR (l.kind = 'recrawl' AND f.depth = 0))) AS seeds_are_read
    FROM batches WHERE id = :batch AND renews_at <= now()
""")
_TAKE_TURN = text("SELECT pg_try_advisory_xact_lock(:lock, :batch)")
_READ_SEEDS_AGAIN = text("""
    WITH hurried AS (
        UPDATE members SET due_at = least(due_at, (SELECT renews_at FROM batches WHERE id = :batch))
        WHERE batch_id + 0 = :batch AND depth = 0 AND due_at IS NOT NULL
    )
    UPDATE listings SET due_at = least(due_at, now())
    WHERE batch_id + 0 = :batch AND due_at IS NOT NULL AND kind = 'feed'
""")
_BEGIN_RENEWAL = text("UPDATE batches SET renewing_since = now() WHERE id = :batch")
_REFUND_LANES = text("""
    UPDATE lanes SET used = 0 WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM lanes WHERE batch_id = :batch AND used > 0 ORDER BY host_id, kind FOR NO KEY UPDATE))
""")
_RENEW = text("UPDATE batches SET used = 0, renewing_since = NULL, renews_at = :later WHERE id = :batch")


def tick(engine: Engine, settings: Settings, batches: Sequence[int] | None) -> None:
    with engine.connect() as connection:
        due = connection.execute(_DUE_BATCHES, batch_filter(batches)).all()
    for batch in due:
        transact(engine, partial(_tick_batch, batch=batch, settings=settings))


def recrawl_is_near(connection: Connection, batches: Sequence[int] | None) -> bool:
    """Whether a page comes due within a minute. Sitemaps and feeds do not count."""
    return bool(connection.scalar(_DUE_SOON, batch_filter(batches)))


def _tick_batch(connection: Connection, batch: Row[Any], settings: Settings) -> None:
    """Limits renew only once the seeds have been read again: an old backlog would else take what their news needs."""
    rules, key = read_rules(connection, batch.id), {"batch": batch.id}
    later = next_period(rule_of(rules.recrawl), settings, batch.now)
    may_renew = batch.renews and connection.scalar(_TAKE_TURN, key | {"lock": RENEWAL_LOCK})
    renewal = connection.execute(_RENEWAL, key).first() if may_renew else None
    if renewal and not renewal.renewing_since:
        connection.execute(_READ_SEEDS_AGAIN, key)
    _queue_due_pages(connection, rules, settings, later)
    queue_due_listings(connection, rules.id)
    if renewal and not renewal.renewing_since:
        connection.execute(_BEGIN_RENEWAL, key)
    elif renewal and renewal.seeds_are_read:
        connection.execute(_REFUND_LANES, key)
        wake_full_lanes(connection, rules.id)
        connection.execute(_RENEW, key | {"later": later})


def _queue_due_pages(connection: Connection, rules: Rules, settings: Settings, later: datetime | None) -> None:
    links = [Link(*row) for row in connection.execute(_DUE_PAGES, {"batch": rules.id})]
    if not links:
        return
    refused = refusals(connection, rules, settings, links)
    ids = [link.id for link in links]
    choice = {"batch": rules.id, "later": later, "ids": as_array(ids), "allowed": as_array(set(ids) - refused.keys())}
    wake(connection, [(host, rules.id, "recrawl", 0) for host in connection.scalars(_QUEUE, choice)])
