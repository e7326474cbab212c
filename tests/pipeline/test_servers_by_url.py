"""The same code on a PostgreSQL and a Redis that the user runs, beside whatever else uses them."""

import json
import re
import subprocess
import sys
import textwrap
from os import environ
from urllib.request import urlopen

from pipeline.rig import fetched, free_port, longline, page, rows, running, tree, wait_until
from servers.rig import sql


def test_only_some_commands_create_the_schema_and_it_is_their_own(by_url):
    missing = longline("status", **by_url)
    assert (missing.returncode, "there is no corpus in postgresql://" in missing.stderr) == (1, True)
    assert "`longline migrate`" in missing.stderr
    assert longline("migrate", **by_url).returncode == 0
    assert rows("status", "--json", **by_url)[0]["stored"] == 0
    tables = "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
    assert sql(by_url["LONGLINE_DATABASE_URL"], tables) == [("longline",)]


def test_a_seed_does_not_open_a_private_address_on_shared_servers(by_url, site):
    site.route("/", page())
    done = longline("crawl", site.url(), **by_url | {"LONGLINE_ALLOW_NETWORKS": ""})
    assert (done.returncode, site.log) == (0, [])
    assert "allow_networks" in done.stdout


def test_flower_lists_the_four_tasks_and_a_queue_for_each_busy_host(by_url, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        tree(site, 900, fan=900)
    port = free_port()

    def api(path):
        try:
            with urlopen(f"http://127.0.0.1:{port}/api/{path}", timeout=20) as answer:
                return json.load(answer)
        except OSError:
            return {}

    def shown():
        query = "draw=1&start=0&length=1000&order[0][column]=0&columns[0][data]=received"
        with urlopen(f"http://127.0.0.1:{port}/tasks/datatable?{query}", timeout=20) as answer:
            return {(row["args"], row["result"] or "") for row in json.load(answer)["data"]}

    def queues():
        return {queue["name"] for queue in api("queues/length").get("active_queues", ())}

    with running("up", "--delay", 0.1, "--set", f"flower_port={port}", "--set", "fetch_workers=2", **by_url) as up:
        wait_until(lambda: api("workers?refresh=1"))
        assert longline("seed", *(site.url() for site in sites), **by_url).returncode == 0
        wait_until(lambda: {f"longline.host.{site.host}" for site in sites} <= queues())
        stages = {f"longline.{stage}" for stage in ("fetch", "parse", "dedup", "store")}
        wait_until(lambda: {task["name"] for task in api("tasks").values()} >= stages)
        wait_until(lambda: any(f"'host': '{sites[0].host}', 'pages'" in t["args"] for t in api("tasks").values()))
        assert {task["name"] for task in api("tasks").values()} - {None} == stages

        dead = f"http://127.3.0.3:{free_port()}/"
        assert longline("seed", dead, "--name", "<b>dead</b>", **by_url).returncode == 0
        told = ("<b>dead</b>: 127.3.0.3, 1 page", "0 stored, 1 failed (connection)")
        wait_until(lambda: told in {(args, result.rpartition(", ")[0]) for args, result in shown()})
        assert any(re.fullmatch(r"[1-9]\d* stored, 0 failed, [\d.]+ m?s a page", result) for _, result in shown())
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=20) as metrics:
            assert b"dead<" not in metrics.read()
        up.terminate()
        assert up.wait(60) == 0
    assert min(site.shortest_gap() for site in sites) >= 0.1


HOST_PROGRAM = """
    import os, socket, sys
    from celery import Celery, current_app
    from celery.contrib.testing.worker import start_worker

    plain_socket = socket.socket
    app = Celery("shop", broker=os.environ["CELERY_BROKER_URL"], backend="cache+memory://")

    @app.task
    def add(a, b):
        return a + b

    from longline import Crawler
    import longline.tasks

    with start_worker(app, perform_ping_check=False), Crawler() as crawler:
        batch = crawler.enqueue([sys.argv[1]])
        assert batch.wait(100)
        assert add.delay(2, 3).get(timeout=30) == 5
        print(len(list(batch.documents())))
    assert current_app.main == "shop" and socket.socket is plain_socket
    assert not [name for name in app.tasks if name.startswith("longline")]
"""


def test_the_api_is_a_good_guest_beside_another_celery_app(by_url, site, tmp_path):
    targets = tree(site, 12)
    for name in ("app", "tasks", "migrations"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the host program')")
    theirs = {
        "CELERY_BROKER_URL": by_url["LONGLINE_REDIS_URL"].replace("unix:", "redis+socket:").partition("?")[0],
        "CELERY_RESULT_BACKEND": "cache+memory://",
    }
    assert longline("migrate", **by_url).returncode == 0
    with running("up", "--delay", 0, "--set", f"flower_port={free_port()}", **by_url | theirs):
        program = [sys.executable, "-c", textwrap.dedent(HOST_PROGRAM), site.url()]
        done = subprocess.run(
            program, cwd=tmp_path, env=environ | by_url | theirs, capture_output=True, text=True, check=False
        )
    assert (done.returncode, done.stdout) == (0, "12\n"), done.stderr
    assert sorted(fetched(site)) == sorted(targets)
