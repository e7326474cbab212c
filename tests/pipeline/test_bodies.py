"""A body has a row only once it is shared, and is stored once all the same."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from msgspec.structs import replace
from pipeline.by_hand import HandCrawl, downloaded
from pipeline.test_contention import store
from pipeline.test_verify import check
from servers.rig import wait_until
from sqlalchemy import text

from longline import Crawler
from longline.core.urls.keys import url_id
from longline.state import repacking
from longline.testweb.generated import article

ROWS = "SELECT b.url FROM bodies b JOIN pages USING (content_hash) WHERE url_id = :id"
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("bodies"), delay=0) as crawler:
        crawler._open(create=True)  # `--fast` skips here, and so also the check at the end
        yield partial(HandCrawl, crawler)
        assert check(crawler).findings == []


@pytest.fixture
def same():
    return partial(downloaded, words=article(uuid.uuid4().hex, 80))


def assert_shared(first, second):
    assert second.rows(ROWS) == [(first.url("/"),)]
    assert second.states() == {"/": ("duplicate", "exact_duplicate", 0)}
    assert second.crawler.document(second.url("/")).body == first.crawler.document(first.url("/")).body


def test_a_later_copy_finds_the_body_that_had_no_row(start, same):
    first, second = start(), start()
    first.visit(same)
    assert first.rows(ROWS) == []
    second.visit(same)
    assert_shared(first, second)


def test_a_store_waits_for_another_of_the_same_body(start, same):
    first, second = start(), start()
    one, other, storing = first.arrival(same), second.arrival(same), []

    def begin_the_other():
        storing.append(pool.submit(store, second, [other]))
        wait_until(lambda: first.rows(WAITING) == [(1,)])

    with ThreadPoolExecutor() as pool:
        store(first, [one], begin_the_other)
        storing[0].result()
    assert_shared(first, second)


def test_the_same_bytes_fold_though_they_were_read_in_another_way(start, same):
    first, second = start(), start()
    first.visit(same)
    arrival = second.arrival(same)
    [page] = arrival.results
    bare = replace(page.extracted.signature, bands=page.extracted.signature.bands[:1], sketch=None)
    arrival.results[0] = replace(page, extracted=replace(page.extracted, signature=bare))
    store(second, [arrival])
    assert_shared(first, second)


def test_packing_drops_only_the_rows_of_bodies_that_are_not_shared(start, same):
    alone, first, second = start(), start(), start()
    alone.visit(partial(downloaded, words="On its own"))
    first.visit(same), second.visit(same)
    as_before = """
        INSERT INTO bodies SELECT content_hash, record, fetched_at, url, payload_digest FROM versions
        WHERE url_id = :id;
        UPDATE versions SET payload_digest = NULL, notes = '{}'; INSERT INTO repacking VALUES (:first)
    """
    digests = alone.rows(query := "SELECT url, payload_digest, notes FROM versions ORDER BY 1")
    with alone.engine.begin() as db:
        db.execute(text(as_before), {"id": url_id(alone.url("/")), "first": "0" * 32})
    repacking.repack(alone.engine, print)
    assert (alone.rows(ROWS), alone.rows(query)) == ([], digests)
    assert_shared(first, second)
