"""Which requisites and requests go into a WARC export."""

import json
import zipfile
from base64 import b32encode
from datetime import UTC, datetime
from hashlib import sha1

import pytest
from pipeline.in_process import command
from pipeline.showcase import page_with, picture, served, sheet
from warcio import ArchiveIterator

from longline import Crawler, UsageError


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("archives"), delay=0, allow_networks=["127.1.0.0/16"]) as crawler:
        yield crawler


@pytest.fixture
def exported(corpus, tmp_path):
    """Gives each capture's URL, type and payload. Each must be followed by its request."""

    def export(*options):
        done = command("export", "-o", tmp_path / "site.warc.gz", "--data", corpus._open().where, *options)
        assert done.returncode == 0, done.stderr
        with (tmp_path / "site.warc.gz").open("rb") as file:
            records = ArchiveIterator(file, check_digests="raise")
            _, *read = [(one.rec_headers, one.content_stream().read()) for one in records]
        for (capture, _), (request, _) in zip(read[::2], read[1::2], strict=True):
            assert (request["WARC-Type"], request["WARC-Concurrent-To"]) == ("request", capture["WARC-Record-ID"])
        found = ((fields["WARC-Target-URI"], fields["WARC-Type"], payload) for fields, payload in read[::2])
        return [one for one in found if not one[0].endswith("/robots.txt")]

    return export


def test_an_export_has_what_its_pages_needed_at_that_time(corpus, crawl, exported, site, new_site):
    cdn, other = new_site(), new_site()
    old, new = sheet("p { background: url(old.png) }"), sheet("p { background: url(new.png) }")
    site.route("/", page_with(f"<link rel=stylesheet href={cdn.url('/a.css')}>"))
    other.route("/", page_with(f"<img src={cdn.url('/other.png')}>"))
    for target, answer in {
        "/a.css": old,
        "/old.png": picture(),
        "/new.png": picture(),
        "/other.png": picture(),
    }.items():
        cdn.route(target, answer)
    batch = crawl(site.url(), using=corpus, archive=True)
    crawl(other.url(), using=corpus, archive=True)
    between = datetime.now(UTC).isoformat()
    cdn.route("/a.css", new)
    batch.recrawl()
    assert batch.wait(120)

    def bodies(*options):
        return {url: payload for url, _, payload in exported(*options)}

    then, now = ([site.url(), cdn.url("/a.css"), cdn.url(name)] for name in ("/old.png", "/new.png"))
    assert list(bodies("--batch", batch.name)) == list(bodies("--host", site.host)) == now
    assert bodies("--host", site.host)[cdn.url("/a.css")] == new.body
    assert bodies().keys() == {*now, other.url(), cdn.url("/other.png")}
    as_the_page_came = corpus.document(site.url()).fetched_at.isoformat()
    for moment in (between, as_the_page_came):
        past = bodies("--batch", batch.name, "--at", moment)
        assert (list(past), past[cdn.url("/a.css")]) == (then, old.body)
    assert exported("--at", "2001-01-01") == []
    every = [(url.rpartition("/")[2], kind) for url, kind, _ in exported("--batch", batch.name, "--versions")]
    assert sorted(every) == sorted(
        [("", "response"), ("", "revisit"), ("old.png", "revisit")]
        + [(name, "response") for name in ("a.css", "a.css", "old.png", "new.png")]
    )


def test_a_frame_that_is_a_page_comes_with_the_page_that_shows_it(corpus, crawl, exported, site):
    site.route("/", page_with("<iframe src=framed></iframe>"))
    site.route("/framed", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    crawl(site.url(), using=corpus, archive=True)
    until = corpus.document(site.url()).fetched_at.isoformat()
    found = exported("--host", site.host, "--fetched-until", until)
    assert [url for url, *_ in found] == [site.url(), site.url("/framed"), site.url("/a.png")]


def test_what_was_cut_as_a_page_replays_whole_as_a_requisite(corpus, crawl, exported, site, tmp_path):
    site.route("/", page_with("<a href=long.txt>notes</a><a href=long>more</a>"))
    site.route("/long.txt", long := served("Some words. " * 2000, "text/plain"))
    site.route("/long", page_with("<p>Other words." * 2000))
    batch = crawl(site.url(), using=corpus, archive=True, handlers="text", max_page_bytes=10_000)
    batch.recrawl()
    assert batch.wait(120)
    for options, captures in (((), 1), (("--versions",), 2)):
        bodies = [payload for url, _, payload in exported("--batch", batch.name, *options) if url.endswith(".txt")]
        assert (len(bodies), bodies.count(long.body)) == (2 * captures, 1)
        index = [json.loads(line.split(" ", 2)[2]) for line in (tmp_path / "site.cdxj").read_text().splitlines()]
        digests = [one["digest"] for one in index if one["url"] == site.url("/long.txt")]
        assert digests == [b32encode(sha1(long.body).digest()).decode()] * captures
        assert [one["url"] for one in index].count(site.url("/long")) == captures


def test_python_exports_as_the_command_does(corpus, crawl, site, tmp_path):
    site.route("/", page_with("<img src=a.png>"))
    site.route("/a.png", picture())
    batch = crawl(site.url(), using=corpus, archive=True)
    assert corpus.export(tmp_path / "site.wacz", batch=batch, versions=True) == 3
    assert "pages/pages.jsonl" in zipfile.ZipFile(tmp_path / "site.wacz").namelist()
    assert corpus.export(str(tmp_path / "urls.jsonl"), host=site.host, fields="url") == 1
    assert json.loads((tmp_path / "urls.jsonl").read_text()) == {"url": site.url()}
    with pytest.raises(UsageError, match="xlsx"):
        corpus.export(tmp_path / "pages.xlsx")
