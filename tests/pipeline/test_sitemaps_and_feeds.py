"""Sitemaps and feeds, through the pipeline."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from pipeline.rig import fetched, longline, page, paths, rows, tree, verdict

from longline.testweb import Reply

XML = ("Content-Type", "application/xml")


def urlset(site, *entries, root="urlset", item="url"):
    """An entry is a target, or a target and its lastmod."""
    pairs = (entry if isinstance(entry, tuple) else (entry, "") for entry in entries)
    items = "".join(f"<{item}><loc>{site.url(t)}</loc><lastmod>{date}</lastmod></{item}>" for t, date in pairs)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{root}>'.encode()


def sitemap(site, *entries, headers=()):
    return Reply(urlset(site, *entries), headers=[XML, *headers])


def index(site, *targets):
    return Reply(urlset(site, *targets, root="sitemapindex", item="sitemap"), headers=[XML])


def rss(*urls, headers=()):
    items = "".join(f"<item><title>Caf&eacute; & bar</title><link>{url}</link></item>" for url in urls)
    return Reply(f"<rss><channel>{items}</channel></rss>".encode(), headers=[XML, *headers])


def with_feed(*links, feed="/feed.xml"):
    return page(*links, head=f'<link rel="alternate" type="application/rss+xml" href="{feed}">')


def serve(site, *targets):
    for target in targets:
        site.route(target, page())


def test_sitemaps_are_found_in_robots_and_at_the_root_and_each_is_read_once(crawl, crawler, site):
    site.route("/robots.txt", Reply.text(f"Sitemap: {site.url('/index.xml')}\nSitemap: /robots.txt"))
    site.route("/index.xml", index(site, "/index.xml", "/old.xml", "/real.xml"))
    site.route("/old.xml", Reply.redirect("/index.xml", 301))
    dates = ["", "-001-11-30T00:00:00+00:00", "0001-01-01T00:00:00+01:00", "2024-02-21T13:31:28", "2024-02-21"]
    site.route("/real.xml", sitemap(site, *((f"/{number}", date) for number, date in enumerate(dates))))
    site.route("/sitemap.xml", sitemap(site, "/5"))
    serve(site, "/", *(f"/{number}" for number in range(6)))
    batch = crawl(site.url())
    assert paths(batch, site) == ["/", *(f"/{number}" for number in range(6))]
    assert len(fetched(site)) == len(set(fetched(site)))
    assert (batch.progress().failed, batch.progress().skipped) == (0, 0)
    assert crawler.why(site.url("/3")).linked_from == site.url("/real.xml")
    assert crawler.why(site.url("/real.xml")).rule == "a sitemap with 5 entries"


def test_indexes_without_end_are_cut(crawl, site):
    site.route("/robots.txt", Reply.text("Sitemap: /0.xml"))
    site.route("/", page())
    site.fallback(lambda request: index(site, f"/{int(request.target[1:-4]) + 1}.xml"))
    crawl(site.url())
    assert len(fetched(site)) == 10


def test_seeds_may_be_sitemaps_or_feeds_however_they_are_packed_and_named(crawl, crawler, site):
    octets, coded = ("Content-Type", "application/octet-stream"), ("Content-Encoding", "gzip")
    feed = {"version": "https://jsonfeed.org/version/1.1", "items": [{"id": "1", "url": site.url("/7")}]}
    atom = b'<feed xmlns="http://www.w3.org/2005/Atom"><entry xml:base="../"><link href="8"/></entry></feed>'
    seeds = {
        "/a.xml.gz": Reply(gzip.compress(urlset(site, "/1")), headers=[octets]),
        "/b.xml.gz": Reply(gzip.compress(urlset(site, "/2")), headers=[octets, coded]),
        "/c.xml.gz": Reply(gzip.compress(gzip.compress(urlset(site, "/3"))), headers=[octets, coded]),
        "/d.xml.gz": Reply(urlset(site, "/4"), headers=[octets]),
        "/urls.txt.gz": Reply(gzip.compress(site.url("/5").encode()), headers=[octets]),
        "/map.php": sitemap(site, "/6"),
        "/news": Reply(json.dumps(feed).encode(), headers=[("Content-Type", "application/feed+json")]),
        "/blog/feed.atom": Reply(atom, headers=[XML]),
    }
    for target, reply in seeds.items():
        site.route(target, reply)
    serve(site, "/feed", *(f"/{number}" for number in range(1, 9)))
    batch = crawl(*map(site.url, [*seeds, "/feed", "/absent.xml"]))
    assert paths(batch, site) == [*(f"/{number}" for number in range(1, 9)), "/feed"]
    assert [seed.reason for seed in batch.seeds()] == [*["listing"] * 8, None, "http_404"]
    assert fetched(site).count("/a.xml.gz") == 1


def test_listings_and_their_entries_keep_to_the_rules(crawl, crawler, new_site):
    site, other = new_site(), new_site()
    site.route(
        "/robots.txt",
        Reply.text(f"User-agent: *\nDisallow: /secret\nSitemap: {other.url('/s.xml')}\nSitemap: /secret.xml"),
    )
    site.route("/docs/", with_feed(feed=other.url("/feed.xml")))
    site.route("/sitemap.xml", sitemap(site, "/docs/a", "/blog/b"))
    serve(site, "/docs/a", "/blog/b")
    assert paths(crawl(site.url("/docs/"), scope="prefix", max_depth=1), site) == ["/docs/"]
    assert paths(crawl(site.url("/docs/"), scope="prefix"), site) == ["/docs/", "/docs/a"]
    assert (other.log, fetched(site)) == ([], ["/docs/", "/docs/a"])
    assert verdict(crawler, other.url("/feed.xml")) == ("skipped", "scope")
    assert verdict(crawler, site.url("/secret.xml")) == ("skipped", "robots")


def test_lastmod_makes_a_page_due_and_an_unchanged_sitemap_costs_a_304(crawl, crawler, site):
    serve(site, "/", "/same", "/changed")
    site.route(
        "/sitemap.xml", sitemap(site, ("/same", "2020-01-01"), ("/changed", "2020-01-01"), headers=[("ETag", '"1"')])
    )
    batch = crawl(site.url())
    today = datetime.now(UTC).date()
    site.route("/sitemap.xml", sitemap(site, ("/same", "2021-01-01"), ("/changed", today), "/new"))
    serve(site, "/new")
    site.log.clear()
    assert crawler.recrawl(site.url("/sitemap.xml")) == 1
    assert batch.wait(60)
    assert site.log[0].headers["If-None-Match"] == '"1"'
    assert sorted(fetched(site)) == ["/changed", "/new"]
    assert crawler.why(site.url("/sitemap.xml")).next_visit < datetime.now(UTC) + timedelta(days=1)


def test_a_feed_is_found_polled_conditionally_and_its_news_jumps_the_queue(crawl, crawler, site):
    targets = tree(site, 30, fan=30)
    site.route("/", with_feed(*targets[1:], "/feed.xml"))
    entries = [site.url("/p1")]

    def feed(request):
        tag = f'"{len(entries)}"'
        return (
            Reply(status=304) if request.headers.get("if-none-match") == tag else rss(*entries, headers=[("ETag", tag)])
        )

    site.route("/feed.xml", feed)
    serve(site, "/p?a=1&b=2")
    batch = crawl(site.url(), max_pages=5)
    for added in ([], [site.url("/p?a=1&b=2"), site.url("/p28")]):
        entries += added
        crawler.recrawl(site.url("/feed.xml"))
        assert batch.wait(60)
    assert [entry.status for entry in site.log if entry.target == "/feed.xml"] == [200, 304, 200]
    crawl(site.url(), max_pages=7)
    assert sorted(fetched(site)[-2:]) == ["/p28", "/p?a=1&b=2"]


@pytest.mark.parametrize("feed", ["/comments/feed/", "/wp/?feed=comments-rss2"])
def test_feeds_of_comments_are_left_alone(crawl, site, feed):
    site.route("/", with_feed(feed=feed))
    crawl(site.url())
    assert fetched(site) == ["/"]


def test_a_purged_feed_is_no_longer_polled(crawl, crawler, site, data):
    site.route("/", with_feed())
    site.route("/feed.xml", rss())
    crawl(site.url())

    def polled():
        return [row["url"] for row in rows("feeds", "list", "--json", "--data", data) if row["next_poll"]]

    assert site.url("/feed.xml") in polled()
    crawler.purge(site.url("/feed.xml"))
    assert site.url("/feed.xml") not in polled()


def test_feeds_are_added_listed_and_removed_by_hand(crawl, crawler, site, data):
    crawl(site.url("/absent"))
    site.route("/old", Reply.redirect("/rss", 301))
    site.route("/rss", rss(site.url("/story")))
    site.route("/story", page("/more"))
    assert longline("feeds", "add", site.url("/old"), "--data", data).returncode == 0
    assert crawler.batch("feeds").wait(60)
    assert fetched(site) == ["/absent", "/old", "/rss", "/story"]

    def listed():
        return [row for row in rows("feeds", "list", "--json", "--data", data) if row["url"].startswith(site.url())]

    assert [(row["state"], row["entries"], bool(row["next_poll"])) for row in listed()] == [
        ("redirected", None, True),
        ("read", 1, True),
    ]
    assert longline("feeds", "remove", site.url("/old"), "--data", data).returncode == 0
    assert listed() == []


def test_a_seed_is_what_its_content_says_whatever_its_name_or_type(crawl, site):
    site.route("/rss", Reply.redirect("/help", 301))
    site.route("/map.php", Reply(urlset(site, "/listed"), headers=[("Content-Type", "text/html")]))
    serve(site, "/help", "/listed")
    assert paths(crawl(site.url("/rss"), site.url("/map.php")), site) == ["/help", "/listed"]


def test_sitemaps_are_not_read_for_a_host_that_has_had_its_pages(crawl, site):
    site.route("/robots.txt", Reply(status=404))
    site.route("/sitemap.xml", index(site, *(f"/{number}.xml" for number in range(300))))
    site.fallback(
        lambda r: sitemap(site, *(f"{r.target}/{n}" for n in range(20))) if r.target.endswith("xml") else page()
    )
    assert crawl(site.url(), max_pages_per_host=5).progress().stored == 5
    assert len(fetched(site)) < 100
