import threading
import uuid
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from pipeline.rig import fetched, free_port, longline, page, paths, rows, running, tree, verdict, wait_until
from servers.rig import sql
from sqlalchemy import text as statement

from longline import UsageError
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.recrawl_scheduler import tick
from longline.pipeline.frontier.seen_links import shared_filter
from longline.pipeline.policies.freshness.change_rate import change_rate
from longline.state.incarnations import incarnation_of
from longline.testweb import Reply, html
from longline.testweb.generated import article


def tagged(reply, *headers):
    return Reply(reply.body, headers=[*reply.headers, *headers])


def again(crawler, batch, url):
    assert crawler.recrawl(url) == 1
    assert batch.wait(60)


def work_until(batch, condition):
    wait_until(lambda: batch.wait(0.05) is None or condition())


def wait_of(crawler, url):
    found = crawler.why(url)
    return found.next_visit and found.next_visit - found.checked_at


def test_a_recrawl_asks_conditionally_and_a_304_keeps_the_page(crawl, crawler, site):
    validators = {"If-None-Match": 'W/"1"', "If-Modified-Since": "Mon, 01 Jan 2024 00:00:00 GMT"}
    site.route("/", tagged(page(), *zip(("ETag", "Last-Modified"), validators.values(), strict=True)))
    batch = crawl(site.url())
    text = crawler.document(site.url()).text
    site.route("/", Reply(status=304))
    for _ in range(2):
        again(crawler, batch, site.url())
        assert {name: site.log[-1].headers[name] for name in validators} == validators
    assert (crawler.document(site.url()).text, len(crawler.history(site.url()))) == (text, 1)


def test_head_spares_the_body_where_a_server_ignores_conditions(crawl, crawler, site, data):
    site.route("/", tagged(page(), ("ETag", '"1"')))
    batch = crawl(site.url())
    assert longline("hosts", "set", site.host, "--head", "--data", data).returncode == 0
    site.log.clear()
    again(crawler, batch, site.url())
    site.route("/", tagged(changed := page(), ("ETag", '"2"')))
    again(crawler, batch, site.url())
    assert [entry.method for entry in site.log] == ["HEAD", "HEAD", "GET"]
    assert crawler.document(site.url()).body == changed.body


@pytest.mark.parametrize(
    ("statuses", "state"),
    [([410], "gone"), ([404], "stored"), ([404, 404], "gone"), ([403, 403], "stored"), ([200], "stored")],
)
def test_only_a_lasting_absence_ends_a_page(crawl, crawler, site, statuses, state):
    site.route("/", tagged(page(), ("ETag", '"1"')))
    batch = crawl(site.url())
    for status in statuses:
        site.route("/", Reply(status=status, headers=[("Content-Type", "text/html")]))
        again(crawler, batch, site.url())
    assert crawler.why(site.url()).state == state
    site.route("/", page())
    again(crawler, batch, site.url())
    assert ("If-None-Match" in site.log[-1].headers) == (state == "stored")
    assert verdict(crawler, site.url()) == ("stored", None)


def test_each_rule_sets_the_next_visit_and_a_new_rule_replaces_it(crawl, crawler, site):
    site.route("/", page("/a"))
    site.route("/a", page("/b"))
    site.route("/b", page())
    crawl(site.url())
    assert timedelta(hours=1) < wait_of(crawler, site.url()) < wait_of(crawler, site.url("/b")) < timedelta(days=2)
    crawl(site.url(), recrawl="6h")
    assert wait_of(crawler, site.url("/b")) == timedelta(hours=6)
    crawl(site.url(), recrawl="30 4 29 2 *")
    assert f"{crawler.why(site.url('/b')).next_visit:%m-%d %H:%M}" == "02-29 04:30"
    crawl(site.url(), recrawl="never")
    assert wait_of(crawler, site.url("/b")) is None
    assert len(fetched(site)) == 3
    with pytest.raises(UsageError, match="sometimes"):
        crawler.enqueue(site.url(), recrawl="sometimes")


def test_a_rotating_advert_is_no_change(crawler, site, configure):
    text = article(uuid.uuid4().hex, 200)
    site.route("/", page("/news", "/advert"))
    site.route("/news", lambda _: page())
    site.route("/advert", lambda _: Reply(html("Same", text).body + f"<div class=ad>{uuid.uuid4()}</div>".encode()))
    with configure(crawler, recrawl_shortest=0.1, recrawl_typical=0.3):
        batch = crawler.enqueue(site.url())
        work_until(batch, lambda: fetched(site).count("/advert") >= 6)
        batch.cancel()
    with crawler._reading() as connection:
        query = statement("SELECT history FROM checks JOIN urls ON id = url_id WHERE url = :url")
        news, advert = (connection.scalar(query, {"url": site.url(target)}) for target in ("/news", "/advert"))
    assert change_rate(news, typical=0.3) > 3 * change_rate(advert, typical=0.3)


def test_a_recurring_batch_s_limit_renews_and_goes_to_new_articles_first(crawler, site):
    archive = [f"/old{number}" for number in range(50)]
    site.route("/robots.txt", Reply(status=404))
    site.fallback(lambda _: page())
    site.route("/", page(*archive))
    batch = crawler.enqueue(site.url(), max_pages=3, recrawl="3s")
    work_until(batch, lambda: batch.progress().stored == 3)
    site.route("/", page(*archive, "/new1", "/new2"))
    work_until(batch, lambda: batch.progress().stored >= 6)
    batch.cancel()
    assert paths(batch, site) == ["/", "/new1", "/new2", "/old0", "/old1", "/old2"]


def test_ticks_at_once_and_batches_that_share_a_page_fetch_it_once(crawl, crawler, site):
    site.route("/", page("/a", "/b"))
    site.route("/a", page())
    site.route("/b", page())
    batches = [crawl(site.url(), name=f"{name} {site.host}") for name in "xy"]
    for batch in batches:
        crawler.enqueue([], name=batch.name, exclude="/b$")
    servers = crawler._open()
    ids = [batch._id for batch in batches]
    sql(servers.database_url, f"UPDATE longline.members SET due_at = now() WHERE batch_id = ANY(ARRAY{ids})")
    ticks = [threading.Thread(target=tick, args=(servers.engine, servers.settings(), ids)) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in ticks:
            action(thread)
    assert all(batch.wait(60) for batch in batches)
    assert sorted(fetched(site)) == ["/", "/", "/a", "/a", "/b"]
    assert crawler.why(site.url("/a")).next_visit > datetime.now(UTC) + timedelta(hours=1)


def test_beat_picks_up_changes_and_feeds_ranks_and_expires_with_no_command_typed(by_url, site):
    entries = []
    site.route("/", page("/a", head='<link rel="alternate" type="application/rss+xml" href="/rss">'))
    site.route("/a", page())
    site.route("/story", page())
    site.route("/rss", lambda _: Reply(f"<rss><channel>{''.join(entries)}</channel></rss>".encode()))
    environment = by_url | {"LONGLINE_RANK_EVERY": "1", "LONGLINE_RETENTION": "2", "LONGLINE_FEED_LONGEST": "1"}

    def count(query):
        return sql(by_url["LONGLINE_DATABASE_URL"], f"SELECT count(*) FROM longline.{query}")[0][0]

    assert longline("seed", site.url(), "--recrawl", "2s", **environment).returncode == 0
    with running("up", "--delay", 0, "--set", f"flower_port={free_port()}", **environment) as up:
        wait_until(lambda: {"/a", "/rss"} <= set(fetched(site)))
        site.route("/a", html("Changed", "New words."))
        entries.append(f"<item><link>{site.url('/story')}</link></item>")
        wait_until(lambda: count("ranks") == 3 and count("versions WHERE title = 'Changed'"))
        wait_until(lambda: not count("versions WHERE url LIKE '%/a' AND title <> 'Changed'"))
        [worker] = [
            child for child in psutil.Process(up.pid).children() if "--pool=prefork" in " ".join(child.cmdline())
        ]
        assert not any("duckdb" in part.path for child in worker.children() for part in child.memory_maps())
    exported = rows("export", **environment)
    assert "New words." in [row["text"] for row in exported]
    assert sum(row["pagerank"] for row in exported) == pytest.approx(1)
    assert {"source": site.url(), "target": site.url("/a"), "nofollow": False} in rows(
        "export", "--links", **environment
    )


def test_the_bloom_filter_loses_no_page_and_is_refilled(crawl, crawler, site, configure):
    targets = tree(site, 60)
    servers = crawler._open(create=True)
    with configure(crawler, seen_filter="bloom", bloom_capacity=1_000_000):
        batch = crawl(site.url())
        assert sorted(fetched(site)) == sorted(targets)
        servers.redis.delete(*servers.redis.keys(f"{servers.prefix}bloom:*") or ["nothing"])
        crawler._run._dispatcher._ask_for_refill()
        with servers.engine.connect() as connection:
            bloom = shared_filter(servers.redis, servers.prefix, servers.settings(), incarnation_of(connection))
        wait_until(lambda: all(bloom.contains(batch._id, [url_id(site.url(target)) for target in targets])))


def test_a_maintenance_page_does_not_replace_a_good_copy(crawl, crawler, site):
    site.route("/", good := page())
    batch = crawl(site.url())
    site.route("/", html("503 Service Unavailable", "Down for maintenance."))
    again(crawler, batch, site.url())
    assert crawler.document(site.url()).body == good.body
