import gzip
import random
import tracemalloc
from datetime import UTC, datetime

import pytest

from longline.content.feeds.entries import Entry, NotAListing
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.core.http.headers import Headers

SITE = "http://a.test"
NOW = datetime(2025, 1, 1, tzinfo=UTC)
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"


def read(body, content_type="application/octet-stream"):
    body = body.encode() if isinstance(body, str) else body
    return read_listing(body, f"{SITE}/s.xml", Headers([("Content-Type", content_type)]), now=NOW)


def paths(body, *more):
    return [entry.url.removeprefix(SITE) for entry in read(body, *more).entries]


def urls(*targets):
    return "".join(f"<url><loc>{SITE}{target}</loc></url>\n" for target in targets)


def urlset(inner):
    return f'<urlset xmlns="{NAMESPACE}">{inner}</urlset>'


def packed(text, layers=1):
    body = text.encode()
    for _ in range(layers):
        body = gzip.compress(body, 1)
    return body


@pytest.mark.parametrize("layers", range(5))
@pytest.mark.parametrize("text", [urlset(urls("/1", "/2")), f"{SITE}/1\n{SITE}/2"])
def test_gzip_layers_are_undone(text, layers):
    listing = read(packed(text, layers))
    assert (listing.kind, listing.entries, listing.notes) == ("sitemap", [Entry(f"{SITE}/1"), Entry(f"{SITE}/2")], ())


def test_gzip_members_are_joined_and_padding_is_ignored():
    assert paths(b"".join(map(packed, urlset(urls("/1", "/2")))) + b"\0\0\n") == ["/1", "/2"]


@pytest.mark.parametrize("tail", [b"\0\0", b"\n", b"<!-- cached -->"])
def test_bytes_after_the_gzip_data_are_no_fault(tail):
    found = read(packed(f"{SITE}/1\n{SITE}/2") + tail)
    assert (len(found.entries), found.notes) == (2, ())


def test_endless_empty_gzip_members_are_cut(monkeypatch):
    monkeypatch.setattr("longline.content.feeds.body_text._MAX_READS", 100)
    found = read(packed(f"{SITE}/1\n") + packed("") * 1000 + packed(f"{SITE}/2\n"))
    assert (found.entries, found.notes) == ([Entry(f"{SITE}/1")], ("cut at the limit on gzip members",))


@pytest.mark.parametrize(
    ("actual", "declared", "notes"),
    [
        ("cp1252", "latin1", ()),
        ("utf-16", "utf-16", ()),
        ("cp1252", "utf-8", ("read as windows-1252, which is not the declared encoding",)),
        ("utf-8", "latin1", ("read as utf-8, which is not the declared encoding",)),
    ],
)
def test_a_wrong_encoding_is_noted(actual, declared, notes):
    assert read(urlset(urls("/café")).encode(actual), f"text/xml; charset={declared}").notes == notes


def test_a_wrong_checksum_loses_nothing():
    listing = read(packed(urlset(urls("/1", "/2")))[:-8] + bytes(8))
    assert len(listing.entries) == 2
    assert listing.notes == ("the gzip data is damaged: read as far as the damage",)


@pytest.mark.parametrize("as_xml", [True, False])
def test_cut_gzip_yields_only_whole_urls(as_xml):
    targets = [f"/{number * 7919}/end" for number in range(20_000)]
    body = packed(urlset(urls(*targets)) if as_xml else "\n".join(SITE + target for target in targets))
    found = paths(body[: len(body) // 2])
    assert len(found) > 8000
    assert found == targets[: len(found)]


@pytest.mark.parametrize("tail", ["", "&"], ids=["sound", "broken"])
@pytest.mark.parametrize(
    ("prefix", "declaration"),
    [
        ("", f'xmlns="{NAMESPACE.replace("http", "https")}"'),
        ("", f'xmlns="{NAMESPACE}/"'),
        ("", 'xmlns="http://www.google.com/schemas/sitemap/0.84"'),
        ("", ""),
        ("s:", f'xmlns:s="{NAMESPACE}"'),
        ("s:", ""),
    ],
)
def test_only_the_loc_directly_under_url_counts(prefix, declaration, tail):
    images = (
        f"<image:image><image:loc>{SITE}/1.jpg</image:loc></image:image>"
        f"<image><loc>{SITE}/2.jpg</loc></image><image:loc>{SITE}/3.jpg</image:loc>"
    )
    record = f"<{prefix}url>{images}<{prefix}loc>{SITE}/1</{prefix}loc>{images}</{prefix}url>"
    assert paths(f"<{prefix}urlset {declaration}>{record}{tail}</{prefix}urlset>") == ["/1"]


def test_an_index_names_nested_sitemaps_once_each():
    inner = "<sitemap><loc>/a.xml</loc></sitemap><sitemap><loc>/a.xml</loc><lastmod>2024-02-21</lastmod></sitemap>"
    assert read(f"<sitemapindex>{inner}<sitemap>\n{SITE}/b.xml\n</sitemap></sitemapindex>").entries == [
        Entry(f"{SITE}/a.xml", True, datetime(2024, 2, 21, tzinfo=UTC)),
        Entry(f"{SITE}/b.xml", True),
    ]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("", None),
        ("-001-11-30T00:00:00+00:00", None),
        ("0001-01-01T00:00:00+01:00", None),
        ("0000-00-00 00:00:00", None),
        ("1970-01-01T00:00:00Z", None),
        ("9999-12-31T23:59:59-01:00", None),
        ("2025-01-03", None),
        ("2024-02-30", None),
        ("yesterday", None),
        ("01/02/2024", None),
        ("2025-01-01T14:00:00", "2025-01-01T14:00:00"),
        ("2024-02-21T13:31:28", "2024-02-21T13:31:28"),
        ("2024-02-21", "2024-02-21T00:00:00"),
        ("2024-02", "2024-02-01T00:00:00"),
        ("2024", "2024-01-01T00:00:00"),
        ("2024/2/1", "2024-02-01T00:00:00"),
        ("\n 2024-02-21T13:31+02:00 ", "2024-02-21T11:31:00"),
        ("2024-02-21 13:31:28 +0200", "2024-02-21T11:31:28"),
        ("2024-02-21 13:31:28 UTC", "2024-02-21T13:31:28"),
        ("2024-02-21t13:31:28z", "2024-02-21T13:31:28"),
        ("Wed, 21 Feb 2024 13:31:28 EST", "2024-02-21T18:31:28"),
        ("21 Feb 24 13:31:28 +01:00", "2024-02-21T12:31:28"),
    ],
)
def test_a_date_never_costs_its_url(written, expected):
    [entry] = read(urlset(f"<url><loc>/1</loc><lastmod>{written}</lastmod></url>")).entries
    assert (entry.modified and entry.modified.isoformat()) == (expected and f"{expected}+00:00")


@pytest.mark.parametrize(("word", "period"), [("hourly", 3600), ("\n Daily ", 86_400), ("often", None)])
def test_changefreq(word, period):
    assert read(urlset(f"<url><loc>/1</loc><changefreq>{word}</changefreq></url>")).entries[0].period == period


def test_bad_urls_are_counted():
    bad = ["", "mailto:a@a.test", "http://[", "not set", "/" + "x" * 20_000, f"{SITE}/1 {SITE}/2"]
    good = ["/1#top", "a.test/2", "//a.test/3", f"<![CDATA[ {SITE}/a b ]]>"]
    body = urlset("".join(f"<url><loc>{location}</loc></url>" for location in bad + good))
    assert paths(body) == ["/1", "/2", "/3", "/a%20b"]
    assert read(body).notes == ("6 bad URLs left out",)


def test_a_list_takes_any_line_ending():
    body = f"\ufeff# pages\r\n{SITE}/1\r\n\r\n  {SITE}/2?a&amp;b \r{SITE}/3\t2024-02-21\nthe end"
    assert paths(body) == ["/1", "/2?a&amp;b", "/3"]
    assert read(body).notes == ("1 bad URL left out",)


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        (urls("/?a=1&b=2&copy=3&amp;d=4&#38;e"), ["/?a=1&b=2&copy=3&d=4&e"]),
        (urls("/caf&eacute;"), ["/caf%C3%A9"]),
        (urls("/a<b"), ["/a%3Cb"]),
        (urls("/&#0;", "/&#xD800;"), []),
        ("\x0b\x01", []),
        ("</p></url>", []),
        (f"<url><loc>{SITE}/1</loc>", ["/1"]),
        (f"<url><loc>{SITE}/1<lastmod>2024</lastmod></url>", ["/1"]),
        (f"<URL><LOC>{SITE}/1</loc></url>", ["/1"]),
        (f"&<!-- {urls('/hidden')} -- -->", []),
        ("<!-- never closed", []),
        ("<![CDATA[ never closed", []),
        ("<p>" * 1000, []),
        (f"<url><br><loc>{SITE}/1</loc></url>", ["/1"]),
        ('</urlset><?xml version="1.0"?><urlset>', []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_broken_xml_loses_no_neighbour(inner, expected):
    body = urlset(urls("/before") + inner + urls("/after"))
    assert paths(body) == ["/before", *expected, "/after"]
    assert read(body).notes[0].startswith("broken XML repaired: ")


@pytest.mark.parametrize(
    "junk", ["\n\n", "\ufeff\ufeff", " " * 200_000, "<br />\n<b>Warning</b>: x<br />", "Notice: x\n"], ids=len
)
def test_junk_around_the_document(junk):
    assert paths(f'{junk}<?xml version="1.0"?>{urlset(urls("/1"))}{junk}') == ["/1"]


def test_a_document_cut_anywhere_yields_its_whole_urls():
    targets = ["/one", "/two", "/three"]
    body = urlset(urls(*targets))
    for length in range(len("<urlset "), len(body)):
        assert paths(body[:length]) == targets[: body[:length].count("</loc>")]


def test_a_long_broken_document_is_read_whole():
    targets = [f"/{number}?{'x' * 200}&b" for number in range(20_000)]
    assert paths(urlset(urls(*targets))) == targets


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        *[("utf-8", wide) for wide in ("utf-16", "utf-16le", "utf-16be", "utf-32", "utf-8-sig", "cp1252")],
        *[(wrong, "utf-8") for wrong in ("utf-16", "iso-8859-1", "nonsense")],
        ("iso-8859-1", "latin-1"),
    ],
)
@pytest.mark.parametrize("padding", [0, 70_000])
def test_the_bytes_decide_the_encoding(declared, actual, padding):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + urlset(" " * padding + urls("/café"))
    assert paths(text.encode(actual)) == ["/caf%C3%A9"]


@pytest.mark.parametrize("charset", ["shift_jis", "gbk", "utf-8"])
def test_characters_survive_the_edges_of_blocks(charset):
    text = urlset(urls(*(f"/{'日本' * 40}{number}" for number in range(3000))))
    assert paths(text.encode(charset), f"text/xml; charset={charset}") == paths(text)
    assert len(paths(text)) == 3000


def test_declared_entities_are_never_read_or_expanded(tmp_path):
    (local := tmp_path / "local.txt").write_text("private")
    nested = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    dtd = f'<!DOCTYPE urlset SYSTEM "{local.as_uri()}" [<!ENTITY file SYSTEM "{local.as_uri()}">'
    listing = read(f'{dtd}<!ENTITY e0 "<html>">{nested}]>' + urlset(urls("/&file;", "/&e10;", "/1")))
    assert listing.entries == [Entry(f"{SITE}/1")]
    assert {"the DTD's entities are not expanded", "2 bad URLs left out"} < set(listing.notes)


@pytest.mark.parametrize(("count", "notes"), [(50_000, ()), (50_001, ("cut at 50,000 URLs",))])
def test_the_limit_on_urls(count, notes):
    targets = [f"/{number}" for number in range(count)]
    for body in (urlset(urls(*targets)), "\n".join(SITE + target for target in targets)):
        listing = read(body)
        assert (len(listing.entries), listing.notes) == (50_000, notes)


@pytest.mark.parametrize("start", [f"<urlset>{urls('/1')}", f"<urlset>&{urls('/1')}<url><loc>", f"{SITE}/1\n"])
def test_the_limit_on_size_holds_without_unpacking_it_all(start):
    body = packed(start + " " * 70_000) + packed("x" * 2**20) * 60 + packed(urls("/late"))
    tracemalloc.start()
    try:
        listing = read(body)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert listing.entries == [Entry(f"{SITE}/1")]
    assert listing.notes[0] == "cut at 50 MiB"
    assert peak < 16 * 2**20


def test_the_limit_on_markup(monkeypatch):
    monkeypatch.setattr("longline.content.feeds.xml_items._MAX_WORK", 100)
    listing = read(urlset(urls("/1") + "<a/>" * 100 + urls("/2")))
    assert (len(listing.entries), listing.notes) == (1, ("cut at the limit on tags and attributes",))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b" \n", "an empty body"),
        (b"<!DOCTYPE html><p><urlset><url><loc>/1</loc></url></urlset>", "an HTML page"),
        (b"<html>\nhttp://a.test/1\nhttp://a.test/2", "an HTML page"),
        (b"User-agent: *\nSitemap: http://a.test/s.xml", "a robots.txt file"),
        (b"<Error><feed>x</feed></Error>", "markup that is neither"),
        (b'<rdf:RDF xmlns:foaf="http://xmlns.com/foaf/0.1/"></rdf:RDF>', "markup that is neither"),
        (b'{"items": [{"url": "/1"}]}', "JSON that is not"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither XML"),
        (b"\x1f\x8b\x08\xff\xff", "the gzip data is damaged"),
        (packed(urlset(""), 5), "more than 4 layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_things_are_refused_by_name(body, reason):
    with pytest.raises(NotAListing, match=reason):
        read(body)


def test_damage_raises_nothing_but_not_a_listing():
    chance = random.Random(1)
    date = "Wed, 21 Feb 2024 13:31:28 +0100"
    samples = [
        urlset(urls("/é?a&amp;b") + "<url><loc>x</loc><lastmod>2024-02-21T13:31:28+01:00</lastmod></url>").encode(),
        f'<rss><ttl>5</ttl><item xml:base="a/"><link href="b"/><pubDate>{date}</pubDate></item></rss>'.encode(),
        b'{"feed_url": "/f", "hubs": [{"url": "/h"}], "items": [{"url": "/\\ud800"}, {"url": "/2"}]}',
        packed(f"{SITE}/1\n{SITE}/2"),
    ]
    found = []
    for _ in range(3000):
        body = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(body))
            body[at : at + chance.randint(0, 3)] = chance.choice([chance.randbytes(1), b"<", b">", b"&", b'"', b""])
        try:
            found += read(bytes(body)).entries
        except NotAListing:
            continue
    assert len(found) > 1500
    assert all(entry.url.isascii() and entry.url.startswith("http") for entry in found)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_that_broke_off_loses_its_last_line(encoding):
    body = f"{SITE}/whole\n{SITE}/ha".encode(encoding)
    listing = read_listing(body, f"{SITE}/s.txt", Headers([]), cut=True)
    assert [entry.url for entry in listing.entries] == [f"{SITE}/whole"]
