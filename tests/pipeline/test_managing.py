"""Listing URLs, pausing and deleting batches, purging by pattern, and getting one page now."""

import json
import threading
from functools import partial

import pytest
from pipeline.archive import assert_whole, die_at, on_disk, query, story
from pipeline.in_process import command, json_rows
from pipeline.rig import fetched, free_port, longline, page, paths, tree, verdict, wait_until

from longline import Crawler, LonglineError, NotFetched, UsageError
from longline.testweb import Reply, html


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("managing")


@pytest.fixture(scope="module")
def crawler(data):
    with Crawler(data, delay=0, allow_networks=["127.0.0.0/8"]) as crawler:
        crawler.enqueue([])
        yield crawler


@pytest.fixture
def cli(data):
    return lambda *arguments: command(*arguments, "--data", data)


def test_urls_lists_what_became_of_each_as_why_does(crawl, crawler, cli, data, new_site):
    site, other = new_site(), new_site()
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /closed"))
    site.route("/", page("/closed", "/missing", "/a", "/b"))
    site.route("/a", page())
    other.route("/", page())
    batch, second = crawl(site.url(), max_pages=3), crawl(other.url())
    listed = json_rows("urls", "--batch", batch.name, "--json", "--data", data)
    assert {row["url"].removeprefix(site.url("")): (row["state"], row["reason"]) for row in listed} == {
        "/": ("stored", None),
        "/closed": ("skipped", "robots"),
        "/missing": ("failed", "http_404"),
        "/a": ("stored", None),
        "/b": ("skipped", "budget"),
    }
    assert listed == [json_rows("why", row["url"], "--json", "--data", data)[0] for row in listed]
    assert [one.url for one in batch.urls(reason="budget")] == [site.url("/b")]
    assert [one.url for one in crawler.urls(host=site.host, state="failed")] == [site.url("/missing")]
    both = ("--batch", batch.name, "--batch", second.name)
    assert len(cli("urls", *both, "--state", "stored").stdout.splitlines()) == 1 + 3
    assert len(json_rows("export", *both, "--data", data)) == 3
    assert "did you mean http_404" in cli("urls", "--reason", "404").stderr
    assert [one.name for one in crawler.batches()][-2:] == [batch.name, second.name]


def test_a_paused_batch_is_not_done_and_waits_until_it_is_resumed(crawler, cli, site):
    tree(site, 3)
    batch = crawler.enqueue(site.url())
    assert cli("batches", "pause", batch.name).returncode == 0
    assert (batch.wait(3), batch.progress().done, batch.describe()["state"]) == (False, False, "paused")
    assert (site.log, verdict(crawler, site.url())) == ([], ("queued", "paused"))
    with pytest.raises(LonglineError, match="resume it first"):
        batch.retry()
    cli("batches", "resume", batch.name)
    assert batch.wait(120) and [run.new for run in batch.runs()] == [3]


def test_delete_erases_only_what_no_other_batch_holds_and_bars_nothing(crawl, crawler, cli, site):
    own, twin = story(), page(words=200)
    site.route("/", html("Own", own, ["/shared", "/original", "/purged"]))
    for target, reply in {"/shared": page(), "/original": twin, "/copy": twin, "/purged": page()}.items():
        site.route(target, reply)
    batch, other = crawl(site.url()), crawl(site.url("/shared"), site.url("/copy"))
    crawler.purge(site.url("/purged"))
    assert [hit.url for hit in crawler.search(own[:32])] == [site.url()]
    list(changes := crawler.changes())

    dry = cli("batches", "delete", batch.name, "--dry-run").stdout
    assert "2 pages" in dry and f"held by batch {other.name}" in dry
    assert longline("batches", "delete", batch.name, "--data", crawler._open().where, stdin="").returncode == 2
    assert on_disk(crawler, own)
    assert cli("batches", "delete", batch.name, "--yes").returncode == 0

    assert (on_disk(crawler, own), crawler.search(own[:32]), crawler.document(site.url())) == (False, [], None)
    assert (paths(other, site), crawler.document(site.url("/copy")).body) == (["/copy", "/shared"], twin.body)
    assert {(one.op, one.url) for one in crawler.changes(changes.cursor)} == {
        ("delete", site.url()),
        ("delete", site.url("/original")),
        ("upsert", site.url("/copy")),
    }
    tables = query(crawler, "SELECT table_name FROM information_schema.columns WHERE column_name = 'batch_id'")
    for [table] in set(tables) - {("tallies",), ("batch_change_log",)}:
        assert query(crawler, f"SELECT 1 FROM {table} WHERE batch_id = {batch._id}") == [], table
    assert_whole(crawler)
    assert cli("verify").returncode == 0
    assert paths(crawl(site.url()), site, duplicates=True) == ["/", "/original", "/shared"]


def test_a_delete_that_dies_is_finished_by_repeating_it(crawl, crawler, site):
    text = story()
    site.route("/", html("Own", text))
    batch = crawl(site.url(), name=site.host)
    die_at("folder_writer.cut_uncommitted_bytes", crawler, "batches", "delete", batch.name, "--yes")
    with pytest.raises(UsageError, match="is being deleted"):
        crawler.enqueue(site.url(), name=batch.name)
    batch.delete()
    assert not on_disk(crawler, text)
    assert paths(crawl(site.url(), name=batch.name), site) == ["/"]


def test_a_batch_is_deleted_in_the_midst_of_its_crawl(crawler, new_site):
    site = new_site(latency=0.02)
    tree(site, 400)
    batch = crawler.enqueue(site.url())
    (waiting := threading.Thread(target=batch.wait, args=[120])).start()
    wait_until(lambda: batch.progress().stored > 20)
    assert batch.delete().pages > 20
    waiting.join()
    with pytest.raises(LonglineError, match="has been deleted"):
        batch.retry()
    assert (list(crawler.documents(host=site.host)), list(crawler.urls(host=site.host))) == ([], [])


def test_purge_by_pattern_names_the_batches_and_has_a_dry_run(crawl, crawler, cli, new_site):
    sites, texts = [new_site(), new_site()], [story(), story()]
    for site, text in zip(sites, texts, strict=True):
        site.route("/", page("/staff-list/1"))
        site.route("/staff-list/1", html("Staff", text))
    batches = [crawl(site.url()) for site in sites]
    report = json.loads(cli("purge", "--match", "/staff-list/", "--dry-run", "--json").stdout)
    assert (report["urls"], report["versions"], report["batches"]) == (2, 2, {one.name: 1 for one in batches})
    assert all(on_disk(crawler, text) for text in texts)

    done = cli("purge", sites[0].host, "--match", "/staff-list/")
    assert f"batch {batches[0].name} (1 URL)" in done.stderr and batches[1].name not in done.stderr
    assert [on_disk(crawler, text) for text in texts] == [False, True]
    crawler.purge(match="/staff-list/")
    for batch, site in zip(batches, sites, strict=True):
        assert batch.recrawl() and batch.wait(120)
        assert (paths(batch, site), fetched(site).count("/staff-list/1")) == (["/"], 1)
    assert [cli("purge", "--match", pattern).returncode for pattern in ("(", "a|", "nowhere")] == [2, 2, 1]


def test_fetch_gives_the_page_after_redirects_and_leaves_no_batch(crawler, cli, data, new_site):
    site, other, names = new_site(), new_site(), [batch.name for batch in crawler.batches()]
    site.route("/old", Reply.redirect(other.url("/new")))
    other.route("/new", html("Tea", text := story(), ["/next"]))
    document = crawler.fetch(site.url("/old"))
    assert (document.url, document.batches, text[:32] in document.text) == (other.url("/new"), [], True)
    assert (site.targets(), other.targets()) == (["/robots.txt", "/old"], ["/robots.txt", "/new"])
    assert crawler.fetch(site.url("/old"), max_age="1h").id == document.id and fetched(other) == ["/new"]

    printed = longline("fetch", site.url("/old"), "--set", "allow_networks=127.0.0.0/8", "--data", data)
    assert (printed.stdout.strip(), fetched(other)) == (document.markdown.strip(), ["/new", "/new"])
    assert (verdict(crawler, other.url("/new")), [batch.name for batch in crawler.batches()]) == (
        ("stored", None),
        names,
    )
    assert query(crawler, "SELECT 1 FROM batches WHERE expires_at IS NOT NULL") == []


def test_fetch_raises_with_the_reason(crawler, site):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /closed"))
    site.route("/to-closed", Reply.redirect("/closed"))
    site.route("/flaky", page())
    crawler.fetch(site.url("/flaky"))
    site.route("/flaky", Reply(status=500))
    reasons = {
        site.url("/missing"): "http_404",
        site.url("/to-closed"): "robots",
        site.url("/flaky"): "failed",
        f"http://127.3.0.2:{free_port()}/": "connection",
    }
    for url, reason in reasons.items():
        with pytest.raises(NotFetched, match="http_500" if reason == "failed" else reason) as raised:
            crawler.fetch(url)
        assert raised.value.reason == reason
    assert "/closed" not in site.targets() and crawler.document(site.url("/flaky"))


def test_fetch_goes_ahead_of_the_backlog_and_keeps_the_gap(crawler, site):
    tree(site, 300, fan=300)
    site.route("/wanted", page())
    batch = crawler.enqueue(site.url(), delay=0.2, priority=100)
    (waiting := threading.Thread(target=partial(batch.wait, 200))).start()
    try:
        wait_until(lambda: len(site.log) > 12)
        assert crawler.fetch(site.url("/wanted")).url == site.url("/wanted")
        asked = len(site.log)
        wait_until(lambda: len(site.log) > asked + 2)
    finally:
        batch.cancel()
        waiting.join()
    assert (asked < 150, site.shortest_gap() >= 0.2) == (True, True)
