"""A data folder that a release made opens whole with the present code, which carries it on."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from release.compatibility import assert_kept
from release.corpus_sites import CHAIN, LAST_MODIFIED, Sites, story, tag_of, with_etag
from release.installations import PRESENT, RELEASES, install
from servers.rig import wait_until

from longline import Crawler
from longline.testweb import Reply, TestWeb

pytestmark = pytest.mark.timeout(900)  # the first test waits for all that the release does

SETTINGS = {"delay": "0", "contact": "https://example.org/bot", "retention": "400d", "allow_networks": "127.0.0.0/8"}
READINGS = [
    *("documents", "distinct", "history", "past", "why", "changes", "search", "progress", "seeds", "batch documents"),
    *("settings", "batches", "feeds", "host rules", "request log", "traps"),
    *("exported rows", "exported table", "exported links", "exported changes", "exported archive"),
]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    return install(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def sites(release):
    with TestWeb() as web:
        yield Sites(web)


@pytest.fixture(scope="module")
def old(release, sites, tmp_path_factory):
    """The folder as the release left it, and what the release read from it."""
    data = tmp_path_factory.mktemp("released") / "data"
    main = sites.main

    def longline(*arguments):
        return release.longline(*arguments, data=data)

    with release.servers_held(data):
        longline("seed", main.url(), "--name", "main")
        for key, value in SETTINGS.items():
            longline("config", "set", key, value)
        longline("hosts", "set", main.host, "--delay", "0.02")
        longline("block", sites.blocked.host)
        longline("pause", sites.paused.host)
        longline("seed", sites.trap.url("/list?page=1"), "--name", "trap", "--max-pages", "100")
        longline("seed", sites.limited.url(), "--name", "limited", "--max-pages", "2")
        longline("crawl")
        cursor = json.loads(longline("export", "--since", "0").splitlines()[-1])["cursor"]
        longline("search", "albatross")

        main.route("/news", with_etag(story("fulmar")))
        main.route("/doomed", Reply(status=410))
        longline("recrawl", *map(main.url, ["/news", "/tagged", "/dated", "/doomed"]))
        longline("crawl")
        longline("purge", main.url("/erased"))

        _kill_in_mid_crawl(release, sites.interrupted, data)
        longline("seed", sites.waiting.url(), sites.blocked.url(), "--name", "waiting")
        question = data, cursor, *sites.urls()
        read = release.report("read_out", *question, cwd=data.parent)
    wait_until(lambda: not release.is_running())  # so that the present code starts the servers itself
    return SimpleNamespace(data=data, cursor=cursor, question=question, read=read)


def _kill_in_mid_crawl(release, site, data):
    site.route(CHAIN[3], Reply.hang())
    arguments = "-m", "longline", "crawl", site.url(), "--name", "interrupted", "--data", data
    with release.start(*arguments, cwd=data.parent, stdout=subprocess.DEVNULL) as crawl:
        try:
            wait_until(lambda: CHAIN[3] in site.targets())
        finally:
            crawl.kill()
    wait_until(lambda: site.log[-1].done)


@pytest.fixture(scope="module")
def opened(old):
    """What the present code reads before it fetches anything."""
    with PRESENT.servers_held(old.data):
        read = PRESENT.report("read_out", *old.question, cwd=old.data.parent)
        yield SimpleNamespace(read=read, verified=PRESENT.longline("verify", data=old.data))


@pytest.fixture(scope="module")
def new(old, opened, sites):
    """The corpus after the sites have moved on, and the present code has crawled them."""
    main, sitemap = sites.main, sites.sitemap
    for site in sites.all:
        site.log.clear()
    sites.interrupted.route(CHAIN[3], sites.chain_page(sites.interrupted, 3))
    main.route("/news", with_etag(story("cormorant", "/new-copy", "/new-print", "/erased", "/private")))
    main.route("/new-copy", story("puffin", "/copy", "/print"))
    main.route("/new-print", story("puffin", ending=" Printed again.", head='<link rel=canonical href="/original">'))
    main.route("/new-entry", story("razorbill"))
    main.route("/new-mapped", story("guillemot"))
    sites.list_in_feed("/entry", "/new-entry")
    sites.list_in_sitemap("/mapped", "/new-mapped")

    again = map(main.url, ["/news", "/tagged", "/dated", "/feed.xml", "/sitemap.xml"])
    PRESENT.longline("recrawl", *again, data=old.data)
    PRESENT.longline("seed", "--name", "limited", "--max-pages", "100", data=old.data)
    PRESENT.longline("crawl", data=old.data)
    with Crawler(old.data) as crawler:
        yield SimpleNamespace(crawler=crawler, old_sitemap=sitemap)


def pages_asked(site):
    return [target for target in site.targets() if target not in ("/robots.txt", "/sitemap.xml")]


def request_for(site, target):
    (request,) = (entry for entry in site.log if entry.target == target)
    return request


def verdict(crawler, url):
    found = crawler.why(url)
    return found.state, found.reason


def test_the_release_and_its_workers_ran_the_released_code(release, old):
    imports = release.imports()
    assert all(Path(one["origin"]).is_relative_to(release.prefix) for one in imports)
    assert {"--pool=gevent", "--pool=prefork"} <= {word for one in imports for word in one["arguments"]}


def test_the_release_made_all_that_is_to_be_guarded(old, sites):
    main, read = sites.main, old.read
    verdicts = {url: (found["state"], found["reason"]) for url, found in read["why"].items()}
    expected = {
        main.url("/copy"): ("duplicate", "exact_duplicate"),
        main.url("/print"): ("duplicate", "near_duplicate"),
        main.url("/moved"): ("redirected", "redirect"),
        main.url("/doomed"): ("gone", "http_410"),
        main.url("/missing"): ("failed", "http_404"),
        main.url("/private"): ("skipped", "robots"),
        main.url("/erased"): ("skipped", "purged"),
        main.url("/mapped"): ("stored", None),
        main.url("/entry"): ("stored", None),
        sites.limited.url(CHAIN[2]): ("skipped", "budget"),
        sites.interrupted.url(CHAIN[2]): ("stored", None),
        sites.interrupted.url(CHAIN[3]): ("in_flight", None),
        sites.waiting.url(): ("queued", None),
        sites.blocked.url(): ("skipped", "blocked"),
    }
    assert {url: verdicts[url] for url in expected} == expected
    assert [version["title"] for version in read["history"][main.url("/news")]] == ["The albatross", "The fulmar"]
    assert all(read["history"][main.url(target)][0]["confirmed_at"] for target in ("/tagged", "/dated"))
    assert {change["op"] for change in read["changes"][old.cursor]["rows"]} == {"upsert", "delete"}
    assert read["search"]["самовар"] == [[main.url("/russian"), "Чай"]]
    assert read["settings"].keys() >= SETTINGS.keys()
    assert sorted(read) == sorted(READINGS)


@pytest.mark.parametrize("reading", READINGS)
def test_the_present_code_reads_what_the_release_read(old, opened, reading):
    assert_kept(old.read[reading], opened.read[reading])


def test_the_folder_opens_without_damage(opened):
    assert "No damage" in opened.verified


@pytest.mark.parametrize(("name", "done"), [("interrupted", 3), ("limited", 2), ("waiting", 0)])
def test_an_unfinished_batch_is_finished_and_nothing_is_fetched_twice(new, sites, name, done):
    site = getattr(sites, name)
    assert pages_asked(site) == CHAIN[done:]
    assert [document.url for document in new.crawler.batch(name).documents()] == [site.url(one) for one in CHAIN]


def test_a_finished_batch_fetches_only_what_is_due_or_new(new, sites):
    due = ["/news", "/tagged", "/dated", "/feed.xml"]
    assert sorted(pages_asked(sites.main)) == sorted([*due, "/new-copy", "/new-print", "/new-entry", "/new-mapped"])


def test_recrawls_ask_with_the_old_validators(old, new, sites):
    main = sites.main
    assert request_for(main, "/news").headers["if-none-match"] == tag_of(story("fulmar"))
    assert request_for(main, "/dated").headers["if-modified-since"] == LAST_MODIFIED
    for target in ("/tagged", "/dated"):
        assert request_for(main, target).status == 304
        (version,), (before,) = new.crawler.history(main.url(target)), old.read["history"][main.url(target)]
        assert version.confirmed_at.isoformat() > before["confirmed_at"]
        assert version.document.text == before["document"]["text"]


def test_a_new_version_joins_the_old_ones(old, new, sites):
    url = sites.main.url("/news")
    *earlier, latest = new.crawler.history(url)
    assert [one.document.html for one in earlier] == [one["document"]["html"] for one in old.read["history"][url]]
    assert (latest.title, latest.changed) == ("The cormorant", True)
    assert earlier[-1].superseded_at == latest.fetched_at


def test_the_old_cursor_gives_what_changed_since_and_no_more(old, new, sites):
    changes = list(new.crawler.changes(old.read["changes"]["0"]["cursor"]))
    expected = [
        *map(sites.main.url, ["/news", "/new-entry", "/new-mapped"]),
        *map(sites.interrupted.url, CHAIN[3:]),
        *map(sites.limited.url, CHAIN[2:]),
        *map(sites.waiting.url, CHAIN),
    ]
    assert sorted(change.url for change in changes if change.op == "upsert") == sorted(expected)
    (news,) = (change for change in changes if change.url == sites.main.url("/news"))
    assert (news.id, news.document.title) == (old.read["documents"][news.url]["id"], "The cormorant")


@pytest.mark.parametrize(("target", "reason"), [("/new-copy", "exact_duplicate"), ("/new-print", "near_duplicate")])
def test_a_new_copy_folds_into_an_old_original(new, sites, target, reason):
    found = new.crawler.why(sites.main.url(target))
    assert (found.state, found.reason, found.duplicate_of) == ("duplicate", reason, sites.main.url("/original"))


def test_the_old_feed_and_sitemap_are_polled_and_give_their_new_entries(new, sites):
    # A feed's validators are kept in Redis, so they do not outlast a data folder's servers.
    assert request_for(sites.main, "/sitemap.xml").headers["if-none-match"] == tag_of(new.old_sitemap)
    for target in ("/new-entry", "/new-mapped"):
        assert verdict(new.crawler, sites.main.url(target)) == ("stored", None)


def test_search_finds_old_and_new_pages_but_no_replaced_text(new, sites):
    expected = {"petrel": ["/tagged"], "cormorant": ["/news"], "razorbill": ["/new-entry"], "fulmar": [], "auk": []}
    for query, targets in expected.items():
        assert [hit.url for hit in new.crawler.search(query)] == [sites.main.url(one) for one in targets], query


def test_stored_settings_and_host_rules_still_govern(new, sites):
    assert all(SETTINGS["contact"] in entry.headers["user-agent"] for entry in sites.main.log)
    assert sites.main.shortest_gap() >= 0.02
    assert sites.blocked.log == []
    new.crawler.enqueue(sites.paused.url())
    assert verdict(new.crawler, sites.paused.url()) == ("queued", "paused")
    assert verdict(new.crawler, sites.main.url("/erased")) == ("skipped", "purged")


def test_an_old_trap_stays_cut_until_it_is_lifted(old, new, sites):
    pages = [url for url in old.read["documents"] if url.startswith(sites.trap.url())]
    first_cut = sites.trap.url(f"/list?page={len(pages) + 1}")
    assert sites.trap.log == []
    assert verdict(new.crawler, first_cut) == ("skipped", "trap")
    PRESENT.longline("traps", "lift", sites.trap.host, data=old.data)
    assert verdict(new.crawler, first_cut) == ("queued", None)


def test_reprocess_makes_a_document_of_a_page_that_the_release_folded(new, sites):
    crawler, original, printed = new.crawler, sites.main.url("/original"), sites.main.url("/print")
    assert verdict(crawler, printed) == ("duplicate", "near_duplicate")
    feed = crawler.changes(0)
    assert printed not in [change.url for change in feed]
    crawler.reprocess(host=sites.main.host)
    assert (verdict(crawler, printed), crawler.document(printed).similar_to) == (("stored", None), original)
    assert crawler.why(sites.main.url("/copy")).duplicate_of == original
    changes = {change.url: change.op for change in crawler.changes(feed.cursor)}
    assert (changes[printed], set(changes.values())) == ("upsert", {"upsert"})


def test_old_and_new_files_together_are_without_damage(old, new):
    assert "No damage" in PRESENT.longline("verify", data=old.data)
