"""Links and charsets as real pages have them, from the server's bytes to the next request and the stored text."""

import base64
import random

import pytest
from pipeline.rig import fetched, markup, page, paths, verdict

from longline.testweb import Reply

LINKS = {
    "spaces": ('<a href=" {origin}/one">1</a><a href="\n\t /two.html\n  ">2</a>', ["/one", "/two.html"]),
    "late base": (
        f'<head><!-- <base href="/old/"> --><!--{"x" * 6000}--><base target="_top" href="/app/"><a href="x.html">',
        ["/app/x.html"],
    ),
    "bad links": (
        '<a href="/before">.</a><a href="http://b.test]">.</a><a href="http://[server-ip/">.</a>'
        '<a href="http://www..b.test/">.</a><a href="/after">.</a>',
        ["/before", "/after"],
    ),
    "queries": (
        '<a href="/index.php?/topic/7-x/&do=find">.</a><a href="/svc?wsdl">.</a><a href="/%7Ea%2f?x=[1]|y">.</a>',
        ["/index.php?/topic/7-x/&do=find", "/svc?wsdl", "/%7Ea%2f?x=[1]|y"],
    ),
    "one page, many spellings": (
        '<a href="/a?x=1&y=2#top">.</a><a href="/b/../a?y=2&x=1">.</a><a href="/a?x=1&y=2&utm_source=z">.</a>',
        ["/a?x=1&y=2"],
    ),
    "deep": ("<div>" * 300 + '<a href="/deep">d</a>' + "</div>" * 300 + '<a href="/tail">t</a>', ["/deep", "/tail"]),
    "not anchors": ('<iframe src="/frame"></iframe><map><area href="/area"></map>', ["/frame", "/area"]),
    "no pages": ('<a href="mailto:a@b.test">.</a><a href="javascript:x()">.</a><a href="/logo.png">.</a>', []),
    "nul": ('<title>a\0b</title><p>c\0d</p><a href="/after">x</a>', ["/after"]),
    "xml declaration": ('<?xml version="1.0" encoding="UTF-8"?><html><body><a href="/n">é</a></body></html>', ["/n"]),
}


@pytest.mark.parametrize("case", LINKS)
def test_links_are_requested_as_a_browser_would(crawl, crawler, site, case):
    body, expected = LINKS[case]
    site.route("/d/p.html", markup(body.replace("{origin}", site.url(""))))
    site.fallback(lambda _: page())
    crawl(site.url("/d/p.html"))
    assert sorted(fetched(site)[1:]) == sorted(expected)
    document = crawler.document(site.url("/d/p.html"))
    assert "\0" not in f"{document.title}{document.text}"


def test_a_path_goes_in_utf_8_and_a_query_in_the_pages_encoding(crawl, site):
    site.route("/", markup(b'<a href="/\xba\xe9.asp?n=\xba\xe9">.</a>', "text/html; charset=gb2312"))
    crawl(site.url())
    assert fetched(site) == ["/", "/%E6%B4%AA.asp?n=%BA%E9"]


def test_a_link_too_long_is_refused_alone(crawl, crawler, site):
    long = "/s?d=" + base64.urlsafe_b64encode(random.Random(1).randbytes(3000)).decode()
    site.route("/", page("/ok1", long, "/ok2"))
    crawl(site.url())
    assert fetched(site) == ["/", "/ok1", "/ok2"]
    assert verdict(crawler, site.url(long)) == ("skipped", "too_long")


def test_a_refresh_is_a_redirect_unless_it_is_for_readers_without_scripts(crawl, crawler, site):
    site.route("/a", markup("""<meta content="0;URL='b.html'" http-equiv="Refresh">"""))
    site.route("/c", page(head='<noscript><meta http-equiv="refresh" content="1; url=/nojs.html"></noscript>'))
    site.route("/b.html", page())
    batch = crawl(site.url("/a"), site.url("/c"))
    assert paths(batch, site) == ["/b.html", "/c"]
    assert verdict(crawler, site.url("/a")) == ("redirected", "refresh")


def test_nofollow_and_noindex_are_honoured(crawl, crawler, site):
    links = '<a rel="ugc nofollow" href="/ad">.</a><a rel="nofollow" href="/later">.</a>'
    site.route("/", markup(links + '<a href="/hidden">.</a><a href="/closed">.</a><a href="/header">.</a>'))
    site.route("/hidden", page("/later", head='<meta name="robots" content="noindex">'))
    site.route("/closed", page("/never", head='<meta name="ROBOTS" content="NOFOLLOW">'))
    site.route("/header", markup('<a href="/never">.</a>', headers=[("X-Robots-Tag", "none")]))
    site.route("/later", page())
    assert paths(crawl(site.url()), site) == ["/", "/closed", "/later"]
    assert {"/ad", "/never"}.isdisjoint(site.targets())
    assert verdict(crawler, site.url("/ad")) == verdict(crawler, site.url("/never")) == ("skipped", "nofollow")
    assert verdict(crawler, site.url("/header")) == ("skipped", "noindex")


def test_block_lists_hold_for_hosts_patterns_and_redirects(crawl, own_crawler, new_site, tmp_path):
    site, shop = new_site(), new_site("shop")
    site.route("/", page("/cart/1", "/go", shop.url(), "/fine"))
    site.route("/go", Reply.redirect("/cart/2"))
    (tmp_path / "blocked.txt").write_text(f"# ours\n{new_site.domain}\n*/cart/*\n")
    crawler = own_crawler(block_lists=[tmp_path / "blocked.txt"])
    crawl(site.url(), shop.url("/seed"), using=crawler)
    assert (fetched(site), shop.targets()) == (["/", "/go", "/fine"], [])
    assert verdict(crawler, site.url("/cart/2")) == verdict(crawler, shop.url()) == ("skipped", "blocked")


THAI = "ประเทศไทยมีประชากรมากและมีอาหารที่อร่อยหลายอย่าง คนไทยชอบกินข้าวกับแกงทุกวัน"
KOREAN = "대한민국의 수도는 서울이며 많은 사람들이 그곳에서 살고 있습니다. 오늘은 날씨가 좋습니다."
JAPANESE = "日本の首都は東京です。多くの人々がそこで暮らしており、毎日電車で通勤しています。"
CHINESE = "北京是中国的首都，有很多人在那里生活和工作。今天的天气很好，我们一起去公园散步。"
RUSSIAN = "Москва является столицей России, и в ней живёт очень много людей из разных городов."
TEXTS = {
    "mark beats header": (b"\xef\xbb\xbf" + "<p>Москва</p>".encode(), "; charset=windows-1251", "Москва"),
    "late meta": (
        b'<script charset="utf-8" src="t.js"></script><style>' + b" " * 5000 + b'</style><meta charset="windows-1251">'
        b"<p>\xcf\xf0\xe8\xe2\xe5\xf2</p>",
        "",
        "Привет",
    ),
    "superset": (b"<p>\xe9\x46</p>", "; charset=gb2312", "镕"),
    "x-sjis": (b'<meta charset="x-sjis"><p>\x87\x40</p>', "", "①"),
    "windows-874": (b"<p>\xe4\xb7\xc2</p>", "; charset=windows-874", "ไทย"),
    "unknown label": ('<meta charset="utf-8"><p>Tiếng Việt</p>'.encode(), "; charset=ISO-88509-1", "Tiếng Việt"),
    **{
        f"undeclared {codec}": (f"<p>{text}</p>".encode(codec), "", text)
        for text, codec in (
            (THAI, "cp874"),
            (KOREAN, "euc-kr"),
            (JAPANESE, "sjis"),
            (CHINESE, "gbk"),
            (RUSSIAN, "koi8-r"),
        )
    },
}


@pytest.mark.parametrize("case", TEXTS)
def test_text_comes_out_whole(crawl, crawler, site, case):
    body, parameter, text = TEXTS[case]
    site.route("/", markup(body, "text/html" + parameter))
    crawl(site.url())
    document = crawler.document(site.url())
    assert document.text == text
    assert text in document.html
    assert "\ufeff" not in document.html
    assert document.body.startswith(body)


@pytest.mark.parametrize("obstacle", ["robots", "exclude", "404"])
def test_a_spelling_with_tracking_does_not_decide_for_the_plain_one(crawl, site, obstacle):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /*?utm_" if obstacle == "robots" else ""))
    site.route("/", page("/a?utm_source=x", "/b?utm_source=x", "/b", "/one"))
    site.route("/one", page("/two"))
    site.route("/two", page("/a"))
    site.route("/a", page())
    site.route("/b", page())
    batch = crawl(site.url(), exclude="utm_" if obstacle == "exclude" else None)
    assert paths(batch, site) == ["/", "/a", "/b", "/one", "/two"]
