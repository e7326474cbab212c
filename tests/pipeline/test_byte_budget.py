"""`max_bytes_in_flight`: what is fetched and not yet stored stays within it, and no page suffers for that."""

import os
import time

from pipeline.archive import servers_of
from pipeline.rig import fetched, page
from sqlalchemy import text

from longline.testweb import Reply

BUDGET, SIZE = 3_000_000, 1_000_000


def large(size):
    body = page().body + b"<!--" + os.urandom(size // 2).hex().encode() + b"-->"
    return Reply(body, headers=[("Content-Type", "text/html")])


def held_in_redis(servers):
    """Of the pages as they were fetched, or as parsed."""
    keys = servers.redis.scan_iter(f"{servers.prefix}visit:*-results")
    return sum(servers.redis.memory_usage(key, samples=0) or 0 for key in keys)


def test_large_pages_wait_for_room_while_storing_is_held_up(own_crawler, new_site):
    crawler = own_crawler(max_bytes_in_flight=BUDGET, fetch_deadline=5, max_tries=1, detect_mirrors=False)
    sites = [new_site() for _ in range(24)]
    for site in sites:
        site.route("/", large(SIZE))
    batch = crawler.enqueue(site.url() for site in sites)
    servers, most = servers_of(crawler), 0
    with servers.engine.connect() as connection:
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0; LOCK versions IN SHARE MODE"))
        while not held_in_redis(servers):
            batch.wait(0.1)
        until = time.monotonic() + 6  # past the deadline, which must not count the wait
        while time.monotonic() < until:
            batch.wait(0.1)
            most = max(most, held_in_redis(servers))
    assert 0 < most < 2 * BUDGET
    assert batch.wait(120)
    assert batch.progress().stored == len(sites)
    assert not any(crawler.why(site.url()).notes for site in sites)


def test_a_page_larger_than_the_budget_and_a_host_that_hangs_hold_up_nobody(own_crawler, new_site):
    crawler = own_crawler(max_bytes_in_flight=BUDGET, fetch_deadline=100, detect_mirrors=False)
    hanging, *sites = [new_site() for _ in range(4)]
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 9000000\r\n\r\n"
    hanging.route("/", Reply.hang(head + b"<p>" * 50_000))
    for site in sites:
        site.route("/", large(2 * BUDGET))
    waiting = crawler.enqueue(hanging.url())
    while not fetched(hanging):
        waiting.wait(0.1)
    batch = crawler.enqueue(site.url() for site in sites)
    assert batch.wait(90)
    assert [(len(crawler.document(site.url()).body) > 2 * BUDGET, fetched(site)) for site in sites] == [
        (True, ["/"])
    ] * 3
    assert crawler.why(hanging.url()).state == "in_flight"
