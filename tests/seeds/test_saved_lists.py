"""Seed files as other programs write them."""

import gzip
import io
import json

import pytest

from longline.content.seeds.seed_file import read_seeds
from longline.core.errors import UsageError
from longline.query.export.columns import Column
from longline.query.export.jsonl import write_jsonl
from longline.query.export.spreadsheet import write_csv

A, B, C = "https://a.test/", "https://b.test/news/story", "https://c.test/find?q=1&copy=2"
ESCAPED = C.replace("&", "&amp;")


@pytest.fixture
def read(tmp_path):
    def read(content, name="seeds"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [line.url or line.error for line in read_seeds(tmp_path / name)]

    return read


TITLES = ["Amazon.com", "Tea, coffee; milk | The Shop - Home", 'Issue #12: "Node.js" (draft)']


@pytest.mark.parametrize(
    "form",
    [
        "{url} | {title}",
        "{url} - {title}",
        "{url} — {title}",
        "{url} ({title})",
        "{url} {title}",
        "{url}\t{title}",
        "{title} | {url}",
        "{title} - {url}",
        "{title}: {url}",
        "{title} ({url})",
        "{title} <{url}>",
        "- [{title}]({url})",
        '1. [{title}]({url} "more") and a remark',
        "[[{url}][{title}]]",
        "{title}\n{url}\n",
        '<a href="{url}">{title}</a><br>',
    ],
)
@pytest.mark.parametrize("turn", range(3))
def test_a_title_is_neither_part_of_its_url_nor_a_seed(read, form, turn):
    titles = TITLES[turn:] + TITLES[:turn]
    lines = [form.format(url=url, title=title) for url, title in zip((A, B, C), titles, strict=True)]
    assert read("\n".join(lines)) == [A, B, C]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{A} | A site", [A]),
        (f"{B} | One, two\n{C} | Three, four\n\n{A} | \n", [B, C, A]),
        (f"{A}\n{C}\n{B} | A story\n", [A, C, B]),
        (f"{B},2.html | A story\n{A} | a.test\n", [B + ",2.html", A]),
        (f"# Reading\n\n[![badge]({C})]({A})\n* [Tea]({B}_(drink))\n", [A, B + "_(drink)"]),
        (f"{A}annual report.pdf\n{A}my docs/a b.html\n", [A + "annual%20report.pdf", A + "my%20docs/a%20b.html"]),
        (f"{A}wiki/New York\n{B}\n", [A + "wiki/New%20York", B]),
    ],
)
def test_lines_of_mixed_forms(read, content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    "header", ["Title,Image URL,Permalink", "Name,Thumbnail,Product URL", "Titel,Bild,Seite", "a,featuredImage,where"]
)
def test_a_column_of_pictures_is_passed_over(read, header):
    assert read(f"{header}\nOne,https://cdn.test/1.jpg?w=2,{A}\nTwo,https://cdn.test/2.png,{B}\n") == [A, B]


def test_a_picture_is_told_by_its_heading_too(read):
    assert read(f"Title,Logo URL,Article URL\nOne,https://cdn.test/1,{A}\n") == [A]


def test_columns_with_an_equal_claim_are_both_named(read):
    doubt, *urls = read(f"Old URL,New URL\n{A},{C}\n{B},{C}\n")
    assert urls == [A, B]
    assert "from 'Old URL' and not from 'New URL'" in doubt


SAVED = {
    "bookmarks": f"""<!DOCTYPE NETSCAPE-Bookmark-file-1>
<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=UTF-8"><TITLE>Bookmarks</TITLE><H1>Bookmarks</H1>
<DL><p><DT><H3>Shop.com</H3><DL><p>
<DT><A HREF="{A}" ICON_URI="https://x.test/i.ico" ICON="data:image/png;base64,{"A" * 200_000}">Amazon.com</A>
<DT><A HREF="{B}">B</A></DL><p><DT><A HREF="{C}">C</A></DL>""",
    "page": f'<html><base href="{A}"><a href="/">a</a><a href="#top">up</a><a href="{B}">b</a><a href="{ESCAPED}">c',
    "xbel": f'<xbel><title/><bookmark href="{A}"/><bookmark href="{B}"/><bookmark href="{ESCAPED}"/>',
    "opml": f"""<?xml version="1.0"?><opml version="2.0"><head><title>x.test</title></head><body><outline text="News">
<outline type="rss" xmlUrl="{A}" htmlUrl="{B}"/></outline><outline type="link" url="{ESCAPED}"/></body></opml>""",
    "sitemap": '<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
    + "".join(f"<url><loc>{url}</loc></url>{' ' * 60_000}" for url in (A, B, ESCAPED))
    + "</urlset>",
    "index": f"<sitemapindex>{''.join(f'<sitemap><loc>{u}</loc></sitemap>' for u in (A, B, ESCAPED))}</sitemapindex>",
    "rss": f"<rss><channel>{''.join(f'<item><link>{url}</link></item>' for url in (A, B, ESCAPED))}</channel></rss>",
    "atom": f'<feed><link rel="self" href="{A}feed"/>'
    + "".join(f'<entry><link href="{url}"/></entry>' for url in ("/", B, ESCAPED))
    + "</feed>",
    "json feed": json.dumps({"version": "https://jsonfeed.org/version/1", "items": [{"url": u} for u in (A, B, C)]}),
    "json list": json.dumps([A, B, C], indent=1),
    "json tree": json.dumps({"roots": {"bar": {"children": [{"name": "x.test", "url": u} for u in (A, B, C)]}}}),
    "json tabs": json.dumps([{"tabs": [{"favIconUrl": A + "i", "url": u} for u in (A, B, C)]}], indent=2),
}


@pytest.mark.parametrize("kind", SAVED)
@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.encode()), lambda text: f"\r\n{text}".encode("utf-16")]
)
def test_saved_files_give_their_urls(read, kind, save):
    assert read(save(SAVED[kind])) == [A, B, C]


@pytest.mark.parametrize("write", ["csv", "jsonl"])
def test_an_export_gives_its_pages_whatever_their_text(read, write):
    text = '| name | url |\n| x | https://x.test/ |\nsay "hello", https://y.test/\n' * 900
    rows = [
        {"id": "k", "url": url, "canonical_url": A, "text": text, "html": text, "markdown": text} for url in (A, B, C)
    ]
    output = io.BytesIO()
    if write == "csv":
        write_csv(rows, [Column(name) for name in (*rows[0], "markdown")], output, lambda _: None)
    else:
        write_jsonl([row | {"fields": {"url": "https://z.test/"}} for row in rows], output)
    assert read(output.getvalue()) == [A, B, C]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'<a href="{A}">a</a><a href="/about">b</a>', "relative URL"),
        (f'<a href="{A}">a</a><a href="javascript:go()">b</a>', "javascript: is not http"),
        (f"<urlset><url><loc>{A}</loc></url><url><loc>/b</loc></url></urlset>", "relative URL"),
        (f"<urlset><url><loc>{A}</loc></url><url><loc>{B}", "broken XML"),
        (f'{{"url": "{A}"}}\n{{"url": "{B}', "not valid JSON"),
        (f'{{"url": "{A}"}}\n{{"title": "x.test"}}', "without a URL"),
    ],
)
def test_what_is_left_out_is_reported(read, content, cause):
    url, complaint = read(content)
    assert url == A
    assert cause in complaint


def test_a_file_without_urls_says_what_it_is(read):
    assert "markup without links" in read("<html><p>see a.test</p>")[0]
    assert read("<urlset></urlset>") == ["it lists no URL"]
    with pytest.raises(UsageError, match="more than 50 MiB"):
        read(gzip.compress(b"<html>\n" + (b" " * 2**20 + b"\n") * 51, 1))
