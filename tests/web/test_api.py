"""The HTTP API, against `longline up` and real sites."""

import csv
import io
import json
import os
import re
import socket
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet
import pytest
from pipeline.rig import fetched, longline, markup, page, tree, wait_until
from sqlalchemy import text
from warcio import ArchiveIterator
from web.rig import fault

from longline.testweb import Reply, html
from longline.testweb.generated import article
from longline.web.limits import MOST_BODY_BYTES, MOST_DOWNLOADS, MOST_SEEDS

URLS = ["https://example.org/"]


@pytest.fixture(scope="module")
def forest(served):
    """A batch of 30 pages, and their URLs."""
    site = served.site()
    targets = tree(site, 30)
    served.client().crawl(site.url(), name="forest")
    return sorted(map(site.url, targets))


def test_a_batch_is_made_with_its_options_and_says_when_it_is_done(served, api, site):
    tree(site, 12)
    order = {"urls": [site.url(), "no url"], "name": "news/ünï code?", "max_pages": 5, "user_agent": "Probe/1"}
    made = api.post("/batches", json=order)
    assert made.status_code == 201
    assert [seed["text"] for seed in made.json()["bad_seeds"]] == ["no url"]
    batch = api.finished(order["name"])
    assert served.client(prefix="").read(made.headers["Location"])["name"] == order["name"]
    assert (batch["progress"]["stored"], batch["settings"]) == (5, {"user_agent": "Probe/1"})
    assert [(run["kind"], run["new"]) for run in batch["runs"]] == [("enqueue", 5)]
    assert {entry.headers["user-agent"] for entry in site.log} == {"Probe/1"}
    assert [one["name"] for one in api.every("/batches", limit=1)] == [one.name for one in served.crawler.batches()]
    assert fault(api.post("/batches", json=order | {"new": True}))[:2] == (409, "name")


def test_a_batch_is_paused_cancelled_retried_recrawled_and_deleted(api, site):
    site.route("/", page("/late"))
    api.crawl(site.url(), name="managed")
    states = [
        api.ok("POST", f"/batches/managed/{action}")["state"] for action in ("pause", "resume", "cancel", "resume")
    ]
    assert states == ["paused", "done", "cancelled", "done"]
    assert [one["url"] for one in api.every("/urls", batch="managed", state="failed")] == [site.url("/late")]
    site.route("/late", page())
    assert api.ok("POST", "/batches/managed/retry")["due"] == 1
    assert api.finished("managed")["progress"]["stored"] == 2
    assert api.ok("POST", "/batches/managed/recrawl")["due"] == 2
    assert [run["kind"] for run in api.finished("managed")["runs"]] == ["enqueue", "retry", "recrawl"]
    assert api.ok("DELETE", "/batches/managed", dry_run=True)["pages"] == 2
    assert api.read("/document", url=site.url())["url"] == site.url()
    assert api.delete("/batches/managed").status_code in (200, 202)
    wait_until(lambda: api.get("/batches/managed").status_code == 404)
    assert fault(api.get("/document", params={"url": site.url()}))[:2] == (404, "url")


@pytest.mark.parametrize("path", ["/documents", "/urls", "/changes"])
def test_a_list_comes_whole_and_once_in_full_pages(api, forest, path):
    assert sorted(item["url"] for item in api.every(path, batch="forest", limit=7)) == forest
    assert len(api.read(path, batch="forest", limit=7)["items"]) == 7
    assert api.read(path, batch="forest", limit=30)["next"] is None


def test_documents_are_the_rows_of_an_export(served, api, forest):
    exported = longline("export", "--batch", "forest", "--data", served.data).stdout
    assert api.get("/export?batch=forest").text == exported
    by_url = {row["url"]: row for row in map(json.loads, exported.splitlines())}
    assert {row["url"]: row for row in api.read("/documents?batch=forest&limit=&cursor=")["items"]} == by_url
    assert list(api.read("/documents?batch=forest&fields=url,title")["items"][0]) == ["url", "title"]
    assert {"text", "markdown"} < api.read("/documents?batch=forest&fields=+markdown")["items"][0].keys()


def test_exports_open_in_their_readers(api, forest):
    def download(format):
        answer = api.get("/export", params={"batch": "forest", "format": format})
        assert answer.headers["Content-Disposition"].startswith("attachment")
        return io.BytesIO(answer.content)

    assert sorted(row["url"] for row in csv.DictReader(io.TextIOWrapper(download("csv"), "utf-8-sig"))) == forest
    assert sorted(pyarrow.parquet.read_table(download("parquet"))["url"].to_pylist()) == forest
    records = ArchiveIterator(download("warc"), check_digests="raise")
    assert sorted(filter(None, (record.rec_headers["WARC-Target-URI"] for record in records))) == forest
    package = zipfile.ZipFile(io.BytesIO(api.get("/export?batch=forest&format=wacz&versions=true").content))
    assert sorted(json.loads(line)["url"] for line in package.read("pages/pages.jsonl").splitlines()[1:]) == forest
    past = [api.get(f"/export?batch=forest&at={year}-01-01").text for year in (2001, 2999)]
    assert past == ["", api.get("/export?batch=forest").text]
    assert {json.loads(row)["url"] for row in api.get("/export?batch=forest&chunks=true").iter_lines()} == set(forest)
    assert len(api.get("/export?batch=forest&links=true").text.splitlines()) >= 29


def test_a_page_has_versions_and_changes(api, site):
    site.route("/", html("First", article("first edition", 80)))
    api.crawl(site.url(), name="edited")
    cursor = api.read("/changes", batch="edited")["cursor"]
    site.route("/", html("Second", article("second edition", 80)))
    api.ok("POST", "/batches/edited/recrawl")
    api.finished("edited")
    first, second = api.read("/history", url=site.url())["items"]
    assert (first["title"], second["title"], second["changed"]) == ("First", "Second", True)
    assert api.read("/document", url=site.url(), at=first["fetched_at"])["title"] == "First"
    assert api.read("/document", url=site.url())["markdown"].startswith(article("second edition", 80)[:30])
    assert api.get("/document", params={"url": site.url(), "at": "2001-01-01"}).status_code == 404
    assert [(one["op"], one["title"]) for one in api.every("/changes", batch="edited", since=cursor)] == [
        ("upsert", "Second")
    ]


def test_search_pages_through_its_hits(api, site):
    site.route("/", page(*(f"/{number}" for number in range(5))))
    for number in range(5):
        site.route(f"/{number}", html(f"Bird {number}", f"The quetzal. {article(f'bird {number}', 90)}"))
    api.crawl(site.url())
    found = api.read("/search", q="quetzal", limit=2)
    [(start, end)] = found["items"][0]["highlights"]
    assert (found["total"], found["items"][0]["snippet"][start:end]) == (5, "quetzal")
    assert len({hit["url"] for hit in api.every("/search", q="quetzal", limit=2)}) == 5
    assert api.read("/search", q="quetsal")["suggestion"] == "quetzal"


def test_fetch_gives_a_document_or_the_reason(api, site):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private"))
    site.route("/", html("Now", article("now", 80), ["/other"]))
    assert api.ok("POST", "/fetch", {"url": site.url()})["title"] == "Now"
    assert api.ok("POST", "/fetch", {"url": site.url(), "max_age": "1h", "fields": ["title"]}) == {"title": "Now"}
    refused = api.post("/fetch", json={"url": site.url("/private")})
    assert (refused.status_code, refused.json()["reason"], fetched(site)) == (422, "robots", ["/"])
    assert api.read("/why", url=site.url())["state"] == "stored"
    assert api.read("/why", url=site.url("/never"))["state"] == "unknown"


def test_a_host_is_paused_slowed_and_read_by_its_rules(api, site):
    body = f"<main><p>{article(site.host, 80)}</p><p class=ad>Buy a boat today.</p><b>12</b></main>"
    site.route("/", markup(body))
    assert api.ok("POST", f"/hosts/{site.host}/pause")["rules"]["paused"]
    name = api.ok("POST", "/batches", {"urls": [site.url()]})["name"]
    wait_until(lambda: any(site.host in finding["text"] for finding in api.read("/status")["findings"]))
    [listed] = api.every("/hosts", batch=name)
    assert (listed["state"], listed["queued"], listed["rules"]["paused"], site.log) == ("paused", 1, True, [])
    api.ok("POST", f"/hosts/{site.host}/resume")
    api.finished(name)
    changed = api.ok("PATCH", f"/hosts/{site.host}", {"delay": 0.5, "drop": [".ad"], "fields": {"price": "b"}})
    assert (changed["summary"]["gap"], changed["rules"]["drop"]) == (0.5, [".ad"])
    assert changed["rules"] in api.read("/rules")["items"]
    assert api.ok("POST", "/reprocess", {"host": [site.host]})["changed"] == 1
    document = api.read("/document", url=site.url())
    assert (document["fields"], "Buy a boat" in document["text"], fetched(site)) == ({"price": "12"}, False, ["/"])


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("urls", [], "at least 1"),
        ("urls", "https://example.org/", "list"),
        ("urls", ["ftp://example.org/"], "no usable seed"),
        ("urls", ["a.example"] * (MOST_SEEDS + 1), str(MOST_SEEDS)),
        ("name", " x", "spaces"),
        ("name", "..", "dots"),
        ("scope", "world", "prefix"),
        ("include", ["("], "regular expression"),
        ("max_pages", 0, "1"),
        ("max_pages", "5", "integer"),
        ("recrawl", "61 * * * *", "cron"),
        ("max_age", "soon", "length of time"),
        ("delay", -1, "0"),
        ("extractor", "best", "thorough"),
        ("user_agent", "a\r\nX: y", "ASCII"),
        ("on_done", "mailto:a@example.org", "https://"),
        ("max_page", 5, "no such option"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_option_is_named_with_its_cause(api, field, value, words):
    status, named, cause = fault(api.post("/batches", json={"urls": URLS, "name": "never made", field: value}))
    assert (status, named) == (422, field)
    assert words in cause
    assert api.get("/batches/never made").status_code == 404


@pytest.mark.parametrize(
    ("query", "status", "field"),
    [
        ("/documents?limit=1001", 422, "limit"),
        ("/documents?cursor=x", 422, "cursor"),
        ("/documents?batch=none", 404, "batch"),
        ("/documents?batch=%00", 422, "batch.0"),
        ("/documents?fields=colour", 422, "fields"),
        ("/documents?fetched_from=2026-02-01&fetched_until=2026-01-01", 422, "fetched_from"),
        ("/documents?bach=forest", 422, "bach"),
        ("/document?url=a.example&at=noon", 422, "at"),
        ("/urls?state=lost", 422, "state"),
        ("/changes?since=x", 422, "since"),
        ("/search", 422, "q"),
        ("/search?q=-only", 422, "q"),
        ("/why?url=http://", 422, "url"),
        ("/export?format=xls", 422, "format"),
        ("/export?since=x", 422, "since"),
        ("/export?fields=colour", 422, "fields"),
        ("/export?format=warc&links=true", 422, "links"),
        ("/export?versions=true", 422, "versions"),
        ("/export?at=2026-03-01&links=true", 422, "at"),
        ("/export?chunks=true&chunk_size=1", 422, "chunk_size"),
        ("/hosts/a*b", 422, "host"),
        ("/batches/none", 404, "name"),
    ],
)
def test_a_wrong_parameter_is_named(api, query, status, field):
    assert fault(api.get(query))[:2] == (status, field)


def test_the_manual_has_each_route_and_no_other(api):
    manual = (Path(__file__).parents[2] / "docs" / "http-api.md").read_text()
    paths = api.read("/openapi.json")["paths"]
    routes = {(method.upper(), path.removeprefix("/api/v1")) for path in paths for method in paths[path]}
    assert set(re.findall(r"`([A-Z]+) (/[^`?]+)", manual)) == routes


def test_other_errors_are_json_too(api):
    as_json = {"Content-Type": "application/json"}
    assert fault(api.post("/batches", data="{", headers=as_json))[:2] == (422, "body")
    assert "Content-Type" in fault(api.post("/batches", data=json.dumps({"urls": URLS})))[2]
    assert (api.get("/nothing").json()["error"], api.put("/status").status_code) == ("there is no such route", 405)
    for body in (large := b" " * (MOST_BODY_BYTES + 1), iter([large])):
        assert fault(api.post("/batches", data=body, headers=as_json)) == (
            413,
            "body",
            "it is larger than the limit of 10,000,000 bytes",
        )


def test_downloads_that_nobody_reads_hold_up_nothing_else(served, api, site):
    site.route("/", page(*(f"/{number}" for number in range(8))))
    for number in range(8):
        site.route(f"/{number}", markup(f"<p>{article(f'bulky {number}', 80)}<!-- {os.urandom(1_500_000).hex()} -->"))
    api.crawl(site.url(), name="bulky")
    assert len(api.read("/documents?batch=bulky&fields=html")["items"]) < 9
    assert len(api.every("/documents", batch="bulky", fields="html")) == 9
    head = f"Host: a\r\nAuthorization: {api.headers['Authorization']}\r\n"
    request = f"GET /api/v1/export?batch=bulky&fields=html HTTP/1.1\r\n{head}\r\n"
    with ExitStack() as stack:
        for _ in range(MOST_DOWNLOADS):
            stalled = stack.enter_context(
                socket.create_connection(("127.0.0.1", int(served.base.rpartition(":")[2])), 60)
            )
            stalled.sendall(request.encode())
            assert stalled.recv(12) == b"HTTP/1.1 200"
        assert api.get("/export").status_code == 429
        assert served.client(None, "").get("/healthz").text == "ok\n"
        tree(other := served.site(), 6)
        assert api.crawl(other.url())["progress"]["stored"] == 6
        with served.crawler._reading() as connection:
            snapshots = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'FETCH%' AND backend_xmin IS NOT NULL"
            assert connection.scalar(text(snapshots)) == 0  # which would keep the frontier from being vacuumed
    wait_until(lambda: api.get("/export?batch=bulky&fields=url").ok)
