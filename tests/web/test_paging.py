"""A list that comes in pages has what the same list has when it is streamed."""

import itertools

import pytest
from pipeline.rig import page, tree

from longline import Crawler
from longline.query import paging
from longline.query.document_choice import DocumentChoice
from longline.query.document_list import page_of_documents
from longline.query.filter_options import given_filters
from longline.query.host_list import list_hosts, page_of_hosts
from longline.query.url_list import page_of_urls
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
        monkeypatch.setattr(paging, "_SECONDS", -1)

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
