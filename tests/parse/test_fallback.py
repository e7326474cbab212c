import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.content.html import fallback, tree
from longline.content.html.fallback import parse_with_soup
from longline.content.html.page import ParseOptions, parse_page
from longline.content.html.tidy import tidy
from longline.core.http.headers import Headers

SENTENCE = "Green tea is made from leaves that were heated soon after picking, so that they keep their colour. "
PAGE = f"""<!doctype html><html lang=en><head><title>Tea &amp; water</title>
<meta name=description content="How to brew"><link rel=canonical href=/tea><style>p {{ color: red }}</style>
<script type="application/ld+json">{{"@type": "Article", "datePublished": "2024-02-21", "x": "<b>"}}</script></head>
<body class=post><nav><ul><li><a href=/>Home<li><a href=/about rel=nofollow>About</a></ul></nav>
<article><h1>Tea &amp; water</h1><p>{SENTENCE * 3}<p>Caf&eacute; &#1103; 1 < 2. {SENTENCE * 2}<br>
<table><tr><td>80 °C<td>two minutes<tr><td>95 °C<td>four minutes</table></article><footer>Imprint</footer>"""


def run(parser, text):
    return parser(text.encode(), "http://a.test/p", Headers(), ParseOptions(anchors=True))


def fail(*arguments, **options):
    raise RuntimeError


def test_the_result_is_the_same_without_the_fast_parser(monkeypatch):
    expected = run(parse_page, PAGE)
    monkeypatch.setattr(tree, "parse", fail)
    monkeypatch.setattr(turbohtml, "parse", fail)
    assert run(parse_with_soup, PAGE) == expected
    assert SENTENCE in expected.content.text


def test_text_is_kept_even_if_finding_the_main_text_fails(monkeypatch):
    monkeypatch.setattr(fallback, "extract_content", fail)
    page = run(parse_with_soup, PAGE)
    assert page.content.title == "Tea & water"
    assert page.content.text.startswith("Home About Tea & water Green tea")
    assert page.notes == ("all text kept, as finding the main text raised RuntimeError",)


def test_deep_nesting_is_flattened_and_loses_nothing():
    page = run(parse_with_soup, "<div>" * 2000 + "deepword <a href=/deep>d</a>")
    assert (list(page.links.values()), page.notes) == (["http://a.test/deep"], ("nesting cut at 512 levels",))
    assert "deepword" in page.content.page_text


@pytest.mark.parametrize(
    ("unit", "count", "kept", "note"),
    [
        ("<br>", 30_001, 30_000, "page cut at 30,000 tags"),
        ("<br>" + "&" * 1000, 300, 101, "page cut at 100,000 attributes and ampersands"),
    ],
    ids=["tags", "ampersands"],
)
def test_a_large_page_gets_a_stated_cut(unit, count, kept, note):
    notes = []
    assert tidy(unit * count, notes).count("<br/>") == kept
    assert notes == [note]


PIECES = [
    *"<>\"'=/& x",
    *["<a href=/1>", "<a href='/2", "<a ", "href=3", "</a>", "<p>", "</p>", "<b>", "<li>", "<div>", "</div>"],
    *["<!--", "-->", "<!", "<![CDATA[", "<?", "</", "&#", "&amp", "<textarea>", "</textarea>", "<style>", "</style>"],
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_both_parsers_find_the_same_links_in_broken_markup(text):
    assert run(parse_with_soup, text).links == run(parse_page, text).links
