"""`longline import`, on files that wget and warcio write."""

import gzip
import json
import os
import re
import subprocess
import sys
import uuid

import brotli
import pytest
from archives.made import HTML, page_of, record, response, written
from pipeline.archive import records_of, story
from pipeline.imported import DATES, all_of, assert_adds_up, assert_verified, noon
from pipeline.in_process import command
from pipeline.rig import page, paths, verdict
from warcio import ArchiveIterator

from longline import LonglineError, UsageError
from longline.testweb import Reply

DATE = DATES[2]
CSS = ("Content-Type", "text/css")


@pytest.fixture
def wget(tmp_path):
    def run(name, *arguments):
        options = ["--no-config", "--no-proxy", "--no-http-keep-alive", "-q", "--tries=1", "-P", tmp_path]
        options.append(f"--warc-file={tmp_path / name}")
        done = subprocess.run(["wget", *options, *arguments], timeout=120, check=False)
        assert done.returncode in (0, 8)  # 8: a server gave an error
        [made] = tmp_path.glob(f"{name}.warc*")
        return made

    return run


@pytest.fixture
def varied(site):
    """Gives the texts of its pages."""
    texts = {path: story() for path in ("/", "/chunked", "/gzip", "/target")}
    links = ["/chunked", "/gzip", "/copy", "/moved", "/missing", "/paper.pdf"]
    site.route("/", Reply(page_of(texts["/"], links, head='<link rel="stylesheet" href="/a.css">'), headers=[HTML]))
    chunked = page_of(texts["/chunked"])
    site.route("/chunked", Reply([chunked[:100], chunked[100:]], headers=[HTML]))
    site.route("/gzip", Reply(gzip.compress(page_of(texts["/gzip"])), headers=[HTML, ("Content-Encoding", "gzip")]))
    site.route("/copy", Reply(chunked, headers=[HTML]))
    site.route("/moved", Reply.redirect("/target", 301))
    site.route("/target", Reply(page_of(texts["/target"]), headers=[HTML]))
    site.route("/a.css", Reply(b"p { color: #%s }" % uuid.uuid4().hex[:6].encode(), headers=[CSS]))
    site.route("/paper.pdf", Reply(b"%PDF-1.4 " + uuid.uuid4().bytes, headers=[("Content-Type", "application/pdf")]))
    return texts


def responses_in(path):
    with path.open("rb") as file:
        return {
            one.rec_headers["WARC-Target-URI"]: (one.http_headers.get_statuscode(), one.content_stream().read())
            for one in ArchiveIterator(file)
            if one.rec_type == "response"
        }


@pytest.mark.parametrize("form", ["--warc-cdx", "--no-warc-compression"])
def test_a_crawl_of_wget_becomes_a_batch_with_no_request(crawler, data, site, varied, wget, form):
    made = wget(f"site{site.port}", "-r", "-p", form, site.url())
    site.log.clear()
    report = crawler.import_archive(made)
    batch = crawler.batch(made.name)
    assert_adds_up(report)
    assert (report.batch, report.present, report.files, report.damaged) == (made.name, 7, 3, 0)
    assert paths(batch, site) == sorted(varied)
    for path, text in varied.items():
        assert text.split()[0] in crawler.document(site.url(path)).text
    assert crawler.document(site.url("/chunked")).body == page_of(varied["/chunked"])
    assert crawler.why(site.url("/copy")).duplicate_of == site.url("/chunked")
    assert crawler.why(site.url("/moved")).redirects_to == site.url("/target")
    assert verdict(crawler, site.url("/missing")) == ("failed", "http_404")
    assert [crawler.why(site.url(path)).state for path in ("/a.css", "/paper.pdf")] == ["stored", "stored"]
    assert [hit.url for hit in crawler.search(varied["/gzip"].split()[0])] == [site.url("/gzip")]
    assert sorted(one.document.url for one in batch.changes()) == sorted(map(site.url, varied))
    assert [(run.kind, run.ending, run.new) for run in batch.runs()] == [("import", "done", 5)]
    assert batch.progress().done and batch.wait(120) and site.log == []
    assert_verified(crawler)

    exported = made.with_name("exported.warc.gz")
    assert command("export", "--batch", made.name, "-o", exported, "--data", data).returncode == 0
    assert responses_in(exported) == responses_in(made)

    before = all_of(crawler)
    again = crawler.import_archive(made)
    assert (again.batch, again.known, again.present, again.files) == (made.name, 10, 0, 0)
    assert all_of(crawler) == before


def test_the_revisits_and_304s_of_wget_find_what_an_earlier_import_stored(crawler, site, varied, wget, tmp_path):
    dated = [HTML, ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")]
    body = page_of()
    site.route(
        "/dated", lambda ask: Reply(status=304) if "If-Modified-Since" in ask.headers else Reply(body, 200, dated)
    )
    urls = [site.url(path) for path in ("/chunked", "/gzip", "/a.css", "/dated")]
    first = wget("first", "--warc-cdx", "--no-warc-compression", *urls)
    second = wget("second", f"--warc-dedup={tmp_path}/first.cdx", "--no-warc-compression", *urls[:3])
    third = wget("third", "--header=If-Modified-Since: " + dated[1][1], "--no-warc-compression", urls[3])
    assert second.read_bytes().count(b"WARC-Type: revisit") == 3
    for date, made in zip(DATES, (first, second, third), strict=False):  # all three may be of one second
        made.write_bytes(re.sub(rb"WARC-Date: \S+", f"WARC-Date: {date}T12:00:00Z".encode(), made.read_bytes()))
    reports = [crawler.import_archive(made, name=site.url()) for made in (first, second, third)]
    assert [(one.present, one.files, one.confirmations) for one in reports] == [(3, 1, 0), (2, 1, 0), (0, 0, 1)]
    for url in urls[:2]:
        assert [one.changed for one in crawler.history(url)] == [True, False]
        assert [one["WARC-Type"] for one in records_of(crawler, url)][::2] == ["response", "revisit"]
    assert crawler.history(urls[3])[0].confirmed_at == noon(DATES[2])


def test_only_whole_answers_to_get_are_pages(crawler, site, take, origin, wget):
    site.route("/form", page())
    posted = crawler.import_archive(
        [wget("post", "--post-data=a=1", site.url("/form")), wget("head", "--method=HEAD", site.url("/form"))]
    )
    assert (posted.batch, posted.left_out["not_get"]) == (None, 2)

    answer, ranged = f"<urn:uuid:{uuid.uuid4()}>", [HTML, ("Content-Range", "bytes 0-99/5000")]
    report = take(
        response(origin + "/named", DATE, Record_ID=answer),
        record("request", origin + "/named", DATE, http=("POST /named HTTP/1.1", []), Concurrent_To=answer),
        record("request", origin + "/unnamed", DATE, http=("PUT /unnamed HTTP/1.1", [])),
        response(origin + "/unnamed", DATE),
        response(origin + "/range", DATE, page_of()[:100], "206 Partial Content", ranged),
        response(origin + "/a.mp4", DATE, b"\0mp4", "206 Partial Content", [("Content-Range", "bytes 0-3/4")]),
        record("response", "dns:tea.test", DATE, b"1.2.3.4"),
        record("resource", "urn:screenshot:" + origin, DATE, page_of(), media_type="text/html"),
        response("http://no host/", DATE),
        response(origin + "/" + "long" * 3000, DATE),
        record("conversion", origin + "/converted", DATE, page_of(), media_type="text/html"),
        record("resource", origin + "/resource", DATE, page_of(), media_type="text/html"),
    )
    assert report.left_out == {"not_get": 2, "partial": 1, "not_http": 2, "bad_url": 2}
    assert ([one.url for one in crawler.batch(report.batch).documents()], report.files) == ([origin + "/resource"], 1)


def test_bodies_are_read_as_a_fetch_reads_them(crawler, take, origin):
    body = {name: page_of() for name in ("br", "unpacked", "dechunked", "untyped", "cut")}
    latin = "<title>Café</title><p>Un café crème, s'il vous plaît.</p>".encode("latin-1")
    report = take(
        response(origin + "/br", DATE, brotli.compress(body["br"]), headers=[HTML, ("Content-Encoding", "br")]),
        response(
            origin + "/unpacked",
            DATE,
            body["unpacked"],
            headers=[HTML, ("Content-Encoding", "gzip"), ("Content-Length", "99")],
        ),
        response(origin + "/dechunked", DATE, body["dechunked"], headers=[HTML, ("Transfer-Encoding", "chunked")]),
        response(origin + "/untyped", DATE, body["untyped"], headers=[]),
        response(origin + "/cut", DATE, body["cut"], headers=[HTML, ("Content-Length", "99999")], Truncated="length"),
        response(origin + "/café", DATE, latin, headers=[("Content-Type", "text/html; charset=iso-8859-1")]),
        response(origin + "/disguised", DATE, b"%PDF-1.7 " + origin.encode()),
        response(
            origin + "/a.png",
            DATE,
            b"\x89PNG\0" + origin.encode(),
            headers=[("Content-Type", "image/png"), ("Content-Encoding", "gzip")],
        ),
        response(origin + "/gone.png", DATE, b"no", "404 Not Found"),
    )
    assert {name: crawler.document(f"{origin}/{name}").body for name in body} == body
    assert crawler.document(origin + "/café").title == "Café"
    assert "the archive holds only a part of the body" in crawler.why(origin + "/cut").notes
    assert (report.present, report.files) == (6, 3)


def test_the_limits_of_a_fetch_hold(crawler, take, origin):
    bomb = gzip.compress(gzip.compress(page_of() + b" " * 300_000_000, 1))
    report = take(
        response(origin + "/bomb", DATE, bomb, headers=[HTML, ("Content-Encoding", "gzip, gzip")]),
        response(origin + "/long", DATE, page_of() + b" " * 5_000_000),
        response(origin + "/head", DATE, headers=[HTML, ("X-Long", "a" * 300_000)]),
        response(origin + "/fits.css", DATE, b" " * 30_000 + origin.encode(), headers=[CSS]),
        response(origin + "/large.css", DATE, b" " * 50_000, headers=[CSS]),
        max_page_bytes=20_000,
        max_requisite_bytes=40_000,
    )
    assert [len(crawler.document(origin + path).body) for path in ("/bomb", "/long")] == [20_000, 20_000]
    assert "the body was cut at max_page_bytes" in crawler.why(origin + "/long").notes
    assert (report.files, report.left_out) == (1, {"too_large": 1})
    assert "the headers are longer than" in report.damage[0].cause


def test_a_file_becomes_a_document_once_it_has_a_handler(crawler, take, origin):
    text = story()
    note = response(origin + "/note.txt", DATE, text.encode(), headers=[("Content-Type", "text/plain")])
    robots = response(origin + "/robots.txt", DATE, b"# " + origin.encode(), headers=[("Content-Type", "text/plain")])
    assert take(note, robots, name=origin).files == 2
    assert crawler.document(origin + "/note.txt") is None
    assert take(note, robots, name=origin, handlers=["text"]).present == 1
    [document] = crawler.batch(origin).documents()
    assert (document.media_type, document.text.split()[0]) == ("text/plain", text.split()[0])
    assert_verified(crawler)


def test_a_page_that_kills_the_parser_fails_alone(crawler, data, origin, tmp_path):
    urls = [origin + "/fine", origin + "/both-crashes"]
    made = written(tmp_path / "crashes.warc.gz", *(response(url, DATE) for url in urls))
    done = command("import", made, "--data", data, PYTHONPATH=os.path.join(os.path.dirname(__file__), "faulty"))
    assert done.returncode == 0
    assert [verdict(crawler, url) for url in urls] == [("stored", None), ("failed", "parse")]


def test_the_command_reports_damage_as_text_and_goes_on(crawler, data, origin, tmp_path):
    sound = [response(f"{origin}/{number}", DATE, gzip=False) for number in range(2)]
    rotten = response(origin + "/\x1b[2J", DATE, gzip=False).replace(b"<title>", b"<tilte>")
    undated = response(origin + "/undated", "The day before", gzip=False)
    made = written(
        tmp_path / f"{uuid.uuid4()}.json", sound[0], rotten, undated, sound[1], response(origin, "2999-01-01")
    )
    done = command("import", made, "--data", data)
    assert done.returncode == 0
    assert f"Damaged: {made}, offset {len(sound[0])}: its block does not match" in done.stderr
    assert f"offset {len(sound[0] + rotten)}: its WARC-Date" in done.stderr
    assert "\x1b" not in done.stderr
    assert f"into batch {made.name}" in done.stdout
    assert [" ".join(line.split()) for line in done.stdout.splitlines()[1:3]] == [
        "2 stored as their page's latest answer",
        "2 damaged",
    ]
    assert "left out as future" in done.stdout

    piped = subprocess.run(
        [sys.executable, "-m", "longline", "import", "-", "--batch", origin, "--json", "--data", data],
        input=made.read_bytes(),
        capture_output=True,
        timeout=120,
        check=True,
    )
    report = json.loads(piped.stdout)
    assert (report["batch"], report["known"], report["damage"][0]["offset"]) == (origin, 2, len(sound[0]))
    assert len(list(crawler.batch(origin).documents())) == 2


def test_a_mistake_is_an_error_before_anything_is_stored(crawler, origin, tmp_path):
    sound, other = written(tmp_path / "a.warc.gz", response(origin, DATE)), written(tmp_path / "b.warc", page_of())
    for arguments, code, message in [
        ([sound, other], 1, f"{other} is neither WARC nor WACZ"),
        ([sound, tmp_path / "none"], 1, "No such file"),
        ([tmp_path], 1, "Is a directory"),
        ([sound, "--batch", " "], 2, "a batch's name"),
        ([], 2, "FILE"),
    ]:
        done = command("import", *arguments, "--data", tmp_path / "data")
        assert (done.returncode, message in done.stderr, done.stdout) == (code, True, "")
    assert not (tmp_path / "data").exists()
    crawler._open(create=True)
    with pytest.raises(LonglineError, match="neither WARC nor WACZ"):
        crawler.import_archive([sound, other])
    for wrong in ([], b"WARC/1.1", [None]):
        with pytest.raises(UsageError):
            crawler.import_archive(wrong)
    assert crawler.document(origin) is None
