"""Heads, and what is read from them: type, Location, Retry-After, cookies."""

import string
import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.core.http.headers import Headers, parse_head, rename_fields
from longline.core.http.media_types import sniff
from longline.net.client import FetchError, Response
from longline.net.cookies import MAX_COOKIES, MAX_JAR_BYTES, CookieJar
from longline.net.request_target import Target
from longline.net.response import MAX_RETRY_AFTER

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
names = st.text(string.ascii_letters + "-_.", min_size=1, max_size=8)
values = st.text(st.characters(min_codepoint=1, max_codepoint=255, exclude_characters="\r\n"), max_size=12)
scraps = st.sampled_from([b"\r", b"\n", b" ", b"\t", b"\0", b":", b",", b'"', b"\x85", b"a/b", b"Content-Type", b"1"])


def headers(*lines):
    return parse_head("\r\n".join(["HTTP/1.1 200 OK", *lines, "", ""]).encode("latin-1"))[1]


def response(*lines):
    return Response("http://a.test/", 302, b"", headers(*lines), b"", b"", "127.0.0.1")


@seeded
@given(st.integers(100, 999), st.lists(st.tuples(names, values), max_size=6), st.sampled_from(["\r\n", "\n"]))
def test_what_was_written_is_read_back(status, fields, ending):
    lines = [f"HTTP/1.1 {status} Why", *(f"{name}:{value}" for name, value in fields), "", ""]
    expected = Headers((name, value.strip(" \t")) for name, value in fields)
    assert parse_head(ending.join(lines).encode("latin-1")) == (status, expected)


@seeded
@given(st.lists(scraps | st.binary(max_size=3), max_size=25).map(b"".join))
def test_no_rubbish_costs_a_later_header_or_puts_a_line_break_in_a_value(rubbish):
    head = b"HTTP/1.1 200 OK\r\n" + rubbish + b"\r\nContent-Type: text/html\r\n\r\n"
    found = parse_head(head)[1]
    assert found.media_type() == "text/html"
    assert not any(set(name + value) & set("\r\n\0") for name, value in found)
    assert "content-type" not in parse_head(rename_fields(head, ["Content-Type"]))[1]


def test_lookups_ignore_case_and_fold_copies():
    found = headers("ETag: a", "etag : a", "Link: x,", "\t y", "LINK: z")
    assert (found.get("ETAG"), found.get("link"), found.get("none")) == ("a", "x, y, z", None)
    assert (found.get_all("Link"), found.get_all("none")) == (["x, y", "z"], [])


@pytest.mark.parametrize("head", [b"", b"<html>", b"HTTP/1.1 2000 OK\r\n\r\n"])
def test_a_head_needs_a_status_line(head):
    with pytest.raises(ValueError, match="status line"):
        parse_head(head)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["text/plain", "text/html"], "text/html"),
        (["text/html; charset=gbk", "text/html"], "text/html; charset=gbk"),
        (["text/plain; charset=gbk, text/html"], "text/html"),
        (['text/html; x=", image/png"'], 'text/html; x=", image/png"'),
        (["text/html", "*/*", "nonsense", ""], "text/html"),
        (["html"], None),
    ],
)
def test_the_last_valid_content_type_counts(values, expected):
    assert headers(*(f"Content-Type: {value}" for value in values)).content_type() == expected


@pytest.mark.parametrize(
    ("lines", "start", "expected"),
    [
        (["Content-Type: TEXT/HTML charset=utf-8"], b"words", "text/html"),
        (["Content-Type: application/xhtml+xml"], b"<?xml", "application/xhtml+xml"),
        (["Content-Type: text/plain"], b"<html>", "text/plain"),
        (["Content-Type: text/html"], b"\x89PNG\r\n\x1a\n", "image/png"),
        (["Content-Type: unknown/unknown"], b"\n <!DOCTYPE HTML>", "text/html"),
        (["Content-Type: */*"], b"<P>", "text/html"),
        ([], b"\xef\xbb\xbf<html\nlang=en>", "text/html"),
        ([], b'<?xml version="1.0"?>\n<html xmlns=', "text/html"),
        ([], b'<?xml version="1.0"?>\n<!-- feed --><rss>', "text/xml"),
        ([], b"<parcel>", "text/plain"),
        ([], b"\0\1", "application/octet-stream"),
        (["X-Content-Type-Options: nosniff"], b"<html>", "text/plain"),
    ],
)
def test_sniffing(lines, start, expected):
    assert sniff(headers(*lines), start) == expected


def test_location_is_the_headers_own_bytes():
    assert response("Location: /caf\xe9,\xc3\xa0").location() == b"/caf\xe9,\xc3\xa0"
    assert response("Location: /ok", "location: /ok").location() == b"/ok"
    assert response("Location:").location() is response().location() is None
    with pytest.raises(FetchError, match="bad_response"):
        response("Location: /a", "Location: /b").location()


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("3", 3),
        ("1.5", 1.5),
        ("3, 3", 3),
        ("120 seconds", 120),
        ("9" * 5000, MAX_RETRY_AFTER),
        ("Sun, 06 Nov 1994 08:49:40 GMT", 3),
        ("Sunday, 06-Nov-94 08:49:40 GMT", 3),
        ("Sun Nov  6 08:49:40 1994", 3),
        ("06 Nov 1994 09:49:40 +0100", 3),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Sun, 99 Nov 99999 08:00:00 GMT", None),
        *[(value, None) for value in ("", "-5", "soon", "nan", "\xb2")],
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_counts_from_the_servers_clock(value, seconds):
    assert response("Date: Sun, 06 Nov 1994 08:49:37 GMT", f"Retry-After: {value}").retry_after() == seconds


def test_retry_after_counts_from_our_clock_without_a_date():
    wait = response(f"Retry-After: {formatdate(time.time() + 7200, usegmt=True)}").retry_after()
    assert 7000 < wait <= 7200


def sent(cookies, set_by, to):
    jar = CookieJar()
    jar.store(Target.parse(set_by), Headers(("Set-Cookie", cookie) for cookie in cookies))
    return jar.header_for(Target.parse(to))


@pytest.mark.parametrize(
    ("cookies", "set_by", "to", "expected"),
    [
        (["a=1"], "http://a.test/", "https://a.test:8443/x?y", "a=1"),
        (["a=1"], "http://a.test/", "http://www.a.test/", None),
        (["a=1; Domain=.A.test"], "http://login.a.test/", "http://www.a.test/", "a=1"),
        (["a=1; Domain=a.test"], "http://a.test/", "http://nota.test/", None),
        (["a=1; Domain=b.test"], "http://a.test/", "http://b.test/", None),
        (["a=1; Domain=co.uk"], "http://a.co.uk/", "http://b.co.uk/", None),
        (["a=1; Domain=0.0.1"], "http://127.0.0.1/", "http://127.0.0.1/", None),
        (["a=1"], "http://a.test/d/p?x=/y", "http://a.test/d", "a=1"),
        (["a=1"], "http://a.test/d/p", "http://a.test/door", None),
        (["a=1; path=/", "b=2; Path=/d/"], "http://a.test/", "http://a.test/d/p", "b=2; a=1"),
        (["a=1; Secure"], "https://a.test/", "http://a.test/", None),
        (["a=1", "a = \xb3 2 ", "bare"], "http://a.test/", "http://a.test/", "a=\xb3 2; bare"),
        (["a=1", "a=; Max-Age=0"], "http://a.test/", "http://a.test/", None),
        (["a=1", "a=; expires=Thu, 01-Jan-1970 00:00:01 GMT"], "http://a.test/", "http://a.test/", None),
        (["a=1; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:01 GMT"], "http://a.test/", "http://a.test/", "a=1"),
        (["a=1; Max-Age=3600.0", "b=2; Domain", "c=3; Path=d"], "http://a.test/", "http://a.test/", "a=1; b=2; c=3"),
        (["a=1; Expires=Thu, 01 Foo 2999 00:00:01 GMT", "b=2"], "http://a.test/", "http://a.test/", "a=1; b=2"),
        (["a=\xc3\xa0"], "http://a.test/", "http://a.test/", "a=\xc3\xa0"),
        (["a=\x01", "b=" + "x" * 5000, "="], "http://a.test/", "http://a.test/", None),
    ],
)
def test_a_cookie_goes_only_where_a_browser_would_send_it(cookies, set_by, to, expected):
    assert sent(cookies, set_by, to) == expected


def test_the_jar_is_bounded_and_keeps_the_newest():
    many = sent([f"c{number}=1" for number in range(500)], "http://a.test/", "http://a.test/").split("; ")
    assert (len(many), many[-1]) == (MAX_COOKIES, "c499=1")
    large = sent([f"c{number}={'x' * 4000}" for number in range(40)], "http://a.test/", "http://a.test/")
    assert 4000 < len(large) <= MAX_JAR_BYTES
