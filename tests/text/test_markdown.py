"""The main text as Markdown, judged by what a CommonMark renderer makes of it."""

from html import escape

import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from text.pages import read

from longline.content.markdown.page_markdown import markdown_of, text_tree, write_markdown

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PROSE = "Green tea wants water well below the boil, and no more than two or three minutes in a warmed pot. " * 4


def page(body, head=""):
    html = f"<title>Tea | Site</title>{head}<nav><a href=/>Home</a></nav><article><h1>Tea</h1>{body}</article>"
    return markdown_of(html, "https://a.test/docs/tea")


def converted(body, head=""):
    """What stands between two paragraphs of an article."""
    before, _, rest = page(f"<p>{PROSE}</p>{body}<p>{PROSE}</p>", head).partition(PROSE.strip())
    assert before == "# Tea\n\n"
    return rest.removesuffix(PROSE.strip()).strip("\n")


def rendered(markdown):
    return turbohtml.parse(RENDERER.render(markdown)).select_one("body")


def tags(body):
    return {element.tag for element in body.select("*")}


CASES = {
    "<h2>1. Pots <em>and</em> cups #</h2>": r"## 1. Pots *and* cups \#",
    "<p>A <b>bold </b>and <i>thin</i> <code>a_b &lt;c&gt;</code></p>": "A **bold** and *thin* `a_b <c>`",
    "<p>Say <code>`a`</code>, un<b>(done)</b>ness</p>": "Say `` `a` ``, un(done)ness",
    "<p>One<br>two<br><br>three</p>": "One  \ntwo\n\nthree",
    "<p>Shown <span hidden>unseen</span><b>here</b></p>": "Shown **here**",
    "<p>snake_case, 1 < 2 and AT&T stay as they are</p>": "snake_case, 1 < 2 and AT&T stay as they are",
    "<ul><li>Black<ul><li>Assam</li></ul></li><li>Green</li></ul>": "- Black\n  - Assam\n- Green",
    "<ol start=9><li><p>Boil</p><pre>a\n\n b</pre></li><li>Pour</li></ol>": (
        "9. Boil\n   ```\n   a\n   \n    b\n   ```\n\n10. Pour"
    ),
    "<blockquote><p>One</p><ul><li>Two</li></ul></blockquote>": "> One\n>\n> - Two",
    "<dl><dt>Pot</dt><dd>It holds the tea.</dd></dl>": "**Pot**\n\nIt holds the tea.",
    "<pre>```\n&lt;b&gt;*a*\t\x1b</pre>": "````\n```\n<b>*a*\t\ufffd\n````",
    "<table><tr><th>Tea<th>°C<tr><td>a|b<td><code>c|d</code><tr><td><td>70<br>80</table>": (
        "| Tea | °C |\n| --- | --- |\n| a\\|b | `c\\|d` |\n|  | 70 80 |"
    ),
    "<table><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d</table>": (
        "|  |  |  |\n| --- | --- | --- |\n| a | b |  |\n|  | c | d |"
    ),
    "<table><tr><td><b>a</b><td><b>b</b><td><tr><td>c<td>d<td></table>": "| **a** | **b** |\n| --- | --- |\n| c | d |",
    "<table><tr><td><h3>Side</h3><p>Words</p><td><p>More</p></table>": "### Side\n\nWords\n\nMore",
    "<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>": "```\na\nb\n```",
}


@pytest.mark.parametrize(("html", "markdown"), CASES.items())
def test_structure_is_kept(html, markdown):
    assert converted(html) == markdown


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ('<pre><code class="hljs language-Python">x</code></pre>', "python"),
        ('<div class="highlight-c++ notranslate"><div class="highlight"><pre>x</pre></div></div>', "c++"),
        ('<div class="highlight highlight-source-shell"><pre>x</pre></div>', "shell"),
        ('<pre class="brush: js;">x</pre>', "js"),
        ('<pre class="sourceCode haskell">x</pre>', "haskell"),
        ('<pre data-lang="rust">x</pre>', "rust"),
        ('<div class="highlight-default"><pre>x</pre></div>', ""),
        ('<pre data-lang="a`&#10;<script>">x</pre>', ""),
    ],
)
def test_code_keeps_its_language(html, language):
    assert converted(html) == f"```{language}\nx\n```"


@pytest.mark.parametrize(
    ("href", "target"),
    [
        ("pots#lid", "https://a.test/docs/pots#lid"),
        ("//b.test/a (b)?c=1&amp;copy;", "https://b.test/a%20%28b%29?c=1&copy;"),
        ("#x) <img src=x>", "https://a.test/docs/tea#x%29%20%3Cimg%20src=x%3E"),
        ("mailto:tea@a.test", "mailto:tea@a.test"),
        ("javascript:alert(1)", None),
        ("data:text/html,x", None),
        ("http://[bad", None),
    ],
)
def test_links_are_absolute_and_only_to_the_web(href, target):
    body = rendered(converted(f'<p>The lid must fit the pot well!<a href="{href}">See</a> how it is made.</p>'))
    assert [link.attr("href") for link in body.select("a")] == [target] * bool(target)
    assert body.text.strip() == "The lid must fit the pot well!See how it is made."


def test_links_follow_the_base_and_a_link_around_a_block():
    markdown = converted("<a href=pots><h2>Pots</h2></a>", head="<base href=https://b.test/shop/>")
    assert markdown == "## [Pots](https://b.test/shop/pots)"


def test_a_list_that_lays_out_the_page_is_no_list():
    assert page(f"<p>{PROSE}</p>") == f"# Tea\n\n{PROSE.strip()}"
    html = f"<ul><li><p>{PROSE}</p><p>{PROSE}</p></li></ul>"
    assert markdown_of(html, "https://a.test/").startswith("Green")


def test_an_empty_script_of_xhtml_hides_nothing():
    html = '<html xmlns="http://www.w3.org/1999/xhtml"><head><script src="a.js"/></head><body><p>Tea</p></body></html>'
    assert markdown_of(html, "https://a.test/") == "Tea"


def test_deep_nesting_and_long_links_stay_bounded():
    deep = converted("<blockquote>" * 300 + "Deep words" + "</blockquote>" * 300)
    assert rendered(deep).text.strip() == "Deep words"
    lines = f"{PROSE}<br>" * 2000
    assert len(page(f'<p><a href="/{"a" * 60_000}">{lines}</a></p>')) < 6_000_000


PIECES = [
    *"*_`[]()<>!#|\\~-+=:&;.{$\"' \t\xa0a1é語😀",
    "<b>",
    "&amp;",
    "```",
    "]:",
    "1. ",
    "    ",
    "a@b.c",
    "<!--",
    "---",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
STYLES = st.lists(st.sampled_from(["a href=http://a.test/", "em", "strong", "code"]), unique=True)
QUICK = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@QUICK
@given(st.lists(st.tuples(TEXTS, STYLES), max_size=6))
def test_any_line_reads_as_it_was_written(spans):
    html = "".join(
        "".join(f"<{tag}>" for tag in styles) + escape(text) + "".join(f"</{tag.split()[0]}>" for tag in styles[::-1])
        for text, styles in spans
    )
    written = markdown_of(f"<p>{html}</p>", "https://a.test/", extractor="all-text")
    body = rendered(written)
    assert not any(
        token.type.startswith("html") for block in RENDERER.parse(written) for token in block.children or [block]
    )
    assert body.text.split() == read(f"<p>{html}</p>", extractor="all-text").text.split()
    assert "".join(body.text.split()) == "".join("".join(text for text, _ in spans).split())
    assert tags(body) <= {"p", "a", "em", "strong", "code"}
    assert {link.attr("href") for link in body.select("a")} == {
        tag.removeprefix("a href=") for text, styles in spans for tag in styles if "href" in tag and text.strip()
    }


@QUICK
@given(st.lists(TEXTS, max_size=5).map("\n".join))
def test_text_never_becomes_markup(text):
    body = rendered(write_markdown(text_tree(text)))
    assert body.text.split() == text.split()
    assert tags(body) <= {"p", "br"}


@QUICK
@given(TEXTS.map(lambda text: text + "x" + text))
def test_text_stays_text_in_every_kind_of_block(text):
    shape = "<h2>{0}</h2> <ul><li>{0}</ul> <table><tr><th>{0} <th><code>{0}</code></table> <blockquote><pre>{0}</pre>"
    body = rendered(converted(shape.format(escape(text)) + "</blockquote>"))
    assert body.text.split() == text.split() * 5
    assert tags(body) == {"h2", "ul", "li", "table", "thead", "tr", "th", "code", "blockquote", "pre"}
