"""Search on crawled pages: the command, beat's task, and the example."""

import os
import pty
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from pipeline.archive import refetch, servers_of
from pipeline.in_process import command, json_rows
from pipeline.rig import LONGLINE, page, wait_until

from longline import Crawler
from longline.core.queue_names import PERIODIC_QUEUE
from longline.query.search.engines import search_engine
from longline.query.search.index_state import standing
from longline.runtime.celery_config import GuestCelery, celery_config
from longline.testweb import Reply, html
from longline.testweb.generated import article

EXAMPLE = Path(__file__).parents[2] / "docs/examples/watch_for_a_phrase.py"


@pytest.fixture(scope="module")
def crawler(tmp_path_factory):
    """Not the shared corpus, all of which a search would index."""
    with Crawler(tmp_path_factory.mktemp("searched"), delay=0) as crawler:
        yield crawler


def saying(sentence, *links, title="Notes"):
    return html(title, f"{sentence}\n\n{article(uuid.uuid4().hex, 60)}", links)


def test_a_crawl_is_searched_and_followed(crawler, crawl, site):
    site.route("/", page("/liked", "/lonely", "/hot", "/a", "/b"))
    site.route("/a", page("/liked"))
    site.route("/b", page("/liked"))
    site.route("/liked", saying("Un Thé Oolong."))
    site.route("/lonely", saying("Un Thé Oolong."))
    site.route("/hot", saying("Hotpot \x1b[31m and oolong.", title="\x1b]0;Oolong\x07"))
    batch = crawl(site.url("/"))
    servers = servers_of(crawler)
    data = ("--data", servers.where)

    done = command("search", "OOLONG", "-hotpot", *data)
    assert (done.returncode, done.stderr[:15]) == (0, "Indexing: 0 of ")
    assert done.stdout.startswith(f"1. Notes\n   {site.url('/liked')}\n   Un Thé Oolong. ")
    assert f"2. Notes\n   {site.url('/lonely')}\n" in done.stdout
    assert "/hot" not in done.stdout

    filters = ("--limit", 1, "--host", crawler.document(site.url("/")).host, "--batch", batch.name)
    [hit] = json_rows("search", '"the oolong"', "--json", *filters, *data)
    assert (hit["url"], hit["highlights"]) == (site.url("/liked"), [[3, 13]])

    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([*LONGLINE, "search", "hotpot", *data], stdout=terminal, env=environment, check=True)
    shown = os.read(reader, 10_000).decode()
    os.close(reader)
    os.close(terminal)
    assert "\x1b" not in shown.replace("\x1b[1mHotpot\x1b[0m", "")
    assert "\x1b[1mHotpot\x1b[0m" in shown

    refetch(crawler, batch, site, {"/liked": saying("Now rooibos."), "/lonely": Reply(status=410)})
    with GuestCelery() as celery:
        celery.conf.update(celery_config(servers.redis_url, servers.prefix, connections=2))
        celery.send_task("longline.index", queue=PERIODIC_QUEUE, ignore_result=True)
    engine = search_engine(servers.engine, servers.settings())
    wait_until(lambda: not ((now := standing(servers.engine, engine.open().cursor)).unpublished or now.behind))
    assert [[hit.url for hit in crawler.search(word, batch=batch)] for word in ("oolong", "rooibos")] == [
        [site.url("/hot")],
        [site.url("/liked")],
    ]


def test_the_command_pages_suggests_and_rebuilds_and_knows_a_pages_headings(crawler, crawl, site):
    def under(tag):
        paragraphs = (f"<p>{article(uuid.uuid4().hex, 60)}</p>" for _ in "ab")
        body = f"<title>Notes</title><main>{f'<{tag}>Sencha</{tag}>'.join(paragraphs)}</main>"
        return Reply(body=body.encode(), headers={"Content-Type": "text/html"})

    site.route("/", page("/plain", "/headed", "/also"))
    site.route("/also", page("/plain"))
    site.route("/plain", under("p"))
    site.route("/headed", under("h2"))
    crawl(site.url("/"))
    data = ("--data", servers_of(crawler).where)
    assert command("search", "--rebuild", *data).stderr.endswith("The new index is in use.\n")

    done = command("search", "sencha", "--limit", 1, *data)
    assert (site.url("/headed") in done.stdout, done.stderr) == (True, "1 to 1 of 2 hits; --offset 1 gives more.\n")
    done = command("search", "sencah", "--fuzzy", "--offset", 1, *data)
    assert done.stdout.startswith(f"2. Notes\n   {site.url('/plain')}\n")
    done = command("search", "sencah", "--json", *data)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "No document matches. Did you mean: sencha\n")


def test_mistakes_are_told_before_any_server_starts(tmp_path):
    for words, cause in (
        (["?!"], "has no word"),
        ([], "the query is empty"),
        (["tea", "--limt", "3"], "No such option: --limt"),
        (["tea", "--offset", "-1"], "the offset"),
        (["--rebuild", "--host", "a.test"], "takes no query"),
    ):
        done = command("search", *words, "--data", tmp_path)
        assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


def test_the_example_reports_pages_that_gain_and_lose_a_phrase(crawler, site, tmp_path):
    data = crawler._open(create=True).where

    def watch():
        program = [sys.executable, EXAMPLE, "product recall", site.url("/"), "--data", data, "--max-age", "0"]
        environment = os.environ | {"LONGLINE_DELAY": "0"}
        done = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return [line[:20] if line[0] == " " else line for line in done.stdout.splitlines()]

    site.route("/", saying("We recall no product.", "/old", "/new", "/same"))
    site.route("/old", saying("A Product Recall."))
    site.route("/same", saying("A product recall."))
    site.route("/new", saying("Nothing yet."))
    assert watch() == [
        f"+ {site.url('/old')}",
        "  A Product Recall. ",
        f"+ {site.url('/same')}",
        "  A product recall. ",
    ]
    site.route("/old", saying("All is well."))
    site.route("/new", saying("A product recall!"))
    assert watch() == [f"+ {site.url('/new')}", "  A product recall! ", f"- {site.url('/old')}"]
