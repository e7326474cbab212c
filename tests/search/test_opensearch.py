"""What only OpenSearch has: shards, and a server that may be busy, away or late. The other files run on it too."""

import logging
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from outside.gateway import PASSWORD, Gateway
from search.rig import Shelf, url
from sqlalchemy import text

from longline import Crawler, LonglineError, UsageError
from longline.core.urls.keys import url_id
from longline.query.search import opensearch_upkeep as upkeep
from longline.query.search.engine import Busy
from longline.query.search.opensearch import bulk, client, index, indexes
from longline.query.search.opensearch_lag import SearchLag, read_lag
from longline.state.db.locks import INDEX_LOCK

pytestmark = pytest.mark.outside

TOO_MANY = 429, {"error": {"type": "rejected_execution_exception", "reason": "the queue is full"}}


def teas(count):
    return {f"p{number}": "tea" for number in range(count)}


def crawler_of(shelf, **settings):
    urls = {"database_url": shelf.servers.database_url, "redis_url": shelf.servers.redis_url}
    return Crawler(shelf.folder.parent, **urls, **settings)


def beat(shelf):
    upkeep.keep_in_step(shelf.servers, shelf.servers.settings(), 60)


def lag(shelf):
    return read_lag(shelf.servers, shelf.servers.settings())


@pytest.fixture
def gateway(search_engine, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(upkeep, "REST", 0)
    with Gateway(search_engine.server.url) as gateway:
        yield gateway


@pytest.fixture
def behind(shelf, gateway):
    """The same corpus, which reaches OpenSearch through the gateway."""
    with crawler_of(shelf, search_url=gateway.url) as crawler:
        own = Shelf(crawler, shelf.search_engine)
        own.writer = shelf.writer
        yield own
        own.servers.redis.flushdb()


def test_three_shards_give_the_answers_of_the_embedded_engine(shelf, search_engine, monkeypatch):
    monkeypatch.setattr(index, "WINDOW", 7)
    rng, name = random.Random(5), search_engine.alias(shelf)
    words = ["tea", "green", "black", "pot", "potter", "potash", "water", "the", "of"]
    # All of one length and with one plural, as each shard has its own averages.
    texts = (" ".join([*rng.choices(words, k=7), rng.choice(["teas", "pots"])]) for _ in range(60))
    shelf.put({f"p{number}": (" ".join(rng.sample(words, 2)), text) for number, text in enumerate(texts)})
    shelf.put({"rare": ("tea pot", "one two three four five six cups samovar")})
    template = {"index_patterns": [f"{name}-*"], "template": {"settings": {"number_of_shards": 3}}}
    search_engine.server.ask("PUT", f"/_index_template/{name}", template)
    try:
        shelf.find("tea")
    finally:
        search_engine.server.ask("DELETE", f"/_index_template/{name}")
    assert search_engine.server.ask("GET", f"/{name}/_count")["_shards"]["total"] == 3
    with crawler_of(shelf) as embedded:
        for query in ("samovar", "green tea", '"black pot" -potter', "pota* OR water", '"green pot*"', "gren"):
            ours, theirs = (c.search(query, limit=99, fuzzy=query == "gren") for c in (shelf.crawler, embedded))
            assert ours.total == theirs.total == len(ours) > 0
            assert {hit.url: hit.score for hit in ours} == pytest.approx({h.url: h.score for h in theirs}, rel=0.01)
            assert [hit.score for hit in ours] == sorted((hit.score for hit in ours), reverse=True)
    opened, after, pages = shelf.indexer().engine.open(), "", []
    while after is not None:
        some, after = opened.scan(after)
        pages += some
    assert len(pages) == len(set(pages)) == 61


def test_pages_go_in_bulk_and_only_those_that_were_refused_go_again(behind, gateway):
    behind.put(teas(30))
    slow = {url_id(url(f"p{number}")): [429, 503] for number in range(0, 30, 10)}
    busy, refuse = [TOO_MANY, "drop"], gateway.refusing(lambda id: slow.get(id) and slow[id].pop())
    gateway.fault = lambda request: busy.pop() if busy and len(list(request.items())) > 1 else refuse(request)
    beat(behind)
    sizes = [len(ids) for request in gateway.log if (ids := [id for id, _ in request.items() if id != "cursor"])]
    assert sizes == [30, 30, 30, 3, 3]
    assert (behind.indexed(), lag(behind)) == (30, SearchLag(changes=0, seconds=0, purges=0))


@pytest.mark.parametrize("trouble", ["request", "item", "block"])
def test_while_writes_are_refused_searches_go_on_and_nothing_is_lost(behind, gateway, search_engine, caplog, trouble):
    def block(on):
        search_engine.server.ask("PUT", f"/{search_engine.alias(behind)}/_settings", {"blocks.write": on})

    behind.put({"old": "tea"})
    beat(behind)
    behind.put({"new": "tea"})
    if trouble == "block":
        block(True)
    elif trouble == "item":
        gateway.fault = gateway.refusing(lambda id: id != "cursor" and 429)
    else:
        gateway.fault = lambda request: TOO_MANY if "_bulk" in request.path else None
    beat(behind)
    status = "403" if trouble == "block" else "429"
    assert (lag(behind).changes, status in lag(behind).trouble) == (1, True)
    assert behind.find("tea") == ["old"]
    assert "lacks the latest changes, as OpenSearch at" in caplog.text
    assert "\x1b" not in "".join(caplog.messages)
    block(False)
    gateway.fault = lambda request: None
    beat(behind)
    assert (behind.indexed(), lag(behind).changes, lag(behind).trouble) == (2, 0, None)


def test_a_page_that_is_refused_for_good_holds_up_no_other_and_is_tried_again(behind, gateway, caplog):
    behind.put({"long": "zebra"})
    beat(behind)
    behind.put(teas(9) | {"long": "tea " * 2000})
    gateway.fault = lambda request: (413, {}) if len(request.body) > 5000 else None
    assert len(behind.find("tea")) == 9
    assert behind.find("zebra") == []
    assert "lacks 1 page that its engine has refused" in caplog.text
    gateway.fault = lambda request: None
    beat(behind)
    caplog.clear()
    assert (len(behind.find("tea")), caplog.messages) == (10, [])


def test_requests_that_come_again_and_out_of_order_change_nothing(behind, gateway, search_engine):
    behind.put({"edited": "zebra", "gone": "zebra", "back": "zebra"})
    beat(behind)
    behind.put({"edited": "tea"})
    behind.remove("gone")
    behind.remove("back")
    beat(behind)
    behind.put({"back": "tea"})
    beat(behind)
    late = [request for request in reversed(gateway.log) if "_bulk" in request.path]
    for request in late:
        gateway.pass_on(request)
    search_engine.server.ask("POST", f"/{search_engine.alias(behind)}/_refresh")
    assert (behind.indexed(), lag(behind).changes) == (2, 0)
    assert sorted(behind.find("tea")) == ["back", "edited"]
    behind.indexer().rebuild()
    for request in late:
        gateway.pass_on(request)
    assert len(search_engine.indexes(behind)) == 1


def test_a_process_that_has_lost_its_turn_cannot_undo_the_next_ones_work(behind, gateway, shelf):
    shelf.find("tea")
    shelf.put({"a": "zebra"})

    def overtake(request):
        if "_bulk" in request.path:
            holder = f"FROM pg_locks WHERE locktype = 'advisory' AND objid = {INDEX_LOCK}"
            shelf.sql(f"SELECT pg_terminate_backend(pid, 10000) {holder}")
            shelf.put({"a": "tea"})
            shelf.find("tea")

    gateway.fault = overtake
    with pytest.raises(LonglineError, match="out of turn"):
        behind.indexer().catch_up()
    assert (shelf.find("tea"), lag(shelf).changes) == (["a"], 0)


def test_the_workers_leave_a_server_that_is_away_alone_for_a_while(behind, gateway, monkeypatch, caplog):
    behind.put(teas(3))
    gateway.fault = lambda request: "drop"
    monkeypatch.setattr(upkeep, "REST", 1e5)
    beat(behind)
    asked = len(gateway.log)
    beat(behind)
    assert (len(gateway.log), len(caplog.messages)) == (asked, 1)
    assert lag(behind).changes is None
    with pytest.raises(LonglineError, match=f"OpenSearch at {gateway.address} closes the connection"):
        behind.find("tea")
    gateway.fault = lambda request: None
    assert (lag(behind).changes, len(behind.find("tea")), lag(behind).trouble) == (3, 3, None)


def test_no_search_fails_or_finds_less_across_rebuilds(shelf, search_engine, monkeypatch):
    monkeypatch.setattr(bulk, "MOST_BYTES", 1000)
    shelf.put(teas(20))
    shelf.find("tea")
    before, done, totals = search_engine.indexes(shelf), threading.Event(), Counter()

    def keep_searching():
        while not done.is_set():
            totals[shelf.crawler.search("tea", limit=1).total] += 1

    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(keep_searching) for _ in range(2)]
        try:
            for _ in range(3):
                shelf.indexer().rebuild()
        finally:
            done.set()
        for search in searches:
            search.result()
    [after] = search_engine.indexes(shelf)
    assert (list(totals), after in before) == ([20], False)


def test_an_index_that_was_deleted_is_built_again(shelf, search_engine):
    shelf.put(teas(3))
    beat(shelf)
    search_engine.clear(shelf)
    assert lag(shelf).changes == 3
    beat(shelf)
    assert shelf.indexed() == 3


def test_a_search_on_a_replica_leaves_the_index_to_the_primarys_processes(shelf, monkeypatch, caplog):
    shelf.put(teas(3))
    beat(shelf)
    shelf.put(teas(4))
    monkeypatch.setattr(indexes, "_IS_REPLICA", text("SELECT true"))
    assert (len(shelf.find("tea")), shelf.indexed()) == (3, 3)
    assert "lacks the latest changes, as this database is a replica" in caplog.text


def test_beat_erases_what_was_purged_while_the_server_was_away(behind, gateway, shelf, search_engine, caplog):
    shelf.put(teas(9) | {"secret": "xylophonist"})
    with crawler_of(shelf) as embedded:  # from before search_url was set
        embedded.search("tea")
    beat(behind)
    assert search_engine.server.files_with("xylophonist", search_engine.indexes(shelf))
    gateway.fault = lambda request: (503, {"error": "no server is up"})
    with pytest.raises(LonglineError, match=r"withdrawn, but bytes remain: OpenSearch at .* answers 503"):
        behind.crawler.purge(url("secret"))
    assert not any(b"xylophonist" in p.read_bytes() for p in (shelf.folder.parent / "search").rglob("*.term"))
    gateway.fault = lambda request: None
    assert lag(behind).purges == 1
    with pytest.raises(Busy):
        behind.indexer().erase()
    assert (behind.find("xylophonist"), len(behind.find("tea"))) == ([], 9)
    while lag(behind).purges:
        beat(behind)
        time.sleep(1)
    assert not shelf.holds("xylophonist")
    behind.crawler.purge(url("secret"))


def test_a_query_with_too_many_clauses_names_the_servers_setting(shelf):
    words = [f"word{number}" for number in range(300)]
    shelf.put({"a": (" ".join(words), " ".join(words) + " words")})
    assert shelf.find(" ".join(words[:60])) == ["a"]
    with pytest.raises(UsageError, match="max_clause_count"):
        shelf.find(" ".join(f"{word}*" for word in words))


def test_no_message_has_the_password(behind, gateway, caplog):
    behind.put({"a": "tea"})
    with caplog.at_level(logging.DEBUG):
        assert behind.find("tea") == ["a"]
        gateway.fault = lambda request: (500, {"error": f"crawler:{PASSWORD} is unwell"})
        with pytest.raises(LonglineError, match=r"answers 500: crawler:\*\*\* is unwell"):
            behind.find("tea")
        wrong = crawler_of(behind, search_url=gateway.url.replace("s3cret", "s3cret-too"))
        with wrong, pytest.raises(LonglineError, match="does not accept the user and password") as refused:
            wrong.search("tea")
    assert "s3cret" not in caplog.text + str(refused.value)
