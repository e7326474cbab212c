"""Chunks of a real corpus: exported, followed by the change feed, and embedded by the example."""

import csv
import os
import sys
from dataclasses import asdict

import pyarrow.parquet
import pytest
from outside.programs import PGVECTOR, programs_of
from pipeline.archive import refetch, story
from pipeline.rig import markup, rows
from pipeline.test_exports import EXAMPLES, example
from servers.rig import sql

from longline import UsageError
from longline.runtime.private_servers.private import PrivateServers
from longline.testweb import Reply


def manual(**sections):
    body = "".join(f"<section id={name}><h2>{name.title()}</h2><p>{text}</section>" for name, text in sections.items())
    return markup(f"<html lang=en><meta charset=utf-8><title>Manual</title><main><h1>Manual</h1>{body}</main>")


def exported(data, *options):
    return rows("export", "--chunks", "--data", data, *options)


def applied(changes, index):
    for row in changes:
        if row["op"] == "delete":
            index = {id: kept for id, kept in index.items() if kept["document_id"] != row["document_id"]}
        else:
            index = index | {row["id"]: {name: value for name, value in row.items() if name not in ("op", "cursor")}}
    return index


def test_every_format_has_the_chunks_of_the_api(crawler, crawl, site, data, tmp_path):
    site.route("/", manual(pots=story(200), cups="=1+1 " + story(30)))
    crawl(site.url())
    document = crawler.document(site.url())
    chunks = [asdict(chunk) for chunk in document.chunks(300)]
    assert [(chunk["headings"], chunk["anchor"]) for chunk in (chunks[1], chunks[-1])] == [
        (["Manual", "Pots"], "pots"),
        (["Manual", "Cups"], "cups"),
    ]
    assert {(chunk["document_id"], chunk["url"]) for chunk in chunks} == {(document.id, site.url())}
    options = ("--host", site.host, "--chunk-size", "300")
    assert exported(data, *options) == chunks
    assert list(chunks[0]) == ["id", "document_id", "url", "headings", "anchor", "text"]
    assert exported(data, *options, "--fields", "title,id") == [{"title": "Manual", "id": c["id"]} for c in chunks]
    assert exported(data, "--host", site.host) == [asdict(chunk) for chunk in document.chunks()] != chunks
    exported(data, *options, "-o", tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist() == chunks
    exported(data, *options, "-o", tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.DictReader(file))[-1] == chunks[-1] | {"headings": "Manual, Cups"}
    for size in (99, 10**7, 500.0, "500", None):
        with pytest.raises(UsageError, match="100 to 1,000,000"):
            document.chunks(size)


def test_changes_keep_an_outside_index_exact_from_any_row(crawler, crawl, site, data):
    pots = story(60)
    site.route("/a", manual(pots=pots, cups=story(60), jugs=story(60)))
    site.route("/b", manual(leaves=story(60)))
    site.route("/c", manual(water=story(60)))
    batch = crawl(*map(site.url, ("/a", "/b", "/c")))

    def since(cursor):
        return exported(data, "--host", site.host, "--since", cursor)

    def present():
        return {row["id"]: row for row in exported(data, "--host", site.host)}

    first = since("0")
    index = applied(first, {})
    assert index == present()
    assert len(index) == 5
    refetch(crawler, batch, site, {"/a": manual(pots=pots, cups=story(60)), "/b": Reply(status=410)})
    changes, expected = since(first[-1]["cursor"]), present()
    assert applied(changes, index) == expected
    assert sorted(expected[id]["anchor"] for id in expected.keys() & index.keys()) == ["pots", "water"]
    assert {row["url"]: row["reason"] for row in changes if row["op"] == "delete"} == {
        site.url("/a"): "replaced",
        site.url("/b"): "gone",
    }
    for stop, row in enumerate(changes, 1):
        assert applied(since(row["cursor"]), applied(changes[:stop], index)) == expected
    assert since(changes[-1]["cursor"]) == []


@pytest.fixture
def pgvector(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{programs_of(PGVECTOR)}{os.pathsep}{os.environ['PATH']}")
        with PrivateServers(tmp_path_factory.mktemp("vectors")) as servers:
            patch.undo()
            yield servers.database_url


@pytest.mark.outside
def test_the_example_keeps_pgvector_in_step(own_crawler, crawl, site, pgvector, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # `make test-outside` has downloaded the model
    tyres = "Lever the tyre off the rim, find the hole in the inner tube, glue a patch over it and pump it up again."
    brakes = "Worn pads squeal and stop you late. Undo the bolt, slide new pads in, and tighten the cable at the lever."
    bread = "Knead flour, water, salt and yeast, let the dough rise overnight, and bake it in a very hot oven."
    stars = "Point the telescope away from street lamps, and let your eyes adapt before you look for faint galaxies."
    site.route("/a", manual(tyres=tyres, brakes=brakes))
    site.route("/b", manual(bread=bread))
    crawler = own_crawler()
    batch = crawl(site.url("/a"), site.url("/b"), using=crawler)

    def ask(question):
        program = (sys.executable, EXAMPLES / "embed_into_pgvector.py", tmp_path / "data", pgvector, question)
        done = example(*program, cwd=tmp_path)
        chunks = {(chunk.id, chunk.text) for document in crawler.documents() for chunk in document.chunks(800)}
        assert {tuple(row) for row in sql(pgvector, "SELECT id, text FROM chunks")} == chunks
        return done.stdout.split()[0], done.stderr.splitlines()[-1]

    assert ask("my bicycle has a puncture") == (site.url("/a#tyres"), "Chunks embedded: 3, removed: 0")
    assert ask("a recipe for a loaf") == (site.url("/b#bread"), "Chunks embedded: 0, removed: 0")
    refetch(crawler, batch, site, {"/a": manual(tyres=tyres, stars=stars), "/b": Reply(status=410)})
    assert ask("astronomy at night") == (site.url("/a#stars"), "Chunks embedded: 1, removed: 2")
