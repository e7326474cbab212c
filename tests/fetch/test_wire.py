"""Responses as servers really send them."""

import gzip
import io
import random
import time

import pytest
from warcio.archiveiterator import ArchiveIterator

from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import parse_head
from longline.net import download, framing
from longline.net.client import FetchError
from longline.testweb import Reply, html

PAGE = b"<!doctype html><title>Tea</title><p>" + random.Random(1).randbytes(300).hex().encode()
GZIPPED = gzip.compress(PAGE, mtime=0)
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = OK + b"Content-Encoding: gzip\r\n"
HTML = [("Content-Type", "text/html")]


def sized(head, body, length=None):
    return head + b"Content-Length: %d\r\n\r\n" % (len(body) if length is None else length) + body


def chunk(data, ending=b"\r\n"):
    return b"%x" % len(data) + ending + data + ending


def fetch(client, site, reply, **options):
    site.route("/", reply)
    return client.get(site.url("/"), **options)


def read_by_warcio(response):
    block = response.head + response.raw_body
    record = (
        b"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://a.test/\r\nContent-Length: %d\r\n\r\n%b\r\n\r\n"
    )
    return next(ArchiveIterator(io.BytesIO(record % (len(block), block)))).content_stream().read()


WHOLE = {
    "plain": (sized(OK, PAGE), None),
    "until close": (OK + b"\r\n" + PAGE, None),
    "early hints": (b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" * 2 + sized(OK, PAGE), None),
    "bare line feeds": (b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n" + PAGE, None),
    "doubled returns": (b"HTTP/1.0 200 OK\r\r\nContent-Type: text/html\r\r\n\r\r\n" + PAGE, None),
    "lower case, no reason": (b"http/1.1  200\r\ncontent-type:text/html\r\n\r\n" + PAGE, None),
    "a thousand headers": (sized(OK + b"Set-Cookie: a=1\r\n" * 1000, PAGE), None),
    "length twice": (sized(OK + b"Content-Length: %d\r\n" % len(PAGE), PAGE), None),
    "chunked": (CHUNKED + chunk(PAGE[:9]) + chunk(PAGE[9:]) + b"0\r\n\r\n", None),
    "chunk extras": (CHUNKED + b"%X ;a=b\r\n%b\r\n0\r\nX-Sum: 1\r\n\r\n" % (len(PAGE), PAGE), None),
    "chunks with line feeds": (CHUNKED + chunk(PAGE, b"\n") + b"0\n\n", None),
    "closed after the last chunk": (CHUNKED + chunk(PAGE) + b"0", None),
    "chunks beat length": (sized(CHUNKED[:-2], chunk(PAGE) + b"0\r\n\r\n", 5), None),
    "coding none": (sized(OK + b"Content-Encoding: none\r\n", PAGE), None),
    "gzip": (sized(GZIP, GZIPPED), None),
    "no status code": (b"HTTP/1.1\r\n\r\n" + PAGE, "status code missing"),
    "no head": (PAGE, "no status line or headers"),
    "leading lines": (b"\r\n\r\n" + sized(OK, PAGE), "bytes before the status line"),
    "space before colon": (OK + b"X-Note : a\r\nContent-Encoding: gzip\r\n\r\n" + GZIPPED, "malformed header line"),
    "no colon": (OK + b"Warning in line 3\r\nContent-Encoding: gzip\r\n\r\n" + GZIPPED, "malformed header line"),
    "negative length": (OK + b"Content-Length: -1\r\n\r\n" + PAGE, "invalid Content-Length"),
    "not chunked": (CHUNKED + PAGE, "body is not chunked as declared"),
    "not gzip": (sized(GZIP, PAGE), "body is not gzip as declared"),
    "undeclared gzip": (sized(OK, GZIPPED), "body is gzip, declared as plain"),
    "gzip called br": (sized(OK + b"Content-Encoding: br\r\n", GZIPPED), "body is gzip, declared as br"),
    "length too long": (sized(GZIP, GZIPPED, 2059), "the compressed body is whole, though the message is not"),
}


@pytest.mark.parametrize("case", WHOLE)
@pytest.mark.parametrize("piece", [100_000, 7], ids=["at once", "in pieces"])
def test_the_page_is_recovered_and_reads_back_from_an_archive(client, site, case, piece):
    data, note = WHOLE[case]
    response = fetch(client, site, Reply.raw([data[at : at + piece] for at in range(0, len(data), piece)]))
    assert (response.status, response.body, response.cut, response.dropped) == (200, PAGE, None, None)
    assert response.notes == ((note,) if note else ())
    assert decode_body(response.raw_body, parse_head(response.head)[1], 10_000_000) == PAGE
    assert read_by_warcio(response) == PAGE


@pytest.mark.parametrize(
    "reply",
    [
        Reply.raw(sized(OK, PAGE[:400], len(PAGE))),
        Reply.raw(CHUNKED + chunk(PAGE[:400])),
        Reply.raw(CHUNKED + chunk(PAGE[:400]) + b"nonsense\r\n"),
        Reply.raw(sized(GZIP, GZIPPED[:-25])),
    ],
    ids=["short", "no last chunk", "broken chunk", "short gzip"],
)
def test_a_body_that_breaks_off_is_kept_and_marked(client, site, reply):
    response = fetch(client, site, reply)
    assert response.cut == "disconnect"
    assert len(response.body) >= 400 and PAGE.startswith(response.body)
    assert decode_body(response.raw_body, parse_head(response.head)[1], 10_000_000) == response.body


def test_a_reset_is_not_the_end_of_a_body_without_a_length(client, site):
    reply = Reply([OK + b"\r\n" + PAGE, b""], pause=0.3, verbatim=True, then="reset")
    assert fetch(client, site, reply).cut == "disconnect"


@pytest.mark.parametrize(
    ("reply", "reason", "transient", "words"),
    [
        (Reply.raw(b""), "connection", True, "without an answer"),
        (Reply.reset(), "connection", True, "reset"),
        (Reply.raw(OK), "connection", True, "within the headers"),
        (Reply.raw(b"220 mail\x1b[2J ready\r\n"), "bad_response", False, "not HTTP"),
        (Reply.raw(b"HTTP/1.1 20 OK\r\n\r\n"), "bad_response", False, "status line"),
        (Reply.raw(b"HTTP/1.1 101 Switching\r\n\r\n"), "bad_response", False, "another protocol"),
        (Reply.raw(b"HTTP/1.1 100 Continue\r\n\r\n" * 100), "bad_response", False, "interim"),
        (Reply.raw(OK + b"A: b\r\n" * 50_000), "bad_response", False, "longer than"),
        (Reply.raw(sized(OK + b"Content-Length: 3\r\n", PAGE)), "bad_response", False, "Content-Length"),
        (Reply.raw(sized(GZIP, bytes(range(256)))), "bad_response", False, "cannot be decoded"),
    ],
)
def test_no_usable_answer_is_a_named_error_after_one_request(client, site, reply, reason, transient, words):
    with pytest.raises(FetchError, match=words) as caught:
        fetch(client, site, reply)
    assert (caught.value.reason, caught.value.transient) == (reason, transient)
    assert caught.value.detail.isprintable()
    assert site.targets() == ["/"]


def test_the_head_keeps_the_servers_bytes(client, site):
    head = b"HTTP/1.1 404 P\xe1gina ausente\r\nSet-Cookie: \xb3\xd2=1\r\nContent-Length: 2\r\n\r\n"
    response = fetch(client, site, Reply.raw(head + b"no"))
    assert (response.status, response.head, response.headers.get("set-cookie")) == (404, head, "\xb3\xd2=1")


def test_fields_that_would_mislead_are_renamed(client, site):
    response = fetch(client, site, Reply.raw(sized(GZIP + b"transfer-encoding: chunked\r\n", chunk(PAGE) + b"0", 5)))
    assert response.head == OK + (
        b"X-Crawler-Content-Encoding: gzip\r\nX-Crawler-transfer-encoding: chunked\r\n"
        b"X-Crawler-Content-Length: 5\r\n\r\n"
    )


def test_a_redirect_without_the_empty_line_counts(client, site):
    assert fetch(client, site, Reply.raw(b"HTTP/1.0 302 Found\r\nLocation: /x\r\n")).location() == b"/x"


@pytest.mark.parametrize("status", [b"204", b"304"])
def test_a_status_without_a_body_is_not_waited_on(client, site, status):
    response = fetch(client, site, Reply.hang(b"HTTP/1.1 %b X\r\nContent-Length: 900\r\n\r\n" % status))
    assert (response.body, response.cut, response.dropped) == (b"", None, None)


@pytest.mark.parametrize(("size", "cut"), [(1000, None), (1001, "length")])
@pytest.mark.parametrize("coded", [False, True])
def test_the_size_limit_is_exact(client, site, size, cut, coded):
    body = random.Random(2).randbytes(size)
    reply = Reply.raw(sized(GZIP, gzip.compress(body)) if coded else sized(OK, body))
    response = fetch(client, site, reply, max_bytes=1000)
    assert (response.body, response.cut) == (body[:1000], cut)


def test_an_endless_body_is_cut_at_the_size_limit(new_client, site):
    response = fetch(new_client(max_bytes=300_000), site, Reply.endless())
    assert (len(response.body), response.cut) == (300_000, "length")


def test_endless_tiny_chunks_are_cut(client, site, monkeypatch):
    monkeypatch.setattr(framing, "MAX_CHUNKS", 100)
    response = fetch(client, site, Reply.raw(CHUNKED + chunk(b"a") * 200))
    assert (response.body, response.cut) == (b"a" * 100, "length")


def test_a_dripping_body_is_cut_at_the_deadline(new_client, site):
    response = fetch(new_client(deadline=0.5), site, Reply.endless(b"x", pause=0.02))
    assert response.cut == "time" and response.body.endswith(b"x")


@pytest.mark.parametrize("reply", [Reply.hang(), Reply.raw([OK, *[b"a"] * 10_000], pause=0.02)], ids=["silent", "drip"])
def test_a_head_that_never_ends_times_out(new_client, site, reply):
    with pytest.raises(FetchError) as caught:
        fetch(new_client(deadline=0.3), site, reply)
    assert (caught.value.reason, caught.value.transient) == ("timeout", True)


def test_little_is_read_of_a_redirects_body(client, site):
    response = fetch(client, site, Reply(Reply.endless().body, 302, [("Location", "/x")]))
    assert (response.location(), len(response.body)) == (b"/x", download.MAX_ERROR_BODY_BYTES)


def test_an_errors_body_has_a_deadline_of_its_own(new_client, site, monkeypatch):
    monkeypatch.setattr(download, "ERROR_BODY_SECONDS", 0.05)
    response = fetch(new_client(deadline=3600), site, Reply.hang(b"HTTP/1.1 404 No\r\n\r\n"))
    assert (response.status, response.cut) == (404, "time")


@pytest.mark.parametrize(
    ("start", "dropped"),
    [
        (b"Content-Type: Video/MP4; a=b\r\n\r\n", "video/mp4"),
        (b"\r\n" + bytes(2000), "application/octet-stream"),
        (
            b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"%PDF-" + random.Random(3).randbytes(9000))[:5000],
            "application/pdf",
        ),
        (b"Content-Type: text/html\r\n\r\n%PDF-" + bytes(200_000), "application/pdf"),
    ],
    ids=["declared", "undeclared", "compressed", "mislabelled"],
)
def test_what_is_not_html_is_dropped_without_waiting_for_the_rest(new_client, site, start, dropped):
    response = fetch(new_client(deadline=3600), site, Reply.hang(b"HTTP/1.1 200 OK\r\n" + start))
    assert (response.dropped, response.body, response.raw_body, response.cut) == (dropped, b"", b"", None)


def test_any_type_is_kept_on_request_and_a_gzip_file_stays_packed(client, site):
    response = fetch(client, site, Reply(GZIPPED, headers=[("Content-Type", "application/gzip")]), html_only=False)
    assert (response.body, response.dropped) == (GZIPPED, None)


def connections(site):
    return len({entry.connection for entry in site.log})


def test_one_connection_serves_a_visit(client, site):
    replies = [
        html("One"),
        Reply.raw(WHOLE["early hints"][0], close=False),
        Reply([b"<p>a", b"b"], headers=HTML),
        Reply(b"GIF89a", headers=[("Content-Type", "image/gif")]),
        Reply(b"gone", 404),
        Reply(status=304),
        Reply(b"last", headers=HTML),
    ]
    bodies = [fetch(client, site, reply).body for reply in replies]
    assert bodies[1:] == [PAGE, b"<p>ab", b"", b"gone", b"", b"last"]
    assert connections(site) == 1


@pytest.mark.parametrize(
    "first",
    [
        sized(OK + b"Connection: Close\r\n", PAGE),
        sized(OK.replace(b"1.1", b"1.0"), PAGE),
        sized(OK + b"Keep-Alive: timeout=0\r\n", PAGE),
        sized(OK, PAGE) + sized(OK, b"for nobody"),
    ],
    ids=["close", "1.0", "about to close", "extra bytes"],
)
def test_a_doubtful_connection_is_not_used_again(client, site, first):
    fetch(client, site, Reply.raw(first, close=False))
    assert fetch(client, site, Reply(b"second", headers=HTML)).body == b"second"
    assert connections(site) == 2


@pytest.mark.parametrize(("tail", "close"), [(b"", True), (b"<p>the late tail", False)])
def test_a_connection_that_was_closed_or_written_to_while_idle_is_replaced(client, site, tail, close):
    fetch(client, site, Reply.raw([sized(OK, PAGE), tail], close=close, pause=0.02))
    while not site.log[0].done:
        time.sleep(0.005)
    assert fetch(client, site, Reply(b"second", headers=HTML)).body == b"second"
    assert (len(site.log), connections(site)) == (2, 2)


@pytest.mark.parametrize("second", [Reply.raw(b""), Reply.raw(PAGE)], ids=["closed", "tail of the page before"])
def test_a_failure_on_a_reused_connection_is_not_retried_and_ends_reuse(client, site, second):
    fetch(client, site, html("One"))
    with pytest.raises(FetchError, match="on a reused connection") as caught:
        fetch(client, site, second)
    assert caught.value.transient and len(site.log) == 2
    fetch(client, site, html("Three"))
    fetch(client, site, html("Four"))
    assert connections(site) == 3
