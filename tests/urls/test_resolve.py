import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.core.urls.resolve import (
    BadUrl,
    OtherScheme,
    host_of,
    origin_of,
    resolve,
    resolve_in_full,
    resolve_location,
    resolve_seed,
    target_of,
)

BASE = "http://a.test/d/p.html?x=1"
PIECES = [
    *"/\\.?#@:;=&'\"^|[]% \t\n-_~aZ0é\0\ud800",
    *["//", "..", "%2e", "%2E", "%41", "xn--", "a.test", ".1", "0x7f", ":80", ":443", "http://", "https://"],
]
hrefs = st.builds(
    lambda start, pieces: start + "".join(pieces),
    st.sampled_from(["", "/", "/a", "http://", "https://b", "https://b.test/"]),
    st.lists(st.sampled_from(PIECES), max_size=6),
)


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        (" http://a.test/one", "http://a.test/one"),
        ("\n\t /two.html\n  ", "http://a.test/two.html"),
        ("/th\nre\te", "http://a.test/three"),
        ("", BASE),
        ("#top", BASE),
        ("?y=2", "http://a.test/d/p.html?y=2"),
        ("../x/./y", "http://a.test/x/y"),
        ("/a/%2e%2E/b", "http://a.test/b"),
        ("\\x\\y", "http://a.test/x/y"),
        ("//B.test:80", "http://b.test/"),
        ("http://straße.test/", "http://xn--strae-oqa.test/"),
        ("http://xn--strae-oqa.test/", "http://xn--strae-oqa.test/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://user:se@cret@b.test/@me#f", "http://b.test/@me"),
        ("/index.php?/topic/7-x/&do=find", "http://a.test/index.php?/topic/7-x/&do=find"),
        ("/svc?wsdl", "http://a.test/svc?wsdl"),
        ("/a?", "http://a.test/a?"),
        ("/%7e%2f%zz?b=[1]|y&a", "http://a.test/%7e%2f%zz?b=[1]|y&a"),
        ("/a b?c d", "http://a.test/a%20b?c%20d"),
        ("/\ud800", "http://a.test/%EF%BF%BD"),
    ],
)
def test_a_link_resolves_as_in_a_browser(href, expected):
    assert resolve(href, BASE) == expected


@pytest.mark.parametrize(
    ("encoding", "href", "target"),
    [
        ("gbk", "/洪.asp?n=洪#洪", "/%E6%B4%AA.asp?n=%BA%E9"),
        ("gb18030", "/?😀€", "/?%949%FC6%A2%E3"),
        ("utf-16le", "/?é", "/?%C3%A9"),
        ("windows-1252", "/?é€ &x=я", "/?%E9%80%20&x=%26%231103%3B"),
        ("windows-1252", "/é#?é", "/%C3%A9"),
        ("windows-874", "/?ไทย", "/?%E4%B7%C2"),
        ("shift_jis", "/?表①髙", "/?%95\\%87@%FB%FC"),
        ("euc-kr", "/?한", "/?%C7%D1"),
        ("big5", "/?十", "/?%A4Q"),
        ("iso-2022-jp", "/?あ", "/?%1B$B$%22%1B(B"),
    ],
)
def test_the_query_is_in_the_encoding_of_the_page(encoding, href, target):
    assert target_of(resolve(href, BASE, encoding)) == target


@pytest.mark.parametrize(
    ("href", "cause"),
    [
        ("http://b.test]", "malformed"),
        ("http://[server-ip/", "malformed"),
        ("http://b.test:99999/", "malformed"),
        ("http://www..b.test/", "empty label"),
        ("http://.b.test/", "empty label"),
        ("http://b.test../", "empty label"),
        ("http://./", "empty label"),
        (f"http://{'a' * 64}.test/", "longer than DNS allows"),
        (f"http://{'abc.' * 70}test/", "longer than DNS allows"),
    ],
)
def test_a_bad_link_names_its_cause(href, cause):
    with pytest.raises(BadUrl, match=cause):
        resolve(href, BASE)


@pytest.mark.parametrize("href", ["mailto:a@b.test", " JavaScript:go()", "ftp://b.test/", "data:,x", "file:///x"])
def test_other_schemes_are_told_apart(href):
    with pytest.raises(OtherScheme, match="not http or https"):
        resolve(href, BASE)


def outcome(function, href):
    try:
        return function(href, BASE)
    except BadUrl:
        return None


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(hrefs)
def test_the_shortcut_agrees_with_the_parser_and_results_are_stable(href):
    url = outcome(resolve, href)
    assert url == outcome(resolve_in_full, href)
    if url:
        assert all("!" <= character <= "~" and character != "#" for character in url)
        assert resolve(url, "https://other.test/") == url == origin_of(url) + target_of(url)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"/caf\xe9", "http://a.test/caf%E9"),
        (b"/caf\xc3\xa9?\xe9#x", "http://a.test/caf%C3%A9?%E9"),
        (b"/w/%d0%bf", "http://a.test/w/%d0%bf"),
        ("//straße.test/".encode(), "http://xn--strae-oqa.test/"),
    ],
)
def test_a_location_keeps_its_bytes(raw, expected):
    assert resolve_location(raw, BASE) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeff  http://a.test/2 \r\n", "http://a.test/2"),
        ("HTTP://A.test", "http://a.test/"),
        ("http://intranet", "http://intranet/"),
        ("b.test", "http://b.test/"),
        ("//b.test/x", "http://b.test/x"),
        ("b.test/@me?u=http://c.test:81/", "http://b.test/@me?u=http://c.test:81/"),
        ("bücher.test", "http://xn--bcher-kva.test/"),
        ("c.test:8080/x", "http://c.test:8080/x"),
        ("c.test:80", "http://c.test/"),
        ("c.test:443", "https://c.test/"),
        ("intranet:8080", "http://intranet:8080/"),
        ("localhost", "http://localhost/"),
        ("app.localhost/x", "http://app.localhost/x"),
        ("127.0.0.1", "http://127.0.0.1/"),
        ("127.0.0.1:443", "https://127.0.0.1/"),
        ("[::1]:8000", "http://[::1]:8000/"),
    ],
)
def test_a_seed_gets_the_scheme_it_lacks(text, expected):
    assert resolve_seed(text) == expected


@pytest.mark.parametrize(
    "text", ["", "not a url", "url", "3.5", "2024", "12:30", "/path", "./a.txt", "ftp://a.test/", "http://", "a,b.test"]
)
def test_what_is_not_a_url_is_no_seed(text):
    with pytest.raises(BadUrl):
        resolve_seed(text)


@pytest.mark.parametrize("text", ["https://me:hunter2@a.test/", "me:hunter2@a.test", "ftp://me:hunter2@a.test"])
def test_a_password_in_a_seed_is_refused_and_not_echoed(text):
    with pytest.raises(BadUrl, match="host_headers") as raised:
        resolve_seed(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "host", "origin", "target"),
    [
        ("http://a/", "a", "http://a", "/"),
        ("https://a.test:8443/x:y?z=/", "a.test", "https://a.test:8443", "/x:y?z=/"),
        ("https://a.test./", "a.test", "https://a.test.", "/"),
        ("http://[::1]:81//x", "::1", "http://[::1]:81", "//x"),
    ],
)
def test_the_parts_of_a_url(url, host, origin, target):
    assert (host_of(url), origin_of(url), target_of(url)) == (host, origin, target)
