import json
from datetime import UTC, datetime

import pytest

from longline.content.feeds.entries import Entry
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.core.http.headers import Headers

SITE = "http://a.test"
DAY = datetime(2024, 2, 21, tzinfo=UTC)
JSON_FEED = "https://jsonfeed.org/version/1.1"


def read(text, *fields):
    listing = read_listing(text.encode(), f"{SITE}/blog/feed.atom", Headers(fields))
    assert listing.kind == "feed"
    return listing


def paths(text):
    return [entry.url.removeprefix(SITE) for entry in read(text).entries]


def rss(inner):
    return f'<rss version="2.0"><channel><link>{SITE}/</link>{inner}</channel></rss>'


@pytest.fixture(params=["", "&"], ids=["sound", "broken"])
def atom(request):
    return lambda inner, base="": f'<feed xmlns="http://www.w3.org/2005/Atom" {base}>{request.param}{inner}</feed>'


@pytest.mark.parametrize(
    "text",
    [
        rss("<item><link>/1</link><pubDate>Wed, 21 Feb 2024 01:00:00 +0100</pubDate></item>"),
        '<!DOCTYPE rss PUBLIC "-//Netscape Communications//DTD RSS 0.91//EN" "rss-0.91.dtd">'
        + rss("<item><title>&eacute;</title><link>/1</link><dc:date>2024-02-21</dc:date></item>"),
        '<rdf:RDF xmlns="http://purl.org/rss/1.0/"><channel><link>/</link></channel><image><link>/i</link></image>'
        f'<item rdf:about="{SITE}/1"><dc:date>2024-02-21</dc:date></item></rdf:RDF>',
        '<feed><entry><link href="/1"/><published>2020</published><updated>2024-02-21</updated></entry></feed>',
        '<a:feed><a:entry><a:link href="/1"/><a:updated>0</a:updated><a:issued>2024-02-21</a:issued></a:entry>',
        json.dumps({"version": JSON_FEED, "items": [{"url": "/1", "date_modified": "2024-02-21T00:00:00Z"}]}),
    ],
    ids=["rss 2.0", "rss 0.91", "rss 1.0", "atom", "atom with a prefix", "json"],
)
def test_each_format(text):
    assert read(text).entries == [Entry(f"{SITE}/1", modified=DAY)]


def test_unescaped_text_costs_no_link():
    items = [
        "<title>Caf&eacute; & bar</title><link>/1</link>",
        f"<link>{SITE}/p?a=1&b=2</link>",
        "<description>1 < 2<br><p><img src=x><link>/no</link></description><link>/3?a&reg=1&sect</link>",
        "<title>never closed<link>/4<![CDATA[?a&amp;b]]></link>",
        "<description><![CDATA[<item><link>/no</link></item>]]></description><link>/5</link>",
    ]
    found = paths(rss("".join(f"<item>{item}</item>" for item in items)))
    assert found == ["/1", "/p?a=1&b=2", "/3?a&reg=1&sect", "/4?a&amp;b", "/5"]


def test_an_ampersand_in_an_attribute():
    assert paths('<feed><entry><link href="/p?a=1&copy=2&amp;c"></entry></feed>') == ["/p?a=1&copy=2&c"]


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (f"<guid>{SITE}/guid</guid><link>/1</link>", ["/1"]),
        (f"<link/><guid>{SITE}/guid</guid>", ["/guid"]),
        (f"<link>javascript:x</link><guid>{SITE}/guid</guid>", ["/guid"]),
        ('<guid>1234</guid><enclosure url="/a.mp3"/>', []),
        (f"<link>http://b.test/r</link><feedburner:origLink>{SITE}/1</feedburner:origLink>", ["/1"]),
        ('<itunes:link>/no</itunes:link><atom:link rel="self" href="/no"/><atom:link href="/1"/>', ["/1"]),
    ],
)
def test_the_link_of_an_item(item, expected):
    assert paths(rss(f"<item>{item}</item>")) == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('<link rel="replies" href="post#c"/><link href="post"/>', "/blog/2024/05/post"),
        ('<link type="application/pdf" href="a.pdf"/><link rel="alternate" href="a"/>', "/blog/2024/05/a"),
        ('<link type="application/pdf" href="a.pdf"/>', "/blog/2024/05/a.pdf"),
        ('<link xml:base="../06/" href="a"/><link href="b"/>', "/blog/2024/06/a"),
        (f'<source><link href="no"/></source><link rel="enclosure" href="no"/><id>{SITE}/id</id>', "/id"),
    ],
)
def test_the_link_of_an_entry(atom, entry, expected):
    assert paths(atom(f'<entry xml:base="2024/05/">{entry}</entry>')) == [expected]


def test_bases_nest_and_end_with_their_element(atom):
    entries = '<entry xml:base="b/"><link href="1"/></entry><entry><link href="2"/></entry>'
    assert paths(atom(entries, 'xml:base="/a/"')) == ["/a/b/1", "/a/2"]


def test_hubs_and_self_come_from_the_feed_itself(atom):
    links = '<link rel="hub" href="/h1"/><link rel="HUB" href="/h2"/><link rel="hub" href="/h1"/>'
    listing = read(atom(f'<entry><link rel="self" href="/no"/></entry>{links}<link rel="self" href="me"/>'))
    assert (listing.hubs, listing.self_url) == ((f"{SITE}/h1", f"{SITE}/h2"), f"{SITE}/blog/me")


def test_link_headers_win():
    text = rss('<atom:link rel="hub" href="/body"/><atom:link rel="self" href="/me"/>')
    listing = read(text, ("Link", '</h1>; rel="hub", </topic>; rel=self'), ("Link", "</h2>; rel=hub"))
    assert (listing.hubs, listing.self_url) == ((f"{SITE}/h1", f"{SITE}/h2"), f"{SITE}/topic")
    listing = read(text, ("Link", "</next>; rel=next"))
    assert (listing.hubs, listing.self_url) == ((f"{SITE}/body",), f"{SITE}/me")


@pytest.mark.parametrize(
    ("inner", "ttl"),
    [
        ("", None),
        ("<ttl> 90 </ttl>", 5400),
        *[(f"<ttl>{odd}</ttl>", None) for odd in ("0", "-5", "nan", "9" * 400)],
        ("<sy:updatePeriod>\nhourly </sy:updatePeriod>", 3600),
        ("<sy:updatePeriod>hourly</sy:updatePeriod><sy:updateFrequency>0</sy:updateFrequency>", 3600),
        ("<sy:updateFrequency>2</sy:updateFrequency>", 43_200),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ttl(inner, ttl):
    item = "<item><link>/1</link><ttl>1</ttl></item>"
    assert read(rss(inner + item)).ttl == read(rss(item + inner)).ttl == ttl


def test_json_feed_with_odd_members():
    items = [{"id": f"{SITE}/1"}, {"id": 2, "url": 2}, None, {"url": "mailto:x"}, {"id": "3", "external_url": "/3"}]
    hubs = [{"type": "rssCloud", "url": "/cloud"}, {"type": "WebSub", "url": "/hub"}, 5]
    listing = read(json.dumps({"items": items, "hubs": hubs, "feed_url": "/me", "version": JSON_FEED}))
    assert listing.entries == [Entry(f"{SITE}/1"), Entry(f"{SITE}/3")]
    assert (listing.hubs, listing.self_url) == ((f"{SITE}/hub",), f"{SITE}/me")
    assert listing.notes == ("1 bad URL left out",)


@pytest.mark.parametrize("rest", ['{"url": "/2', "[" * 100_000, "9" * 10_000], ids=len)
def test_broken_json_keeps_the_items_before_the_fault(rest):
    listing = read(f'{{"version": "{JSON_FEED}", "items": [{{"url": "/1"}}, {rest}')
    assert (listing.entries, listing.notes) == ([Entry(f"{SITE}/1")], ("broken JSON: read as far as the fault",))


def test_a_large_feed_is_cut_and_keeps_its_pace():
    listing = read(rss("<ttl>1</ttl>" + "".join(f"<item><link>/{number}</link></item>" for number in range(50_001))))
    assert (len(listing.entries), listing.ttl, listing.notes) == (50_000, 60, ("cut at 50,000 URLs",))


def test_items_without_links_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("longline.content.feeds.xml_items._MAX_WORK", 1000)
    listing = read(rss("<item><link>/1</link></item>" + "<item/>" * 100))
    assert (len(listing.entries), listing.notes) == (1, ("cut at the limit on tags and attributes",))
