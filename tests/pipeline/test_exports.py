"""Exports of a real corpus."""

import csv
import gzip
import json
import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import brotli
import pyarrow.parquet
import pytest
from pipeline.archive import refetch, servers_of, story
from pipeline.in_process import command
from pipeline.replay import replayed
from pipeline.rig import longline, markup, page

from longline import LonglineError
from longline.query.damage import Damage
from longline.query.document_choice import DocumentChoice
from longline.query.documents import read_documents
from longline.query.export.captures import responses
from longline.query.export.export_plan import plan_export
from longline.query.export.exporter import carry_out
from longline.query.export.folder import INDEX_NAME
from longline.query.filter_options import given_filters
from longline.runtime.removal.purge import purge
from longline.state.warc import stored_records
from longline.testweb import Reply

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def article(language, day="2020-01-01", title="Tea", body=""):
    head = f'<meta charset=utf-8><title>{title}</title><meta property="article:published_time" content="{day}">'
    return markup(f'<html lang="{language}">{head}<article><p>{story(80)}</p>{body}</article>')


@pytest.fixture
def export(crawler, tmp_path):
    def run(name, format=None, batch=None, filters=None, **options):
        servers = servers_of(crawler)
        plan = plan_export(tmp_path / name, format, filters=given_filters(filters or {}), **options)
        run.written = carry_out(plan, servers.engine, servers.settings().storage, batch and [batch._id], pytest.fail)
        return plan.path

    return run


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_filters_and_formats_agree(crawler, crawl, new_site, export, data, tmp_path, monkeypatch):
    site, other = new_site("www"), new_site()
    site.route("/", page("/de", "/fr"))
    code = '<pre class="language-sh">brew &lt;tea&gt;</pre><p>Then <a href="/fr">read on</a> about the pot.</p>'
    site.route("/de", article("de", "2026-03-01T23:30:00-08:00", "=1+1 [a](b) &lt;i&gt;", code))
    site.route("/fr", article("fr", "2026-03-02"))
    other.route("/", article("de"))
    crawl(site.url())
    between = datetime.now(UTC)
    batch = crawl(site.url(), other.url())
    home, german, french = site.url(), site.url("/de"), site.url("/fr")

    def urls(source=batch, **filters):
        return {document.url for document in source.documents(**filters)}

    assert urls(crawler, host=new_site.domain) == urls(fetched_until=between) == {home, german, french}
    assert urls(language="de") == {german, other.url()}
    assert urls(crawler, host=[site.host, other.host], language=["fr", "de"], fetched_from=between) == {other.url()}
    assert urls(published_from="2026-03-01", published_until="2026-03-01") == {german}
    assert urls(published_from="2026-03-02") == {french}
    assert urls(host=[]) == urls(language=[]) == set()

    options = {"batch": batch, "filters": {"host": site.host, "language": "de"}, "fields": ["+markdown,html"]}
    [row] = lines(export("a.jsonl", **options))
    document = crawler.document(german)
    assert (row["html"], row["markdown"], row["text"]) == (document.html, document.markdown, document.text)
    assert row["markdown"].endswith(f"```sh\nbrew <tea>\n```\n\nThen [read on]({french}) about the pot.")
    assert pyarrow.parquet.read_table(export("a.parquet", **options)).to_pylist() == [
        row | {"fetched_at": document.fetched_at, "fields": "{}"}
    ]
    with gzip.open(export("a.csv.gz", **options), "rt", encoding="utf-8-sig", newline="") as file:
        [cells] = csv.DictReader(file)
    assert list(cells) == list(row)
    assert (cells["title"], cells["text"], cells["depth"]) == ("'" + row["title"], row["text"], "1")

    links = export("links.csv", filters=options["filters"], links=True, fields=["target,nofollow"])
    assert links.read_text("utf-8-sig").split() == ["target,nofollow", f"{french},false"]
    entries = lines(export("texts", "text", batch) / INDEX_NAME)
    texts = {entry["url"]: (tmp_path / "texts" / entry["path"]).read_text() for entry in entries}
    assert texts == {document.url: document.text + "\n" for document in batch.documents()}

    chosen = ("--batch", batch.name, "--host", site.host, "--language", "de", "--fields", "url,title")
    dates = ("--fetched-from", "1h", "--fetched-until", "2999-01-01", "--published-from", "2026-03-01")
    monkeypatch.chdir(tmp_path)
    done = command("export", *chosen, *dates, "--format", "markdown", "-o", "pages", "--data", data)
    assert done.stderr == f"Wrote 1 document to pages, with the index pages/{INDEX_NAME}\n"
    facts = f'---\nurl: "{german}"\ntitle: "=1+1 \\u005ba](b) \\u003ci>"\n---\n\n'
    assert (tmp_path / f"pages/{site.host}/de-{document.id}.md").read_text() == f"{facts}{document.markdown}\n"


def test_the_feed_keeps_a_filtered_copy(crawler, crawl, new_site, export):
    site, other = new_site(), new_site()
    for target, language in (("/a", "de"), ("/b", "de"), ("/c", "fr")):
        site.route(target, article(language))
    other.route("/", article("de"))
    batch = crawl(*map(site.url, ("/a", "/b", "/c")), other.url())
    options = {"filters": {"host": site.host, "language": "de"}, "fields": ["url,language,reason"]}
    first = lines(export("a.jsonl", since="0", **options))
    assert {(row["op"], row["url"]) for row in first} == {("upsert", site.url("/a")), ("upsert", site.url("/b"))}
    assert list(first[0]) == ["op", "cursor", "id", "url", "language"]

    refetch(crawler, batch, site, {"/a": article("fr"), "/b": Reply(status=410), "/c": article("de")})
    refetch(crawler, batch, other, {"/": article("de")})
    later = pyarrow.parquet.read_table(export("b.parquet", since=export.written.cursor, **options)).to_pylist()
    assert sorted((row["url"][-1], row["op"], row["language"], row["reason"]) for row in later) == [
        ("a", "delete", None, "filtered"),
        ("b", "delete", None, "gone"),
        ("c", "upsert", "de", None),
    ]
    assert list(crawler.changes(export.written.cursor)) == []  # the cursor has passed the other host's change


def test_an_archive_replays_by_itself(crawl, new_site, export):
    site, outside = new_site(), new_site()
    copied, packed, home = article("de").body, article("fr").body, page("/old", "/copy", "/packed", "/none")
    outside.route(
        "/", Reply(gzip.compress(copied), headers=[("Content-Type", "text/html"), ("Content-Encoding", "gzip")])
    )
    crawl(outside.url())
    site.route("/", home)
    site.route("/copy", Reply(copied, headers=[("Content-Type", "text/html")]))
    site.route("/old", Reply.redirect("/older", status=301))
    site.route("/older", Reply.redirect("/packed"))
    site.route(
        "/packed", Reply(brotli.compress(packed), headers=[("Content-Type", "text/html"), ("Content-Encoding", "br")])
    )
    batch = crawl(site.url())

    whole, french = export("site.warc.gz", batch=batch), export("french.warc", batch=batch, filters={"language": "fr"})
    found = {url.removeprefix(site.url("")): answer for url, answer in replayed(whole).items()}
    statuses = {"/": 200, "/copy": 200, "/old": 301, "/older": 302, "/packed": 200, "/none": 404}
    assert {target: status for target, (status, _) in found.items()} == statuses
    assert (found["/"][1], found["/copy"][1], found["/packed"][1]) == (home.body, copied, packed)
    assert replayed(french).keys() == set(map(site.url, ("/old", "/older", "/packed")))
    assert packed in french.read_bytes()
    check = [Path(sys.executable).with_name("warcio"), "check", whole, french]
    assert subprocess.run(check, timeout=60, check=False).returncode == 0


def test_a_purge_reaches_the_cache_and_the_exports_under_way(crawler, crawl, site, export, monkeypatch):
    for target in ("/a", "/b", "/c"):
        site.route(target, page())
        crawl(site.url(target))
    url, servers, filters = site.url("/b"), servers_of(crawler), given_filters({"host": site.host})
    storage, reads, read_block = servers.settings().storage, [], stored_records.read_block
    monkeypatch.setattr(stored_records, "read_block", lambda *place: reads.append(place) or read_block(*place))

    def parts(document):
        return document.text, document.html, document.markdown

    first, size = parts(crawler.document(url)), crawler._cache.size
    export("a.jsonl", filters={"host": site.host}, fields=["text,html,markdown"])
    assert len([parts(document) for document in crawler.documents(host=site.host)]) == 3
    reads.clear()
    assert parts(crawler.document(url)) == parts(crawler.document(url, at="2999-01-01")) == first
    assert (reads, crawler._cache.size) == ([], size)
    assert parts(pickle.loads(pickle.dumps(crawler.document(url)))) == first

    held, damage = crawler.document(url), Damage(servers.engine, storage, None)
    texts = read_documents(
        servers.engine,
        storage,
        DocumentChoice(filters=filters),
        lambda document: document.text and document.url,
        damage,
    )
    archive = (response.url for response in responses(servers.engine, storage, filters, damage))
    assert next(texts) == next(archive) == site.url("/a")
    purge(servers.engine, servers.settings(), url)  # as another process would, unknown to this crawler
    assert list(texts) == list(archive) == [site.url("/c")]
    assert crawler.document(url) is None
    for name in ("text", "body", "markdown"):
        with pytest.raises(LonglineError, match="purged"):
            getattr(held, name)


def test_a_page_that_the_parser_cannot_read_gives_its_text_as_markdown(crawler, crawl, site, monkeypatch, caplog):
    site.route("/", markup("<h2>Tea *now*</h2>"))
    [document] = crawl(site.url()).documents()
    monkeypatch.setattr("longline.content.markdown.page_markdown.tree_of", lambda *_: 1 / 0)
    assert document.markdown == r"Tea \*now\*"
    assert site.url() in caplog.text


def test_a_bad_choice_stops_a_crawl_before_it_begins(site, tmp_path):
    done = longline("crawl", site.url(), "--format", "markdown", cwd=tmp_path)
    assert (done.returncode, "-o" in done.stderr, site.targets(), list(tmp_path.iterdir())) == (2, True, [], [])


def example(*program, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"env": os.environ | {"PATH": path}, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run(list(map(str, program)), cwd=cwd, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_example_keeps_an_index_in_step(crawler, crawl, site, data, tmp_path):
    word = story().split()[0]
    for target in ("/a", "/b", "/c"):
        site.route(target, article("de", title="" if target == "/c" else word))
    batch = crawl(*map(site.url, ("/a", "/b", "/c")))
    program = (sys.executable, EXAMPLES / "keep_an_index_in_step.py", data, "index.db", word)
    assert sorted(example(*program, cwd=tmp_path).stdout.split()) == [site.url("/a"), site.url("/b")]
    refetch(crawler, batch, site, {"/a": article("de"), "/b": Reply(status=410), "/c": article("de", title=word)})
    again = example(*program, cwd=tmp_path)
    assert (again.stdout.split(), again.stderr) == ([site.url("/c")], "Changes applied: 3\n")


def test_the_example_archives_a_site(crawl, site, data, tmp_path):
    site.route("/docs/", page("/docs/tea", "/shop"))
    site.route("/docs/tea", page())
    crawl(site.url("/docs/"))
    site.route("/docs/tea", tea := page())
    example("sh", EXAMPLES / "archive_a_site.sh", site.url("/docs/"), "my archive", "--data", data, cwd=tmp_path)
    [archive] = (tmp_path / "my archive/collections/site/archive").iterdir()
    found = replayed(archive)
    assert found.keys() == {site.url("/docs/"), site.url("/docs/tea"), site.url("/robots.txt")}
    assert found[site.url("/docs/tea")] == (200, tea.body)
