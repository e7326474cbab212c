"""Every reader, on one corpus in S3 with PDFs, images, extractors' fields and rendered pages, sound and damaged."""

import csv
import json
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest
from msgspec.structs import replace
from pipeline.archive import query, servers_of, story
from pipeline.replay import replayed
from pipeline.rig import markup
from plugins.samples import captioned, pdf, picture
from render.rig import need_chromium, shell
from s3_server import Gate, S3Server, use_only_the_test_server
from warcio import ArchiveIterator

from longline import Crawler, LonglineError
from longline.core.urls.keys import url_id
from longline.query.export.export_plan import ARCHIVE_FORMATS, FORMATS, plan_export
from longline.query.export.exporter import carry_out
from longline.query.export.folder import INDEX_NAME
from longline.query.report.facts import read_facts
from longline.query.verify.check import verify
from longline.runtime.removal.retention import apply_retention
from longline.state.warc import read_ahead
from longline.state.warc.stored_records import html_of
from longline.testweb import Reply, TestWeb
from longline.testweb.messages import HTML_TYPE
from longline.testweb.scripted import SHELL, scripted_site

EXTRACTOR = Path(__file__).parents[2] / "docs/examples/pull_fields.py:product"
PRODUCT = "<div itemtype='https://schema.org/Product'><b itemprop=name>=Kettle</b><i itemprop=price>9.5</i></div>"
DOCUMENTS = {"/", "/pages/1", "/paper", "/picture", "/static/photo.jpg", "/kettle", "/huge", "/broken"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    need_chromium()
    s3 = S3Server(tmp_path_factory.mktemp("s3"))
    settings = {
        "render": "auto",
        "handlers": ["pdf", "images"],
        "extractors": [str(EXTRACTOR)],
        "s3_url": "s3://corpus",
    }
    with pytest.MonkeyPatch.context() as patch, TestWeb() as web:
        use_only_the_test_server(patch, s3.endpoint)
        data, settings = tmp_path_factory.mktemp("mixed"), settings | {"delay": 0, "max_page_bytes": 20_000}
        with s3, Gate(s3) as gate, Crawler(data, s3_endpoint=gate.endpoint, **settings) as crawler:
            crawler.s3, crawler.gate, crawler.site = s3, gate, (site := web.site(address="127.2.0.2"))
            crawler.drawn = scripted_site(site, 2)
            site.route("/paper", Reply(pdf(["<b>Oolong</b> facts"]), headers=[("Content-Type", "application/pdf")]))
            site.route("/picture", Reply(captioned("A samovar"), headers=[("Content-Type", "image/png")]))
            site.route("/static/photo.jpg", Reply(picture("JPEG"), headers=[("Content-Type", "image/jpeg")]))
            site.route("/kettle", markup(f"<title>Kettle</title>{PRODUCT}<p>{story()}"))
            site.route("/huge", Reply(shell(r"say('\u00e9t\u00e9 '.repeat(4000))"), headers=[HTML_TYPE]))
            site.route("/broken", Reply(shell("throw 1"), headers=[HTML_TYPE]))
            crawler.all = crawler.enqueue(map(site.url, DOCUMENTS))
            assert crawler.all.wait(120)
            yield crawler


@pytest.fixture
def export(corpus, tmp_path):
    """What the export has of each target."""

    def run(format, **options):
        servers, path, run.warnings = servers_of(corpus), tmp_path / format, []
        plan = plan_export(path, format, **options)
        carry_out(plan, servers.engine, servers.settings().storage, None, run.warnings.append)
        return {target_of(corpus, url): entry for url, entry in entries_of(path, format)}

    return run


def entries_of(path, format):
    if format in ARCHIVE_FORMATS:
        found = {}
        with (path if format == "warc" else zipfile.Path(path, "archive/data.warc.gz")).open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                found.setdefault(record.rec_headers["WARC-Target-URI"], []).append(record.content_stream().read())
        return [(url, blocks) for url, blocks in found.items() if url]
    if format == "parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
    elif format == "csv":
        rows = csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True))
    else:
        rows = map(json.loads, (path / INDEX_NAME if path.is_dir() else path).read_bytes().splitlines())
    return [(row["url"], (path / row["path"]).read_text() if path.is_dir() else row) for row in rows]


def target_of(corpus, url):
    return url.removeprefix(corpus.site.url(""))


def check(corpus, **options):
    return verify(servers_of(corpus).engine, servers_of(corpus).settings(), **options)


def flip(corpus, target, column):
    """Damages a record of the page's present version, or mends it again."""
    [(name, position)] = query(
        corpus,
        f"""SELECT name, start + r.length / 2 FROM versions v JOIN records r ON r.id = v.{column}
            JOIN warc_files f ON f.id = file_id WHERE url = '{corpus.site.url(target)}' AND superseded_at IS NULL""",
    )
    data = bytearray(corpus.s3.objects("")[name])
    data[position] ^= 0x10
    corpus.s3.client.put_object(Bucket="corpus", Key=name, Body=bytes(data))
    read_ahead.forget(name)


def test_a_bucket_that_is_down_is_no_damage(corpus, export, monkeypatch, caplog):
    monkeypatch.setattr(corpus.gate, "fault", "down")
    read_ahead._blocks.clear()
    with pytest.raises(LonglineError, match="does not answer"):
        corpus.search("oolong")
    with pytest.raises(LonglineError, match="does not answer"):
        export("jsonl", skip_damaged=True)
    monkeypatch.undo()
    caplog.clear()
    assert corpus.search("oolong") and "the search index lacks" not in caplog.text


def test_the_pipeline_reads_the_html_that_a_document_gives(corpus):
    engine, storage = servers_of(corpus).engine, servers_of(corpus).settings().storage
    for url in map(corpus.site.url, DOCUMENTS):
        assert html_of(engine, storage, url_id(url)) == corpus.document(url).html
    assert html_of(engine, storage, url_id(corpus.site.url("/unknown"))) is None


def test_every_kind_of_page_is_read_again_as_it_was_first(corpus, export):
    def facts():
        return {one.url: (one, one.text, one.markdown, one.rendered) for one in corpus.documents(duplicates=True)}

    before, asked, changes = facts(), len(corpus.site.log), corpus.changes()
    list(changes)
    corpus.set_host(corpus.site.host, drop="#nothing")
    report = corpus.reprocess()
    assert (report.read, report.changed, report.troubles) == (len(before), 0, [])
    assert (facts(), len(corpus.site.log), list(corpus.changes(changes.cursor))) == (before, asked, [])
    corpus.set_host(corpus.site.host, drop="default")
    assert corpus.reprocess().changed == 0 and check(corpus).findings == []
    for format, empty in (("parquet", "[]"), ("csv", "")):
        assert export(format, fields=["url,author,json_ld,open_graph"])["/paper"]["json_ld"] == empty


def test_every_reader_takes_every_kind_of_page(corpus, export, tmp_path):
    assert dict(query(corpus, "SELECT rendering, count(*) FROM versions GROUP BY 1")) == {
        "rendered": 3,
        "failed": 1,
        None: 4,
    }
    assert check(corpus).findings == []
    drawn, fields = corpus.drawn["/pages/1"], ["url,fields.name,fields.price,media_type"]
    for format, picked in {
        "jsonl": ["=Kettle", 9.5],
        "csv": ["'=Kettle", "9.5"],
        "parquet": ['"=Kettle"', "9.5"],
    }.items():
        rows = export(format, fields=fields)
        assert (rows.keys(), list(rows["/kettle"].values())[1:]) == (DOCUMENTS, [*picked, "text/html"])
    pages = export("markdown")
    assert f"# {drawn.title}" in pages["/pages/1"]
    assert pages["/paper"].endswith("\n&lt;b>Oolong&lt;/b> facts\n")

    archive = export("warc")
    assert export("wacz", versions=True) == archive
    assert archive["/pages/1"] == [SHELL, corpus.document(corpus.site.url("/pages/1")).html.encode()]
    assert archive["/paper"] == [corpus.site._routes["/paper"].body]
    assert replayed(tmp_path / "warc") == {corpus.site.url(target): (200, got[0]) for target, got in archive.items()}
    for words, target in {
        "oolong": "/paper",
        "samovar": "/picture",
        f'"{drawn.text[:60].rpartition(" ")[0]}"': "/pages/1",
    }.items():
        assert [target_of(corpus, hit.url) for hit in corpus.search(words)] == [target]
    assert read_facts(servers_of(corpus).engine, None, 50).hosts.items[0].pages == len(DOCUMENTS)


@pytest.mark.parametrize("format", FORMATS)
def test_damage_stops_an_export_unless_it_is_to_be_skipped(corpus, export, format, tmp_path):
    column = {"warc": "record", "wacz": "record", "markdown": "dom_record"}.get(format, "text_record")
    flip(corpus, "/pages/1", column)
    try:
        with pytest.raises(LonglineError, match=r"cannot read http://\S+/pages/1: .* damaged.*--skip-damaged"):
            export(format)
        assert not (tmp_path / format).is_file() and not (tmp_path / format / INDEX_NAME).exists()
        assert export(format, skip_damaged=True).keys() == DOCUMENTS - {"/pages/1"}
        assert ("/pages/1" in export.warnings[0], "lost: 1." in export.warnings[-1]) == (True, True)
    finally:
        flip(corpus, "/pages/1", column)


def test_a_hash_that_covers_more_than_the_body_is_still_checked(corpus):
    query(corpus, "UPDATE versions SET size = size - 1 WHERE rendering IS NOT NULL")
    damage = check(corpus).damage
    query(corpus, "UPDATE versions SET size = size + 1 WHERE rendering IS NOT NULL")
    assert damage == {"wrong_body": 4}


def test_a_rotted_dom_is_healed_or_else_named_as_lost(corpus, export):
    home, html = corpus.site.url(), corpus.document(corpus.site.url()).html
    for target in ("/", "/pages/1"):
        flip(corpus, target, "dom_record")
    corpus.drawn["/pages/1"].text = story()
    report = check(corpus, requeue=True)
    assert (report.damage, report.requeued, report.troubles) == ({"rotted_record": 2}, 2, [])
    for format in FORMATS:
        assert export(format).keys() == DOCUMENTS - {"/", "/pages/1"}

    assert read_facts(servers_of(corpus).engine, None, 50).broken.items == []

    assert corpus.all.wait(120)
    report = check(corpus)
    assert (report.findings, report.healed) == ([], 1)
    assert [target_of(corpus, loss.url) for loss in report.losses] == ["/pages/1"]
    assert [version.document.html for version in corpus.history(home)] == [html] * 2
    apply_retention(servers_of(corpus).engine, replace(servers_of(corpus).settings(), retention=1e-6))
    assert query(corpus, "SELECT url FROM bodies WHERE left_by IS NOT NULL") == [(home,)]
    assert (check(corpus).findings, export("warc")["/"]) == ([], [SHELL, html.encode()])
