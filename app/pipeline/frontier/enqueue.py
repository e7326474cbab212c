"""Enqueues a batch of seeds: creates or resumes the batch, sets its scope, and admits the seeds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.batch import BatchRules, FoundLink, PriorityFeatures
from longline.core.reasons import Reason
from longline.core.runs import RunKind
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier import requeue
from longline.pipeline.frontier.admission import admit
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.frontier.batch_setup import Opened, open_batch
from longline.pipeline.frontier.feed_admission import judge_feeds_again
from longline.pipeline.frontier.leaving import drop_all_refused
from longline.pipeline.frontier.spool import Spool, SpooledSeed, grouped_by_host, new_sites
from longline.pipeline.policies.freshness.schedule import next_period, rule_of
from longline.pipeline.policies.link_rules import folder_key
from longline.pipeline.policies.priority import seed_weight
from longline.pipeline.policies.seed_scope import first_key
from longline.plugins.active import wanted_after_all
from longline.state import batches, domain_budgets, frontier, host_queues, hosts, runs, seeds
from longline.state.batches import read_rules
from longline.state.db.engine import allow_idling, commit_without_sync, database_time, transact
from longline.state.unhandled_pages import left_out_urls

_THREADS = 2
_FEW = 1000  # so many go in together, and none is ready before another


def enqueue(
    engine: Engine,
    settings: Settings,
    spool: Spool,
    order: BatchOrder,
    trust_hosts: bool,
    check: Callable[[Settings], None],
) -> Opened:
    """Safe to repeat, and so to interrupt. `trust_hosts` lets the seeds' hosts have private addresses.

    `check` gets the settings that the batch would have, and may refuse them before anything is changed.
    """
    host = host_of(spool.first_url) if spool.first_url else None

    def begin(connection: Connection) -> Opened:
        allow_idling(connection)  # a plug-in may be slow to load
        opened = open_batch(connection, order, spool.digest, host, settings)
        own = for_batch(settings, opened.rules.settings)
        check(own)
        until = next_period(rule_of(opened.rules.recrawl), own, database_time(connection))
        if opened.is_new:  # before workers elsewhere can take its seeds
            batches.set_max_age(connection, [opened.rules.id], order.max_age)
        runs.begin(connection, opened.rules.id, RunKind.ENQUEUE, until, loading=True)
        return opened

    def finish(connection: Connection) -> None:
        requeue.unpark_hosts(connection, [batch_id])
        if not opened.is_new:
            requeue.refresh_older_than(connection, [batch_id], order.max_age)
        if opened.changes.keys() & {"user_agent", "host_headers"}:  # the site may now let it in
            host_queues.wake(connection, frontier.add_recrawls(connection, [batch_id], None, 0.0, only_failed=True))
        runs.mark_loaded(connection, batch_id)

    opened = transact(engine, begin)
    batch_id, own = opened.rules.id, for_batch(settings, opened.rules.settings)
    transact(engine, lambda db: requeue.follow_settings(db, [batch_id], settings))
    with _recording(engine, spool, batch_id) as listed:
        rules = _settle_rules(engine, own, spool, batch_id, opened.is_new, trust_hosts)
        _in_parallel(engine, partial(_admit_seeds, rules=rules, settings=own), grouped_by_host(listed))
    transact(engine, finish)
    return opened._replace(rules=rules)


def enqueue_one(connection: Connection, settings: Settings, spool: Spool, order: BatchOrder, trust_hosts: bool) -> int:
    """The same for a new batch of one seed, in one quick transaction. Nobody relies on it after a crash."""
    commit_without_sync(connection)
    rules, [share] = open_batch(connection, order, spool.digest, None, settings).rules, spool.chunks
    batches.set_max_age(connection, [rules.id], order.max_age)
    requeue.follow_settings(connection, [rules.id], settings)
    seeds.add(connection, rules.id, spool.chunks.json(0).decode())
    _widen_scope(connection, share, rules, trust_hosts)
    _admit_seeds(connection, share, rules, for_batch(settings, rules.settings))
    host_queues.wake_hosts(connection, hosts.unpark(connection, [rules.id]))
    return rules.id


def _settle_rules(
    engine: Engine, settings: Settings, spool: Spool, batch_id: int, created: bool, trust_hosts: bool
) -> BatchRules:
    """The whole scope comes first: workers that are running would otherwise refuse links to the later seeds' hosts."""
    with engine.connect() as connection:
        rules = read_rules(connection, batch_id)
        judged = batches.judged_revision(connection, batch_id)
    may_refuse_queued = judged != rules.revision or bool(settings.url_filters)  # a wider scope never does
    _in_parallel(engine, partial(_widen_scope, rules=rules, trust_hosts=trust_hosts), new_sites(spool, rules.scope))
    with engine.connect() as connection:
        rules = read_rules(connection, batch_id)
    if not created:
        reasons: tuple[Reason, ...] = requeue.PASSING_REASONS + (
            requeue.RULE_REASONS if judged != rules.revision else ()
        )
        reasons += (Reason.IMPORTED,)
        reasons += () if settings.detect_traps else (Reason.TRAP,)
        if settings.handlers:
            reasons += (Reason.EXTENSION,)
            wanted = partial(wanted_after_all, settings=settings)
            transact(engine, lambda db: requeue.recrawl(db, [batch_id], left_out_urls(db, batch_id, wanted)))
        if settings.archive:
            transact(engine, lambda db: requeue.complete_archive(db, rules, settings))
        if judged != rules.revision:
            drop_all_refused(engine, rules)
        requeue.judge_again(engine, rules, settings, reasons, queued=may_refuse_queued)
        transact(engine, lambda db: host_queues.wake_held_back(db, batch_id))
        transact(engine, lambda db: host_queues.wake(db, judge_feeds_again(db, rules, settings)))
    transact(engine, lambda db: batches.mark_judged(db, rules))
    return rules


def _in_parallel(engine: Engine, work: Callable[..., None], chunks: Iterable[list[SpooledSeed]]) -> None:
    """PostgreSQL works on one share while Python prepares the next. A host keeps to one thread, and so to its order."""
    with ExitStack() as stack:
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(_THREADS)]
        running: list[Future[None]] = []
        for chunk in chunks:
            shares: list[list[SpooledSeed]] = [[] for _ in threads]
            for seed in chunk:
                shares[int(seed.key[:2], 16) % _THREADS if running or len(chunk) > _FEW else 0].append(seed)
            earlier, running = running, []
            for thread, share in zip(threads, shares, strict=True):
                if share:
                    running.append(thread.submit(transact, engine, partial(work, share=share)))
            for future in earlier:
                future.result()
        for future in running:
            future.result()


@contextmanager
def _recording(engine: Engine, spool: Spool, batch_id: int) -> Iterator[Iterator[list[SpooledSeed]]]:
    """Adds the seeds to the batch's list in the background, in the order given. Yields each chunk that is in."""

    def add(number: int) -> None:
        transact(engine, lambda db: seeds.add(db, batch_id, spool.chunks.json(number).decode()))

    def listed(adding: list[Future[None]]) -> Iterator[list[SpooledSeed]]:
        for future, chunk in zip(adding, spool.chunks, strict=True):
            future.result()
            yield [seed for seed in chunk if seed.error is None]

    thread = ThreadPoolExecutor(1)
    try:
        yield listed([thread.submit(add, number) for number in range(len(spool.chunks))])
    finally:
        thread.shutdown(cancel_futures=True)


def _widen_scope(connection: Connection, share: Sequence[SpooledSeed], rules: BatchRules, trust_hosts: bool) -> None:
    urls = [seed.text for seed in share]
    if trust_hosts:
        hosts.mark_seeded(connection, urls)
    if rules.scope == "any":
        domain_budgets.add_seed_domains(connection, rules.id, {domain_id(host_of(url)) for url in urls})
    keys = {first_key(rules.scope, url) for url in urls}
    if rules.scope == "prefix":  # a seed that the batch has fetched already will not answer again
        pages = seeds.answered_as_pages(connection, rules.id, [seed.key for seed in share])
        keys |= {folder_key(seed.text) for seed in share if seed.key in pages}
    if seeds.widen_scope(connection, rules.id, keys):
        batches.raise_revision(connection, rules.id)


def _admit_seeds(connection: Connection, share: Sequence[SpooledSeed], rules: BatchRules, settings: Settings) -> None:
    links: dict[str, FoundLink] = {}
    topic = 1.0 if rules.topic else 0.0
    by_weight = {weight: PriorityFeatures(1.0, seed_weight(weight), topic) for weight in {one.weight for one in share}}
    for seed in share:
        links.setdefault(seed.key, FoundLink(seed.key, seed.text, 0, features=by_weight[seed.weight]))
    host_queues.wake(connection, admit(connection, rules, settings, links.values()).queues)
