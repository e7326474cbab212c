"""A page's versions, 304s and the change feed."""

import contextlib
import pickle
from datetime import UTC, date, datetime, timedelta

import psycopg2
import pytest
from pipeline.archive import query, records_of, refetch, servers_of, story, with_advert
from pipeline.rig import longline, page, rows

from longline import LonglineError, UsageError
from longline.core.moments import moment_of
from longline.core.urls.keys import url_id
from longline.testweb import Reply, html

NOINDEX = '<meta name="robots" content="noindex">'


class Consumer:
    cursor = "0"

    def __init__(self, crawler):
        self.crawler = crawler

    def news(self, site):
        changes = self.crawler.changes(since=self.cursor)
        found = sorted((c.url.removeprefix(site.url("")), c.op, c.reason) for c in changes if site.url() in c.url)
        self.cursor = changes.cursor
        return found


@pytest.fixture(scope="module")
def consumer(crawler):
    crawler._open(create=True)  # a test may read the feed before its first crawl
    return Consumer(crawler)


def test_every_version_can_be_read_even_when_the_page_is_gone(crawl, crawler, site, data):
    first, second, url = story(), story(), site.url()
    site.route("/", with_advert(first))
    batch = crawl(url)
    for reply in (with_advert(first), html("Tea", first, head=NOINDEX), last := with_advert(second), Reply(status=410)):
        refetch(crawler, batch, site, {"/": reply})

    history = crawler.history(url)
    assert [(version.state, version.reason, version.changed) for version in history] == [
        *(("stored", None, True), ("stored", None, False), ("skipped", "noindex", True)),
        *(("stored", None, True), ("gone", "http_410", True)),
    ]
    assert [version.superseded_at for version in history] == [*(version.fetched_at for version in history[1:]), None]
    then = [crawler.document(url, at=version.fetched_at) for version in history]
    assert [document and document.text[:32] for document in then] == [first[:32], first[:32], None, second[:32], None]
    assert pickle.loads(pickle.dumps(history[3].document)).body == last.body
    assert crawler.document(url) is crawler.document(url, at=history[0].fetched_at - timedelta.resolution) is None

    listed = rows("show", url, "--history", "--json", "--data", data)
    assert [row["status"] for row in listed] == [200, 200, 200, 200, 410]
    assert "gone, http_410" in longline("show", url, "--history", "--data", data).stdout
    assert second[:32] in longline("show", url, "--at", listed[3]["fetched_at"], "--data", data).stdout
    missing = longline("show", url, "--at", listed[4]["fetched_at"], "--data", data)
    assert (missing.returncode, "its state was gone" in missing.stderr) == (1, True)


def test_a_date_means_the_end_of_what_it_names():
    assert moment_of("2026-03-01 12:00:05 UTC") == datetime(2026, 3, 1, 12, 0, 5, 999_999, UTC)
    assert moment_of("2026-03-01T13:00+01:00") == datetime(2026, 3, 1, 12, 0, 59, 999_999, UTC)
    assert moment_of("2026-03-01T12:00:05.25Z") == datetime(2026, 3, 1, 12, 0, 5, 250_000, UTC)
    assert moment_of(date(2026, 3, 1)) == datetime(2026, 3, 1, 23, 59, 59, 999_999).astimezone()
    for bad in ("", "yesterday", "2026-13-01", "01/03/2026", 5):
        with pytest.raises(UsageError, match="bad date"):
            moment_of(bad)


def test_a_304_is_a_revisit_record_and_neither_a_version_nor_a_change(crawl, crawler, consumer, site):
    site.route("/", page())
    batch = crawl(site.url())
    consumer.news(site)
    refetch(crawler, batch, site, {"/": Reply(status=304)})
    response, revisit = (r for r in records_of(crawler, site.url()) if r["WARC-Type"] != "conversion")
    assert revisit["WARC-Profile"] == "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
    assert (revisit["WARC-Type"], revisit["WARC-Refers-To"]) == ("revisit", response["WARC-Record-ID"])
    (version,) = crawler.history(site.url())
    assert version.confirmed_at == datetime.fromisoformat(revisit["WARC-Date"])
    assert consumer.news(site) == []


def test_the_feed_tells_changes_of_text_and_of_standing(crawl, crawler, consumer, site):
    texts = {f"/{name}": story() for name in ("advert", "text", "title", "gone", "noindex", "moved", "folded", "twin")}
    for target, text in texts.items():
        site.route(target, with_advert(text))
    site.route("/copy", with_advert(texts["/twin"]))
    batch = crawl(*map(site.url, site.routes()))
    assert consumer.news(site) == [(target, "upsert", None) for target in sorted(texts)]

    replies = {
        "/advert": with_advert(texts["/advert"]),
        "/text": with_advert(story()),
        "/title": with_advert(texts["/title"], "Coffee"),
        "/gone": Reply(status=410),
        "/noindex": html("Tea", texts["/noindex"], head=NOINDEX),
        "/moved": Reply.redirect("/advert", 301),
        "/folded": with_advert(texts["/advert"]),
        "/twin": Reply(status=410),
    }
    refetch(crawler, batch, site, replies)
    assert consumer.news(site) == [
        *(("/copy", "upsert", None), ("/folded", "delete", "near_duplicate"), ("/gone", "delete", "gone")),
        *(("/moved", "delete", "redirect"), ("/noindex", "delete", "noindex"), ("/text", "upsert", None)),
        *(("/title", "upsert", None), ("/twin", "delete", "gone")),
    ]
    cursor = consumer.cursor
    assert (consumer.news(site), consumer.cursor) == ([], cursor)


def test_the_cursor_of_any_row_resumes_after_it(crawl, crawler, consumer, site, data):
    consumer.news(site)
    site.fallback(lambda _: page())
    batch = crawl(*(site.url(f"/{number}") for number in range(5)))
    refetch(crawler, batch, site, {"/0": Reply(status=410)})
    listed = [row for row in rows("export", "--since", consumer.cursor, "--data", data) if site.url() in row["url"]]
    assert [row["op"] for row in listed] == ["upsert"] * 4 + ["delete"]
    assert listed[0]["text"] == crawler.document(listed[0]["url"]).text
    for place, row in enumerate(listed):
        assert [change.url for change in crawler.changes(row["cursor"])] == [row["url"] for row in listed[place + 1 :]]
    quiet = longline("export", "--since", listed[-1]["cursor"], "--data", data)
    assert (quiet.stdout, quiet.stderr) == ("", f"Next cursor: {listed[-1]['cursor']}\n")


def test_a_transaction_that_commits_late_is_not_missed_and_holds_nobody_up(crawl, crawler, consumer, site):
    site.fallback(lambda _: page())
    crawl(site.url("/slow"))
    consumer.news(site)
    with contextlib.closing(psycopg2.connect(servers_of(crawler).database_url)) as slow:
        slow.cursor().execute("UPDATE longline.pages SET state = 'gone' WHERE url_id = %s", [url_id(site.url("/slow"))])
        crawl(site.url("/quick"))
        assert consumer.news(site) == [("/quick", "upsert", None)]
        slow.commit()
    assert consumer.news(site) == [("/slow", "delete", "gone")]


def test_transaction_ids_of_another_cluster_do_not_order_the_feed(crawl, crawler, consumer, site):
    site.fallback(lambda _: page())
    crawl(site.url("/restored"))
    query(crawler, "UPDATE change_log SET transaction_id = '9000000000000'")
    assert consumer.news(site) == [("/restored", "upsert", None)]
    crawl(site.url("/new"))
    assert consumer.news(site) == [("/new", "upsert", None)]


def test_a_cursor_that_cannot_be_used_says_why(crawl, crawler, consumer, site):
    site.route("/", page())
    crawl(site.url())
    consumer.news(site)
    tag, position = consumer.cursor.split("-")[:2]
    for malformed in ("", "1", None, f"{tag}-{position[:-1]}"):
        with pytest.raises(UsageError, match="bad cursor"):
            crawler.changes(malformed)
    with pytest.raises(LonglineError, match="another corpus"):
        crawler.changes(f"c00000000-{position}")
    with pytest.raises(LonglineError, match="ahead of this corpus"):
        crawler.changes(f"{tag}-{'f' * 14}")


def test_documents_carry_their_rank_and_topic_score(crawl, crawler, site):
    site.route("/", page())
    low, high, key = crawl(site.url(), name=f"low {site.host}"), crawl(site.url()), url_id(site.url())
    assert crawler.document(site.url()).topic_score is None
    query(
        crawler,
        f"UPDATE members SET topic_score = 0.25 + 0.5 * (batch_id = {high._id})::int WHERE url_id = '{key}'",
    )
    assert [(document.pagerank > 0, document.topic_score) for document in low.documents()] == [(True, 0.25)]
    assert crawler.document(site.url()).topic_score == 0.75
