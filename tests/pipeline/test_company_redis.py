"""Redis as companies run it: shared, restricted, and reached by all kinds of URL."""

from contextlib import closing
from unittest.mock import Mock

import pytest
from pipeline.company_servers import RedisServer
from pipeline.rig import rows, running, tree, wait_until

from longline import LonglineError
from longline.pipeline.frontier.leasing import Lease
from longline.runtime.processes import Child
from longline.runtime.sender import Sender
from longline.runtime.servers import Servers
from longline.state.connections import SERVER_ERRORS, explained
from longline.state.settings.sources import Layers

QUICK = ("--set", "fetch_deadline=5", "--set", "parse_processes=1")  # a visit that was lost waits for its deadline


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


def opened(by_url, redis_url):
    given = {"database_url": by_url["LONGLINE_DATABASE_URL"], "redis_url": redis_url, "data": by_url["LONGLINE_DATA"]}
    return Servers(Layers().under(given, "the test"), create=True)


def test_visits_that_cannot_be_sent_are_an_outage_that_names_its_cause(by_url, redis):
    visits = [("a.queue", [Mock(spec=Lease, batch="b", host="h", pages=1, token="t")])]
    with opened(by_url, redis.url) as servers, closing(Sender(servers)) as sender:
        sender.fetch(visits)
        redis.ask("CONFIG SET", "maxmemory", 1)
        with pytest.raises(SERVER_ERRORS):
            sender.fetch(visits)
        with pytest.raises(LonglineError, match=r"^cannot use Redis: command not allowed .*maxmemory"), explained():
            sender.fetch(visits)
        redis.ask("CONFIG SET", "maxmemory", 0)
        sender.fetch(visits)
        assert redis.ask("LLEN", f"{servers.prefix}a.queue") == 2


def test_a_crawl_waits_for_a_redis_that_is_full(by_url, redis, site):
    targets, own = tree(site, 60), by_url | {"LONGLINE_REDIS_URL": redis.url}
    with running("crawl", site.url(), "--delay", 0.05, "--set", "lease_seconds=3", *QUICK, **own) as crawl:
        wait_until(lambda: len(site.log) > 5)
        redis.ask("CONFIG SET", "maxmemory", 1)
        wait_until(lambda: redis.ask("INFO", "errorstats").get("errorstat_OOM", {}).get("count", 0) > 10)
        redis.ask("CONFIG SET", "maxmemory", 0)
        errors = crawl.communicate()[1]
    assert (crawl.returncode, "Traceback" in errors) == (0, False), errors
    assert len(rows("export", **own)) == len(targets)


def test_a_process_that_ends_with_a_long_line_is_quoted_from_its_start(by_url, redis, tmp_path):
    with opened(by_url, redis.url) as servers:
        child = Child(servers, ["x" * 5000], tmp_path / "child.log")
        wait_until(lambda: not child.alive)
        child.kill()
    assert child.exit_cause().startswith("Error: No such command 'xxx")
