"""Leasing, admission and the commit, each called directly."""

import gc
from functools import partial

import pytest
from pipeline.by_hand import HandCrawl, capture, downloaded
from sqlalchemy import text

from longline import Crawler
from longline.core.batch import FoundLink
from longline.core.fetch_results import Deferred, NotModified, NotRequested, Redirected, Unusable
from longline.core.parse_results import PageResult
from longline.core.reasons import Reason
from longline.core.urls.keys import host_id, url_id
from longline.pipeline.frontier import recovery, requeue
from longline.pipeline.frontier.admission import admit
from longline.state import hosts, visits
from longline.state.batch_steps import PAGES_USED
from longline.state.ready_queues import Pool

MANY = [f"/{number}" for number in range(20)]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("steps"), delay=0) as crawler:
        yield partial(HandCrawl, crawler)


def offer(crawl, path, depth=1, weak=None):
    url = path if "://" in path else crawl.url(path)
    link = FoundLink(url_id(url), url, depth, url_id(crawl.url("/")), weak=weak)
    with crawl.engine.begin() as db:
        return [link.url for link in admit(db, crawl.rules, crawl.settings, [link]).queued]


def visit_again(crawl, answer):
    with crawl.engine.begin() as db:
        requeue.recrawl(db, [crawl.rules.id], [crawl.url("/")])
    crawl.visit(answer)


def failure(status):
    return lambda target: Unusable(Reason.of_status(status), "no", status, capture(status=status), target=target)


def test_a_host_is_leased_to_one_visit_at_a_time(start):
    crawl = start(MANY)
    [first] = crawl.lease()
    assert (first.pages, first.backlog, crawl.lease()) == (8, True, [])
    held = {target.url for target in crawl.fetch(first).targets}
    [second] = crawl.lease()
    assert held == set(map(crawl.url, MANY[:8]))
    assert held.isdisjoint(target.url for target in crawl.fetch(second).targets)


@pytest.mark.parametrize(("limit", "pages"), [({"max_pages": 11}, [3, 8]), ({"max_pages_per_host": 2}, [2, 2, 2])])
def test_leases_keep_within_the_limits_of_a_batch(start, limit, pages):
    crawl = start(MANY, hosts=3, **limit)
    leases = crawl.lease()
    assert sorted(lease.pages for lease in leases) == pages
    for lease in leases:
        crawl.fetch(lease)
    assert crawl.lease() == []


def change(crawl, statement):
    with crawl.engine.begin() as db:
        db.execute(text(statement), {"batch": crawl.rules.id})


def test_a_host_that_has_waited_in_line_gets_only_the_urls_that_its_gap_allows(start):
    crawl = start(MANY)
    crawl.visit(lambda target: downloaded(target, target.id))
    change(crawl, "UPDATE hosts SET last_request_at = now() - interval '1 minute'")
    change(crawl, "UPDATE lanes SET ready_at = now() - interval '1 minute' WHERE batch_id = :batch")
    assert [lease.pages for lease in crawl.lease(min_delay=1)] == [5]


@pytest.mark.parametrize(("behind", "overtakes"), [(1.9, True), (2.1, False)])
def test_a_host_gains_up_to_two_points_by_waiting(start, behind, overtakes):
    crawl = start(hosts=2)
    waiting, other = (origin.removeprefix("http://") for origin in crawl.origins)
    change(crawl, "UPDATE lanes SET ready_at = now() - interval '1 ms' WHERE batch_id = :batch")
    longer = f"ready_at = now() - interval '5 minutes', rank = rank + {behind}"
    change(crawl, f"UPDATE lanes SET {longer} WHERE host_id = {host_id(waiting)}")
    [(under_way,)] = crawl.rows("SELECT count(*) FROM visits WHERE stage <> 'fetched'")
    [lease] = crawl.lease(Pool(visits=under_way + 1, pages=10_000, served=[]))
    assert lease.host == (waiting if overtakes else other)


def test_a_recrawl_takes_a_quarter_of_a_full_visit_however_many_went_before(start):
    crawl = start(paths := [f"/{number}" for number in range(24)])
    for _ in range(2):
        crawl.visit(lambda target: downloaded(target, target.id))
    with crawl.engine.begin() as db:
        requeue.recrawl(db, [crawl.rules.id], list(map(crawl.url, paths)))
    change(crawl, "UPDATE lanes SET used = 1000 WHERE batch_id = :batch")
    assert [lease.pages for lease in crawl.lease() or crawl.lease()] == [20]


def test_a_stored_visit_is_freed_without_the_collector(start):
    crawl = start()
    gc.disable()
    try:
        crawl.visit(lambda target: downloaded(target, "Soon forgotten"))
        assert not [one for one in gc.get_objects() if type(one) is PageResult and one.target.url == crawl.url("/")]
    finally:
        gc.enable()


def test_a_pool_gets_no_more_visits_than_it_can_take(start):
    crawl = start(hosts=5)
    [(under_way,)] = crawl.rows("SELECT count(*) FROM visits WHERE stage <> 'fetched'")
    pool = Pool(visits=under_way + 2, pages=10_000, served=[])
    assert (len(crawl.lease(pool)), crawl.lease(pool)) == (2, [])


def test_urls_that_lost_two_visits_travel_alone(start):
    crawl = start(MANY[:3])
    sizes = []
    for _ in range(3):
        [lease] = crawl.lease()
        sizes.append(len(crawl.fetch(lease).targets))
        with crawl.engine.begin() as db:
            recovery.reclaim(db, [lease.token], early=True)
    assert sizes == [3, 3, 1]


def test_a_link_is_queued_once(start):
    crawl = start()
    assert (offer(crawl, "/a"), offer(crawl, "/a")) == ([crawl.url("/a")], [])
    assert crawl.frontier() == {"/": "page", "/a": "page"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("http://elsewhere.test/", "scope"),
        ("/private/a", "exclude"),
        ("/a.zip", "extension"),
        ("/a/a/a/a/a/a/", "trap"),
    ],
)
def test_a_refused_link_keeps_its_reason_and_stays_out_of_the_frontier(start, path, reason):
    crawl = start(exclude="private")
    assert offer(crawl, path) == []
    assert (crawl.states()[path], list(crawl.frontier())) == (("skipped", reason, 1), ["/"])


@pytest.mark.parametrize(("worse", "reason"), [({"depth": 3}, "depth"), ({"weak": Reason.NOFOLLOW}, "nofollow")])
def test_a_better_link_lifts_a_refusal_and_a_worse_one_changes_nothing(start, worse, reason):
    crawl = start(max_depth=2)
    offer(crawl, "/a", **worse)
    assert crawl.states()["/a"][:2] == ("skipped", reason)
    assert offer(crawl, "/a") == [crawl.url("/a")]
    offer(crawl, "/a", **worse)
    assert crawl.states()["/a"] == ("queued", None, 1)


def test_a_commit_stores_the_page_and_queues_its_links(start):
    crawl = start()
    crawl.visit(lambda target: downloaded(target, "Green tea", "/a"))
    assert crawl.states() == {"/": ("stored", None, 0), "/a": ("queued", None, 1)}
    assert crawl.frontier() == {"/a": "page"}
    [document] = crawl.crawler.batch(crawl.rules.name).documents()
    assert "Green tea" in document.text and b"<p>Green tea</p>" in document.body


def test_each_kind_of_result_gets_its_state(start):
    crawl = start(["/moved", "/missing", "/later", "/forbidden"])
    answers = {
        "/moved": partial(Redirected, 301, capture(status=301), crawl.url("/new")),
        "/missing": partial(Unusable, Reason.of_status(404), "no", 404),
        "/later": partial(Deferred, Reason.TIMEOUT, "slow", 60),
        "/forbidden": partial(NotRequested, Reason.ROBOTS, "Disallow: /f"),
    }
    crawl.visit(lambda target: answers[target.url.removeprefix(crawl.origins[0])](target=target))
    assert crawl.states() == {
        "/moved": ("redirected", "redirect", 0),
        "/new": ("queued", None, 0),
        "/missing": ("failed", "http_404", 0),
        "/later": ("queued", None, 0),
        "/forbidden": ("skipped", "robots", 0),
    }
    assert crawl.frontier() == {"/new": "page", "/later": "retry"}
    assert crawl.rows("SELECT 1 FROM pages WHERE url_id = :id", "/forbidden") == []


def test_a_second_delivery_commits_nothing(start):
    crawl = start()
    arrival = crawl.arrival(lambda target: downloaded(target, "Delivered twice"))
    for _ in range(2):
        crawl.store.commit([arrival], crawl.settings)
    assert crawl.rows("SELECT count(*) FROM versions WHERE url_id = :id") == [(1,)]
    assert crawl.rows(f"SELECT {PAGES_USED} FROM batches b WHERE id = :batch") == [(1,)]


def test_a_visit_that_was_taken_back_commits_nothing(start):
    crawl = start()
    arrival = crawl.arrival(lambda target: downloaded(target, "Too late", "/a"))
    with crawl.engine.begin() as db:
        recovery.reclaim(db, [arrival.token], early=True)
    crawl.store.commit([arrival], crawl.settings)
    assert (crawl.states(), crawl.frontier()) == ({"/": ("queued", None, 0)}, {"/": "page"})


def test_a_commit_that_fails_at_its_last_step_leaves_nothing_and_can_be_repeated(start, monkeypatch):
    crawl = start()
    arrival = crawl.arrival(lambda target: downloaded(target, "All or nothing", "/a"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("longline.pipeline.store.commit.update_evidence", lambda *_: 1 / 0)
        crawl.store.commit([arrival], crawl.settings)
    assert (crawl.states(), crawl.rows("SELECT 1 FROM pages WHERE url_id = :id")) == ({"/": ("queued", None, 0)}, [])
    crawl.store.commit([arrival], crawl.settings)
    [document] = crawl.crawler.batch(crawl.rules.name).documents()
    assert "All or nothing" in document.text


def test_a_copy_is_folded_and_its_body_stored_once(start):
    crawl = start(["/a", "/b"])
    crawl.visit(lambda target: downloaded(target, "The very same bytes"))
    assert crawl.states() == {"/a": ("stored", None, 0), "/b": ("duplicate", "exact_duplicate", 0)}
    holders = "SELECT b.url FROM bodies b JOIN pages USING (content_hash) WHERE url_id = :id"
    assert crawl.rows(holders, "/b") == [(crawl.url("/a"),)]


@pytest.mark.parametrize(
    ("answers", "state", "versions"),
    [
        ([lambda target: NotModified(capture(status=304), target=target)], "stored", 1),
        ([failure(500)], "stored", 1),
        ([failure(404)], "stored", 1),
        ([failure(404), failure(404)], "gone", 2),
        ([failure(410)], "gone", 2),
        ([lambda target: downloaded(target, f"Edited since on {target.url}")], "stored", 2),
    ],
)
def test_only_a_sure_answer_replaces_a_document(start, answers, state, versions):
    crawl = start()
    crawl.visit(lambda target: downloaded(target, f"As it was on {target.url}"))
    for answer in answers:
        visit_again(crawl, answer)
    assert crawl.states()["/"][0] == state
    assert crawl.rows("SELECT count(*) FROM versions WHERE url_id = :id") == [(versions,)]


def test_a_304_without_a_document_is_a_failure(start):
    crawl = start()
    crawl.visit(lambda target: NotModified(capture(status=304), target=target))
    assert crawl.states() == {"/": ("failed", "http_304", 0)}


def test_the_gap_is_not_shortened_by_a_slow_release(start):
    crawl = start()
    [lease] = crawl.lease()
    with crawl.engine.begin() as db:
        [visit] = visits.start_visits(db, [lease.token], crawl.settings)
        ended = db.scalar(text("SELECT clock_timestamp() FROM pg_sleep(0.05)"))
        hosts.release(db, [hosts.HostReport(visit.token, visit.host.id, 0.0, 0, 0, None, None, None, None)])
    assert crawl.rows("SELECT last_request_at FROM hosts WHERE id = host_of(CAST(:id AS uuid))")[0][0] >= ended
