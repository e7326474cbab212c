"""Enqueues a batch of seeds: creates or resumes the batch, sets its scope, and admits the seeds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.core.outcomes import Merit
from longline.core.settings.model import Settings
from longline.core.urls.domains import domain_id, without_www
from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of, is_ip_literal
from longline.pipeline.frontier import requeue
from longline.pipeline.frontier.admission import admit
from longline.pipeline.frontier.batch_setup import open_batch
from longline.pipeline.frontier.feed_admission import judge_listings_again
from longline.pipeline.frontier.link_rules import Link, Rules, read_rules, scope_keys
from longline.pipeline.frontier.newly_handled import newly_wanted
from longline.pipeline.frontier.spool import Seed, Spool, grouped_by_host, new_sites
from longline.pipeline.frontier.trust_budgets import add_seed_domains
from longline.pipeline.policies.priority import follow_strategy, seed_weight
from longline.plugins.active import require_loadable
from longline.state.db.engine import as_json, transact
from longline.state.host_queues import wake_batch

_THREADS = 2
_FEW = 1000  # so many go in together, and none is ready before another


_ADD_SCOPES = text("""
    WITH added AS (
        INSERT INTO scopes SELECT :batch, CAST(md5(key) AS uuid), key FROM unnest(CAST(:keys AS text[])) AS key
        ORDER BY 2 ON CONFLICT DO NOTHING RETURNING 1
    )
    UPDATE batches SET revision = revision + 1 WHERE id = :batch AND EXISTS (SELECT FROM added)
""")
_ADD_SEEDS = text("""
    INSERT INTO seeds (batch_id, key, text, error, weight)
    SELECT :batch, key, text, error, weight
    FROM json_to_recordset(:seeds) AS s(key uuid, text text, error text, weight float8) ON CONFLICT DO NOTHING
""")
_TRUST_HOSTS = text("""
    INSERT INTO hosts (id, name, domain_id, seeded)
    SELECT *, true FROM json_to_recordset(:hosts) AS h(id bigint, name text, domain bigint)
    ORDER BY id ON CONFLICT (id) DO UPDATE SET seeded = true WHERE NOT hosts.seeded
""")
_JUDGED = text("SELECT judged FROM batches WHERE id = :batch")
_MARK_JUDGED = text("UPDATE batches SET judged = :revision WHERE id = :batch")


def enqueue(
    engine: Engine,
    settings: Settings,
    spool: Spool,
    name: str | None,
    options: Mapping[str, Any],
    trust_hosts: bool,
    max_age: float | None,
) -> Rules:
    """Safe to repeat, and so to interrupt. `trust_hosts` lets the seeds' hosts have private addresses."""
    require_loadable(settings)
    host = host_of(spool.first_url) if spool.first_url else None
    batch_id, created = transact(engine, lambda db: open_batch(db, name, spool.digest, host, options, settings))
    transact(engine, lambda db: follow_strategy(db, [batch_id], settings.strategy))
    with _listing(engine, spool, batch_id) as listed:
        rules = _settle_rules(engine, settings, spool, batch_id, created, trust_hosts)
        _in_parallel(engine, partial(_admit_seeds, rules=rules, settings=settings), grouped_by_host(listed))
    transact(engine, lambda db: requeue.unpark_hosts(db, [batch_id]))
    transact(engine, lambda db: requeue.refresh_older_than(db, [batch_id], max_age))
    return rules


def _settle_rules(
    engine: Engine, settings: Settings, spool: Spool, batch_id: int, created: bool, trust_hosts: bool
) -> Rules:
    """The whole scope comes first: workers that are running would otherwise refuse links to the later seeds' hosts."""
    with engine.connect() as connection:
        rules = read_rules(connection, batch_id)
        judged = connection.scalar(_JUDGED, {"batch": batch_id})
    may_refuse_queued = judged != rules.revision or bool(settings.url_filters)  # a wider scope never does
    _in_parallel(engine, partial(_widen_scope, rules=rules, trust_hosts=trust_hosts), new_sites(spool, rules.scope))
    with engine.connect() as connection:
        rules = read_rules(connection, batch_id)
    if not created:
        reasons = requeue.PASSING_REASONS + (requeue.RULE_REASONS if judged != rules.revision else ())
        reasons += () if settings.detect_traps else ("trap",)
        if settings.handlers:
            reasons += ("extension",)
            transact(engine, lambda db: requeue.recrawl(db, [batch_id], newly_wanted(db, batch_id, settings)))
        requeue.judge_again(engine, rules, settings, reasons, queued=may_refuse_queued)
        transact(engine, lambda db: requeue.wake_full_lanes(db, batch_id))
        transact(engine, lambda db: judge_listings_again(db, rules, settings))
    transact(engine, lambda db: db.execute(_MARK_JUDGED, {"batch": batch_id, "revision": rules.revision}))
    return rules


def _in_parallel(engine: Engine, work: Callable[..., None], chunks: Iterable[list[Seed]]) -> None:
    """PostgreSQL works on one share while Python prepares the next. A host keeps to one thread, and so to its order."""
    with ExitStack() as stack:
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(_THREADS)]
        running: list[Future[None]] = []
        for chunk in chunks:
            shares: list[list[Seed]] = [[] for _ in threads]
            for seed in chunk:
                shares[int(seed.key[:2], 16) % _THREADS if running or len(chunk) > _FEW else 0].append(seed)
            earlier, running = running, []
            for thread, share in zip(threads, shares, strict=True):
                if share:
                    running.append(thread.submit(transact, engine, partial(work, seeds=share)))
            for future in earlier:
                future.result()
        for future in running:
            future.result()


@contextmanager
def _listing(engine: Engine, spool: Spool, batch_id: int) -> Iterator[Iterator[list[Seed]]]:
    """Adds the seeds to the batch's list in the background, in the order given. Yields each chunk that is in."""

    def add(number: int) -> None:
        values = {"batch": batch_id, "seeds": spool.chunks.json(number).decode()}
        transact(engine, lambda db: db.execute(_ADD_SEEDS, values))

    def listed(adding: list[Future[None]]) -> Iterator[list[Seed]]:
        for future, seeds in zip(adding, spool.chunks, strict=True):
            future.result()
            yield [seed for seed in seeds if seed.error is None]

    thread = ThreadPoolExecutor(1)
    try:
        yield listed([thread.submit(add, number) for number in range(len(spool.chunks))])
    finally:
        thread.shutdown(cancel_futures=True)


def _widen_scope(connection: Connection, seeds: Sequence[Seed], rules: Rules, trust_hosts: bool) -> None:
    urls = [seed.text for seed in seeds]
    if trust_hosts:
        open_hosts(connection, urls)
    if rules.scope == "any":
        add_seed_domains(connection, rules.id, {domain_id(host_of(url)) for url in urls})
    keys = {scope_keys(rules.scope, url)[-1] for url in urls}
    connection.execute(_ADD_SCOPES, {"batch": rules.id, "keys": list(keys)})


def _admit_seeds(connection: Connection, seeds: Sequence[Seed], rules: Rules, settings: Settings) -> None:
    links: dict[str, Link] = {}
    topic = 1.0 if rules.topic else 0.0
    merits = {weight: Merit(1.0, seed_weight(weight), topic) for weight in {seed.weight for seed in seeds}}
    for seed in seeds:
        links.setdefault(seed.key, Link(seed.key, seed.text, 0, merit=merits[seed.weight]))
    lanes = admit(connection, rules, settings, links.values()).lanes
    wake_batch(connection, rules.id, lanes)


def open_hosts(connection: Connection, urls: Iterable[str]) -> None:
    """Lets the hosts of URLs that a user named have private addresses."""
    sites = {without_www(host_of(url)) for url in urls}
    names = sites | {f"www.{site}" for site in sites if not is_ip_literal(site)}
    hosts = [{"id": host_id(name), "name": name, "domain": domain_id(name)} for name in names]
    connection.execute(_TRUST_HOSTS, {"hosts": as_json(hosts)})
