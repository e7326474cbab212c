"""An asynchronous standby is promoted without the last commits, and the same workers mend the corpus."""

import threading
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from pipeline.company_servers import Postgres, at_first_request
from pipeline.rig import free_port, page, running, wait_until
from servers.rig import sql
from sqlalchemy import text

from longline import Crawler, LonglineError
from longline.query.verify.check import verify
from longline.runtime.servers import Servers
from longline.state.connections import SERVER_ERRORS
from longline.state.db import succession
from longline.state.db.engine import open_engine
from longline.state.settings.sources import local_layers
from longline.state.warc.compaction import compact
from longline.testweb import TestWeb

LEAVES = ["/a", "/b", "/c"]
LEASE = {"lease_seconds": 3, "fetch_deadline": 5}
WASTE = """
    INSERT INTO longline.dead_records (file_id, length, url_id)
    SELECT id, 0, gen_random_uuid() FROM longline.warc_files WHERE NOT replaced
"""


def url_of(old, new):
    return f"postgresql://admin@127.0.0.1:{old.port},127.0.0.1:{new.port}/postgres"


def stop_following(old, new):
    [(written,)] = sql(old.url(), "SELECT pg_current_wal_flush_lsn()")
    wait_until(lambda: sql(new.url(), f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == [(True,)])
    sql(new.url(), "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
    wait_until(lambda: not sql(new.url(), "SELECT FROM pg_stat_wal_receiver"))


def stored(server):
    return sql(server.url(), "SELECT count(*) FROM longline.pages WHERE state = 'stored'")[0][0]


def last_batch_id(server):
    return sql(server.url(), "SELECT max(id) FROM longline.batches")[0][0]


@pytest.fixture(scope="module")
def failover(outside_servers, tmp_path_factory):
    """The standby has the home page and its link to the hub, but neither the hub's links nor anything later."""
    folder = tmp_path_factory.mktemp("failover")
    with ExitStack() as stack:
        site = stack.enter_context(TestWeb()).site()
        old = stack.enter_context(Postgres(folder / "old"))
        new = stack.enter_context(Postgres(folder / "new", follows=old))
        sql(old.url(), "SELECT pg_create_physical_replication_slot('standby')")
        settings = {"database_url": url_of(old, new), "redis_url": outside_servers.redis_url, "data": folder / "data"}
        settings |= LEASE | {"allow_networks": "127.0.0.0/8", "seen_filter": "bloom", "bloom_capacity": 1000}
        settings |= {"parse_processes": 1, "serve_port": free_port(), "flower_port": free_port(), "delay": 0.05}
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for key, value in settings.items():
            patch.setenv(f"LONGLINE_{key.upper()}", str(value))
        crawler = stack.enter_context(Crawler())
        servers = stack.enter_context(Servers(local_layers(), create=True))
        seen = SimpleNamespace(site=site, crawler=crawler, servers=servers, new=new, files=folder / "data" / "warc")

        def fall_behind():
            seen.kept_cursor = [*crawler.changes()][-1].cursor
            stop_following(old, new)

        site.route("/", page("/hub"))
        at_first_request(site, "/hub", fall_behind, page(*LEAVES))
        for target in (*LEAVES, "/late"):
            site.route(target, page())
        crawler.enqueue([site.url()])
        up = stack.enter_context(running("up"))
        wait_until((folder / "data" / "logs" / "fetch.log").exists)  # in steps, as each wait has its own time limit
        wait_until(lambda: stored(old))
        wait_until(lambda: stored(old) == 2 + len(LEAVES))
        seen.lost_cursor = [*crawler.changes()][-1].cursor
        crawler.enqueue([site.url("/late")], name="late")
        wait_until(lambda: stored(old) == 3 + len(LEAVES))
        seen.lost_batch, seen.hits = last_batch_id(old), len(crawler.search("page"))
        sql(old.url(), WASTE)
        seen.rewritten = compact(servers.engine, servers.settings(), only_urgent=False).files

        old.stop()
        seen.kept, seen.asked, seen.promoted_at = stored(new), len(site.log), time.monotonic()
        sql(new.url(), "SELECT pg_promote()")
        wait_until(lambda: stored(new) == 2 + len(LEAVES))
        up.terminate()
        seen.log = up.communicate()[1]
        yield seen


def test_the_links_of_lost_pages_are_admitted_again(failover):
    assert failover.kept == 1
    assert "a process has ended" not in failover.log
    urls = sorted(document.url for document in failover.crawler.documents())
    assert urls == sorted(map(failover.site.url, ["/", "/hub", *LEAVES]))


def test_no_request_is_sent_while_a_lost_lease_may_hold(failover):
    again = next(entry for entry in failover.site.log[failover.asked :] if entry.target == "/hub")
    assert again.started - failover.promoted_at >= sum(LEASE.values())
    assert failover.site.shortest_gap() >= 0.05


def test_only_a_cursor_of_the_lost_commits_is_refused(failover):
    assert len([*failover.crawler.changes(failover.kept_cursor)]) == 1 + len(LEAVES)
    with pytest.raises(LonglineError, match="as after a restore or a failover"):
        failover.crawler.changes(failover.lost_cursor)


def test_the_search_index_is_built_again(failover):
    assert (failover.hits, len(failover.crawler.search("page"))) == (3 + len(LEAVES), 2 + len(LEAVES))


def test_a_file_whose_rewrite_was_lost_is_still_there(failover):
    assert failover.rewritten
    assert verify(failover.servers.engine, failover.servers.settings()).damage == {}


def test_a_replaced_file_is_kept_for_an_hour_or_until_a_purge(failover):
    servers, url = failover.servers, failover.new.url()
    sql(url, "SELECT pg_create_physical_replication_slot('next')")

    def rewrite_all():
        sql(url, WASTE)
        compact(servers.engine, servers.settings(), only_urgent=False)
        files = [failover.files / name for (name,) in sql(url, "SELECT name FROM longline.warc_files WHERE replaced")]
        assert files
        assert all(map(Path.exists, files))
        return files

    files = rewrite_all()
    sql(url, "UPDATE longline.warc_files SET replaced_at = replaced_at - interval '61 minutes'")
    compact(servers.engine, servers.settings(), only_urgent=False)
    assert not any(map(Path.exists, files))
    files = rewrite_all()
    compact(servers.engine, servers.settings(), only_urgent=True)
    assert not any(map(Path.exists, files))


def test_the_id_of_a_lost_batch_is_not_given_again(failover):
    failover.crawler.enqueue([failover.site.url("/late")], name="other")
    assert last_batch_id(failover.new) > failover.lost_batch + 1000


def test_a_primary_that_hangs_is_left_for_its_successor_and_never_used_again(tmp_path, monkeypatch):
    def port():
        with engine.connect() as connection:
            return connection.scalar(text("SELECT inet_server_port()"))

    monkeypatch.setattr(succession, "_SUSPECT_SECONDS", 0.2)
    with Postgres(tmp_path / "old") as old, Postgres(tmp_path / "new", follows=old) as new:
        engine = open_engine(url_of(old, new))
        with engine.connect() as connection:
            backend = psutil.Process(connection.scalar(text("SELECT pg_backend_pid()")))
            backend.suspend()
            promotion = threading.Thread(target=sql, args=[new.url(), "SELECT pg_promote()"])
            promotion.start()
            try:
                with pytest.raises(SERVER_ERRORS):
                    connection.execute(text("SELECT 1"))
            finally:
                backend.resume()
        promotion.join()
        assert port() == new.port
        new.stop()
        engine.dispose()
        with pytest.raises(SERVER_ERRORS, match="an old primary"):
            port()
