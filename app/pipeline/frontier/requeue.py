"""Puts URLs back into the frontier: when rules change, when a batch is enqueued again, and for recrawls."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.batch import BatchRules, FoundLink
from longline.core.errors import LonglineError
from longline.core.reasons import Reason
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import for_batch, values_in_force
from longline.core.settings.model import Settings
from longline.core.states import State, Work
from longline.core.urls.keys import feed_id, host_id_of, url_id
from longline.pipeline.frontier import wall_probes
from longline.pipeline.frontier.link_refusals import FaultsByUrl, refusals
from longline.pipeline.frontier.requisite_admission import checked_since, queue_due
from longline.state import (
    batch_urls,
    batches,
    events,
    frontier,
    host_queues,
    hosts,
    requisite_uses,
    requisites,
    runs,
    sitemaps_and_feeds,
)
from longline.state.batch_activity import count_due
from longline.state.batch_urls import OpenUrls, Refused
from longline.state.db.engine import transact
from longline.state.frontier import UnrankedWork
from longline.state.requisite_uses import User
from longline.state.settings.live import read_controls

_CHUNK = 5000
# Refusals that a change of the batch's own rules may lift.
RULE_REASONS = (Reason.SCOPE, Reason.DEPTH, Reason.INCLUDE, Reason.EXCLUDE)
# Refusals that rest on settings or on the site, which may have changed since.
PASSING_REASONS = (Reason.ROBOTS, Reason.ADDRESS, Reason.BLOCKED, Reason.TOO_LONG, Reason.MIRROR, Reason.FILTER)


def bring_back(connection: Connection, host: int, reason: Reason, subjects: Collection[str] | None = None) -> int:
    """Queues and counts the host's URLs that were skipped for a reason, or only those where it rests on `subjects`."""
    by_batch: dict[int, list[tuple[FoundLink, Work]]] = defaultdict(list)
    for batch, link in batch_urls.requeue_of_host(connection, host, reason, subjects):
        by_batch[batch].append((link, Work.PAGE))
    host_queues.wake(
        connection, [one for batch, work in by_batch.items() for one in frontier.add(connection, batch, work)]
    )
    return sum(map(len, by_batch.values()))


def judge_again(
    engine: Engine, rules: BatchRules, settings: Settings, reasons: Sequence[Reason], *, queued: bool
) -> None:
    """Judges anew the batch's URLs that were refused for these reasons or whose host failed, and the queued ones."""
    chosen = OpenUrls(rules.id, list(reasons), queued, settings.topic_detour)
    for ids in chosen.in_chunks(engine, _CHUNK):
        transact(engine, partial(_judge_chunk, rules=rules, settings=settings, chosen=chosen, ids=ids))


def judge_scope_again(connection: Connection, rules: BatchRules, settings: Settings, ids: Sequence[str]) -> None:
    """For URLs that were out of scope before it grew."""
    if ids:
        _judge_chunk(connection, rules, settings, OpenUrls(rules.id, [Reason.SCOPE], False, -1), ids)


def _judge_chunk(
    connection: Connection, rules: BatchRules, settings: Settings, chosen: OpenUrls, ids: Sequence[str]
) -> None:
    locked = chosen.lock(connection, ids)
    faults: FaultsByUrl = {}
    refused = refusals(connection, rules, settings, [link for link, *_ in locked], faults)
    batch_urls.note_faults(connection, rules.id, faults)
    dropped, lifted = [], []
    for link, state, reason in locked:
        if (refusal := refused.get(link.id)) and refusal.reason != reason:
            dropped.append(Refused(link.id, refusal.reason, refusal.rule))
        elif refusal is None and state is not State.QUEUED:
            lifted.append(link)
    frontier.remove(connection, rules.id, [one.id for one in dropped])
    batch_urls.refuse(connection, rules.id, dropped)
    batch_urls.requeue(connection, rules.id, [link.id for link in lifted])
    host_queues.wake(connection, frontier.add(connection, rules.id, [(link, Work.PAGE) for link in lifted]))


def unpark_hosts(connection: Connection, batch_ids: Sequence[int] | None) -> None:
    host_queues.wake_hosts(connection, hosts.unpark(connection, batch_ids))
    wall_probes.try_again(connection, batch_ids)


def follow_settings(connection: Connection, batch_ids: Sequence[int] | None, settings: Settings) -> None:
    """Notes each batch's gap for the dispatcher, and ranks anew those named that were ranked by another strategy."""
    for group in batches.alike_in_settings(connection):
        values = values_in_force(settings, group.settings)
        if values.get("delay") != group.delay:
            batches.adopt_delay(connection, group.ids, values.get("delay"))
        if (strategy := values.get("strategy", settings.strategy)) != group.strategy:
            named = [batch for batch in group.ids if batch_ids is None or batch in batch_ids]
            for batch in batches.adopt_strategy(connection, named, strategy):
                frontier.rank_again(connection, batch)
                host_queues.refresh_ranks(connection, batch)


def refresh_older_than(
    connection: Connection, batch_ids: Sequence[int] | None, max_age: float | None, run: RunKind | None = None
) -> None:
    """Has the batches fetch again what is older, be it theirs already or a page that they have yet to reach."""
    batches.set_max_age(connection, batch_ids, max_age)
    if max_age is not None:
        recrawl(connection, batch_ids, None, max_age, run)


def recrawl(
    connection: Connection,
    batch_ids: Sequence[int] | None,
    urls: Collection[str] | None,
    older_than: float = 0.0,
    run: RunKind | None = None,
) -> int:
    """Makes pages, sitemaps and feeds due now, and says how many. None means every batch, or every URL.

    Sitemaps and feeds count only where they are named. With `run`, each batch that has any such page begins one.
    """
    feeds = poll_now(connection, batch_ids, urls, older_than)
    pages = frontier.add_recrawls(connection, batch_ids, None if urls is None else set(map(url_id, urls)), older_than)
    wall_probes.open_for_probe(connection, {queue.host for queue in pages})
    host_queues.wake(connection, pages)
    if run:
        for batch in sorted({queue.batch for queue in pages}):
            runs.begin(connection, batch, run)
    return sum(pages.values()) + (feeds if urls else 0)


def complete_archive(connection: Connection, rules: BatchRules, settings: Settings) -> None:
    """Queues the pages that were stored without their requisites, and the requisites that are still missing."""
    unarchived = requisite_uses.unarchived_pages(connection, rules.id)
    queues = set(frontier.add_recrawls(connection, [rules.id], unarchived, 0.0)) if unarchived else set()
    since = checked_since(connection, rules.id, settings)
    users = [User(key, 1, False) for key in requisite_uses.missing(connection, rules.id, settings.max_requisites)]
    host_queues.wake(connection, queues | queue_due(connection, rules, settings, users, since))


def fetch_requisites_anew(connection: Connection, last_batches: Mapping[str, int]) -> int:
    """By id. One whose batch is gone waits for the next visit to a page that needs it."""
    known = batches.settings_of(connection, list(set(last_batches.values())))
    work = [UnrankedWork(key, batch, Work.REQUISITE, 1, 0) for key, batch in last_batches.items() if batch in known]
    urls = requisites.urls_by_id(connection, [one.id for one in work])
    hosts.add(connection, {host_id_of(key): url for key, url in urls.items()})
    host_queues.wake(connection, frontier.add_unranked(connection, work))
    return len(work)


def retry(engine: Engine, batch: int, settings: Settings) -> int:
    """Begins a run of what has failed, or waits for a parked host. Says how many URLs that is."""

    def queue_pages(connection: Connection) -> int:
        pages = frontier.add_recrawls(connection, [batch], None, 0.0, only_failed=True)
        host_queues.wake(connection, pages)
        if (own := for_batch(settings, rules.settings)).archive:
            complete_archive(connection, rules, own)
        unpark_hosts(connection, [batch])
        events.follow_receivers(connection, batch)
        runs.mark_loaded(connection, batch)
        return count_due(connection, batch)

    with engine.connect() as connection:
        rules = batches.read_rules(connection, batch)
        if batch in read_controls(connection).halted:
            raise LonglineError(f"batch {rules.name} is paused or cancelled: resume it first")
    transact(engine, lambda db: runs.begin(db, batch, RunKind.RETRY, loading=True))
    judge_again(engine, rules, for_batch(settings, rules.settings), [], queued=False)
    return transact(engine, queue_pages)


def poll_now(connection: Connection, batch_ids: Sequence[int] | None, urls: Collection[str] | None, age: float) -> int:
    """Queues and counts the sitemaps and feeds that were last read longer ago."""
    ids = None if urls is None else set(map(feed_id, urls))
    queues = frontier.add_unranked(connection, sitemaps_and_feeds.take_chosen(connection, batch_ids, ids, age))
    host_queues.wake(connection, queues)
    return len(queues)
