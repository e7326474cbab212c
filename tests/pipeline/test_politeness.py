"""robots.txt, gaps and pauses, judged by the servers' own logs."""

import itertools
import socket
import time
from email.utils import formatdate

import pytest
from pipeline.rig import fetched, page, paths, tree, verdict

from longline.testweb import Reply

HTML = [("Content-Type", "text/html")]
RULES = {
    "byte order mark": (Reply(b"\xef\xbb\xbfUser-agent: *\nDisallow: /\n"), []),
    "rules that look like URLs": (
        Reply.text("User-agent: *\nDisallow: /*?\nDisallow: /?\nDisallow: //\n"),
        ["/", "/a", "/b", "/page"],
    ),
    "whole token, merged groups": (
        Reply.text(
            "User-agent: line\nDisallow: /\n\nUSER-AGENT: longline\nDisallow: /a\n\nuser-agent: LONGLINE\nDisallow: /b"
        ),
        ["/", "/page", "/page?s=1"],
    ),
    "a home page": (page("/x"), ["/", "/a", "/b", "/page", "/page?s=1"]),
    "rules served as HTML": (Reply(b"User-agent: *\nDisallow: /p\n", headers=HTML), ["/", "/a", "/b"]),
    "forbidden": (Reply(status=403), ["/", "/a", "/b", "/page", "/page?s=1"]),
}


@pytest.mark.parametrize("case", RULES)
def test_robots_txt_is_obeyed(crawl, site, case):
    reply, allowed = RULES[case]
    site.route("/robots.txt", reply)
    site.fallback(lambda _: page("/a", "/b", "/page", "/page?s=1"))
    crawl(site.url())
    assert (site.targets()[0], fetched(site)) == ("/robots.txt", allowed)


def test_nothing_is_fetched_while_robots_txt_is_away(crawl, crawler, new_site):
    sites = []
    for trouble in (Reply.hang(), Reply(b"<h1>Down</h1>", 503, HTML), Reply(status=429)):
        answers = itertools.chain([trouble], itertools.repeat(Reply.text("User-agent: *\nDisallow: /private/\n")))
        sites.append(new_site())
        sites[-1].route("/robots.txt", lambda _, answers=answers: next(answers))
        sites[-1].route("/", page("/private/x"))
    crawl(*(site.url() for site in sites))
    assert [site.targets()[:3] for site in sites] == [["/robots.txt", "/robots.txt", "/"]] * 3
    found = crawler.why(sites[0].url("/private/x"))
    assert (found.reason, found.rule) == ("robots", "Disallow: /private/")


def test_a_redirected_robots_txt_speaks_only_for_the_host_that_was_asked(crawl, new_site):
    first, second = new_site(), new_site()
    first.route("/robots.txt", Reply.redirect("/1"))
    for number in range(1, 5):
        first.route(f"/{number}", Reply.redirect(f"/{number + 1}" if number < 4 else second.url("/band/robots.txt")))
    second.route("/band/robots.txt", Reply.text("User-agent: *\nDisallow: /no"))
    second.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /\n"))
    first.route("/", page("/no"))
    crawl(first.url(), second.url())
    assert (fetched(first)[4:], fetched(second)) == (["/"], ["/band/robots.txt"])


def test_robots_txt_is_cached_for_the_next_workers(crawl, own_crawler, site):
    site.fallback(lambda _: page())
    first, second = own_crawler(), own_crawler()
    crawl(site.url("/1"), using=first)
    second.progress()  # keeps Redis running
    first.close()
    crawl(site.url("/2"), using=second)
    assert (site.targets().count("/robots.txt"), fetched(site)) == (1, ["/1", "/2"])


def test_two_fetch_workers_keep_every_gap(crawl, own_crawler, new_site):
    sites = [new_site(latency=0.01) for _ in range(8)]
    for site, neighbour in zip(sites, sites[1:] + sites[:1], strict=True):
        tree(site, 12)
        site.route("/p10", Reply.redirect("/inline"))
        site.route("/p11", Reply.redirect(neighbour.url("/abroad")))
    sites[0].route("/robots.txt", Reply.text("User-agent: *\nCrawl-delay: 0.02"))
    sites[1].route("/robots.txt", Reply.text("User-agent: *\nCrawl-delay: 0.25"))
    sites[2].route("/robots.txt", Reply.redirect(sites[3].url("/rules-of-a-friend")))
    crawl(*(site.url() for site in sites), using=own_crawler(delay=0.1, fetch_workers=2, visit_pages=3))
    assert [len(set(fetched(site)) - {"/rules-of-a-friend"}) for site in sites] == [14] * 8
    assert min(site.shortest_gap() for site in sites) >= 0.1
    assert sites[1].shortest_gap() >= 0.25


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (503, True)])
def test_retry_after_pauses_the_whole_host(crawl, site, status, as_date):
    def answer(_):
        if len(site.log) != 4:
            return page("/1", "/2", "/3", "/4")
        now = time.time() - 5000  # the server's clock is wrong
        wait = formatdate(now + 2, usegmt=True) if as_date else "2"
        return Reply(status=status, headers=[("Date", formatdate(now, usegmt=True)), ("Retry-After", wait)])

    site.fallback(answer)
    assert len(paths(crawl(site.url()), site)) == 5
    assert site.log[4].started - site.log[3].ended >= 2


def test_a_long_pause_ends_the_crawl_with_the_urls_still_queued(crawl, crawler, site):
    site.route("/", page("/1", "/2"))
    site.route("/1", Reply(status=429, headers=[("Retry-After", "3600")]))
    batch = crawl(site.url())
    crawl(site.url())
    assert (fetched(site), batch.progress().queued) == (["/", "/1"], 2)
    found = crawler.why(site.url("/2"))
    assert (found.state, found.reason) == ("queued", "retry_after")
    assert 3000 < found.next_visit.timestamp() - time.time() <= 3600


def test_a_dead_host_is_parked_at_no_cost_to_its_urls(crawl, crawler, site):
    site.fallback(Reply.reset())
    batch = crawl(*(site.url(f"/{number}") for number in range(200)))
    assert (fetched(site), batch.progress().queued) == ([], 200)
    assert len(site.log) <= 6
    found = crawler.why(site.url("/7"))
    assert (found.state, found.reason, found.attempts) == ("queued", "connection", 0)

    site.fallback(lambda _: page())
    assert crawl(*(site.url(f"/{number}") for number in range(200))).progress().stored == 200


def test_a_closed_port_does_not_hold_up_the_hosts_open_one(crawl, crawler, site):
    with socket.socket() as closed:
        closed.bind((site.address, 0))
        dead = f"http://{site.host}:{closed.getsockname()[1]}/"
        site.route("/", page(dead, "/1"))
        site.route("/1", page())
        assert paths(crawl(site.url()), site) == ["/", "/1"]
    assert verdict(crawler, dead) == ("failed", "connection")


def test_hosts_on_one_address_share_a_cap(crawl, new_site, web):
    first = new_site("h0", latency=0.1)
    sites = [first, *(new_site(f"h{n}", address=first.address, port=first.port, latency=0.1) for n in range(1, 30))]
    for site in sites:
        tree(site, 3)
    assert crawl(*(site.url() for site in sites)).progress().stored == 90
    assert 1 < web.peak_concurrency(sites) <= 8


def test_requests_say_who_is_asking(crawl, site):
    crawl(site.url())
    assert {entry.headers.get("user-agent").partition("/")[0] for entry in site.log} == {"longline"}
