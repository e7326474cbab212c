"""`status`, /healthz and /metrics, while parts of a real crawl come and go."""

import contextlib
import json
import os
import pty
import signal
import socket
import subprocess
import time
from datetime import UTC, datetime
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from pipeline.rig import LONGLINE, fetched, free_port, longline, page, rows, running, wait_until
from prometheus_client.parser import text_string_to_metric_families
from servers.rig import postmaster, process_with
from sqlalchemy import text

from longline.core.settings.model import Settings
from longline.query import over_limit
from longline.query.progress import corpus_progress, overview
from longline.query.status import host_activity
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule
from longline.state.settings.sources import local_layers
from longline.state.throughput import read_throughput, sum_throughput
from longline.testweb import Reply


class Watched:
    """A corpus with `serve` and `status --watch --json`."""

    def __init__(self, servers, port, watch):
        self.servers, self.port, self.watch, self.data = servers, port, watch, servers.local.settings.data_path

    def until(self, *codes):
        def shown():
            record = json.loads(self.watch.stdout.readline())
            return {finding["code"] for finding in record["findings"]} >= set(codes) and record

        return wait_until(shown)

    def get(self, path):
        try:
            answer = urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30)
        except HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    def recovery(self):
        """Waits for a sample that was taken from now on, and is not stalled."""
        now = datetime.now(UTC)

        def has_recovered():
            sample = json.loads(self.watch.stdout.readline())
            return sample["state"] != "stalled" and datetime.fromisoformat(sample["at"]) > now

        wait_until(has_recovered)

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {" ".join([row.name, *row.labels.values()]): row.value for own in families for row in own.samples}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    data, port = tmp_path_factory.mktemp("watched"), free_port()
    with (
        Servers(local_layers().located(data, None, None, "the test"), create=True) as servers,
        running("serve", "--port", port, "--data", data) as serve,
        running("status", "--watch", "--json", "--interval", 0.2, "--data", data) as watch,
    ):
        assert serve.stdout.readline().startswith("Serving")
        yield Watched(servers, port, watch)
        watch.send_signal(signal.SIGINT)
        assert (watch.communicate()[1], watch.returncode) == ("", 0)


def test_a_crawl_is_explained_as_its_parts_start_and_end(watched, new_site):
    slow, refusing = new_site(), new_site()
    seen_moving = []
    slow.fallback(lambda asked: page() if seen_moving else page(f"/p{len(slow.log)}"))
    slow.route("/robots.txt", Reply.text("User-agent: *\nCrawl-delay: 0.25\n"))
    refusing.route("/", Reply(status=429, headers=[("Retry-After", "3600")]))
    where = ("--data", watched.data)
    assert longline("seed", slow.url(), refusing.url(), *where).returncode == 0
    assert watched.until("no_workers")["hosts"]["ready"] == 2
    assert watched.get("/healthz") == (200, "ok\n")

    with running("worker", "fetch", "--set", "delay=0", *where), running("worker", "dispatch", *where):
        watched.until("no_process_worker")
        wait_until(lambda: watched.metrics()["longline_queue_depth parse"] > 0)
        assert watched.get("/healthz/crawl")[0] == 503

        with running("worker", "process", "--concurrency", 1, *where):
            moving = watched.until("gap", "crawl_delay", "parked")
            assert "at most 4 a second" in moving["findings"][0]["text"]
            seen_moving.append(True)
            resting = watched.until("nothing_due", "parked")
            pages = len(fetched(slow))
            assert (resting["stored"], resting["queued"], resting["busiest"][0]["host"]) == (pages, 1, slow.host)
            assert [(host["host"], host["state"]) for host in resting["troubled"]] == [(refusing.host, "parked")]
            assert {row["host"]: row["state"] for row in rows("hosts", "--json", *where)}[refusing.host] == "parked"
            wait_until(lambda: watched.get("/healthz/crawl") == (200, "waiting: nothing_due, parked\n"))
            assert resting["rates"]["pages"] > 0
            assert {stage["workers"] for stage in resting["stages"].values()} == {1}

            assert longline("recrawl", slow.url(), *where).returncode == 0
            shown = wait_until(lambda: (now := watched.metrics())["longline_pages_total recrawled"] and now)
    assert (shown["longline_pages_total stored"], shown["longline_pages_total recrawled"]) == (pages, 1)
    assert shown["longline_requests_total"] == len(slow.log) + len(refusing.log)
    assert slow.host not in watched.get("/metrics")[1]

    still = longline("status", *where).stdout
    assert "Waiting. Nothing is due until" in still
    assert f"\n{refusing.host} " in still.partition("TROUBLED")[2]
    transact(watched.servers.engine, lambda db: change_rule(db, "*", paused=True))
    assert watched.until("paused", "parked")["state"] == "paused"
    transact(watched.servers.engine, lambda db: change_rule(db, "*", paused=False))


def test_a_terminal_is_redrawn_in_place(watched):
    ours, theirs = pty.openpty()
    command = [*LONGLINE, "status", "--watch", "--interval", "0.1", "--data", watched.data]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        shown = b""
        while shown.count(b"Backlog") < 2:
            shown += os.read(ours, 65_536)
        process.terminate()
    for end in (ours, theirs):
        os.close(end)
    assert (process.returncode, b"\x1b[1A" in shown) == (0, True)


def test_summing_up_old_steps_keeps_the_totals(watched):
    with watched.servers.engine.connect() as connection:
        connection.execute(text("UPDATE throughput SET at = at - interval '1 hour'"))
        connection.execute(text("INSERT INTO throughput VALUES ('gone', 5, '2020-01-01'), ('gone', 10, now())"))
        before = read_throughput(connection, 5)
        sum_throughput(connection)
        assert read_throughput(connection, 5) == before
        assert (before.totals["gone"], before.rates.pages) == (15, 2)
        assert connection.scalar(text("SELECT count(*) FROM throughput")) <= len(before.totals) + 1


# 600 hosts of 10 URLs: a third have spent their limit, and of the rest all but 4 are parked.
LARGE = """
    UPDATE batches SET cancelled = true;
    INSERT INTO batches (id, name, scope, include, exclude, priority, max_pages_per_host) OVERRIDING SYSTEM VALUE
    VALUES (99, 'large', 'host', '{}', '{}', 0, 5);
    INSERT INTO hosts (id, name, domain_id, next_at)
    SELECT hashint8extended(n, 0), n || '.large', n, CASE WHEN n > 5 THEN now() + interval '1 hour' END
    FROM generate_series(CAST(1 AS bigint), 600) n;
    INSERT INTO lanes (host_id, batch_id, kind, ready_at, soon, used)
    SELECT id, 99, 'page', coalesce(next_at, now()), next_at IS NULL, CASE WHEN domain_id % 3 = 0 THEN 5 ELSE 0 END
    FROM hosts WHERE name LIKE '%.large';
    INSERT INTO frontier (url_id, host_id, rank, batch_id, depth, kind, merit)
    SELECT gen_random_uuid(), host_id, 0, 99, 1, 'page', '{}' FROM lanes, generate_series(1, 10) WHERE batch_id = 99;
    INSERT INTO members (url_id, batch_id, depth, state)
    SELECT url_id, 99, 1, 'queued' FROM frontier WHERE batch_id = 99
"""


def test_a_large_frontier_is_sampled_but_its_last_work_is_counted(watched, monkeypatch):
    monkeypatch.setattr(host_activity, "_SAMPLE_QUEUES", 200)
    monkeypatch.setattr(over_limit, "_MOST_COUNTED", 1000)
    monkeypatch.setattr(over_limit, "_MOST_WAITING", 1000)
    with watched.servers.engine.connect() as connection:
        connection.execute(text(LARGE))
        found, counts = host_activity.read_hosts(connection, Settings(), 30), overview(connection)
        assert (found.estimated, found.states["ready"]) == (True, 4)
        assert found.states["parked"] == pytest.approx(396, rel=0.2)
        assert (counts.estimated, counts.corpus.queued, corpus_progress(connection).queued) == (True, 4000, 4000)

        connection.execute(text("UPDATE lanes SET used = 5 WHERE NOT soon"))
        counts = overview(connection)
        assert (counts.estimated, counts.corpus.queued, counts.corpus) == (False, 40, corpus_progress(connection))


@contextlib.contextmanager
def frozen(victims):
    for victim in victims:
        victim.suspend()
    try:
        yield
    finally:
        for victim in victims:
            victim.resume()


def test_servers_that_hang_or_restart_are_named_and_outlived(watched):
    database = postmaster(watched.data)
    redis = process_with(watched.data, "redis-server")
    with frozen([database, *database.children(), redis]), contextlib.ExitStack() as callers:
        for _ in range(6):  # these take every thread that serves hubs
            hub = callers.enter_context(socket.create_connection(("127.0.0.1", watched.port)))
            hub.sendall(b"POST /websub/1/" + b"a" * 32 + b" HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n")
        time.sleep(0.6)  # the last answer is shared for this long
        assert watched.get("/healthz") == (
            503,
            "PostgreSQL does not answer within 2 s\nRedis does not answer within 2 s\n",
        )
        shown = watched.metrics()
        assert (shown["longline_server_up postgresql"], "longline_requests_total" in shown) == (0, False)
        assert watched.until("no_postgresql", "no_redis")["stored"] is None

    # libpq prints the farewell of a server that stops just as a connection is made, as those that waited now are.
    watched.recovery()
    database.send_signal(signal.SIGINT)
    redis.kill()
    wait_until(lambda: not database.is_running())
    wait_until(lambda: watched.get("/healthz") == (200, "ok\n"))
    watched.recovery()
