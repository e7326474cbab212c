"""Small visits to many hosts share a chain and a commit, and each host is still treated as its own."""

import pytest
from pipeline.rig import fetched, page, tree, verdict
from sqlalchemy import text

from longline.pipeline.frontier.leasing import Lease
from longline.runtime.sender import in_groups
from longline.testweb import Reply


def test_many_small_hosts_share_commits_and_keep_their_own_limits_troubles_and_sitemaps(crawler, crawl, new_site):
    sites = [new_site(latency=0.02) for _ in range(40)]
    for site in sites:
        tree(site, 6, fan=3)
    flaky, listed = sites[-2:]
    answers = iter([Reply(status=500), page()])
    flaky.route("/p1", lambda _: next(answers))
    listed.route("/", page())
    listed.route("/sitemap.xml", Reply.text(f"{listed.url('/p3')}\n"))

    batch = crawl(*(site.url() for site in sites), max_pages_per_host=5)
    assert [len(set(fetched(site))) for site in sites] == [5] * 38 + [4, 2]
    assert (batch.progress().stored, batch.progress().reasons["skipped"]) == (196, {"budget": 38})
    assert (crawler.why(flaky.url("/p1")).attempts, verdict(crawler, listed.url("/p3"))) == (2, ("stored", None))
    assert min(site.shortest_gap() for site in sites) >= 0
    with crawler._open().engine.connect() as connection:
        hosts_a_commit = text("SELECT count(DISTINCT host_of(url_id)) FROM pages GROUP BY checked_at ORDER BY 1 DESC")
        assert connection.scalar(hosts_a_commit) > 1


def test_a_host_that_hangs_holds_up_none_that_share_its_message(crawler, new_site):
    stuck, *others = (new_site() for _ in range(12))
    stuck.fallback(lambda request: Reply(status=404) if request.target == "/robots.txt" else Reply.hang())
    for site in others:
        site.route("/", page())
    batch = crawler.enqueue([site.url() for site in (stuck, *others)])
    try:
        while batch.progress().stored < len(others):
            batch.wait(0.05)
        assert batch.progress().failed == 0
        assert crawler.why(stuck.url()).state in ("queued", "in_flight")
    finally:
        batch.cancel()


@pytest.mark.parametrize(
    ("pages", "capacity", "groups"),
    [
        ([1, 2, 3], 500, [[1], [2], [3]]),
        ([1, 60, 2, 3, 4], 500, [[60], [1, 2, 3, 4]]),
        ([1] * 9, 40, [[1] * 4, [1] * 4, [1]]),
        ([1] * 5, 10, [[1]] * 5),
    ],
)
def test_small_visits_share_a_message_when_there_are_many_and_a_worker_has_room(pages, capacity, groups):
    leases = [Lease(str(number), "host", count, False, None) for number, count in enumerate(pages)]
    assert [[lease.pages for lease in group] for group in in_groups(leases, capacity)] == groups
