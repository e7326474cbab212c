"""Each page here runs through both parsers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.content.html.fallback import parse_with_soup
from longline.content.html.link_resolver import LinkResolver
from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import BadUrl, resolve_in_full

ORIGIN = "http://a.test"


@pytest.fixture(params=[parse_page, parse_with_soup])
def parse(request):
    def parse(body, *headers, **options):
        body = body if isinstance(body, bytes) else body.encode()
        return request.param(body, f"{ORIGIN}/d/p.html", Headers(headers), ParseOptions(**options))

    return parse


def targets(links):
    assert all(key == url_id(url) for key, url in links.items())
    return [url.removeprefix(ORIGIN) for url in links.values()]


CASES = {
    "space": ('<a href=" http://a.test/one">1</a><a href="\n\t /two.html\n  ">2</a>', ["/one", "/two.html"]),
    "late base": (
        f'<!-- <base href="/old/"> --><!--{"x" * 6000}--><base target=x><base target="_top" href="/app/">'
        '<base href="/second/"><a href="x.html">x</a>',
        ["/app/x.html"],
    ),
    "base after links": (
        "<a href=x>x</a><a href='#f'>f</a><base href=//b.test/>",
        ["http://b.test/x", "http://b.test/"],
    ),
    "bad base": ('<base href="http://[x"><base href="/no/"><a href=x>x</a>', ["/d/x"]),
    "as written": (
        '<a href="/index.php?/topic/7-x/&do=find">1</a><a href=/svc?wsdl>2</a><a href="/q?b=2&a=1&utm_x=1">3</a>'
        '<a href="/q?a=1&b=2#same">4</a>',
        ["/index.php?/topic/7-x/&do=find", "/svc?wsdl", "/q?a=1&b=2"],
    ),
    "references": ('<a href="/?a&amp;b&copy=2&section=3&#x26;c&#38;d">x</a>', ["/?a&b&copy=2&section=3&c&d"]),
    "attributes": ("<A title='>' HREF = /first href=/second>x</A><a/href='/slash'>y</a>", ["/first", "/slash"]),
    "deep": ("<div>" * 600 + "<a href=/deep>d</a>" + "</div>" * 600 + "<a href=/tail>t</a>", ["/deep", "/tail"]),
    "frames": ("<frameset><frame src=/left><frame src=/right></frameset>", ["/left", "/right"]),
    "other elements": (
        "<map><area href=/area></map><iframe src=/iframe></iframe><iframe src=/no srcdoc=x></iframe>"
        "<noscript><a href=/noscript>n</a></noscript><svg><style/><a xlink:href=/svg>s</a></svg>"
        "<div><template shadowrootmode=open><a href=/shadow>s</a></template></div>",
        ["/area", "/iframe", "/noscript", "/svg", "/shadow"],
    ),
    "relations": (
        "<link rel=Next href=/2><link rel=prev href=/0><link rel=alternate hreflang=de href=/de>"
        "<link rel=canonical href=/c><link rel='alternate stylesheet' href=/no><link rel=icon href=/no>"
        "<link rel=alternate type=application/json href=/no><link rel=preload href=/no>",
        ["/2", "/0", "/de", "/c"],
    ),
    "not links": (
        "<title><a href=/no></title><script>'<a href=/no>'</script><textarea><a href=/no></textarea><img src=/no>"
        "<template><base href=/no/><a href=/no>n</a></template><form action=/no></form><a name=no>n</a>"
        "<iframe><a href=/no></iframe><a href=mailto:a@b.test>m</a><a href='javascript:go()'>j</a><a href=yes>y</a>",
        ["/d/yes"],
    ),
    "itself": ("<a href=''>a</a><a href=#top>b</a><a href='p.html?utm_source=x'>c</a>", []),
    "odd comments": (
        "<![if x]><![foo[ ]]><!--><a href=/1>1</a><!-- --!><a href=/2>2</a><!-- <a href=/no>",
        ["/1", "/2"],
    ),
    "after the end": ("<html><body></body></html><a href=/late>l</a><a href='/unfinished", ["/late"]),
    "xml declaration": ('<?xml version="1.0" encoding="UTF-8"?><html><body><a href="/n">é</a></body></html>', ["/n"]),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_links_are_what_a_browser_would_navigate_to(parse, body, expected):
    page = parse(body)
    assert (targets(page.links), page.bad_links) == (expected, 0)


def test_the_query_follows_the_charset_even_when_the_link_is_remembered(parse):
    page = parse(b'<a href="/\xba\xe9.asp?n=\xba\xe9">x</a>', ("Content-Type", "text/html; charset=gb2312"))
    assert targets(page.links) == ["/%E6%B4%AA.asp?n=%BA%E9"]
    assert targets(parse('<a href="/洪.asp?n=洪">x</a>').links) == ["/%E6%B4%AA.asp?n=%E6%B4%AA"]


def test_bad_links_are_counted_and_the_rest_kept(parse):
    hrefs = ["/before", "http://b.test]", "http://[server-ip/", "http://www..b.test/", "/" + "x" * 70_000, "/after"]
    page = parse("".join(f'<a href="{href}">x</a>' for href in hrefs))
    assert (targets(page.links), page.bad_links) == (["/before", "/after"], 4)


def test_a_link_is_nofollow_only_if_every_copy_says_so(parse):
    page = parse(
        "<a rel='ugc,NoFollow' href=/no>1</a><a rel=nofollow href=/later>2</a><a href=/first>3</a>"
        "<a href=/later>4</a><a rel=nofollow href=/first>5</a>"
    )
    assert (targets(page.links), targets(page.nofollow)) == (["/first", "/later"], ["/no"])


def test_a_page_can_say_nofollow_for_all(parse):
    body = "<link rel=alternate type=application/rss+xml href=/f><a href=/x>x</a>"
    for page in parse(body + "<meta name=ROBOTS content=none>"), parse(body, ("X-Robots-Tag", "longline: none")):
        assert (page.links, targets(page.nofollow), page.feeds) == ({}, ["/x"], ())
        assert page.noindex.endswith(": none")


def test_anchor_text_is_kept_on_request(parse):
    body = "<a href=/1></a><a href=/1> Green\n<b>tea</b></a><a href=/1>more<a href=/2><img alt=Pot></a><a href=/3>"
    assert parse(body).anchors == {}
    anchors = parse(body + "x" * 999, anchors=True).anchors
    assert anchors == {url_id(f"{ORIGIN}/{n}"): text for n, text in enumerate(["Green tea", "Pot", "x" * 200], 1)}


def test_canonicals_and_feeds(parse):
    page = parse("<link rel=canonical href=p.html><link rel=alternate type='Application/Atom+XML; x' href=feed>")
    assert (page.canonical, page.feeds, page.links) == (f"{ORIGIN}/d/p.html", (f"{ORIGIN}/d/feed",), {})
    assert parse("<base href=/no/>", ("Link", "<caf\xe9>; rel=canonical")).canonical == f"{ORIGIN}/d/caf%E9"
    assert parse("<link rel=canonical href=/1><link rel=canonical href=/2>").canonical is None


ARTICLE = "<p>" + "Tea is brewed from the cured leaves of a shrub. " * 30
REFRESH = '<meta http-equiv="refresh" content="{}; url=/to">'


@pytest.mark.parametrize(
    ("body", "redirects"),
    [
        ("""<meta content="0;URL='../to'" http-equiv="Refresh">""", True),
        (REFRESH.format(0) + ARTICLE, True),
        (REFRESH.format(5) + "<p>We have moved.", True),
        (REFRESH.format(5) + ARTICLE, False),
        (REFRESH.format(600), False),
        (f"{ARTICLE}<noscript>{REFRESH.format(1)}</noscript>", False),
        (f"<head><noscript><img src=x>{REFRESH.format(0)}</noscript></head>{ARTICLE}", False),
    ],
    ids=range(7),
)
def test_a_refresh_is_always_a_link_and_sometimes_a_redirect(parse, body, redirects):
    page = parse(body)
    assert (targets(page.links), page.refresh) == (["/to"], f"{ORIGIN}/to" if redirects else None)
    assert ("Tea is brewed" in page.content.text) == (ARTICLE in body)


def test_the_refresh_header_counts_but_a_reload_does_not(parse):
    assert parse("", ("Refresh", "0; url=/caf\xc3\xa9")).refresh == f"{ORIGIN}/caf%C3%A9"
    assert parse("<meta http-equiv=refresh content='0; url=p.html'>").refresh is None


def test_an_empty_script_in_xhtml_hides_nothing(parse):
    page = parse('<script src="a.js"/><a href="/x">x</a>', ("Content-Type", "application/xhtml+xml"))
    assert targets(page.links) == ["/x"]


def test_links_are_cut_but_later_directives_still_count(parse):
    links = "".join(f"<a href=/{number % 4}>x</a>" for number in range(9))
    assert parse(links, max_links=4).notes == ()
    page = parse(links + "<meta name=robots content=noindex>", max_links=3)
    assert (targets(page.links), page.notes) == (["/0", "/1", "/2"], ("links cut at 3",))
    assert page.noindex == "meta robots: noindex"


def test_a_long_base_cannot_multiply(parse):
    page = parse(f"<base href=/{'x' * 60_000}/>" + "".join(f"<a href={number}>x</a>" for number in range(1000)))
    assert (len(page.links), page.notes) == (67, ("links cut at 4,000,000 characters",))


def test_no_nul_or_lone_surrogate_comes_out(parse):
    page = parse(b'<title>a\0b</title><p>c\0d</p><a href="/after">x&#0;&#xD800;\xed\xa0</a>', anchors=True)
    assert (page.content.title, targets(page.links)) == ("ab", ["/after"])
    assert "cd" in page.content.page_text
    assert next(iter(page.anchors.values())).startswith("x\ufffd\ufffd")
    page = parse(rb'<script type="application/ld+json">{"@type":"Article","headline":"a\u0000\ud800b"}</script>')
    assert "\\x00" not in repr(page)
    assert "\\ud800" not in repr(page)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from([ORIGIN, "https://a.test.:81"]),
    st.lists(st.sampled_from([*"///.?#;:%a~é", ORIGIN, "https://a.test.:81"]), max_size=6).map("".join),
)
def test_shortcuts_and_remembered_links_change_no_result(origin, href):
    for base in f"{origin}/one/?q", f"{origin}/two/":
        try:
            url = resolve_in_full(href, base)
        except BadUrl:
            url = None
        found = LinkResolver(base, "utf-8")
        assert (found.known.get(href) or found.find(href)) == (url and (url_id(url), url))
