"""A corpus with nothing to do writes nothing, and does not keep reading its finished batches."""

from collections import Counter
from contextlib import closing

import pytest
from pipeline.by_hand import HandCrawl, downloaded
from servers.rig import wait_until
from sqlalchemy import event, text

from longline import Crawler
from longline.core.timer import Every
from longline.pipeline.frontier.recrawl_scheduler import tick
from longline.runtime.dispatcher import Dispatcher
from longline.state import change_log, events, tallies
from longline.state.db.engine import database_time, transact
from longline.state.lull import Lull
from longline.state.worker_registry import FetchWorker, WorkerRegistry

# Half of them stopped at their limit, and so have a queue that is ready for good.
FINISH_BATCHES = """
    INSERT INTO batches (name, scope, include, exclude, priority, max_pages, used)
    SELECT 'done' || n, 'any', '{}', '{}', 0, nullif(n % 2, 0), 1 FROM generate_series(1, 1000) n;
    INSERT INTO lanes (host_id, batch_id, kind, ready_at, soon)
    SELECT 1, id, 'page', now(), true FROM batches WHERE max_pages = 1;
    INSERT INTO tallies SELECT id, 'stored', NULL, 1 FROM batches WHERE name LIKE 'done%';
    INSERT INTO throughput SELECT 'bytes', n, now() - interval '1 hour' FROM generate_series(1, 3) n
"""
SO_FAR = """
    SELECT pg_current_xact_id_if_assigned() IS NOT NULL, sum(seq_tup_read + coalesce(idx_scan + idx_tup_fetch, 0))
    FROM pg_stat_xact_user_tables
"""


@pytest.fixture(scope="module")
def crawler(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("idle"), delay=0) as crawler:
        yield crawler


def cost_of(engine, work):
    """The transactions that wrote, and the rows and indexes read."""
    cost = Counter()

    def so_far(connection):
        with connection.connection.cursor() as cursor:
            cursor.execute(SO_FAR)
            return cursor.fetchone()

    def begin(connection):
        connection.info["read"] = so_far(connection)[1]

    def end(connection):
        wrote, read = so_far(connection)
        cost.update(writes=wrote, reads=read - connection.info["read"])

    listeners = [("begin", begin), ("commit", end), ("rollback", end)]
    for listener in listeners:
        event.listen(engine, *listener)
    try:
        work()
    finally:
        for listener in listeners:
            event.remove(engine, *listener)
    return cost


def test_idling_writes_nothing_and_reads_no_finished_batch(crawler, monkeypatch):
    crawl, lull = HandCrawl(crawler), Lull()
    crawl.visit(lambda target: downloaded(target, "All that there is"))
    servers, engine = crawl.servers, crawl.engine
    transact(engine, lambda db: db.execute(text(FINISH_BATCHES)))
    monkeypatch.setattr(Every, "__call__", lambda _: True)
    with closing(Dispatcher(servers)) as dispatcher:
        dispatcher.courier.close()
        wait_until(lambda: not dispatcher.courier._thread.is_alive())

        def all_that_recurs():
            WorkerRegistry(servers.redis, servers.prefix).announce(FetchWorker("idle", 10))
            assert dispatcher.dispatch(None) == 0
            tick(engine, servers.settings.refresh(), None, lull)
            change_log.publish(engine)
            change_log.expire_deletes(engine, transact(engine, database_time))
            transact(engine, change_log.is_awaited)
            transact(engine, lambda db: events.claim(db, 10, 1))

        assert cost_of(engine, all_that_recurs)["writes"] > 0
        transact(engine, lambda db: db.execute(text("ANALYZE")))
        # Autovacuum's writes, too, have the batches read once more.
        wait_until(lambda: (cost := cost_of(engine, all_that_recurs))["writes"] == 0 and cost["reads"] < 200)


def test_the_corpus_comes_to_rest_and_is_stirred_by_work(tmp_path):
    with Crawler(tmp_path) as crawler, closing(Dispatcher(servers := crawler._open(create=True))) as dispatcher:
        registry = WorkerRegistry(servers.redis, servers.prefix)

        def is_at_rest():
            dispatcher.dispatch(None)
            return registry.is_at_rest()

        wait_until(is_at_rest)
        crawler.enqueue("http://127.0.0.1:9/")  # no worker runs, so it stays due
        wait_until(lambda: not is_at_rest())
        assert registry.dispatching()


def test_a_lull_ends_with_new_work_and_when_work_comes_due(crawler):
    engine, lull = crawler._open(create=True).engine, Lull()
    assert lull.lasts(engine)
    crawl = HandCrawl(crawler)
    assert not lull.lasts(engine)
    for hold, lasts in (
        ("paused = true", True),
        ("paused = false, next_at = now() + interval '1 h'", True),
        ("next_at = now()", False),
    ):
        with engine.begin() as db:
            db.execute(text(f"UPDATE hosts SET {hold} WHERE name = :host"), {"host": crawl.origins[0][7:]})
        assert lull.lasts(engine) == lasts
    crawl.visit(lambda target: downloaded(target, "Soon to be fetched again"))
    crawl.lease()
    assert lull.lasts(engine)

    with engine.begin() as db:
        soon = "UPDATE members SET due_at = now() + interval '0.5 s' WHERE batch_id = :batch RETURNING due_at"
        due_at = db.scalar(text(soon), {"batch": crawl.rules.id})
    wait_until(lambda: not lull.lasts(engine))
    assert transact(engine, database_time) >= due_at
    crawler.batch(crawl.rules.name).cancel()
    assert lull.lasts(engine)


def test_a_batch_with_new_steps_is_summed_to_one_row_a_state(crawler):
    crawl = HandCrawl(crawler)
    for links in (["/a", "/b"], []):
        crawl.visit(lambda target, links=links: downloaded(target, f"Words of {target.id}", *links))
        transact(crawl.engine, tallies.sum_tallies)
    assert crawl.rows("SELECT state, count FROM tallies WHERE batch_id = :batch") == [("stored", 3)]
