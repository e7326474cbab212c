"""Servers as they really answer."""

import gzip
import uuid
import zlib

import brotli
import pytest
import trustme
from pipeline.rig import fetched, page, paths, verdict
from warcio.archiveiterator import ArchiveIterator

from longline.core.http.decompress import zstd
from longline.testweb import Reply

HTML = ("Content-Type", "text/html")
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


def coded(name, body):
    return Reply(body, headers=[HTML, ("Content-Encoding", name)])


def zeroed_checksum(body):
    packed = gzip.compress(body)
    return packed[:-8] + bytes(4) + packed[-4:]


READABLE = {
    "gzip": lambda body: coded("gzip", gzip.compress(body)),
    "deflate": lambda body: coded("deflate", zlib.compress(body)),
    "raw deflate": lambda body: coded("deflate", zlib.compress(body, wbits=-15)),
    "brotli": lambda body: coded("br", brotli.compress(body)),
    "zstd": lambda body: coded("zstd", zstd.compress(body)),
    "not gzip after all": lambda body: coded("gzip", body),
    "bad checksum": lambda body: coded("gzip", zeroed_checksum(body)),
    "trailing comment": lambda body: coded("gzip", gzip.compress(body) + b"<!-- cached -->"),
    "coding none": lambda body: coded("none", body),
    "chunked": lambda body: Reply([body[:20], body[20:]], headers=[HTML]),
    "no content type": lambda body: Reply(body),
    "length too large": lambda body: Reply.raw(
        OK + b"Content-Encoding: gzip\r\nContent-Length: 2059\r\n\r\n" + gzip.compress(body)
    ),
    "early hints": lambda body: Reply.raw(b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + OK + b"\r\n" + body),
    "space before colon": lambda body: Reply.raw(
        OK + b"X-Note : a\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(body)
    ),
    "bare line feeds": lambda body: Reply.raw(b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n" + body),
    "high bytes": lambda body: Reply.raw(b"HTTP/1.1 200 P\xe1gina\r\nSet-Cookie: \xb3\xd2=1\r\n\r\n" + body),
}


def test_what_a_browser_would_show_is_stored_and_reads_back(crawl, crawler, site, data):
    texts = {case: f"{case} {uuid.uuid4()}" for case in READABLE}
    urls = {case: site.url(f"/{case.replace(' ', '-')}") for case in READABLE}
    for case, reply in READABLE.items():
        site.route(urls[case].removeprefix(site.url("")), reply(f"<html><p>{texts[case]}</p></html>".encode()))
    stored = {document.url: (document.text, document.html) for document in crawl(*urls.values()).documents()}
    assert stored == {urls[case]: (text, f"<html><p>{text}</p></html>") for case, text in texts.items()}
    assert crawler.why(urls["not gzip after all"]).notes
    assert crawler.why(urls["bad checksum"]).notes

    archived = {}
    for path in data.glob("warc/*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                content = record.content_stream().read()
                if record.rec_type == "response":
                    archived[record.rec_headers["WARC-Target-URI"]] = content
    for case in ("gzip", "chunked", "early hints", "high bytes", "not gzip after all"):
        assert texts[case].encode() in archived[urls[case]]
    assert any(b"Set-Cookie: \xb3\xd2=1" in gzip.decompress(path.read_bytes()) for path in data.glob("warc/*.warc.gz"))


def test_an_error_with_odd_header_bytes_is_archived_as_it_came(crawl, crawler, site, data):
    head = b"HTTP/1.1 404 P\xe1gina ausente\r\nSet-Cookie: \xb3\xd2=2\r\nContent-Length: 0\r\n\r\n"
    site.route("/", Reply.raw(head))
    crawl(site.url())
    assert verdict(crawler, site.url()) == ("failed", "http_404")
    assert any(head in gzip.decompress(path.read_bytes()) for path in data.glob("warc/*.warc.gz"))


def test_a_body_that_is_not_html_is_not_downloaded(crawl, crawler, site):
    site.route("/", page("/film", "/after"))
    site.route(
        "/film", Reply((bytes(65_536) for _ in range(5000)), headers=[("Content-Type", "video/mp4")], pause=0.01)
    )
    site.route("/after", page())
    assert paths(crawl(site.url()), site) == ["/", "/after"]
    found = crawler.why(site.url("/film"))
    assert (found.state, found.reason, found.rule) == ("skipped", "not_html", "video/mp4")
    assert site.log[2].sent < 5_000_000


def test_a_cut_off_body_never_replaces_a_good_copy(crawl, crawler, site):
    site.route("/", page())
    batch = crawl(site.url())
    good = crawler.document(site.url()).text
    site.route("/", coded("gzip", gzip.compress(page(words=400).body)[:-25]))
    assert crawler.recrawl([site.url()]) == 1
    assert batch.wait(120)
    assert crawler.document(site.url()).text == good
    assert "broke off" in crawler.why(site.url()).rule


def test_a_not_modified_answer_keeps_the_page_and_its_links(crawl, crawler, site):
    site.route("/", page("/child"))
    site.route("/child", page())
    crawl(site.url())
    site.route("/", Reply.raw(b"HTTP/1.1 304 Not Modified\r\n\r\n"))
    site.route("/child", changed := page())
    assert paths(crawl(site.url(), max_age=0), site) == ["/", "/child"]
    assert crawler.document(site.url("/child")).body == changed.body
    assert crawler.why(site.url()).rule is None


def test_endless_bodies_and_bombs_get_a_stated_cut(crawl, own_crawler, new_site):
    flood, drip, bomb = new_site(), new_site(), new_site()
    flood.route("/", Reply.endless(b"<p>flood</p>" * 300))
    drip.route("/", Reply.endless(b"<p>drip</p>", pause=0.1))
    bomb.route("/", coded("gzip", gzip.compress(b"<p>bomb</p>" + b" " * 1_000_000) * 1000))
    crawler = own_crawler(max_page_bytes=100_000, fetch_deadline=2)
    crawl(flood.url(), drip.url(), bomb.url(), using=crawler)
    for site, limit in ((flood, "max_page_bytes"), (bomb, "max_page_bytes"), (drip, "fetch_deadline")):
        assert f"the body was cut at {limit}" in crawler.why(site.url()).notes
        assert len(crawler.document(site.url()).body) <= 100_000


def test_passing_failures_are_tried_again_and_lasting_ones_reported(crawl, crawler, site):
    answers = iter([Reply(status=500), Reply.reset(), page()])
    site.route("/", page("/flaky", "/broken", "/missing", "/gone", "/fine"))
    site.route("/flaky", lambda _: next(answers))
    site.route("/broken", Reply(status=500))
    site.route("/gone", Reply(status=410))
    site.route("/fine", page())
    assert paths(crawl(site.url()), site) == ["/", "/fine", "/flaky"]
    found = crawler.why(site.url("/broken"))
    assert (found.state, found.reason, found.attempts) == ("failed", "http_500", 3)
    assert [fetched(site).count(target) for target in ("/broken", "/missing", "/gone")] == [3, 1, 1]
    assert verdict(crawler, site.url("/gone")) == ("gone", "http_410")


def test_certificates_are_verified(crawl, crawler, new_site, tls_for):
    good = new_site("good", tls=tls_for(f"good.{new_site.domain}"))
    misnamed = new_site("misnamed", tls=tls_for("other.test"))
    stranger = new_site("stranger", tls=tls_for(f"stranger.{new_site.domain}", trustme.CA()))
    good.route("/", page())
    assert paths(crawl(good.url(), misnamed.url(), stranger.url()), good) == ["/"]
    assert verdict(crawler, misnamed.url()) == verdict(crawler, stranger.url()) == ("failed", "tls")


def test_names_are_looked_up_once_and_a_missing_one_is_reported(crawl, crawler, new_site, dns):
    site = new_site("here")
    site.fallback(lambda _: page("/1", "/2"))
    missing = f"http://nowhere.{new_site.domain}/"
    assert len(paths(crawl(site.url(), missing), site)) == 3
    assert dns.lookups(site.host) == 1
    assert verdict(crawler, missing) == ("failed", "dns")


@pytest.mark.parametrize("status", [204, 401, 403])
def test_other_answers_have_reasons(crawl, crawler, site, status):
    site.route("/", Reply(status=status))
    crawl(site.url())
    assert verdict(crawler, site.url()) == (("skipped", "empty") if status == 204 else ("failed", f"http_{status}"))


def test_a_page_that_fails_again_for_a_new_batch_still_leads_to_its_links(crawl, site):
    site.route("/", page("/child"))
    site.route("/child", page())
    crawl(site.url())
    site.route("/", Reply(status=403))
    assert paths(crawl(site.url(), name=f"again {site.host}", max_age=0), site) == ["/", "/child"]


def test_pages_that_are_tried_again_count_once_against_the_limit(crawl, site):
    site.route("/robots.txt", Reply(status=404))
    site.route("/", page(*(f"/{number}" for number in range(40))))
    site.fallback(Reply(status=500))
    progress = crawl(site.url(), max_pages=5).progress()
    assert (len(set(fetched(site))), progress.failed, progress.reasons["skipped"]) == (5, 4, {"budget": 36})


def test_a_stretch_of_bad_gateways_does_not_park_a_healthy_host(crawler, site):
    site.route("/robots.txt", Reply(status=404))
    site.route("/", page(*(f"/app/{number}" for number in range(9)), "/fine"))
    site.route("/fine", page())
    site.fallback(Reply(status=502))
    batch = crawler.enqueue(site.url())
    while crawler.why(site.url("/fine")).state != "stored":
        assert not batch.wait(0.2)
    batch.cancel()


def test_an_empty_page_may_still_send_the_reader_on(crawl, site):
    site.route("/", Reply(headers=[("Content-Type", "text/html"), ("Refresh", "0; url=/there")]))
    site.route("/there", page())
    assert paths(crawl(site.url()), site) == ["/there"]
