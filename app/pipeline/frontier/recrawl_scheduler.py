"""Moves what has come due into the frontier, and renews recurring batches' limits.

All that a tick knows is in the rows that it locks, so it may be repeated, missed, or run twice at once.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.batch import BatchRules
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.pipeline.frontier.batch_counts import sum_steps
from longline.pipeline.frontier.batch_plugins import pause_users_of
from longline.pipeline.frontier.link_refusals import refusals
from longline.pipeline.frontier.wall_probes import probe_due_walls
from longline.pipeline.policies.freshness.schedule import next_period, rule_of
from longline.plugins.runner import NotLoadable
from longline.state import batch_activity, batch_urls, batches, frontier, host_queues, runs, sitemaps_and_feeds
from longline.state.batch_activity import DueBatch
from longline.state.batches import read_rules
from longline.state.db.engine import transact
from longline.state.lull import Lull

_PAGES_A_TICK = 10_000  # of each batch


def tick(engine: Engine, settings: Settings, batch_ids: Sequence[int] | None, lull: Lull | None = None) -> None:
    due = []
    if not (lull and lull.lasts(engine)):
        with engine.connect() as connection:
            due = batch_activity.due(connection, batch_ids)
    for batch in due:
        try:
            transact(engine, partial(_tick_batch, batch=batch, settings=settings))
        except NotLoadable as error:
            if not pause_users_of(engine, settings, error):
                raise
    probe_due_walls(engine, settings.wall_patience)


def _tick_batch(connection: Connection, batch: DueBatch, settings: Settings) -> None:
    """Limits renew only once the seeds have been read again: an old backlog would else take what their news needs."""
    rules = read_rules(connection, batch.id)
    settings = for_batch(settings, rules.settings)
    later = next_period(rule_of(rules.recrawl), settings, batch.now)
    renewal = batches.claim_renewal(connection, batch.id) if batch.renews else None
    if renewal and not renewal.begun_at:
        batch_urls.hurry_seeds(connection, batch.id)
        sitemaps_and_feeds.hurry_feeds(connection, batch.id)
    _queue_due_pages(connection, rules, settings, later)
    host_queues.wake(connection, frontier.add_unranked(connection, sitemaps_and_feeds.take_due(connection, batch.id)))
    if renewal and not renewal.begun_at:
        batches.begin_renewal(connection, batch.id)
    elif renewal and renewal.seeds_are_read:
        host_queues.refund_pages(connection, batch.id)
        host_queues.wake_held_back(connection, batch.id)
        sum_steps(connection, batch.id, wait=True)  # they are of the period that ends
        batches.finish_renewal(connection, batch.id, later)


def _queue_due_pages(connection: Connection, rules: BatchRules, settings: Settings, later: datetime | None) -> None:
    if not (links := batch_urls.lock_due(connection, rules.id, _PAGES_A_TICK)):
        return
    ids = {link.id for link in links}
    queues = frontier.add_due_recrawls(connection, rules.id, ids - refusals(connection, rules, settings, links).keys())
    # The visit will set the true time. This one stands if it never does, as when robots.txt now forbids the page.
    batch_urls.postpone(connection, rules.id, ids, later)
    host_queues.wake(connection, queues)
    if queues:
        runs.join_or_begin(connection, rules.id, RunKind.SCHEDULED, later)
