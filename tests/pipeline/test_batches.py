"""Scope, filters and limits, and batches that overlap or grow."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from pipeline.rig import fetched, page, paths, tree, verdict

from longline import LonglineError, UsageError
from longline.content.seeds.seed_arguments import given_seeds
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier import enqueue, requeue, spool
from longline.testweb import Reply


def test_a_site_is_fetched_breadth_first_and_once(crawl, site):
    targets = tree(site, 70, fan=3)
    batch = crawl(site.url())
    assert (site.targets()[0], sorted(fetched(site))) == ("/robots.txt", sorted(targets))
    depths = {document.url: document.depth for document in batch.documents()}
    assert [depths[site.url(target)] for target in fetched(site)] == sorted(depths.values())
    assert [depths[site.url(target)] for target in ("/", "/p3", "/p4", "/p13", "/p69")] == [0, 1, 2, 3, 4]
    assert (batch.progress().stored, batch.progress().done) == (70, True)


def test_host_scope_takes_www_but_no_other_subdomain(crawl, crawler, new_site):
    bare, www, shop = new_site(""), new_site("www"), new_site("shop")
    bare.route("/", page(www.url("/a"), shop.url()))
    www.route("/a", page())
    crawl(bare.url())
    assert (fetched(www), shop.targets()) == (["/a"], [])
    found = crawler.why(shop.url())
    assert (found.state, found.reason, found.linked_from) == ("skipped", "scope", bare.url())


def test_domain_scope_takes_subdomains(crawl, crawler, new_site, own_crawler):
    news, shop, other = new_site("news"), new_site("shop"), new_site()
    news.route("/", page(shop.url(), other.url()))
    shop.route("/", page())
    other.route("/", page())
    allowed = own_crawler(allow_networks=["127.1.0.0/16"])
    crawl(news.url(), scope="domain", using=allowed)
    assert (fetched(shop), other.targets()) == (["/"], [])
    crawl(news.url(), scope="any", using=allowed)
    assert (fetched(news), fetched(other)) == (["/"], ["/"])


def test_prefix_scope_stays_in_the_seeds_folder(crawl, site):
    site.route("/docs/index.html", page("a/b.html", "/docs-old/x", "../up"))
    site.route("/docs/a/b.html", page())
    crawl(site.url("/docs/index.html"), scope="prefix")
    assert fetched(site) == ["/docs/index.html", "/docs/a/b.html"]


def test_filters_bind_links_but_not_seeds(crawl, crawler, site):
    site.fallback(lambda _: page("/news/1", "/news/1/print", "/shop"))
    crawl(site.url(), include="/news/", exclude=["print$"])
    assert fetched(site) == ["/", "/news/1"]
    assert verdict(crawler, site.url("/shop")) == ("skipped", "include")
    assert crawler.why(site.url("/news/1/print")).rule == "print$"


def test_page_limits_are_never_overshot(crawl, crawler, new_site):
    sites = [new_site() for _ in range(6)]
    for site in sites:
        tree(site, 40, fan=40)
    batch = crawl(*(site.url() for site in sites[:3]), max_pages=47)
    assert sum(len(fetched(site)) for site in sites) == batch.progress().stored == 47
    assert (batch.progress().reasons, batch.progress().done) == ({"skipped": {"budget": 73}}, True)
    batch = crawl(*(site.url() for site in sites[3:]), max_pages_per_host=11)
    assert [len(fetched(site)) for site in sites[3:]] == [11] * 3
    assert batch.progress().reasons == {"skipped": {"budget": 87}}
    found = crawler.why(sites[3].url("/p39"))
    assert (found.state, found.reason, found.rule) == ("skipped", "budget", "max_pages_per_host is 11")


def test_refused_urls_and_redirects_spend_no_budget(crawl, site):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /no"))
    site.route("/", page("/no1", "/no2", "/old", "/a", "/b"))
    site.route("/old", Reply.redirect("/new"))
    site.fallback(lambda _: page())
    assert paths(crawl(site.url(), max_pages=3), site) == ["/", "/a", "/new"]


@pytest.mark.parametrize("name", [None, "grows"])
@pytest.mark.parametrize("limit", ["max_depth", "max_pages", "max_pages_per_host"])
def test_a_raised_limit_goes_on_from_what_is_known(crawl, site, name, limit):
    targets = tree(site, 13, fan=3)
    name = name and f"{name} {limit}"
    first = crawl(site.url(), name=name, **{limit: 1 if limit == "max_depth" else 4})
    assert paths(first, site) == sorted(targets[:4])
    second = crawl(site.url(), name=name, **{limit: 100})
    assert second.name == first.name
    assert sorted(fetched(site)) == sorted(targets)
    assert paths(second, site) == sorted(targets)


def test_an_overlapping_batch_fetches_nothing_twice_and_lists_shared_pages(crawl, site):
    targets = tree(site, 31)
    first = crawl(site.url(), max_depth=1)
    second = crawl(site.url("/p1"), site.url("/p2"))
    assert sorted(fetched(site)) == sorted(targets)
    assert paths(first, site) == sorted(targets[:6])
    assert paths(second, site) == sorted(targets)
    home = next(document for document in second.documents() if document.url == site.url())
    assert (home.batches, home.depth) == ([first.name, second.name], 1)


def test_two_batches_at_once_share_their_fetches(crawler, site):
    targets = tree(site, 120)
    both = [crawler.enqueue([site.url()], name=f"{name} {site.host}") for name in "ab"]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda batch: batch.wait(120), both))
    assert sorted(fetched(site)) == sorted(targets)
    assert [paths(batch, site) for batch in both] == [sorted(targets)] * 2


def test_a_shorter_way_brings_deep_pages_within_the_depth_limit(crawl, site):
    tree(site, 6, fan=1)
    crawl(site.url(), name=site.host, max_depth=2)
    batch = crawl(site.url("/p2"), name=site.host)
    assert fetched(site) == ["/", "/p1", "/p2", "/p3", "/p4"]
    assert batch.progress().reasons == {"skipped": {"depth": 1}}


def test_seeds_tell_what_became_of_each(crawl, site):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /closed"))
    site.route("/", page())
    site.route("/moved", Reply.redirect("/here"))
    site.route("/here", page())
    given = [site.url(), "not a url", site.url("/closed"), site.url("/missing"), site.url("/moved"), None]
    seeds = list(crawl(*given).seeds())
    assert [(seed.state, seed.reason) for seed in seeds] == [
        ("stored", None),
        ("skipped", "bad_url"),
        ("skipped", "robots"),
        ("failed", "http_404"),
        ("redirected", "redirect"),
        ("skipped", "bad_url"),
    ]
    assert (seeds[4].final_url, seeds[4].final_state) == (site.url("/here"), "stored")


def test_a_cancelled_batch_is_not_fetched_until_it_is_enqueued_again(crawl, crawler, site):
    site.route("/", page())
    batch = crawler.enqueue(iter([site.url()]))
    assert verdict(crawler, site.url()) == ("queued", None)
    batch.cancel()
    assert batch.wait(60)
    assert (site.targets(), verdict(crawler, site.url())) == ([], ("skipped", "cancelled"))
    assert crawl(site.url()).name == crawler.batch(batch.name).name
    assert fetched(site) == ["/"]


def test_max_age_fetches_again_what_is_older(crawl, crawler, site):
    tree(site, 2)
    crawl(site.url())
    crawl(site.url(), max_age="1h")
    assert fetched(site) == ["/", "/p1"]
    site.route("/p1", page("/new"))
    site.route("/new", page())
    assert paths(crawl(site.url(), max_age=0), site) == ["/", "/new", "/p1"]
    crawl(site.url(), name=f"other {site.host}", max_age=0)
    assert fetched(site) == ["/", "/p1", *["/", "/p1", "/new"] * 2]


def test_wait_gives_false_when_time_is_up(crawler, site):
    site.route("/", Reply.hang())
    batch = crawler.enqueue(site.url())
    assert batch.wait(timeout=0) is False
    batch.cancel()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scope": "planet"}, "unknown scope"),
        ({"include": "("}, "bad regular expression"),
        ({"max_pages": 0}, "max_pages must be"),
        ({"max_depth": "2"}, "max_depth must be"),
        ({"name": "two\nlines"}, "one line"),
        ({"max_age": "soon"}, "length of time"),
    ],
)
def test_a_bad_option_is_refused_by_name(crawler, site, options, cause):
    with pytest.raises(UsageError, match=cause):
        crawler.enqueue([site.url()], **options)


def test_an_unknown_batch_or_url_is_said_to_be_so(crawler, site):
    crawler.enqueue([])
    with pytest.raises(LonglineError, match="no batch named 'nothing'"):
        crawler.batch("nothing")
    assert verdict(crawler, site.url("/never")) == ("unknown", None)
    assert crawler.document(site.url("/never")) is None


def test_a_long_list_of_seeds_goes_in_whole_and_in_order(crawler, new_site, monkeypatch):
    monkeypatch.setattr(spool, "_CHUNK", 1100)
    urls = [f"http://h{number % 70}.{new_site.domain}/{number}" for number in range(2500)]
    batch = crawler.enqueue([*urls, "not a url"])
    try:
        assert ([seed.url for seed in batch.seeds()], batch.progress().queued) == ([*urls, "not a url"], 2500)
        with crawler._open().engine.connect() as connection:
            queued = "SELECT url FROM frontier JOIN urls ON id = url_id WHERE batch_id = %s ORDER BY position"
            in_order = connection.exec_driver_sql(queued, (batch._id,)).scalars().all()
        assert [url for url in in_order if "//h7." in url] == urls[7::70]
    finally:
        batch.cancel()


def test_the_seeds_of_a_stopped_enqueue_are_unknown_until_it_is_repeated(crawler, crawl, site, monkeypatch):
    def stop(*_, **__):
        raise InterruptedError

    site.route("/", page())
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(enqueue, "_admit_seeds", stop)
        crawler.enqueue([site.url()], name="stopped")
    [seed] = crawler.batch("stopped").seeds()
    assert (seed.state, seed.final_state, "repeat it" in seed.rule) == ("unknown", "unknown", True)
    assert [seed.state for seed in crawl(site.url(), name="stopped").seeds()] == ["stored"]


def test_grouping_keeps_the_order_of_hosts_and_of_each_hosts_seeds(monkeypatch):
    monkeypatch.setattr(spool, "_CHUNK", 7)
    monkeypatch.setattr(spool, "_HOSTS_REMEMBERED", 12)
    chance = random.Random(1)
    urls = [f"http://h{chance.randrange(30)}.test/{number}" for number in range(300)]
    with spool.spooled(given_seeds(urls)) as kept:
        grouped = [seed.text for chunk in spool.grouped_by_host(iter(kept.chunks)) for seed in chunk]
    assert grouped != urls
    assert list(dict.fromkeys(map(host_of, grouped))) == list(dict.fromkeys(map(host_of, urls)))
    assert sorted(grouped, key=host_of) == sorted(urls, key=host_of)


def test_queued_urls_are_judged_again_for_a_new_filter_but_not_for_a_new_seed(crawler, new_site, monkeypatch):
    first, second = (f"http://{name}.{new_site.domain}/" for name in "ab")
    batch = crawler.enqueue(first, name=new_site.domain)
    judged = []
    monkeypatch.setattr(requeue, "_judge_chunk", lambda _, ids, **rest: judged.extend(ids))
    try:
        crawler.enqueue(second, name=batch.name)
        assert judged == []
        crawler.enqueue([], name=batch.name, exclude="nothing")
        assert len(judged) == 2
    finally:
        batch.cancel()
