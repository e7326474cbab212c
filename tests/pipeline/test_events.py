"""Events reach webhooks and users' own Celery apps, at least once."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from celery import Celery, group
from pipeline.in_process import command
from pipeline.rig import free_port, longline, page, running, tree, wait_until
from standardwebhooks import Webhook

from longline import Crawler, UsageError
from longline.testweb import Reply, html
from longline.testweb.generated import article

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


class Receiver:
    def __init__(self, site):
        self.url, self.reply, self.tried, self.taken = site.url("/hook/token123"), Reply(status=204), [], []
        site.route("/hook/token123", self._answer)

    def _answer(self, request):
        self.tried.append(request)
        self.taken += [request] * (self.reply.status == 204)
        return self.reply

    def events(self, secret):
        return [Webhook(secret).verify(request.body, dict(request.headers)) for request in self.taken]

    def has_heard(self, kind):
        return any(json.loads(request.body)["type"] == kind for request in self.taken)


@pytest.fixture
def receiver(new_site):
    return Receiver(new_site())


def test_signed_events_tell_of_a_batchs_changes_and_then_of_its_end(crawl, new_site, receiver):
    ours, theirs = new_site(), new_site()
    tree(ours, 7), tree(theirs, 2)
    batch = crawl(ours.url(), on_done=receiver.url, on_change=receiver.url)
    crawl(theirs.url())
    wait_until(lambda: receiver.has_heard("batch.done"))
    *changed, done = receiver.events(batch.webhook_secret)
    assert {(event["type"], event["batch"]) for event in changed} == {("documents.changed", batch.name)}
    assert sorted(key for event in changed for key in event["ids"]) == sorted(one.id for one in batch.documents())
    assert done["counts"] == {"new": 7, "changed": 0, "unchanged": 0, "gone": 0, "failed": 0}
    assert (len(list(batch.changes(done["since"]))), list(batch.changes(done["cursor"]))) == (7, [])
    assert done["id"] == receiver.taken[-1].headers["webhook-id"]

    receiver.taken.clear()
    assert batch.recrawl() and batch.wait(120)
    wait_until(lambda: receiver.taken)
    [again] = receiver.events(batch.webhook_secret)
    assert (again["run"]["kind"], again["run"]["number"], again["counts"]["unchanged"]) == ("recrawl", 2, 7)


def test_the_end_of_a_run_covers_the_one_that_it_continued(crawl, crawler, new_site, receiver):
    site, later = new_site(), new_site()
    tree(site, 12), tree(later, 2)
    batch = crawler.enqueue(site.url(), name=site.host, delay=0.3, on_done=receiver.url)
    while not batch.progress().stored:
        assert not batch.wait(0.1)
    list(batch.changes())
    crawl(later.url(), name=batch.name, delay=0)
    wait_until(lambda: receiver.taken)
    [done] = receiver.events(batch.webhook_secret)
    assert [run.ending for run in batch.runs()] == ["continued", "done"]
    assert done["counts"]["new"] == len(list(batch.changes(done["since"]))) == 14


def test_a_receiver_that_hangs_holds_up_neither_the_crawl_nor_another(crawl, new_site, receiver):
    site, stuck = new_site(), Receiver(new_site())
    stuck.reply = Reply.hang()
    tree(site, 30)
    batch = crawl(site.url(), on_change=stuck.url, on_done=receiver.url)
    wait_until(lambda: receiver.has_heard("batch.done"))
    shown = batch.describe()
    assert (batch.progress().stored, shown["events_waiting"] > 0, "token123" in str(shown)) == (30, True, False)
    crawl(name=batch.name, on_change=receiver.url)
    wait_until(lambda: batch.describe()["events_waiting"] == 0)
    assert len({key for event in receiver.events(batch.webhook_secret) for key in event.get("ids", ())}) == 30


def test_an_event_outlasts_a_receiver_that_is_down_and_kill_9(site, receiver, tmp_path):
    tree(site, 3)
    receiver.reply, data = Reply(status=503), ("--data", tmp_path)
    options = ("--delay", 0, "--on-done", receiver.url, "--set", f"webhook_secret={SECRET}")
    with running("crawl", site.url(), *options, *data) as crawl:
        wait_until(lambda: len(receiver.tried) >= 2)
        assert crawl.poll() is None
        crawl.send_signal(signal.SIGKILL)
    receiver.reply = Reply(status=204)
    assert longline("crawl", site.url(), *data).returncode == 0
    event, _ = receiver.events(SECRET)
    assert (event["counts"]["new"], event["id"]) == (3, receiver.tried[0].headers["webhook-id"])
    assert command("batches", "secret", site.host, *data).stdout.strip() == SECRET


def test_on_a_cluster_a_private_receiver_needs_allow_networks(by_url, receiver, configure):
    with Crawler(database_url=by_url["LONGLINE_DATABASE_URL"], redis_url=by_url["LONGLINE_REDIS_URL"]) as crawler:
        batch = crawler.enqueue([], on_done=receiver.url)
        assert batch.wait(60)
        wait_until(lambda: batch.describe()["events_trouble"])
        assert (batch.describe()["events_trouble"].startswith("address"), receiver.tried) == (True, [])
        with configure(crawler, allow_networks="127.0.0.0/8"):
            wait_until(lambda: receiver.taken)


def test_what_cannot_receive_events_is_refused_by_name(crawler):
    with Celery(broker="redis://127.0.0.1:1", set_as_current=False) as app, Celery(set_as_current=False) as bare:
        cases = {
            "Celery signature": print,
            "bad URL for on_done": "ftp://example.test/",
            "a task or a chain": group(app.signature("a"), app.signature("b")),
            "no broker": bare.signature("a"),
            "kept as JSON": app.signature("a", [object()]),
        }
        for cause, given in cases.items():
            with pytest.raises(UsageError, match=cause):
                crawler.enqueue([], on_done=given)


def test_a_chain_goes_where_its_app_routes_it(crawl, outside_servers, site):
    site.route("/", page())
    broker = "redis+socket" + outside_servers.redis_url.removeprefix("unix").partition("?")[0]
    with Celery(broker=broker, set_as_current=False) as app:
        app.conf.task_routes = [lambda name, *_, **__: {"queue": f"{name}-{site.host}"}]
        batch = crawl(site.url(), on_done=app.signature("first", ["extra"]) | app.signature("second"))
        with app.connection_for_read() as connection, connection.SimpleQueue(f"first-{site.host}") as queue:
            message = queue.get(timeout=60)
            (event, extra), _, embedded = message.payload
            message.ack()
    assert (message.headers["task"], event["batch"], extra) == ("first", batch.name, "extra")
    assert [step["task"] for step in embedded["chain"]] == ["second"]


@contextmanager
def own_app(*arguments, **environment):
    command = [sys.executable, "-m", "celery", "-A", "shop_catalogue", *arguments]
    with subprocess.Popen(command, cwd=EXAMPLES, env=os.environ | environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_the_example_keeps_its_table_in_step(by_url, site, tmp_path):
    def tea(price, *links):
        return html("Tea", f"{article(site.host, 150)} It costs {price}.", links)

    def rows(query):
        with closing(sqlite3.connect(tmp_path / "catalogue.db", timeout=60)) as db:
            return db.execute(query).fetchall() if db.execute("PRAGMA table_info(runs)").fetchall() else []

    site.route("/", tea("3 euros", "/old"))
    site.route("/old", page())
    site.route("/new", page())
    broker = "redis+socket" + by_url["LONGLINE_REDIS_URL"].removeprefix("unix").partition("?")[0]
    theirs = by_url | {"CATALOGUE_BROKER": broker, "CATALOGUE_FILE": str(tmp_path / "catalogue.db")}
    ports = ("--set", f"flower_port={free_port()}", "--set", f"serve_port={free_port()}")
    with running("up", *ports, **by_url) as up, own_app("worker", "-c2", **theirs):
        up.stdout.readline()
        with own_app("call", "catalogue.follow", "--args", json.dumps(["shop", site.url(), 0]), **theirs) as call:
            assert call.wait(90) == 0
        wait_until(lambda: rows("SELECT * FROM runs") and len(rows("SELECT * FROM pages")) == 2)
        assert "0 3 * * * Europe/Berlin" in command("batches", "show", "shop", **by_url).stdout

        site.route("/", tea("4 euros", "/new"))
        site.route("/old", Reply(status=410))
        assert command("recrawl", "--batch", "shop", **by_url).returncode == 0  # as if night had come
        wait_until(lambda: len(rows("SELECT * FROM runs")) == 2)
        wait_until(lambda: rows("SELECT url FROM pages ORDER BY 1") == [(site.url(),), (site.url("/new"),)])
    assert rows("SELECT * FROM runs ORDER BY number") == [("shop", 1, 2, 0, 0, 0), ("shop", 2, 1, 1, 1, 0)]
    assert rows("SELECT count(*) FROM pages WHERE text LIKE '%4 euros%'") == [(1,)]
    assert {entry.headers["user-agent"] for entry in site.log} == {"Catalogue/1.0"}
