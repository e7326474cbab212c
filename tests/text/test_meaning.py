"""What a reader sees, or a screen reader says, comes out saying the same, once, in the text and in the Markdown."""

import pytest
from text.pages import page, paragraphs, prose, read

from longline.content.markdown.page_markdown import markdown_of
from longline.content.text.content import EXTRACTORS

BEFORE, AFTER = (paragraphs(prose((side, n)) for n in range(3)) for side in "ab")
KATEX = (
    "<span class=katex><span class=katex-mathml><math><semantics><msup><mi>r</mi><mn>3</mn></msup>"
    "<annotation encoding=application/x-tex>r^3</annotation></semantics></math></span>"
    "<span class=katex-html aria-hidden=true><span>r</span><span>3</span></span></span>"
)
CODE = "def area(r):\n    return r"
FENCED = f"```\n{CODE}\n```"


def article(markup):
    return page(f"<article><h1>Tanks</h1>{BEFORE}{markup}{AFTER}</article>", "Tanks | Site")


def between(written):
    return written.partition(prose(("a", 2)))[2].partition(prose(("b", 0)))[0].strip("\n")


def markdown(html, **options):
    return markdown_of(html, "https://a.test/docs/tanks", **options)


CASES = {
    "exponent": ("<p>It holds 10<sup>6</sup> litres.</p>", "It holds 10^6 litres.", None),
    "long exponent": ("<p>There are 2<sup>n+1</sup> ways.</p>", "There are 2^(n+1) ways.", None),
    "ordinal": ("<p>It opens on the 4<sup>th</sup> day.</p>", "It opens on the 4th day.", None),
    "footnote": ("<p>It was built in 1990<sup>2</sup>.</p>", "It was built in 1990[2].", r"It was built in 1990\[2\]."),
    "subscripts": ("<p>Pour 101<sub>2</sub> cups of H<sub>2</sub>O.</p>", "Pour 101_2 cups of H2O.", None),
    "old price": ("<p>It costs <del>£48</del> <ins>£36</ins> today.</p>", "It costs ~~£48~~ £36 today.", None),
    "struck by style": (
        "<p>It costs <span style='text-decoration: line-through'>£48</span> £36 today.</p>",
        "It costs ~~£48~~ £36 today.",
        None,
    ),
    "KaTeX": (f"<p>It grows as {KATEX} does.</p>", "It grows as r^3 does.", "It grows as `r^3` does."),
    "MathML": (
        "<p>Take <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> of it.</p>", "Take 1/2 of it.", "Take `1/2` of it.",
    ),
    "checkboxes": (
        "<ul><li><input type=checkbox checked disabled> Linux works<li><input type=checkbox disabled> BSD works</ul>",
        "☑ Linux works\n☐ BSD works",
        "- ☑ Linux works\n- ☐ BSD works",
    ),
    "icons in cells": (
        "<table><tr><th>Feature<th>Free<th>Pro<tr><td>SSO<td><img src=n alt=No><td><img src=y alt=Yes></table>",
        "Feature\tFree\tPro\nSSO\tNo\tYes",
        "| Feature | Free | Pro |\n| --- | --- | --- |\n| SSO | No | Yes |",
    ),
    "an empty cell": (
        "<table><tr><th>Plan<th>Seats<th>Price<tr><td>Free<td><td>0</table>",
        "Plan\tSeats\tPrice\nFree\t\t0",
        "| Plan | Seats | Price |\n| --- | --- | --- |\n| Free |  | 0 |",
    ),
    "radio tabs": (
        "<div><input type=radio id=a name=t checked><input type=radio id=b name=t>"
        "<div><label for=a>Debian</label><label for=b>macOS</label></div>"
        "<div><div><pre>apt install</pre></div><div><pre>brew install</pre></div></div></div>",
        "Debian\n\napt install\n\nmacOS\n\nbrew install",
        "**Debian**\n\n```\napt install\n```\n\n**macOS**\n\n```\nbrew install\n```",
    ),
    "ARIA tabs": (
        "<div><div role=tablist><button role=tab>Debian</button><button role=tab>macOS</button></div>"
        "<div role=tabpanel><pre>apt install</pre></div><div role=tabpanel hidden><pre>brew install</pre></div></div>",
        "Debian\n\napt install\n\nmacOS\n\nbrew install",
        "**Debian**\n\n```\napt install\n```\n\n**macOS**\n\n```\nbrew install\n```",
    ),
    "a cell of line numbers": (f"<table><tr><td><pre>1\n2</pre><td><pre>{CODE}</pre></table>", CODE, FENCED),
    "a row a line": (
        "<table><tr><td class=line-number>1<td>def area(r):<tr><td class=line-number>2<td>    return r</table>",
        CODE,
        FENCED,
    ),
    "numbers in the lines": ("<pre><span>1</span>def area(r):\n<span>2</span>    return r</pre>", CODE, FENCED),
    "one line and its number": ("<div><pre>run</pre><div class=line-numbers>1</div></div>", "run", "```\nrun\n```"),
    "code that is numbers": ("<pre>1\n2</pre>", "1\n2", "```\n1\n2\n```"),
    "permalink": ("<h2>Steps <a class=anchor href=#steps>#</a></h2>", "Steps", "## Steps"),
    "invisible permalink": ("<h2>Steps <a href=#steps>&#8203;</a></h2>", "Steps", "## Steps"),
    "edit link": ("<h2><span>Steps</span><span>[<a href=?action=edit>edit</a>]</span></h2>", "Steps", "## Steps"),
    "language label": (
        "<div class=language-js><button></button><span class=lang>js</span><pre><code>a()</code></pre></div>",
        "a()",
        "```js\na()\n```",
    ),
    "a list in a list": (
        "<ul><li>Fruit</li><ul><li>Pears</li></ul><li>Grain</li></ul>",
        "Fruit\nPears\nGrain",
        "- Fruit\n  - Pears\n- Grain",
    ),
    "code in a cell": (
        "<table><tr><th>Name<th>Default<tr><td>size<td><pre>10 * KB</pre></table>",
        "Name\tDefault\nsize\t10 * KB",
        "| Name | Default |\n| --- | --- |\n| size | `10 * KB` |",
    ),
    "a table's caption": (
        "<figure><table><tr><th>Free<th>5</table><figcaption>Limits in 2026</figcaption></figure>",
        "Free\t5\n\nLimits in 2026",
        "| Free | 5 |\n| --- | --- |\n\nLimits in 2026",
    ),
    "a lazy picture": (
        "<img src='data:image/gif;base64,R0' data-src=/media/wiring.png alt=Wiring>",
        "",
        "![Wiring](https://a.test/media/wiring.png)",
    ),
    "a figure's picture": ("<figure><img src=a.png alt=Lid></figure>", "", "![Lid](https://a.test/docs/a.png)"),
    "a picture that runs a script": ("<img src=javascript:alert(1) alt=Wiring>", "", ""),
    "words that stand apart": ("<p><span>Volume</span><span>19 litres.</span></p>", "Volume 19 litres.", None),
    "a heading in an item": (
        "<ul><li><h3>fill</h3><p>Fills the tank.</p><li><h3>drain</h3><p>Empties it.</p></ul>",
        "fill\n\nFills the tank.\n\ndrain\n\nEmpties it.",
        "- ### fill\n  Fills the tank.\n- ### drain\n  Empties it.",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("markup", "text", "written"), CASES.values(), ids=CASES)
def test_meaning_is_kept(markup, text, written):
    assert between(read(article(markup)).text) == text
    assert between(markdown(article(markup))) == (text if written is None else written)


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_markdown_has_the_blocks_of_the_extractors_text(extractor):
    html = article("<p>It holds 10<sup>6</sup> litres of rain, which is enough for a dry summer.</p>")
    text, written = read(html, extractor=extractor).text, markdown(html, extractor=extractor)
    assert "10^6 litres" in text
    assert [line for line in text.splitlines() if line not in written] == []
    assert ("[Menu item 3](https://a.test/3)" in written) == ("Small print" in written) == (extractor == "all-text")


def outline(heading="<h2>Sizes</h2>", href="/sizes?page=2"):
    return read(article(f"{heading}<p>{prose(1)} See <a href='{href}'>the list</a> for more.</p>")).outline


def test_the_outline_changes_with_a_heading_or_a_target():
    changed = [outline(), outline("<h3>Sizes</h3>"), outline("<p>Sizes</p>"), outline(href="/sizes?page=3")]
    assert len({*changed, outline(href="/volumes?page=2"), outline(href="//b.test/sizes?page=2")}) == 6


@pytest.mark.parametrize(
    "href",
    [
        "/a?utm_source={}",
        "/a?_wpnonce={}",
        "/a?k=9f86d081884c7d65{}",
        "/a?t=176700000{}",
        "/a;jsessionid={}",
        "/get/9f86d081884c7d659a2feaa0c55ad01{}/a",
    ],
)
def test_the_outline_ignores_rotating_tokens(href):
    assert outline(href=href.format(1)) == outline(href=href.format(2))
