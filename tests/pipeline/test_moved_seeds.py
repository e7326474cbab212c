"""Seeds that redirect: to a site's new address, or into their own folder."""

import pytest
from pipeline.rig import fetched, longline, page, paths, verdict

from longline import Crawler
from longline.testweb import Reply


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("moved")


@pytest.fixture(scope="module")
def crawler(data, dns):
    with Crawler(data, delay=0, dns_servers=[dns.nameserver], allow_networks=["127.1.0.0/16"]) as crawler:
        yield crawler


def urls(batch):
    return sorted(document.url for document in batch.documents())


@pytest.mark.parametrize(
    ("start", "status", "end", "scope"),
    [
        ("/", 301, "/", "host"),
        ("/", 308, "/en-gb/", "domain"),
        ("/about", 301, "/index.php", "host"),
        ("/docs/guide", 301, "/docs/guide/", "host"),
        ("/docs/", 301, "/docs/", "prefix"),
        ("/docs/", 301, "/", "prefix"),
    ],
)
def test_a_site_that_has_moved_is_crawled_there(crawl, new_site, start, status, end, scope):
    old, new = new_site(), new_site()
    old.route(start, Reply.redirect(new.url(end), status))
    new.route(end, page("more"))
    new.route(more := end.rpartition("/")[0] + "/more", page())
    batch = crawl(old.url(start), scope=scope)
    assert urls(batch) == sorted([new.url(end), new.url(more)])
    assert [seed.moved_to for seed in batch.seeds()] == [new.url(end)]


@pytest.mark.parametrize(
    ("status", "end"), [(302, "/"), (307, "/"), (301, "/people/ann"), (301, "/ann"), (301, "/?p=7")]
)
def test_a_temporary_or_deep_redirect_is_only_reported(crawl, new_site, status, end):
    old, other = new_site(), new_site()
    old.route("/", Reply.redirect(other.url(end), status))
    [seed] = crawl(old.url()).seeds()
    assert (seed.final_url, seed.final_reason, seed.moved_to, other.targets()) == (other.url(end), "scope", None, [])


def test_only_a_seeds_own_permanent_way_moves_the_crawl(crawl, new_site):
    detour, linking, other = new_site(), new_site(), new_site()
    detour.route("/", Reply.redirect("/out", 302))
    linking.route("/", page("/out"))
    for site in (detour, linking):
        site.route("/out", Reply.redirect(other.url(), 301))
    crawl(detour.url(), linking.url())
    assert other.targets() == []


def test_a_chain_of_moves_is_followed_by_a_second_batch_too(crawl, new_site):
    bare, www, middle, new = new_site(""), new_site("www"), new_site(), new_site()
    bare.route("/", Reply.redirect(www.url(), 302))
    www.route("/", Reply.redirect(middle.url(), 301))
    middle.route("/", Reply.redirect(new.url(), 301))
    new.route("/", Reply.redirect("/start", 302))
    new.route("/start", page("/a"))
    new.route("/a", page())
    for name in ("first move", "second move"):
        batch = crawl(bare.url(), name=name)
        assert (paths(batch, new), next(batch.seeds()).moved_to) == (["/a", "/start"], new.url())


def test_a_move_that_a_recrawl_finds_lets_in_what_was_out_of_scope(crawl, crawler, new_site):
    old, new = new_site(), new_site()
    old.route("/", page(new.url("/early")))
    new.fallback(lambda _: page())
    new.route("/robots.txt", Reply(status=404))
    crawl(old.url())
    assert verdict(crawler, new.url("/early")) == ("skipped", "scope")
    old.route("/", Reply.redirect(new.url(), 301))
    assert paths(crawl(old.url(), max_age=0), new) == ["/", "/early"]


def test_a_move_opens_no_private_address(crawl, new_site):
    old, inside = new_site(), new_site(address="127.2.0.9")
    old.route("/", Reply.redirect(inside.url(), 301))
    [seed] = crawl(old.url()).seeds()
    assert (seed.final_reason, seed.moved_to, inside.targets()) == ("address", None, [])


def test_the_summary_tells_of_a_move(new_site, tmp_path):
    old, new = new_site(), new_site()
    old.route("/", Reply.redirect(new.url(), 301))
    new.route("/", page())
    done = longline("crawl", old.url(), "--data", tmp_path, "--delay", 0, LONGLINE_ALLOW_NETWORKS="127.1.0.0/16")
    assert f"{old.url()} has moved to {new.url()}" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("redirects", "status", "folder"),
    [
        (["/docs", "/docs/"], 301, "/docs/"),
        (["/docs", "/docs/"], 302, "/docs/"),
        (["/docs", "/docs/v2/intro"], 302, "/docs/"),
        (["/docs", "/manual", "/manual/"], 301, "/manual/"),
        (["/docs/", "/docs"], 308, "/docs/"),
        (["/docs/", "/manual/intro"], 301, "/manual/"),
        (["/docs/intro"], None, "/docs/"),
    ],
)
def test_prefix_scope_is_the_folder_that_the_seed_leads_to(crawl, site, redirects, status, folder):
    *hops, end = redirects
    for hop, to in zip(hops, redirects[1:], strict=True):
        site.route(hop, Reply.redirect(to, status))
    site.route(end, page(folder + "a", "/shop", "/docs-old"))
    site.route(folder + "a", page("/"))
    for _ in range(2):  # the same command again must not widen it
        assert paths(crawl(site.url(redirects[0]), scope="prefix"), site) == sorted([end, folder + "a"])
    assert sorted(fetched(site)) == sorted([*redirects, folder + "a"])


def test_a_removed_section_does_not_bring_in_the_whole_site(crawl, site):
    site.route("/docs/", Reply.redirect("/", 301))
    assert next(crawl(site.url("/docs/"), scope="prefix").seeds()).final_reason == "scope"


def test_one_seeds_links_do_not_slip_out_while_another_has_yet_to_answer(crawl, site):
    site.route("/blog/", page("/shop"))
    site.route("/docs", Reply.redirect("/docs/", 301))
    site.route("/docs/", page())
    assert paths(crawl(site.url("/blog/"), site.url("/docs"), scope="prefix"), site) == ["/blog/", "/docs/"]
    assert "/shop" not in fetched(site)


def test_a_page_that_becomes_a_seed_brings_its_folder(crawl, site):
    site.route("/docs/", page("/docs"))
    site.route("/docs", page("/shop"))
    site.route("/shop", page())
    assert paths(crawl(site.url("/docs/"), scope="prefix", name="grows"), site) == ["/docs", "/docs/"]
    assert paths(crawl(site.url("/docs"), scope="prefix", name="grows"), site) == ["/docs", "/docs/", "/shop"]


def test_a_script_redirect_is_followed_without_a_browser(crawl, crawler, site):
    site.route(
        "/", Reply(b'<script>location.href = "/main/index.do"</script>', headers=[("Content-Type", "text/html")])
    )
    site.route("/main/index.do", page())
    assert paths(crawl(site.url(), max_depth=0), site) == ["/main/index.do"]
    assert verdict(crawler, site.url()) == ("redirected", "script")
