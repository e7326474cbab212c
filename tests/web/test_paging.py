"""A list that comes in pages has what the same list has when it is streamed."""

import itertools

import pytest
from pipeline.rig import page, tree
from sqlalchemy import text

from longline import Crawler
from longline.query import changes, paging
from longline.query.document_choice import DocumentChoice
from longline.query.document_list import page_of_documents
from longline.query.filter_options import given_filters
from longline.query.host_list import list_hosts, page_of_hosts
from longline.query.url_list import page_of_urls
from longline.state import change_log
from longline.testweb import Reply, TestWeb

BATCHES = [None, ["large"], ["copies"], ["copies", "limited"], ["limited"]]


@pytest.fixture(scope="module")
def crawler(tmp_path_factory):
    with TestWeb() as web, Crawler(tmp_path_factory.mktemp("paged"), delay=0) as crawler:
        large, copies, limited = (web.site(address=f"127.6.0.{number}") for number in (1, 2, 3))
        tree(large, 120)
        tree(limited, 9)
        large.route("/p119", original := page())
        large.route("/p118", Reply(status=403))
        copies.route("/", page("/a", "/b", "/missing", large.url("/p1")))
        copies.route("/a", original)
        copies.route("/b", original)
        assert crawler.enqueue(large.url(), name="large").wait(120)
        assert crawler.enqueue(copies.url(), name="copies").wait(120)
        assert crawler.enqueue([limited.url(), large.url("/p100")], name="limited", max_pages=3).wait(120)
        yield crawler


@pytest.fixture(params=["patient", "hurried"])
def paged(request, crawler, monkeypatch):
    """Hurried, each page ends after its first window, as on a large corpus."""
    if request.param == "hurried":
        monkeypatch.setattr(paging, "_LEAST_SCANNED", 0)
        monkeypatch.setattr(paging, "SECONDS", -1)

    def every(read, *arguments):
        pages = [paging.Page([], None)]
        with crawler._reading() as connection:
            while len(pages) == 1 or pages[-1].next:
                pages.append(read(connection, *arguments, pages[-1].next, 2))
        assert request.param == "hurried" or {len(one.items) for one in pages[1:-1]} <= {2}
        return [item for one in pages for item in one.items]

    return every


@pytest.mark.parametrize(
    ("batch", "host", "duplicates"), list(itertools.product(BATCHES, [None, "127.6.0.2"], [False, True]))
)
def test_documents(crawler, paged, batch, host, duplicates):
    choice = DocumentChoice(given_filters({"host": host}).of_batches(crawler._batch_ids(batch)), duplicates)
    found = paged(page_of_documents, crawler._open().settings().storage, choice)
    streamed = crawler.documents(batch=batch, host=host, duplicates=duplicates)
    assert sorted(found, key=lambda one: one.url) == sorted(streamed, key=lambda one: one.url)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize(
    ("state", "reason"),
    [(None, None), ("failed,gone", None), ("skipped", "budget"), ("skipped", "scope"), (None, "http_404")],
)
def test_urls(crawler, paged, batch, state, reason):
    filters = given_filters({}).of_batches(crawler._batch_ids(batch))
    found = paged(page_of_urls, crawler._open().settings(), filters, state, reason)
    wanted = [
        one.url
        for one in crawler.urls(batch=batch)
        if (not state or one.state in state.split(",")) and reason in (None, one.reason)
    ]
    assert [one.url for one in found] == wanted


@pytest.mark.parametrize("batch", BATCHES)
def test_hosts(crawler, paged, batch):
    servers, batches = crawler._open(), crawler._batch_ids(batch)
    streamed = sorted(list_hosts(servers.engine, servers.settings(), batches), key=lambda one: one.host)
    assert paged(page_of_hosts, servers.settings(), batches, "") == streamed
    assert paged(page_of_hosts, servers.settings(), batches, "0.3") == [one for one in streamed if "0.3" in one.host]


def hurried_changes(crawler, batch=None, cursor=0):
    """The pages of a feed that never has time for a second query, and the cursor after them."""
    servers, pages = crawler._open(), []
    filters = given_filters({}).of_batches(crawler._batch_ids(batch))
    while True:
        feed = changes.Changes(servers.engine, servers.settings().storage, cursor, filters=filters, seconds=-1)
        pages.append(list(feed))
        cursor = feed.cursor
        if not feed.stopped_early:
            return pages, cursor


@pytest.mark.parametrize("batch", BATCHES[1:])
def test_changes(crawler, batch, monkeypatch):
    whole = crawler.changes(batch=batch)
    wanted = [(one.op, one.url, one.cursor) for one in whole]
    monkeypatch.setattr(changes, "_WINDOW", 9)
    pages, cursor = hurried_changes(crawler, batch)
    assert wanted == [(one.op, one.url, one.cursor) for one in itertools.chain(*pages)] != []
    assert len(pages) >= 12 and cursor == whole.cursor
    assert [(one.op, one.url, one.cursor) for one in crawler.changes(batch=batch)] == wanted


def test_a_backlog_of_pages_without_a_version_is_passed_over_in_steps(tmp_path):
    bare = text("""
        INSERT INTO pages (url_id, checked_at, version_at, status, attempts, state)
        SELECT gen_random_uuid(), now(), now(), 200, 1, 'stored' FROM generate_series(0, :count)
    """)
    with TestWeb() as web, Crawler(tmp_path, delay=0) as crawler:
        (site := web.site()).route("/", page())
        crawler.fetch(site.url())
        with (engine := crawler._open().engine).begin() as connection:
            connection.execute(bare, {"count": 2 * change_log._CHUNK})
        assert changes.Changes(engine, crawler._open().settings().storage, 0, seconds=-1).stopped_early
        with engine.connect() as connection:
            assert connection.scalar(text("SELECT count(*) FROM change_log")) > change_log._CHUNK
        pages, cursor = hurried_changes(crawler)
        assert [one.url for one in itertools.chain(*pages)] == [site.url()] and len(pages) > 2
        assert hurried_changes(crawler, cursor=cursor) == ([[]], cursor)


@pytest.mark.parametrize(("step", "wanted"), [(1, [22, 22, 22]), (50, [22, 88, 352, 1408])])
def test_a_window_grows_only_while_matches_are_rare(step, wanted):
    sizes = []

    def look(after, size, most):
        sizes.append(size)
        keys, most = range(int(after) + 1, int(after) + 1 + size), min(most, 4 * step)
        found = [(str(key), key) for key in keys if key % step == 0][:most]
        return paging.Window(found, found[-1][0] if len(found) == most else str(keys[-1]))

    assert paging.scan(look, "0", 10).items == [step * number for number in range(1, 11)]
    assert sizes == wanted
