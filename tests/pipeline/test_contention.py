"""Stores of one batch do not wait for each other, and what they share stays exact.

The second store runs inside the first one's transaction, so a wait could only end in a lock timeout.
"""

import time
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import pytest
from msgspec.structs import replace
from pipeline.by_hand import HandCrawl, downloaded
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from longline import Crawler
from longline.core.runs import RunKind
from longline.core.urls.keys import host_id, url_id
from longline.pipeline.frontier import batch_counts, leasing, recrawl_scheduler
from longline.pipeline.frontier.run_endings import end_runs
from longline.pipeline.parse.page_parser import parse_pages
from longline.pipeline.store import batch_links, commit
from longline.pipeline.store.ended_visit import Arrival
from longline.runtime.dispatcher import Dispatcher
from longline.state import batches, runs
from longline.state.batch_activity import any_is_busy
from longline.state.db.engine import transact
from longline.state.worker_registry import FetchWorker, WorkerRegistry

TEN = [f"/{number}" for number in range(10)]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("contention"), delay=0) as crawler:
        yield partial(HandCrawl, crawler)


def arrivals(crawl, links=lambda number: (), **settings):
    """Of all the visits of one round. `links` gives those on the pages of each."""
    found = []
    for number, lease in enumerate(sorted(crawl.lease(**settings), key=lambda lease: lease.host)):
        fetched = [downloaded(one, f"Words of {one.id}", *links(number)) for one in crawl.fetch(lease).targets]
        found.append(Arrival(lease.token, parse_pages(fetched, crawl.settings, None, lambda: None), []))
    return found


def store(crawl, group, before_its_commit=lambda: None, **settings):
    class Held(commit.Store):
        def _commit(self, db, *arguments):
            db.execute(text("SET LOCAL lock_timeout = '10s'"))
            admitted = super()._commit(db, *arguments)
            before_its_commit()
            return admitted

        def write_bytes(self, db, records, _):
            super().write_bytes(db, records, crawl.settings)

    Held(crawl.engine, crawl.servers.redis, crawl.servers.prefix).commit(group, replace(crawl.settings, **settings))


def is_locked(crawl, insert, **values):
    with crawl.engine.connect() as db:
        try:
            db.execute(text(f"SET LOCAL lock_timeout = 1; {insert} ON CONFLICT DO NOTHING"), values)
        except OperationalError as error:
            return error.orig.pgcode == "55P03"
    return False


def new_in_runs(crawl):
    return [run.new for run in crawl.crawler.batch(crawl.rules.name).runs()]


@pytest.mark.parametrize("storage", [{}, {"s3_url": "s3://corpus/unused", "s3_endpoint": "http://127.0.0.1:1"}])
def test_a_store_commits_while_another_of_its_batch_is_open(start, storage):
    crawl = start(["/a", "/b"], hosts=5, scope="any", max_pages=1000)
    popular = crawl.url("").replace("http://", "http://popular-")
    earlier, *later = arrivals(crawl, lambda number: [f"{popular}/", f"{popular}/from/{number}"])
    store(crawl, [earlier])
    store(crawl, later[:2], lambda: store(crawl, later[2:], **storage), **storage)
    assert new_in_runs(crawl) == [10]
    batch_counts.sum_all_steps(crawl.engine)
    assert new_in_runs(crawl) == [10]
    assert crawl.rows("SELECT used, new FROM batches JOIN runs ON batch_id = id WHERE id = :batch") == [(10, 10)]
    assert crawl.rows("SELECT count(*), sum(weight) FROM domain_links WHERE batch_id = :batch") == [(5, 10)]
    assert [(lease.host, lease.pages) for lease in crawl.lease(trust_budgets=False)] == [(popular[7:], 6)]


@pytest.mark.parametrize("summed", [False, True])
def test_max_pages_is_exact_whether_or_not_the_steps_are_summed(start, summed):
    crawl = start(TEN, hosts=2, max_pages=9)
    first, second = arrivals(crawl, visit_pages=3)
    store(crawl, [first], lambda: store(crawl, [second]))
    if summed:
        batch_counts.sum_all_steps(crawl.engine)
    last = arrivals(crawl)
    assert sum(len(one.results) for one in last) == 3
    while_open = []
    store(crawl, last, lambda: while_open.extend(crawl.lease()))
    assert while_open + crawl.lease() == []
    assert not transact(crawl.engine, lambda db: any_is_busy(db, [crawl.rules.id]))
    end_runs(crawl.engine, [crawl.rules.id])
    [run] = crawl.crawler.batch(crawl.rules.name).runs()
    assert (run.new, run.ending) == (9, "done")


def test_steps_stay_with_their_run_and_their_period(start):
    crawl = start(["/a", "/b"], max_pages=2, recrawl="@daily")
    store(crawl, arrivals(crawl))
    with crawl.engine.begin() as db:
        runs.begin(db, crawl.rules.id, RunKind.RECRAWL)
        renew = "UPDATE batches SET renews_at = now(), renewing_since = now() - interval '1 hour' WHERE id = :batch"
        db.execute(text(renew), {"batch": crawl.rules.id})
    assert new_in_runs(crawl) == [2, 0]
    recrawl_scheduler.tick(crawl.engine, crawl.settings, [crawl.rules.id])
    batch_counts.sum_all_steps(crawl.engine)
    assert (crawl.rows("SELECT used FROM batches WHERE id = :batch"), new_in_runs(crawl)) == ([(0,)], [2, 0])


def test_a_long_change_of_a_batch_holds_up_neither_its_stores_nor_the_dispatcher(start):
    crawl = start()
    group = arrivals(crawl)
    with crawl.engine.begin() as change:
        batches.set_max_age(change, [crawl.rules.id], 60)
        store(crawl, group)
        batch_counts.sum_all_steps(crawl.engine)
    assert (crawl.rows("SELECT pages FROM batch_steps WHERE batch_id = :batch"), new_in_runs(crawl)) == ([(1,)], [1])


def test_a_link_is_not_lost_to_a_round_that_puts_its_queue_to_sleep(start):
    crawl = start(hosts=2)
    other = max(crawl.origins)
    linking, linked = arrivals(crawl, lambda number: [] if number else [f"{other}/news"])
    store(crawl, [linked])
    with crawl.engine.begin() as round_of_leases:
        leasing.lease_visits(round_of_leases, crawl.settings, [crawl.rules.id], leasing.Pool(9, 999, served=[]), 0)
        store(crawl, [linking])
    end_runs(crawl.engine, [crawl.rules.id])
    assert crawl.crawler.batch(crawl.rules.name).runs()[0].ended_at is None
    assert [(lease.host, lease.pages) for lease in crawl.lease()] == [(other[7:], 1)]
    assert crawl.rows("SELECT * FROM wakes WHERE batch_id = :batch") == []


def test_a_popular_queue_is_left_free_for_the_dispatcher(start):
    crawl = start(hosts=5)
    popular = max(crawl.origins)
    first, second, third, _, own = arrivals(crawl, lambda number: [f"{popular}/from/{number}"])
    store(crawl, [own])
    store(crawl, [first], lambda: store(crawl, [second]))
    leases = []
    store(crawl, [third], lambda: leases.extend(crawl.lease()))
    assert [(lease.host, lease.pages) for lease in leases] == [(popular[7:], 3)]


def test_a_transaction_of_two_batches_locks_the_rows_of_both_before_it_admits_either(start, monkeypatch):
    first, second = start(scope="any"), start(scope="any")
    group = arrivals(first) + arrivals(second, lambda _: ["http://wanted-by-all.test/"])
    seen = []

    def probe(step, insert, **values):
        def first_look(*arguments):
            seen.append(is_locked(first, insert, **values))
            return step(*arguments)

        return first_look

    url = probe(batch_links.admit_judged, "INSERT INTO urls VALUES (:id, '')", id=url_id("http://wanted-by-all.test/"))
    insert_host = "INSERT INTO hosts (id, name, domain_id) VALUES (:id, '', 0)"
    monkeypatch.setattr(batch_links, "admit_judged", probe(url, insert_host, id=host_id("wanted-by-all.test")))
    insert_yields = "INSERT INTO host_yields (host_id) VALUES (:id)"
    evidence = probe(commit.update_evidence, insert_yields, id=host_id(second.origins[0][7:]))
    monkeypatch.setattr(commit, "update_evidence", evidence)
    store(first, group)
    assert seen == [True] * 6
    assert (new_in_runs(first), new_in_runs(second)) == ([1], [1])


def test_two_visits_to_one_host_share_a_transaction(start):
    crawl = start(TEN, max_pages_per_host=9)
    group = arrivals(crawl, visit_pages=4) + arrivals(crawl, visit_pages=4)
    store(crawl, group + group[:1])
    assert (new_in_runs(crawl), [lease.pages for lease in crawl.lease()]) == ([8], [1])


def test_the_dispatcher_rests_only_after_a_round_that_was_not_full(start, monkeypatch):
    crawl, rests = start(hosts=8), []
    monkeypatch.setattr(leasing, "_QUEUES_A_ROUND", 3)
    monkeypatch.setattr(WorkerRegistry, "live", lambda _: [FetchWorker("absent", 500)])
    with closing(Dispatcher(crawl.servers)) as dispatcher:
        for _ in range(3):
            sent = dispatcher.dispatch([crawl.rules.id])
            with monkeypatch.context() as patch:
                patch.setattr("longline.runtime.dispatcher.time", clock := Mock(monotonic=time.monotonic))
                dispatcher.nap(0)
            rests.append((sent, clock.sleep.called))
    assert rests == [(3, False), (3, False), (2, True)]
