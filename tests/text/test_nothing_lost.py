"""Pages in the manner of real site software. Every KEEP word belongs in both the text and the Markdown."""

import json
import re

import pytest
from text.pages import page, read

from longline.content.html.tree import build_tree
from longline.content.markdown.page_markdown import markdown_of
from longline.content.text.main_text import Verdict
from longline.content.text.selection import select_blocks

SENTENCE = "The pump moves water from the lower tank to the upper one, and it stops when the float has risen. "
NAMES = "like subscription-notes date search login tags sidebar comments advert cookie-notice footer menu related"


def prose(count=5, sentences=2):
    return "".join(f"<p>Step {n} comes next. {SENTENCE * sentences}</p>" for n in range(count))


def member(name, text):
    return (
        f"<li><section class=detail id={name}><h3>KEEP{name}</h3><div class=signature>public <a href=t>Tank</a> "
        f"<a href=s>{name}</a>()</div><div class=block>{text}</div><dl><dt>Since:<dd>2.0</dl></section>"
    )


def reply(n):
    return (
        f"<div class=timeline-comment><div><a href=/u>user{n}</a></div><div><p>KEEP{n} {SENTENCE * 2}</p></div></div>"
    )


JOBS = "".join(f"<li><a href=/jobs/{n}>KEEP{n} engineer for pumps</a>" for n in range(5))
PAGES = {
    "a boxed note": f"<div class=section><h2>Pumps</h2>{prose()}<div class=sidebar><p><b>KEEPtitle</b></p>"
    f"<div class=para>KEEPnote {SENTENCE}</div></div>{prose(3)}</div>",
    "an aside": f"<article><h1>Pumps</h1>{prose()}<aside><p>KEEPaside {SENTENCE * 3}</p></aside>{prose(3)}</article>",
    "a reference page": "<main><div class=header><h1>Class KEEPPump</h1></div><section class=class-description>"
    "<div class=deprecation-block><span>KEEPdeprecated.</span>"
    "<div class=deprecation-comment>KEEPuse <a href=v>Valve</a>"
    "</div></div><div class=block>KEEPdescription A pump.</div></section><section><h2>Methods</h2><ul>"
    + "".join(member(name, f"KEEPdoc{name} Does so.") for name in ("start", "stop", "prime", "drain"))
    + f"{member('run', prose())}</ul></section></main>",
    "a man page": "<div id=header><h1>pump(1) Manual Page</h1><h2>KEEPNAME</h2><div><p>pump - KEEPmove water</p></div>"
    f"</div><div id=content><div class=sect1><h2>DESCRIPTION</h2>{prose(8)}</div></div>",
    "a short section beside long code": "<div><div><h2>MAKE PUMP</h2><p>MAKE PUMP - KEEPdefine one</p></div>"
    f"<div><h2>Synopsis</h2><pre>MAKE PUMP name{' | WITH VALVE | WITHOUT VALVE' * 20}</pre></div>"
    "<div><h2>Description</h2><p>KEEPalias for <a href=v>MAKE VALVE</a>.</p></div></div>",
    "an issue's replies": f"<main><h1>It leaks</h1><div>{prose(4)}</div>{''.join(map(reply, range(3)))}</main>",
    "jobs under an introduction": f"<main><h1>Work here</h1>{prose(6)}<h2>KEEPOpen roles</h2><ul>{JOBS}</ul></main>",
}


def assert_nothing_lost(html):
    wanted = re.findall(r"KEEP\w*", html)
    assert wanted
    for written in (read(html).text, markdown_of(html, "https://a.test/")):
        assert [word for word in wanted if word not in written] == []
        assert "Menu item" not in written
        assert "Small print" not in written


@pytest.mark.parametrize("body", PAGES.values(), ids=PAGES)
def test_content_is_kept(body):
    assert_nothing_lost(page(body))


@pytest.mark.parametrize("wrapper", ["<main>{}</main>", "<div>{}</div>"])
@pytest.mark.parametrize("attribute", ["id=GUIDE-{}", "class={}"])
@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("after", [0, 3])
def test_a_name_removes_no_section(wrapper, attribute, name, after):
    section = f"<div {attribute.format(name)}><h3>KEEPheading</h3><p>KEEPtext {SENTENCE}</p></div>"
    assert_nothing_lost(page(wrapper.format(f"<h1>Pumps</h1>{prose()}{section}{prose(after)}")))


def test_a_notice_with_no_name_does_not_replace_a_short_page():
    notice = f"<div class='fixed p-4'><p>{'We store small files to learn how you use this site. ' * 9}</p>"
    buttons = "<button>Accept</button><button>Reject</button></div>"
    text = read(page(f"{notice}{buttons}<h1>Opening hours</h1><p>We are open from nine to five.</p>")).text
    assert text == "Opening hours\n\nWe are open from nine to five."


@pytest.mark.parametrize("body", [f"{SENTENCE * 8}\nKEEPend 1 < 2", f"<p>{SENTENCE * 8}</p><p>KEEPend 1 &lt; 2</p>"])
def test_an_empty_app_gives_the_article_in_its_json_ld(body):
    data = json.dumps({"@graph": [{"@type": "NewsArticle", "articleBody": body}]})
    html = f"<title>Pumps</title><script type=application/ld+json>{data}</script><div id=root></div>"
    assert_nothing_lost(html)
    assert read(html).text == f"{(SENTENCE * 8).strip()}\n\nKEEPend 1 < 2"
    assert read(html).page_text == ""  # so it still counts as a shell, which a browser may fill


@pytest.mark.parametrize(
    "data", ["{", "[" * 100_000, '{"articleBody": 7}', "null"], ids=["cut", "deep", "number", "null"]
)
def test_bad_json_ld_is_no_text(data):
    assert read(f"<script type=application/ld+json>{data}</script><p>Closed today.</p>").text == "Closed today."


def test_a_posts_date_may_stand_outside_its_content():
    date = "<div class=wp-block-post-date><time datetime=2026-02-{}T10:00:00+00:00>February</time></div>"
    assert read(page(f"<main>{prose()}</main>{date.format(10)}")).published_at == "2026-02-10T10:00:00+00:00"
    assert read(page(f"<main>{prose()}</main>{date.format(10)}{date.format(11)}")).published_at is None


def test_each_block_has_a_verdict():
    html = page(f"<article><h1>Pumps</h1>{prose()}<p hidden>Saved.</p>{prose()}</article>", "Pumps | Site")
    selection = select_blocks(build_tree(html, []), "https://a.test/")
    verdicts = {
        block.text[:6]: verdict for block, verdict in zip(selection.layout.blocks, selection.verdicts, strict=True)
    }
    assert verdicts["Menu i"] is verdicts["Small "] is Verdict.LIKELY_BOILERPLATE
    assert [verdicts[start] for start in ("Pumps", "Step 0", "Saved.")] == [
        Verdict.REPEATS_TITLE,
        Verdict.LIKELY_CONTENT,
        Verdict.HIDDEN,
    ]


def test_a_short_reference_page_keeps_all_under_its_headline():
    markup = """<title>Gdk.KEY_a</title><meta name=description content=API><meta property=og:type content=website>
        <section id=main><header><h3>Constant</h3><h1>Gdk KEY_a</h1></header>
        <div><h4>Declaration</h4><pre>#define GDK_KEY_a 97</pre></div>
        <div><h4>Description</h4><div>No description available.</div><p>Type: <a href=int.html>gint</a></p></div>
        </section>"""
    text = select_blocks(build_tree(markup, []), "http://a.test/").text
    assert text.endswith("97\n\nDescription\n\nNo description available.\n\nType: gint")
