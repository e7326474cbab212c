"""Where a page is cut, judged by what a CommonMark renderer makes of each piece."""

from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text.test_markdown import RENDERER, TEXTS, rendered

from longline.content.markdown.chunking import passages_of
from longline.content.markdown.page_markdown import markdown_of, page_tree, text_tree
from longline.query.chunks import chunks_of

URL = "https://a.test/docs/tea"


def cut(html, size=200):
    passages = passages_of(page_tree(html, URL, extractor="all-text"), size)
    assert all(0 < len(passage.text) <= size for passage in passages)
    return passages


def texts(html, size=200):
    return [passage.text for passage in cut(html, size)]


def sentences(count, word="Tea"):
    return " ".join(f"{word} number {number} wants warm water." for number in range(count))


def test_every_heading_starts_a_chunk_and_is_in_the_path_of_those_below_it():
    html = """<p>Before.<h1 id=tea>Tea</h1><h2 id=green>Green <em>tea</em></h2><p>Mild.<h4>Sencha</h4><p>Grassy.
        <h3 id=pots>Pots</h3><p>Small.<h2 id=black>Black</h2><h2 id=white>White</h2><p>Rare."""
    assert [(p.headings, p.anchor, p.text) for p in cut(html)] == [
        ((), None, "Before."),
        (("Tea", "Green tea"), "green", "## Green *tea*\n\nMild."),
        (("Tea", "Green tea", "Sencha"), None, "#### Sencha\n\nGrassy."),
        (("Tea", "Green tea", "Pots"), "pots", "### Pots\n\nSmall."),
        (("Tea", "Black"), "black", "## Black"),
        (("Tea", "White"), "white", "## White\n\nRare."),
    ]


def test_headings_within_lists_part_too_and_lines_of_code_do_not():
    html = "<ol><li>First<li><section id=add><h3>add</h3><pre># sum\nadd(1)</pre></section><li>Third</ol>"
    assert [(p.headings, p.anchor, p.text) for p in cut(f"<p>Methods.</p>{html}")] == [
        ((), None, "Methods.\n\n1. First"),
        (("add",), "add", "### add\n\n```\n# sum\nadd(1)\n```\n\n3. Third"),
    ]


def test_the_label_of_a_note_does_not_take_over_the_rest_of_its_section():
    [only] = cut("<h2 id=pots>Pots</h2><p>Small.</p><div class=note><h3>Note</h3><p>Hot.</div><p>And round.")
    assert (only.headings, only.anchor) == (("Pots",), "pots")
    assert only.text == "## Pots\n\nSmall.\n\n### Note\n\nHot.\n\nAnd round."
    assert len(cut("<div class=note><h2>Pots</h2><p>Small.<h2>Cups</h2><p>Round.</div>")) == 2


@pytest.mark.parametrize(
    ("html", "anchor"),
    [
        ("<section id=other><h2 id=it>Pots</h2>", "it"),
        ("<section id=it><span id=label></span><h2>Pots<a class=headerlink href=#it>¶</a></h2>", "it"),
        ("<div id=it><div class=titlepage><div><div><h2>Pots</h2></div></div></div>", "it"),
        ("<h2><a name=it>Pots</a></h2>", "it"),
        ("<h2>Pots<a id=it href=#it>#</a></h2>", "it"),
        ("<div><h2>Pots</h2><a id=it href=#pots></a></div>", "it"),
        ("<a name=it></a> <ul><li><h2>Pots</h2></ul>", "it"),
        ("<h2 id='théière 1'>Pots</h2>", "théière 1"),
        ("<div id=other><p>More.</p><h2>Pots</h2>", None),
        ("<a name=other></a><p>More.</p><h2>Pots</h2><a name=next></a>", None),
        ("<h2>Pots<sup id=note></sup></h2>", None),
        ("<h2 id='a\x1bb'>Pots</h2>", None),
    ],
)
def test_the_anchor_is_what_leads_to_the_heading(html, anchor):
    last = cut(f"<p>Before.</p>{html}<p>Small.</p>")[-1]
    assert (last.headings, last.anchor) == (("Pots",), anchor)


def test_a_long_section_is_cut_between_paragraphs_and_a_long_paragraph_between_sentences():
    assert texts(f"<p>{sentences(4)}</p>" * 3) == [sentences(4)] * 3
    pieces = texts(f"<h2>Tea</h2><p>{sentences(20).replace('warm', '<a href=/w>warm</a>')}</p>")
    assert pieces[0].startswith("## Tea\n\nTea number 0")
    assert all(piece.endswith("[warm](https://a.test/w) water.") for piece in pieces)
    assert all(piece.endswith("。") for piece in texts("<p>" + "お茶はぬるめのお湯でゆっくり淹れます。" * 40))


def test_a_term_stays_with_its_definition():
    html = "".join(f"<dt>brew({number})<dd><p>{sentences(3)}<p>{sentences(3)}" for number in range(5))
    pieces = texts(f"<dl>{html}</dl>")
    assert not any(piece.endswith("**") for piece in pieces)
    assert "".join(pieces).count("**brew(") == 5


def test_code_and_tables_that_fit_are_never_cut():
    code = "\n".join(f"pour({number})" for number in range(20))
    table = "<table><tr><th>Tea<th>Heat" + "<tr><td>Green<td>70" * 9 + "</table>"
    for block in (f"<pre>{code}</pre>", table):
        whole = markdown_of(block, URL, extractor="all-text")
        for around in ("<h2>A heading of some length</h2>{}", "<p>Like so, for example:</p>{}", "<ul><li>A<li>{}</ul>"):
            assert any(whole in piece for piece in texts(f"<p>{sentences(2)}</p>{around.format(block)}", len(whole)))


def test_long_code_is_cut_between_lines_and_each_piece_has_its_fence():
    functions = [f"def brew_{number}():\n    heat({number})\n    return pour()" for number in range(12)]
    pieces = texts("<pre class=language-python>" + "\n\n".join(functions) + "</pre>")
    assert len(pieces) == 3
    assert all(piece.startswith("```python\ndef ") and piece.endswith("pour()\n```") for piece in pieces)
    assert "\n\n".join(piece[10:-4] for piece in pieces) == "\n\n".join(functions)


def test_a_long_table_repeats_its_header():
    rows = "".join(f"<tr><td>Tea {number}<td>{number}" for number in range(40))
    pieces = [piece.splitlines() for piece in texts(f"<table><tr><th>Tea<th>Heat{rows}</table>")]
    assert len(pieces) > 2
    assert all(lines[:2] == ["| Tea | Heat |", "| --- | --- |"] for lines in pieces)
    assert [line for lines in pieces for line in lines[2:]] == [f"| Tea {n} | {n} |" for n in range(40)]


def test_a_row_that_is_too_long_gives_its_cells_under_their_names():
    pieces = texts(f"<table><tr><th>Tea<th>Notes<tr><td>Green<td>{sentences(8)}<tr><td>Black<td>None</table>")
    assert pieces[0].startswith("Tea: Green\n\nNotes: Tea number 0")
    assert pieces[-1].endswith("| Tea | Notes |\n| --- | --- |\n| Black | None |")


def test_a_long_list_keeps_its_numbers():
    pieces = texts("<p>Steps.</p><ol start=5>" + "".join(f"<li>Step {n} of many" for n in range(5, 40)) + "</ol>")
    lines = [line for piece in pieces for line in piece.splitlines() if "of many" in line]
    assert len(pieces) > 2
    assert lines == [f"{n}. Step {n} of many" for n in range(5, 40)]


def test_an_address_that_leaves_no_room_gives_way_to_its_words():
    far = "/" + "x" * 300
    assert texts(f"<p>See <a href={far}>the pots</a>.</p><p><img src={far} alt='A pot'></p><p>End.</p>") == [
        "See the pots.\n\nA pot\n\nEnd."
    ]


def test_text_without_markup_or_spaces_is_cut_too():
    assert "".join(passage.text for passage in passages_of(text_tree("茶" * 5000), 100)) == "茶" * 5000
    assert passages_of(text_tree(""), 100) == []


def test_the_deepest_page_is_cut():
    pieces = texts("<div><blockquote><ol start=99999999><li>word " * 300 + sentences(20), 100)
    assert " ".join(pieces).count("word") == 300


def test_an_edit_changes_only_the_ids_of_its_section():
    def ids(*sections):
        html = "".join(f"<h2 id=s{at}>{name}</h2><p>{text}</p>" for at, (name, text) in enumerate(sections))
        chunks = chunks_of("doc", URL, cut(f"<h1>Tea</h1>{html}"))
        assert len({chunk.id for chunk in chunks}) == len(chunks)
        return {chunk.id: chunk.headings[-1] for chunk in chunks}

    green, black, note = ("Green", sentences(20)), ("Black", sentences(20)), ("Note", "The same twice.")
    before = ids(green, note, black, note)
    after = ids(("New", "First."), ("Green", "One more. " + sentences(21, "Leaf")), note, black, note)
    assert {before[id] for id in before.keys() - after.keys()} == {"Green"}
    assert {after[id] for id in after.keys() - before.keys()} == {"Green", "New"}
    assert ids(black, note, note, green) == before


def _tagged(tags, content):
    return st.tuples(st.sampled_from(tags), content).map(lambda pair: f"<{pair[0]}>{pair[1]}</{pair[0].split()[0]}>")


def _several(each, most=5):
    return st.lists(each, min_size=1, max_size=most).map("".join)


WORDS = st.tuples(TEXTS, st.integers(1, 25)).map(lambda pair: escape(f"{pair[0]} Q. {pair[0]}Q" * pair[1]))
LINE = _several(WORDS | _tagged(["a href=http://a.test/", "em", "strong", "code", "del"], WORDS) | st.just("<br>"), 3)
ROW = _tagged(["tr"], st.tuples(LINE, LINE).map(lambda cells: "<td>{}<td>{}".format(*cells)))
BLOCKS = st.recursive(
    _tagged(["p", "p", "h2"], LINE) | _tagged(["pre"], WORDS) | _tagged(["table"], _several(ROW, 3)),
    lambda inner: (
        _tagged(["blockquote", "div"], _several(inner)) | _tagged(["ul", "ol"], _several(_tagged(["li"], inner)))
    ),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(BLOCKS, st.sampled_from([100, 170, 400]))
def test_no_cut_loses_text_or_turns_it_into_markup(html, size):
    html = f"<p>Before.</p>{html}<h1>End</h1>"
    passages = cut(html, size)
    for passage in passages:
        tokens = [token for block in RENDERER.parse(passage.text) for token in block.children or [block]]
        assert not any(token.type.startswith("html") or token.type == "image" for token in tokens)
        assert {token.attrs["href"] for token in tokens if token.type == "link_open"} <= {"http://a.test/"}
    if "<h2>" not in html and "<strong>" not in html:  # a heading may be only in the path, and a header repeats
        whole = rendered(markdown_of(html, URL, extractor="all-text")).text
        pieces = "".join(rendered(passage.text).text for passage in passages)
        assert "".join(pieces.replace("~", "").split()) == "".join(whole.replace("~", "").split())
