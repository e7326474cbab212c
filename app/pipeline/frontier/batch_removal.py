"""Removes a batch's own rows. What becomes of its pages is the caller's matter."""

from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.states import Work
from longline.core.urls.keys import host_id_of
from longline.pipeline.frontier import recovery
from longline.state import (
    batch_changes,
    batch_steps,
    batch_urls,
    batches,
    domain_budgets,
    events,
    frontier,
    host_queues,
    runs,
    seeds,
    sitemaps_and_feeds,
    visits,
)
from longline.state.db.engine import transact
from longline.state.db.locks import ROUND_LOCK, take_lock
from longline.state.host_queues import HostQueue
from longline.state.visits import VisitStage


def halt(connection: Connection, batch: int) -> bool:
    """True once it has no visit left. One that is fetching must end by itself, or a second request could overlap."""
    take_lock(connection, ROUND_LOCK)
    batches.begin_deleting(connection, batch)
    if under_way := visits.of_batch(connection, batch):
        recovery.recall_unstarted(connection)
        fetched = [token for token, stage in under_way.items() if stage is VisitStage.FETCHED]
        recovery.reclaim(connection, fetched, early=True, count=False)
        recovery.reclaim(connection, under_way, count=False)
    return not (under_way and visits.of_batch(connection, batch))


def remove_requisites(connection: Connection, batch: int) -> None:
    """The work on them, of a halted batch."""
    hosts = host_queues.hosts_with(connection, batch, Work.REQUISITE)
    frontier.remove_queues(connection, [HostQueue(host, batch, Work.REQUISITE) for host in hosts])
    host_queues.remove(connection, batch, hosts)


def remove_some(connection: Connection, batch: int) -> bool:
    """For a halted batch. True once it is gone."""
    ids = [*batch_urls.remove_some(connection, batch), *sitemaps_and_feeds.remove_batch(connection, batch)]
    frontier.remove(connection, batch, ids)
    host_queues.remove(connection, batch, set(map(host_id_of, ids)))
    if len(ids) >= batch_urls.REMOVED_AT_ONCE:
        return False
    for owner in (seeds, domain_budgets, batch_steps, runs, batch_changes):
        owner.remove_batch(connection, batch)
    batches.remove(connection, batch)
    events.follow_receivers(connection, batch)
    return True


def drop(engine: Engine, batch: int) -> bool:
    """False while a visit is still fetching for it."""
    gone = transact(engine, lambda db: remove_some(db, batch) if halt(db, batch) else None)
    while gone is False:
        gone = transact(engine, partial(remove_some, batch=batch))
    return bool(gone)


def drop_expired(engine: Engine) -> None:
    """The hidden batches of `fetch` that nobody waits for any more."""
    with engine.connect() as connection:
        expired = batches.expired(connection)
    for batch in expired:
        drop(engine, batch)
