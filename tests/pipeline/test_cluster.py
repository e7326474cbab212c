"""The parts of a cluster, started as an operator would."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
from pipeline.rig import fetched, free_port, longline, page, rows, running, tree, wait_until, workers_of
from process_watch import is_alive, mentions
from servers.rig import sql

from longline import Crawler
from longline.runtime.processes import Child
from longline.runtime.roles import ProcessRole
from longline.runtime.workers import Workers
from longline.state.holders import has_died, this_process
from longline.state.settings.stored import set_value
from longline.state.worker_registry import FetchWorker, Presence, WorkerRegistry, owner_of, route_of
from longline.testweb import Reply
from longline.testweb.log import peak_concurrency


def test_a_join_or_a_loss_moves_only_that_worker_s_share():
    hosts, workers = [f"h{n}.example" for n in range(4000)], [FetchWorker(f"w{n}", 1) for n in range(4)]
    before, after = ({host: owner_of(host, some).name for host in hosts} for some in (workers[:3], workers))
    assert {after[host] for host in hosts if after[host] != before[host]} == {"w3"}
    assert all(900 < share < 1100 for share in Counter(after.values()).values())


def test_a_pin_goes_to_its_own_workers_or_else_falls_back_or_waits():
    usual, regional = FetchWorker("usual", 1), FetchWorker("regional", 1, queue="eu")
    assert route_of("a.de", "eu", [usual, regional]).queue == "longline.pinned.eu"
    assert route_of("a.de", "eu", [usual]) == ("longline.fetch.usual", "usual", "longline.pinned.eu")
    assert route_of("a.de", "eu", [usual], fallback=False) is None
    assert route_of("a.org", None, [regional]) is None


@contextlib.contextmanager
def celery(*arguments, **environment):
    command = [sys.executable, "-m", "celery", "-A", "longline.tasks", *arguments]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=os.environ | environment, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def crawler_of(by_url):
    return Crawler(database_url=by_url["LONGLINE_DATABASE_URL"], redis_url=by_url["LONGLINE_REDIS_URL"])


def set_now(crawler, **settings):
    with crawler._open().engine.begin() as connection:
        for key, value in settings.items():
            set_value(connection, key, value)


def test_plain_celery_and_roles_make_a_cluster_with_a_region_that_is_resized_and_drained(by_url, new_site):
    usual, pinned = [new_site(latency=0.1) for _ in range(3)], new_site(latency=0.02)
    for site in (*usual, pinned):
        tree(site, 600, fan=600)
    environment = by_url | {"LONGLINE_DELAY": "0", "LONGLINE_PARSE_PROCESSES": "1", "LONGLINE_LOG_FORMAT": "json"}
    with crawler_of(by_url) as crawler, contextlib.ExitStack() as stack:
        batch = crawler.enqueue([site.url() for site in (*usual, pinned)])
        set_now(crawler, queue_fallback=False, allow_networks="127.0.0.0/8")
        assert "its hosts wait" in longline("hosts", "set", pinned.host, "--queue", "eu", **by_url).stderr
        stack.enter_context(running("worker", "dispatch", **environment))
        stack.enter_context(celery("worker", "-P", "gevent", "-n", "usual@%h", **environment))
        processes = psutil.Process(stack.enter_context(celery("worker", **environment)).pid)
        wait_until(lambda: all(len(site.log) > 10 for site in usual))
        assert pinned.log == []
        listed = {row["host"]: row for row in rows("hosts", "--json", **by_url)}[pinned.host]
        assert (listed["queue"], "worker fetch --queue eu" in listed["trouble"]) == ("longline.pinned.eu", True)

        as_given = environment | {"LONGLINE_FETCH_CONCURRENCY": "5"}  # the option holds though it changes nothing yet
        with running("worker", "fetch", "--queue", "eu", "--concurrency", 5, **as_given) as regional:
            registry = WorkerRegistry(crawler._open().redis, crawler._open().prefix)
            wait_until(lambda: len(registry.live()) == 2)
            set_now(crawler, parse_processes=6, fetch_concurrency=1)
            wait_until(lambda: len(processes.children()) == 6)
            slow_to_end = processes.children()[0]
            slow_to_end.suspend()
            threading.Timer(3, slow_to_end.resume).start()
            set_now(crawler, parse_processes=2)
            wait_until(lambda: len(processes.children()) == 2 and len(pinned.log) > 10)
            assert {worker.queue: worker.capacity for worker in registry.live()} == {None: 1, "eu": 5}
            seen = [len(site.log) for site in usual]
            wait_until(lambda: sum(len(site.log) for site in usual) > sum(seen) + 25)
            assert peak_concurrency(e for site, n in zip(usual, seen, strict=True) for e in site.log[n + 10 :]) == 1
            regional.terminate()
            events = [json.loads(line) for line in regional.communicate()[1].splitlines()]
        assert regional.returncode == 0
        assert [event["message"] for event in events if event["source"] == "worker"][-2:] == ["draining", "stopped"]

        set_now(crawler, queue_fallback=True, fetch_concurrency=10)
        for site in (*usual, pinned):
            site.latency = 0
        wait_until(lambda: len(fetched(pinned)) >= 600 and crawler.why(pinned.url("/p599")).state == "stored")
        batch.cancel()
        assert crawler._open().redis.keys(f"{crawler._open().prefix}_kombu*longline.[fp][ei][tn]*") == []
    assert len(fetched(pinned)) == 600, "a drain fetches nothing twice"


def test_a_killed_worker_s_host_and_address_are_freed_by_its_successor_ahead_of_the_lease(by_url, new_site):
    site = new_site()
    site.route("/", lambda _: Reply.hang() if fetched(site) == ["/"] else page())
    settings = {"DELAY": "0.5", "FETCH_DEADLINE": "1000", "MAX_PER_ADDRESS": "1"}
    environment = by_url | {f"LONGLINE_{name}": value for name, value in settings.items()}
    with crawler_of(by_url) as crawler:
        crawler.enqueue([site.url()])
        with running("worker", "dispatch", **environment), running("worker", "fetch", **environment) as command:
            wait_until(lambda: fetched(site))
            workers_of(command.pid, "gevent")[0].kill()
            wait_until(lambda: len(fetched(site)) == 2)
    assert (fetched(site), site.log[-1].started - site.log[-2].started >= 0.5) == (["/", "/"], True)


def test_only_a_process_of_this_machine_is_known_to_have_died():
    program = "from longline.state.holders import this_process; print(this_process())"
    ended = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout.strip()
    assert [has_died(holder) for holder in (ended, this_process(), f"other-{ended}")] == [True, False, False]


def test_queues_that_no_worker_hears_neither_grow_nor_stay(by_url):
    with crawler_of(by_url) as crawler:
        servers = crawler._open(create=True)
        queues = ("chores", "fetch.gone@away", "host.a.org", "parse")
        chores, *others = (f"{servers.prefix}longline.{queue}" for queue in queues)
        for key in (chores, *others):
            servers.redis.lpush(key, *range(2000))
        with celery("beat", **by_url):
            sweep = [sys.executable, "-c", "from longline.tasks.beat import sweep; sweep()"]
            subprocess.run(sweep, env=os.environ | by_url, check=True)
            wait_until(lambda: servers.redis.llen(chores) == 1000)
        assert b"longline." in servers.redis.lindex(chores, 0), "the newest stay"
        assert [servers.redis.ttl(key) > 0 for key in others] == [True, True, False]


def test_a_worker_that_falls_silent_is_unhealthy_and_then_replaced(by_url):
    with crawler_of(by_url) as crawler:
        servers, started = crawler._open(create=True), []

        def start(name, log):
            started.append((name, Child(servers, ["dispatch"], log)))  # it lives, and never says that it parses
            return started[-1][1]

        workers = Workers(servers, [ProcessRole("parse", start)], None, long_running=True)
        try:
            workers.keep_running()
            assert not workers.are_working()
            Presence(servers.redis, servers.prefix).announce(started[0][0], ["parse"])
            workers.keep_running()
            assert workers.are_working()
            Presence(servers.redis, servers.prefix).withdraw(started[0][0], ["parse"])
            for _ in range(200):
                workers.keep_running()
            assert [child.alive for _, child in started] == [False, True]
        finally:
            workers.stop(0)


def test_workers_refuse_another_schema_and_say_what_to_run(by_url):
    assert longline("migrate", **by_url).returncode == 0
    with running("worker", "dispatch", **by_url) as dispatcher, celery("worker", "-P", "gevent", **by_url) as earlier:
        dispatcher.stdout.readline()
        with crawler_of(by_url) as crawler:
            wait_until(WorkerRegistry(crawler._open().redis, crawler._open().prefix).live)
        sql(by_url["LONGLINE_DATABASE_URL"], "UPDATE longline.alembic_version SET version_num = '0001'")
        refused = longline("worker", "fetch", **by_url)
        with celery("worker", **by_url) as plain:
            endings = [
                (refused.stderr, refused.returncode),
                *((p.stderr.read(), p.wait()) for p in (plain, dispatcher)),
            ]
        assert ("run `longline migrate`" in earlier.communicate(timeout=60)[1], earlier.returncode) == (True, 1)
    for said, code in endings:
        assert (said.endswith("run `longline migrate`\n"), "Traceback" in said, code) == (True, False, 1), said


def status_of(url, password=None):
    login = {"Authorization": "Basic " + base64.b64encode(f"longline:{password}".encode()).decode()} if password else {}
    try:
        with urlopen(Request(url, headers=login), timeout=20) as answer:
            return answer.status
    except HTTPError as error:
        return error.code
    except OSError:
        return None


def test_plain_flower_stays_on_loopback_and_asks_for_the_password(by_url):
    assert longline("migrate", **by_url).returncode == 0
    ports, login = (
        (free_port(), free_port()),
        {"LONGLINE_FLOWER_PASSWORD": "s3", "LONGLINE_FLOWER_ADDRESS": "127.0.0.1"},
    )
    with (
        celery("flower", f"--port={ports[0]}", **by_url) as bare,
        celery("flower", f"--port={ports[1]}", **by_url | login) as guarded,
    ):
        assert [wait_until(partial(status_of, f"http://127.0.0.1:{port}/")) for port in ports] == [200, 401]
        assert status_of(f"http://127.0.0.1:{ports[1]}/", "s3") == 200
        sockets = [own for flower in (bare, guarded) for own in psutil.Process(flower.pid).net_connections()]
        assert {own.laddr.ip for own in sockets if own.status == "LISTEN"} == {"127.0.0.1"}


def test_up_restarts_each_of_its_processes_and_drains_on_sigterm(by_url, new_site, tmp_path):
    site, port = new_site(latency=0.05), free_port()
    tree(site, 2000, fan=2000)
    flower = {"LONGLINE_FLOWER_PORT": str(port), "LONGLINE_FLOWER_ADDRESS": "127.0.0.1"}
    by_url["LONGLINE_HEARTBEAT_FILE"] = str(tmp_path / "heartbeat")
    open_to_all = longline("up", **by_url | flower | {"LONGLINE_FLOWER_ADDRESS": "0.0.0.0"})
    assert (open_to_all.returncode, "set flower_password" in open_to_all.stderr) == (2, True)
    with running("up", "--delay", 0, **by_url | flower | {"LONGLINE_FLOWER_PASSWORD": "s3cret: yes"}) as up:
        greetings = [up.stdout.readline() for _ in range(3)]
        assert f"Flower is at http://127.0.0.1:{port}" in greetings[1] and "Serving at http://" in greetings[2]
        command = psutil.Process(up.pid)
        first = wait_until(lambda: len(children := command.children()) == 6 and children)
        for child in first:
            child.kill()
        wait_until(lambda: len(set(command.children()) - set(first)) == 6)
        assert not any(mentions(child, "s3cret") for child in command.children())
        home = f"http://127.0.0.1:{port}/api/workers"
        assert wait_until(lambda: status_of(home)) == 401
        assert (status_of(home, "wrong"), status_of(home, "s3cret: yes")) == (401, 200)
        with crawler_of(by_url) as crawler:
            crawler.enqueue([site.url()])
            wait_until(lambda: len(site.log) > 20 and (tmp_path / "heartbeat").exists())
            workers = workers_of(up.pid, "gevent") + workers_of(up.pid, "prefork")
            up.terminate()
            assert up.wait(60) == 0
            assert (crawler.progress().stored, crawler.progress().in_flight) == (len(fetched(site)), 0)
    wait_until(lambda: not any(map(is_alive, workers)))


def test_a_fetch_worker_of_a_data_folder_leaves_what_it_fetched_to_be_stored(tmp_path, new_site):
    site, data = new_site(latency=0.05), tmp_path / "data"
    tree(site, 500, fan=500)
    environment = {"LONGLINE_DATA": str(data), "LONGLINE_DELAY": "0"}
    with Crawler(data=data) as crawler, contextlib.ExitStack() as stack:
        crawler.enqueue([site.url()])
        *_, process, fetch = (
            stack.enter_context(running("worker", role, **environment)) for role in ("dispatch", "process", "fetch")
        )
        wait_until(lambda: len(fetched(site)) > 1)
        pool = workers_of(process.pid, "prefork")[1:]
        for child in pool:
            child.suspend()
        wait_until(lambda: len(fetched(site)) > 3)
        fetch.terminate()
        wait_until(lambda: fetch.poll() is not None or not workers_of(fetch.pid, "gevent"))
        with contextlib.suppress(subprocess.TimeoutExpired):
            fetch.wait(1)
        for child in pool:
            child.resume()
        assert fetch.wait(60) == 0
        assert crawler.progress().stored == len(fetched(site))
