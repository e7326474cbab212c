import sys

import pytest
from text.pages import page, paragraphs, prose, read

from longline.content.text import layout
from longline.content.text.content import EXTRACTORS
from longline.core.errors import UsageError

STORY = [prose(n) for n in range(5)]
OTHER = prose("other", 30)


def article(inside="", beside=""):
    body = paragraphs(STORY[:2]) + inside + paragraphs(STORY[2:])
    return page(f"<article><h1>The harbour closes</h1>{body}</article>{beside}", "The harbour closes | Gazette")


def test_an_article_is_its_paragraphs():
    assert read(article()).text == "\n\n".join(STORY)


@pytest.mark.parametrize(
    "noise",
    [
        f'<div role="dialog">{OTHER}</div>',
        f"<p hidden>{OTHER}</p>",
        f'<p style="display: none">{OTHER}</p>',
        f"<script>{OTHER}</script><style>{OTHER}</style><template>{OTHER}</template><!--{OTHER}-->",
        f"<noscript>{OTHER * 3}</noscript>",
        f'<figure><img src="a"><figcaption>{OTHER}</figcaption></figure>',
        '<div class="share"><a href="/s">Share</a> this</div>',
    ],
)
def test_noise_is_dropped_inside_an_article_and_beside_it(noise):
    assert read(article(inside=noise)).text == read(article(beside=noise)).text == "\n\n".join(STORY)


@pytest.mark.parametrize(
    "prose_box",
    [
        f'<div class="ad-slot">{OTHER}</div>',
        f'<div id="cookieBanner"><p>{OTHER}</p></div>',
        f"<aside><p>{OTHER}</p></aside>",
        f'<div class="comments"><p>{OTHER}</p></div>',
    ],
)
def test_prose_under_a_doubtful_name_is_dropped_beside_an_article_but_kept_inside_it(prose_box):
    assert read(article(beside=prose_box)).text == "\n\n".join(STORY)
    assert read(article(inside=prose_box)).text == "\n\n".join([*STORY[:2], OTHER, *STORY[2:]])


def test_a_list_of_links_beside_an_article_is_dropped():
    links = (
        '<h2>Read more</h2><ul><li><a href="/1">One story</a><li><a href="/2">Next</a><li><a href="/3">Last</a></ul>'
    )
    assert read(article(beside=links)).text == "\n\n".join(STORY)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>un<b>broken</b>\n  <a href='/'>link</a><!-- note -->&nbsp;and more</p>", "unbroken link and more"),
        ("<p>shown <span hidden>hidden</span><script>x()</script>text</p>", "shown text"),
        ("<p>one<br>two</p>", "one\ntwo"),
        ("<div>one<div>two</div>three</div>", "one\n\ntwo\n\nthree"),
        ("<ul><li>one<li><p>two</p></ul>", "one\ntwo"),
        ("<table><tr><th>a<th>b<tr><td>1<td><p>2</table>", "a\tb\n1\t2"),
        ("<pre>if a:\n    <span class='comment'># why</span>\n\n    b()</pre>", "if a:\n    # why\n\n    b()"),
        ("<pre><div>a = 1</div><div>b = 2</div><button>Copy</button></pre>", "a = 1\nb = 2"),
        ("<p><ruby>漢<rt>kan</rt></ruby>字</p>", "漢字"),
    ],
)
def test_structure_is_kept(markup, text):
    assert read(article(inside=markup)).text == "\n\n".join([*STORY[:2], text, *STORY[2:]])


@pytest.mark.parametrize(
    "body",
    [
        f'<div class="has-sidebar">{paragraphs(STORY)}</div>',
        f'<div class="post tag-cookies">{paragraphs(STORY)}</div>',
        f'<div class="ad-margins"><div>{paragraphs(STORY)}</div></div>',
        f'<div style="display:none">{paragraphs(STORY)}</div>',
        f"<div>{paragraphs(STORY).replace('<p>', '<p class=tagStyle_x1>')}</div>",
    ],
    ids=["layout", "subject", "wrapper", "shown by a script", "generated"],
)
def test_a_misleading_name_loses_no_article(body):
    assert read(page(body)).text == "\n\n".join(STORY)


def test_a_heading_stays_unless_the_title_has_it():
    assert read(page(f"<main><h1>Harbour</h1>{paragraphs(STORY)}</main>", "Gazette")).text.startswith("Harbour\n\n")


def test_the_heading_over_the_comments_is_not_the_headline():
    replies = "<div class=comments><h2>3 replies to The harbour closes on Monday at noon</h2></div>"
    body = f"<h1>The harbour closes on Monday at midday</h1>{paragraphs(STORY)}{replies}"
    assert read(page(body, "The harbour closes on Monday at noon")).heading.endswith("midday")


def test_all_text_keeps_what_is_visible():
    text = read(article(inside=f"<p hidden>{OTHER}</p>"), extractor="all-text").text
    assert all(piece in text for piece in ["Menu item 3", "The harbour closes", *STORY, "Small print"])
    assert OTHER not in text


def test_thorough_is_trafilatura():
    text = read(article(), extractor="thorough").text
    assert "\n".join(STORY) in text
    assert "Menu item" not in text


def test_thorough_keeps_the_fast_text_where_it_finds_none(monkeypatch):
    monkeypatch.setattr("trafilatura.extract", lambda *_, **__: None)
    assert read(article(), extractor="thorough").text == "\n\n".join(STORY)


def test_thorough_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    with pytest.raises(UsageError, match=r"needs trafilatura.*longline\[thorough\]"):
        read(article(), extractor="thorough")


def test_an_unknown_extractor_is_refused():
    with pytest.raises(UsageError, match="'best': choose fast, thorough, all-text"):
        read(article(), extractor="best")


@pytest.mark.parametrize("extractor", EXTRACTORS)
@pytest.mark.parametrize("html", ["", "<title>t</title>", "<img src=a>", "<frameset><frame src=a></frameset>"])
def test_a_page_without_text_has_none(html, extractor):
    content = read(html, extractor=extractor)
    assert content.text in ("", content.title)
    assert not content.not_found


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_every_string_can_be_stored(extractor):
    content = read("<title>a\0b\ud800</title><h1>c\ud800</h1><p>d\0e&#0;\udfff f</p>", extractor=extractor)
    for value in (content.title, content.text, content.page_text, content.headline):
        assert b"\0" not in value.encode()


@pytest.mark.parametrize("opening", ["<div>", "<b>", "<nav>", "<div class=post><p>a</p>", "<table><tr><td>", "<pre>"])
def test_deep_nesting_is_read_to_the_bottom(opening):
    assert "the bottom" in read(opening * 3000 + "the bottom", extractor="all-text").text


def test_text_beyond_the_element_limit_is_kept(monkeypatch):
    monkeypatch.setattr(layout, "MAX_ELEMENTS", 10)
    text = read("".join(f"<div>line {n}<script>x</script></div>" for n in range(50))).text
    assert [line for line in text.splitlines() if line] == [f"line {n}" for n in range(50)]
