import pytest

from longline.content.html.page import ParseOptions, parse_page
from longline.content.html.tree import build_tree
from longline.content.markup_limits import MAX_CHARACTERS
from longline.core.http.headers import Headers

FIRST = "<a href=/first>first</a>"


def parse(text):
    return parse_page(text.encode(), "http://a.test/", Headers(), ParseOptions())


def test_text_and_links_survive_deep_nesting():
    page = parse("<div>" * 300 + '<p>deepword</p><a href="/deep">d</a>' + "</div>" * 300 + '<a href="/tail">t</a>')
    assert list(page.links.values()) == ["http://a.test/deep", "http://a.test/tail"]
    assert "deepword" in page.content.page_text
    assert page.notes == ()


@pytest.mark.parametrize("body", [b"", b" ", b"<", b"\xff\xfe", bytes(range(256))])
def test_any_bytes_are_a_page(body):
    page = parse_page(body, "http://a.test/", Headers(), ParseOptions())
    assert (page.links, page.noindex, page.refresh, page.canonical) == ({}, None, None, None)


def test_endless_nesting_gets_a_stated_cut():
    page = parse(FIRST + "<div>" * 100_000)
    assert list(page.links.values()) == ["http://a.test/first"]
    assert page.notes == ("page cut at 50,000 tags: it nests deeper than 512 levels",)


def test_a_large_page_is_whole_up_to_the_limit():
    notes = []
    assert build_tree("<br>" * 60_000, notes).xpath("count(//br)") == 60_000
    assert notes == []
    assert build_tree("<br>" * 200_001, notes).xpath("count(//br)") == 200_000
    assert notes == ["page cut at 200,000 tags"]


def test_formatting_that_reopens_in_every_paragraph_is_cut():
    notes = []
    document = build_tree("<p>" + "".join(f"<b id={number}>" for number in range(16)) + "<p>x" * 20_000, notes)
    assert document.xpath("count(//*)") < 300_000
    assert notes == ["page cut at 15,000 tags: it makes over 300,000 elements"]


@pytest.mark.parametrize("bulk", ["<script>{}</script>", "<style>{}</style>", "<img src='data:image/png;base64,{}'>"])
def test_embedded_bulk_goes_before_any_text_does(bulk):
    page = parse(bulk.format("A" * MAX_CHARACTERS) + FIRST)
    assert (list(page.links.values()), page.notes) == (["http://a.test/first"], ())


def test_a_page_that_is_still_too_long_gets_a_stated_cut():
    page = parse(f"{FIRST}<!--{' ' * MAX_CHARACTERS}--><a href=/last>last</a>")
    assert (list(page.links.values()), page.notes) == (["http://a.test/first"], ("page cut at 4,000,000 characters",))
