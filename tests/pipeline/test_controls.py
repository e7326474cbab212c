"""What an operator changes while a crawl runs."""

import contextlib
import threading
import time

import pytest
from pipeline.rig import fetched, longline, page, rows, tree, verdict, wait_until

from longline import UsageError
from longline.core.settings.controls import Controls, HostRule, patterns_of
from longline.pipeline.frontier import host_controls
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule
from longline.state.request_log import expire_requests
from longline.state.settings.live import CACHE_SECONDS
from longline.testweb import Reply
from longline.testweb.log import peak_concurrency

HEARD = CACHE_SECONDS + 0.5


@pytest.fixture
def rule(crawler):
    """As the commands do it, without the second that each takes to start."""
    engine = crawler._open(create=True).engine

    def change(pattern, **changes):
        transact(engine, lambda db: change_rule(db, pattern, **changes))

    yield change
    change("*", paused=False)


@contextlib.contextmanager
def in_background(batch):
    thread = threading.Thread(target=batch.wait, args=[120])
    thread.start()
    try:
        yield thread
    finally:
        batch.cancel()
        thread.join()


def endless(site):
    return tree(site, 1500, fan=300) and site.url()


def falls_silent(*sites):
    """Whether no request comes once the change has been heard. A request that was on its way may arrive late."""
    time.sleep(HEARD + 0.5)
    before = [len(site.log) for site in sites]
    time.sleep(1)
    return before == [len(site.log) for site in sites]


def goes_on(site):
    before = len(site.log)
    return wait_until(lambda: len(site.log) > before + 2)


def test_pause_holds_all_hosts_or_one_in_mid_visit_and_the_crawl_waits(crawler, data, new_site, rule):
    one, other = new_site(latency=0.1), new_site(latency=0.1)
    with in_background(crawler.enqueue([endless(one), endless(other)])) as crawl:
        wait_until(lambda: len(one.log) > 12)
        assert longline("pause", "--data", data).stdout == "Paused the crawl\n"
        assert falls_silent(one, other) and crawl.is_alive()
        assert verdict(crawler, one.url("/p299")) == ("queued", "paused")

        rule(one.host, paused=True)
        assert f"Still paused, until `longline resume HOST`: {one.host}" in longline("resume", "--data", data).stdout
        before = len(one.log)
        assert goes_on(other) and len(one.log) == before
        listed = {row["host"]: row for row in rows("hosts", "--json", "--data", data)}[one.host]
        assert (listed["state"], listed["trouble"]) == ("paused", f"until `longline resume {one.host}`")
        assert crawler.why(one.url("/p299")).rule == f"until `longline resume {one.host}`"
        rule(one.host, paused=False)
        assert goes_on(one)
    assert len(fetched(one)) == len(set(fetched(one)))


def test_cancelling_a_batch_ends_its_visits(crawler, new_site, crawl):
    site = new_site(latency=0.1)
    batch = crawler.enqueue([endless(site)])
    with in_background(batch):
        wait_until(lambda: len(site.log) > 28)  # by now a visit lasts for seconds
        batch.cancel()
        assert falls_silent(site)


def test_a_host_s_delay_beats_the_setting_even_if_the_host_is_found_later(crawler, data, new_site, crawl):
    slow, quick = new_site("slow"), new_site()
    for site in (slow, quick):
        tree(site, 6)
    assert longline("hosts", "set", f"*.{new_site.domain}", "--delay", 0.3, "--data", data).returncode == 0
    crawl(slow.url(), quick.url())
    assert slow.shortest_gap() >= 0.3 > quick.shortest_gap()
    listed = {row["host"]: row["gap"] for row in rows("hosts", "--json", "--data", data)}
    assert (listed[slow.host], listed[quick.host]) == (0.3, 0)


def test_a_new_delay_reaches_a_visit_that_is_waiting_out_the_old_one(crawler, new_site, rule):
    site = new_site(latency=0.05)
    with in_background(crawler.enqueue([endless(site)])):
        wait_until(lambda: len(site.log) > 12)
        rule(site.host, delay=50)
        assert falls_silent(site)
        rule(site.host, delay=None)
        assert goes_on(site)


def test_a_block_covers_subdomains_and_outlasts_resume_and_new_batches(crawler, data, new_site, crawl):
    busy, later, apart = new_site("www", latency=0.05), new_site("a.b"), new_site()
    urls = tree(busy, 150, fan=150)
    tree(later, 3)
    tree(apart, 3)
    first = crawler.enqueue([busy.url()])
    while not len(busy.log) > 10:
        first.wait(0.1)
    assert longline("block", new_site.domain, "--data", data).returncode == 0
    assert falls_silent(busy)
    asked = len(busy.log)
    assert "still blocked" in longline("resume", busy.host, "--data", data).stdout
    assert first.wait(120)
    second = crawl(later.url(), apart.url())
    assert (len(busy.log), later.log, len(fetched(apart))) == (asked, [], 3)
    assert crawler.why(busy.url()).notes == [f"it is not fetched again until `longline unblock {new_site.domain}`"]
    found = crawler.why(later.url())
    assert (found.reason, found.rule) == ("blocked", f"longline block {new_site.domain}")

    busy.latency = 0
    assert longline("unblock", new_site.domain, "--data", data).stdout == f"Unblocked {new_site.domain}\n"
    assert first.wait(120) and second.wait(120)
    assert (sorted(fetched(busy)), len(fetched(later))) == (sorted(urls), 3)


def test_a_site_whose_robots_txt_lies_on_a_paused_or_blocked_host_is_left_alone_and_says_why(crawler, new_site, rule):
    site, keeper = new_site(), new_site()
    site.route("/robots.txt", Reply(status=301, headers=[("Location", keeper.url("/robots.txt"))]))
    rule(keeper.host, paused=True)
    batch = crawler.enqueue([site.url()])
    with in_background(batch) as crawl:
        wait_until(lambda: keeper.host in (crawler.why(site.url()).rule or ""))
        rule(f"*.{keeper.host}", blocked=True)
        crawl.join()
        assert (verdict(crawler, site.url()), fetched(site), keeper.log) == (("skipped", "blocked"), [], [])


def test_an_edited_block_list_holds_in_mid_crawl(crawler, new_site, configure, tmp_path):
    site, listed = new_site(latency=0.1), tmp_path / "blocked.txt"
    listed.write_text("*/robots.txt\n")  # which must not keep the crawl from starting
    with configure(crawler, block_lists=[listed]), in_background(crawler.enqueue([endless(site)])):
        wait_until(lambda: len(site.log) > 5)
        listed.write_text(site.host)
        assert falls_silent(site)


def test_the_log_has_each_request_as_the_server_saw_it(crawler, data, site, crawl):
    site.route("/", page("/moved", "/broken"))
    site.route("/moved", Reply(status=301, headers=[("Location", "/new")]))
    site.route("/new", page())
    site.route("/broken", Reply(status=403))
    crawl(site.url())
    logged = rows("hosts", "--json", "log", site.url(), "--data", data)
    assert [(row["url"], row["status"]) for row in logged] == [(site.url(e.target), e.status) for e in site.log]
    assert all(row["bytes"] > 0 for row in logged)
    table = longline("hosts", "log", site.host, "--last", 2, "--data", data).stdout.splitlines()
    assert [line.split()[-1] for line in table[1:]] == [row["url"] for row in logged[-2:]]
    transact(crawler._open().engine, lambda db: expire_requests(db, 0))
    assert "No request to" in longline("hosts", "log", site.host, "--data", data).stderr


def test_refresh_robots_obeys_new_rules_and_queues_what_the_old_refused(crawler, data, site, crawl):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /old\n"))
    site.route("/", page("/old"))
    site.route("/old", page("/new"))
    batch = crawl(site.url())
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /new\n"))
    assert "Queued 1 URL" in longline("hosts", "refresh-robots", site.host, "--data", data).stdout
    assert batch.wait(120)
    assert (fetched(site), site.targets().count("/robots.txt")) == (["/", "/old"], 2)
    assert verdict(crawler, site.url("/new")) == ("skipped", "robots")


def test_the_caps_hold_over_all_hosts(crawler, new_site, crawl, configure):
    def requests_under(**cap):
        sites = [new_site(latency=0.05) for _ in range(5)]
        for site in sites:
            tree(site, 4)
        with configure(crawler, **cap):
            assert crawl(*(site.url() for site in sites)).progress().stored == 20
        return sorted((entry for site in sites for entry in site.log), key=lambda entry: entry.started)

    # The first requests may be slow to arrive, and a twentieth of a second's worth may come at once.
    log = requests_under(max_pages_per_second=15, max_fetches=2)[5:]
    assert len(log) - 5 <= 15 * (log[-1].started - log[0].started)
    assert peak_concurrency(log) <= 2
    log = requests_under(max_bytes_per_second=12_000)[10:]
    assert sum(entry.sent for entry in log[:-5]) <= 12_000 * (log[-1].started - log[0].started)


def test_the_database_and_the_workers_agree_on_what_a_pattern_matches(crawler):
    with crawler._open(create=True).engine.connect() as connection:
        for host in ("localhost", "a.b.example.org", "127.0.0.1", "[::1]"):
            assert connection.exec_driver_sql("SELECT patterns_of(%s)", (host,)).scalar() == list(patterns_of(host))
    rules = Controls({"*": HostRule(delay=1), "*.a.org": HostRule(delay=2, queue="eu"), "x.a.org": HostRule(delay=0)})
    assert [rules.of(host).delay for host in ("x.a.org", "y.x.a.org", "a.org", "ba.org")] == [0, 2, 2, 1]
    assert rules.of("x.a.org").queue == "eu"


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [("Example.ORG", "example.org"), ("https://a.org:8443/x?y", "a.org"), ("*.Bücher.de", "*.xn--bcher-kva.de")],
)
def test_hosts_and_patterns_may_be_typed_in_any_spelling(typed, pattern):
    assert host_controls.given_pattern(typed) == pattern


@pytest.mark.parametrize("typed", ["", "*.", "a*.org", "*.*.org", "a b"])
def test_a_bad_pattern_is_refused(typed):
    with pytest.raises(UsageError):
        host_controls.given_pattern(typed)
