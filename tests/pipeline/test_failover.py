"""A crawl under `up` goes on when another server becomes the primary."""

import contextlib
import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from pipeline.company_servers import Forwarder, Postgres, RedisServer
from pipeline.rig import free_port, longline, page, rows, running, tree, wait_until
from psycopg2.extensions import parse_dsn
from redis import RedisError
from servers.rig import sql
from sqlalchemy import text

from longline.state import redis_connections
from longline.state.connections import SERVER_ERRORS
from longline.state.db.engine import open_engine
from longline.state.redis_connections import open_redis

PAGES = 25
# A visit that was lost waits for its deadline and its lease.
QUICK = {"LONGLINE_LEASE_SECONDS": "3", "LONGLINE_FETCH_DEADLINE": "5", "LONGLINE_PARSE_PROCESSES": "1"}


@contextlib.contextmanager
def crawling(environment, site):
    """Enters in the middle of a crawl, and leaves once that has stored every page. Gives the endpoint's port."""
    targets, port = tree(site, PAGES), free_port()
    own = environment | QUICK | {"LONGLINE_SERVE_PORT": str(port), "LONGLINE_FLOWER_PORT": str(free_port())}
    assert longline("seed", site.url(), "--delay", 0.05, **own).returncode == 0

    def stored():
        return sql(own["LONGLINE_DATABASE_URL"], "SELECT count(*) FROM longline.pages WHERE state = 'stored'")[0][0]

    with running("up", **own) as up:
        wait_until(stored)
        yield port
        site.route("/later", page())  # so that there is work after the failover, however long that took
        assert longline("seed", site.url("/later"), "--delay", 0.05, **own).returncode == 0
        wait_until(lambda: stored() == PAGES + 1)
        up.terminate()
        log = up.communicate()[1]
    assert "a process has ended" not in log
    assert sorted(row["url"] for row in rows("export", **own)) == sorted(map(site.url, [*targets, "/later"]))
    assert site.shortest_gap() >= 0.05


def health(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/healthz", timeout=30) as answer:
            return answer.status
    except HTTPError as error:
        return error.code
    except OSError:
        return None


def in_step(replica):
    return replica.ask("INFO", "replication").get("master_link_status") == "up"


def test_redis_fails_over_behind_one_name(by_url, site, tmp_path):
    with (
        RedisServer(tmp_path / "old") as old,
        RedisServer(tmp_path / "new", f"replicaof 127.0.0.1 {old.port}") as new,
        Forwarder(old.port) as name,
        crawling(by_url | {"LONGLINE_REDIS_URL": f"redis://127.0.0.1:{name.port}"}, site) as port,
    ):
        wait_until(lambda: in_step(new) and health(port) == 200)
        new.ask("REPLICAOF", "NO", "ONE")
        old.ask("REPLICAOF", "127.0.0.1", new.port)
        wait_until(lambda: health(port) == 503)
        name.to = new.port
        wait_until(lambda: health(port) == 200)


def sentinel_of(folder, primary, password=None, **options):
    lines = [f"sentinel monitor crawl 127.0.0.1 {primary.port} 1"]
    # Long enough that a busy machine causes no failover. The test shortens it when the primary is dead.
    lines += ["sentinel down-after-milliseconds crawl 60000", "sentinel failover-timeout crawl 5000"]
    lines += [f"sentinel auth-pass crawl {password}"] * bool(password)
    return RedisServer(folder, *lines, sentinel=True, password=password and "watch", **options)


def test_sentinel_replaces_a_redis_that_was_killed(by_url, site, tmp_path):
    with (
        RedisServer(tmp_path / "old", password="secret") as old,
        RedisServer(tmp_path / "new", f"replicaof 127.0.0.1 {old.port}", password="secret") as new,
    ):
        wait_until(lambda: in_step(new))
        with sentinel_of(tmp_path / "sentinel", old, "secret") as sentinel, socket.socket() as dead:
            dead.bind(("127.0.0.1", 0))
            sentinels = f"127.0.0.1:{dead.getsockname()[1]},127.0.0.1:{sentinel.port}"
            url = f"redis+sentinel://:secret@{sentinels}/crawl/1?sentinel_password=watch"
            with crawling(by_url | {"LONGLINE_REDIS_URL": url}, site):
                wait_until(lambda: sentinel.ask("INFO", "sentinel")["master0"]["slaves"])
                old.stop()
                sentinel.ask("SENTINEL", "SET", "crawl", "down-after-milliseconds", 5000)
                wait_until(lambda: sentinel.ask("INFO", "sentinel")["master0"]["address"].endswith(f":{new.port}"))
                sentinel.ask("SENTINEL", "SET", "crawl", "down-after-milliseconds", 60_000)


def test_a_redis_that_hangs_is_left_once_the_sentinels_name_another(tmp_path, monkeypatch):
    monkeypatch.setattr(redis_connections, "_WATCH_SECONDS", 0.1)
    with (
        RedisServer(tmp_path / "old") as old,
        RedisServer(tmp_path / "new") as new,
        sentinel_of(tmp_path / "sentinel", old) as sentinel,
        open_redis(f"redis+sentinel://127.0.0.1:{sentinel.port}/crawl", seconds=3600) as client,
    ):
        assert client.info()["tcp_port"] == old.port
        old.process.send_signal(signal.SIGSTOP)
        sentinel.ask("SENTINEL", "REMOVE", "crawl")
        sentinel.ask("SENTINEL", "MONITOR", "crawl", "127.0.0.1", new.port, 1)
        assert client.info()["tcp_port"] == new.port


def test_sentinel_works_over_tls_and_says_what_is_wrong(tmp_path, authority):
    with (
        RedisServer(tmp_path / "redis", password="secret", tls=authority) as primary,
        sentinel_of(tmp_path / "sentinel", primary, "secret", tls=authority) as sentinel,
    ):

        def client(name="crawl", password="watch"):
            options = urlencode(primary.tls_options | {"sentinel_password": password})
            return open_redis(f"rediss+sentinel://:secret@127.0.0.1:{sentinel.port}/{name}?{options}")

        assert (client().set("a", "b"), primary.ask("GET", "a")) == (True, "b")
        with pytest.raises(RedisError, match=r"primary of 'other': .* does not know that name"):
            client(name="other").ping()
        with pytest.raises(RedisError, match="check sentinel_password"):
            client(password="wrong").ping()


def test_of_several_hosts_the_one_that_can_write_is_preferred(tmp_path):
    def port_of(statement):
        with engine.begin() as connection:
            connection.execute(text(statement))
            return connection.scalar(text("SELECT inet_server_port()"))

    with Postgres(tmp_path / "old") as old, Postgres(tmp_path / "new", follows=old) as new:
        engine = open_engine(f"postgresql://admin@127.0.0.1:{new.port},127.0.0.1:{old.port}/postgres")
        assert port_of("CREATE TABLE public.one ()") == old.port
        old.stop()
        engine.dispose()
        assert port_of("SELECT 1") == new.port
        with pytest.raises(SERVER_ERRORS, match="read-only"):
            port_of("CREATE TABLE public.two ()")
        sql(new.url(), "SELECT pg_promote()")
        assert port_of("CREATE TABLE public.two ()") == new.port
        engine.dispose()


CONNECTING = """
import sys, psycopg2.extensions
from longline.pipeline.fetch.fetch_stage import _wait_cooperatively
from longline.state.db.sessions import open_session
if sys.argv[2] == "fetch worker":
    psycopg2.extensions.set_wait_callback(_wait_cooperatively)
for _ in range(5):
    open_session(sys.argv[1]).close()
"""


@pytest.mark.parametrize("process", ["command", "fetch worker"])
def test_a_frozen_host_is_waited_for_once(by_url, process):
    sockets = parse_dsn(by_url["LONGLINE_DATABASE_URL"])["host"]
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        hosts = f"host=127.0.0.1,{sockets}&port={frozen.getsockname()[1]},5432"
        url = f"postgresql://longline@/postgres?{hosts}&connect_timeout=4"
        subprocess.run([sys.executable, "-c", CONNECTING, url, process], check=True)
        frozen.setblocking(False)
        frozen.accept()[0].close()
        with pytest.raises(BlockingIOError):
            frozen.accept()
