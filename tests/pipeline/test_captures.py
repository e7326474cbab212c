"""WACZ files, and archives of every capture."""

import gzip
import hashlib
import io
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import unquote
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import pytest
from outside.pywb import assert_valid_wacz, pywb_collections, replay
from pipeline.archive import query, refetch, servers_of, story
from pipeline.changing_site import eventful_history
from pipeline.crawled_site import Crawled
from pipeline.in_process import command
from pipeline.replay import replayed
from pipeline.rig import longline, page
from warcio import ArchiveIterator

from longline.core.fetch_results import Capture
from longline.core.urls.keys import host_id, url_id
from longline.pipeline.store.withdrawal import withdraw
from longline.query.export import wacz
from longline.query.export.captures import ArchivedResponse
from longline.query.export.wacz import write_wacz
from longline.query.export.warc_export import write_warc
from longline.runtime.removal.version_removal import remove_versions
from longline.state.pages import mark_walled
from longline.state.warc.record_format import response_record
from longline.testweb import Reply, html
from longline.testweb.outages import OUTAGES


@pytest.fixture
def export(data, tmp_path):
    def run(name, site, *options):
        done = command("export", "-o", tmp_path / name, "--host", site.host, *options, "--data", data)
        assert done.returncode == 0, done.stderr
        return tmp_path / name

    return run


def records(path):
    """Each record's fields, with its status and decoded body. A revisit has those of the record that it names."""
    found = {}
    with path.open("rb") as file:
        for record in ArchiveIterator(file, check_digests="raise"):
            own = dict(record.rec_headers.headers) | {
                "body": record.content_stream().read(),
                "head": record.http_headers,
            }
            own["at"] = datetime.fromisoformat(own["WARC-Date"])
            if record.rec_type == "revisit":
                named = found[own["WARC-Refers-To"]]
                refers = [own[f"WARC-{name}"] for name in ("Refers-To-Target-URI", "Refers-To-Date", "Payload-Digest")]
                assert refers == [named[f"WARC-{name}"] for name in ("Target-URI", "Date", "Payload-Digest")]
                own |= {"body": named["body"], "head": own["head"] or named["head"]}
                assert all(own["head"][name] == named["head"][name] for name in ("Content-Encoding", "Content-Length"))
            found[own["WARC-Record-ID"]] = own
    return list(found.values())[1:]


def captures(path):
    return [(one["at"], one["WARC-Type"], int(one["head"].get_statuscode()), one["body"]) for one in records(path)]


def unpacked(path):
    """The WARC, with its index beside it, and the list of pages. The manifest and the index's blocks are checked."""
    with ZipFile(path) as package:
        files = {name: package.read(name) for name in package.namelist()}
        assert {package.getinfo(name).compress_type for name in files if name.endswith(".gz")} == {ZIP_STORED}

    def digest(data):
        return f"sha256:{hashlib.sha256(data).hexdigest()}"

    manifest = files.pop("datapackage.json")
    assert json.loads(files.pop("datapackage-digest.json")) == {"path": "datapackage.json", "hash": digest(manifest)}
    listed = {one["path"]: (one["hash"], one["bytes"]) for one in json.loads(manifest)["resources"]}
    assert listed == {name: (digest(data), len(data)) for name, data in files.items()}
    index = b""
    for line in files["indexes/index.idx"].splitlines()[1:]:
        key, _, place = line.partition(b" {")
        place = json.loads(b"{" + place)
        block = gzip.decompress(files["indexes/index.cdx.gz"][place["offset"] :][: place["length"]])
        assert block.startswith(key + b" {")
        index += block
    assert index == gzip.decompress(files["indexes/index.cdx.gz"])
    (folder := path.with_suffix("")).mkdir()
    (folder / "data.cdxj").write_bytes(index)
    (folder / "data.warc.gz").write_bytes(files["archive/data.warc.gz"])
    header, *pages = map(json.loads, files["pages/pages.jsonl"].splitlines())
    assert header["format"] == "json-pages-1.0"
    return folder / "data.warc.gz", pages


def test_a_wacz_holds_the_archive_its_index_and_the_documents(crawler, crawl, site, export, monkeypatch):
    monkeypatch.setattr(wacz, "_BLOCK_LINES", 2)
    site.route("/", page("/old", "/none", "/tea"))
    site.route("/old", Reply.redirect("/tea", status=301))
    site.route("/tea", tea := page())
    batch = crawl(site.url())
    site.route("/copy", tea)
    crawl(site.url("/copy"))
    archive, pages = unpacked(export("site.wacz", site))
    before = replayed(archive)
    assert before == replayed(export("plain.warc.gz", site)) and len(before) == 5
    documents = [(one.url, one.title, f"{one.fetched_at:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z") for one in batch.documents()]
    assert [(one["url"], one["title"], one["ts"]) for one in pages] == documents
    assert [one["url"] for one in unpacked(export("all.wacz", site, "--all"))[1]][2:] == [site.url("/copy")]

    then = datetime.now(UTC).isoformat()
    refetch(crawler, batch, site, {"/tea": Reply(status=410)})
    archive, past = unpacked(export("past.wacz", site, "--at", then))
    assert (replayed(archive), past) == (before, pages)
    archive, none = unpacked(export("none.wacz", site, "--language", "zu"))
    assert (replayed(archive), none) == ({}, [])


def made_up(url, at, body):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n" % len(body)
    record = response_record(url, Capture(head, body, "", at, 0, None, ()))
    facts = {"member": record.data, "payload_digest": record.payload_digest, "media_type": "text/html"}
    return ArchivedResponse(kind="response", id="a", url=url, fetched_at=at, status=200, is_document=True, **facts)


def test_only_a_whole_wacz_can_be_opened(tmp_path):
    def breaking():
        yield made_up("http://a.test/", datetime.now(UTC), b"Tea")
        raise KeyboardInterrupt

    (older := tmp_path / "site.wacz").write_bytes(b"older")
    for path, stream in ((older, None), (None, broken := io.BytesIO())):
        with pytest.raises(KeyboardInterrupt):
            write_wacz(breaking(), None, path, stream)
    assert (list(tmp_path.iterdir()), older.read_bytes()) == ([older], b"older")
    with pytest.raises(BadZipFile):
        ZipFile(broken)
    with (tmp_path / "piped.wacz").open("ab") as appended:
        assert write_wacz([made_up("http://a.test/", datetime.now(UTC), b"Tea")], None, None, appended) == 1
    assert replayed(unpacked(tmp_path / "piped.wacz")[0]) == {"http://a.test/": (200, b"Tea")}


def test_every_capture_comes_with_what_it_refers_to(crawler, crawl, new_site, export):
    site = new_site()
    visits = eventful_history(crawler, crawl, site, new_site())
    expected = [(visit.at, visit.record, visit.status, visit.body) for visit in visits]
    whole = export("site.warc.gz", site, "--versions")
    archive, pages = unpacked(export("site.wacz", site, "--versions"))
    assert captures(whole) == captures(archive) == expected
    assert [one["ts"][:19] for one in pages] == [f"{visits[place].at:%Y-%m-%dT%H:%M:%S}" for place in (0, 2)]
    entries = [json.loads(line.split(" ", 2)[2]) for line in whole.with_name("site.cdxj").read_text().splitlines()]
    assert sorted(entry["mime"] == "warc/revisit" for entry in entries) == [False] * 3 + [True] * 4

    confirmations = [one for one in records(whole) if one.get("WARC-Profile", "").endswith("server-not-modified")]
    confirmed = [(datetime.fromisoformat(one["WARC-Refers-To-Date"]), one["at"]) for one in confirmations]
    history = crawler.history(site.url())
    assert confirmed == [(one.fetched_at, one.confirmed_at) for one in history if one.confirmed_at]
    assert [unquote(one["Longline-Answer"])[:12] for one in confirmations] == ["HTTP/1.1 304"] * 2

    def chosen(*options):
        return captures(export("part.warc", site, "--versions", *options))

    assert chosen("--at", visits[3].at) == chosen("--fetched-until", visits[3].at) == expected[:4]
    assert chosen("--fetched-from", visits[1].at) == expected  # a 304 brings its version
    late = [(visits[4].at, "response", *expected[4][2:]), *expected[5:]]
    assert chosen("--fetched-from", visits[4].at) == late
    assert chosen("--language", history[0].document.language) == expected
    assert chosen("--language", "zu") == []

    # As retention would, but for this page alone.
    aged = f"url_id = '{url_id(site.url())}' AND fetched_at < '{visits[4].at}'"
    query(
        crawler,
        f"DELETE FROM confirmations WHERE {aged}",
        f"UPDATE versions SET superseded_at = '2001-01-01' WHERE {aged}",
    )
    assert remove_versions(servers_of(crawler).engine, datetime(2001, 1, 2, tzinfo=UTC)) == 3
    assert chosen() == late


def test_a_wall_is_no_capture_and_an_answer_that_was_not_archived_is_noted(crawler, crawl, new_site, export):
    walled, other, text = Crawled(new_site(), 6).start(crawler), new_site(), story()
    before = captures(export("before.warc", walled.site, "--versions"))
    walled.break_down(OUTAGES["notice"])
    walled.recrawl()
    walled.batch.cancel()
    held = (
        f"SELECT count(*) FROM confirmations WHERE version_at IS NULL AND host_of(url_id) = {host_id(walled.site.host)}"
    )
    assert query(crawler, held)[0][0] >= 3
    assert captures(export("after.warc", walled.site, "--versions")) == before

    # A notice that was stored before its wall was seen is taken back.
    taken_back = new_site()
    taken_back.route("/", page())
    batch, engine = crawl(taken_back.url()), servers_of(crawler).engine
    with engine.begin() as connection:
        mark = partial(mark_walled, detail="a notice")
        withdraw(connection, [url_id(taken_back.url())], mark, servers_of(crawler).settings())
    assert records(export("notice.warc", taken_back, "--versions")) == list(batch.documents(at="2999-01-01")) == []

    other.route("/", html("Tea", text))
    refetch(crawler, crawl(other.url()), other, {"/": html("Tea", text, head='<meta name="robots" content="noindex">')})
    response, note = records(archive := export("hidden.warc.gz", other, "--versions"))
    assert [response["at"], note["at"]] == [version.fetched_at for version in crawler.history(other.url())]
    assert (note["WARC-Type"], note["body"]) == ("metadata", b"status: 200\r\nstate: skipped\r\nreason: noindex\r\n")
    assert replayed(archive).keys() == {other.url()}


@pytest.mark.outside
def test_each_capture_replays_in_pywb(crawler, crawl, new_site, export, tmp_path):
    site = new_site()
    visits = eventful_history(crawler, crawl, site, new_site(), a_second_apart=True)
    unindexed = export("unindexed.warc.gz", site, "--versions")
    unindexed.with_name("unindexed.cdxj").unlink()
    collections = {
        "warc": [export("site.warc.gz", site, "--versions")],
        "wacz": [export("site.wacz", site, "--versions")],
        "unindexed": [unindexed],
        "past": [export("past.wacz", site, "--at", visits[3].at)],
        "second": [tmp_path / "second.warc.gz"],
    }
    at = datetime(2026, 3, 1, tzinfo=UTC)
    hasty = [made_up("http://a.test/", at + timedelta(seconds=n / 10), b"Tea %d" % n) for n in range(1, 4)]
    write_warc(hasty, tmp_path / "second.warc.gz")
    with pywb_collections(collections) as bases:
        for name in ("warc", "wacz", "unindexed"):
            answers = [replay(bases[name], site.url(), visit.at) for visit in visits]
            assert [(one.status_code, one.content) for one in answers] == [(one.status, one.body) for one in visits]
        assert replay(bases["past"], site.url()).content == visits[3].body
        assert {replay(bases["second"], "http://a.test/", when).content for when in (at, None)} == {b"Tea 3"}


@pytest.mark.outside
def test_wacz_validate_accepts_what_a_crawl_writes_and_an_empty_one(site, tmp_path):
    site.route("/", html("1", story(), ["/tea", "/untitled"]))
    site.route("/tea", html('Thé, "vert"; 茶', story()))
    site.route("/untitled", html("", story()))
    assert longline("crawl", site.url(), "--delay", "0", "-o", "site.wacz", cwd=tmp_path).returncode == 0
    assert len(unpacked(tmp_path / "site.wacz")[1]) == 3
    assert_valid_wacz(tmp_path / "site.wacz")
    with (tmp_path / "empty.wacz").open("wb") as stream:
        write_wacz([], None, None, stream)
    assert_valid_wacz(tmp_path / "empty.wacz")
