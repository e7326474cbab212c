"""A page's main text as CommonMark, with GitHub's tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from turbohtml import Element, Node

from longline.content.html.page import read_source
from longline.content.html.tree import build_tree
from longline.content.markdown.inline import STRONG, fence_for, render_line, render_phrase
from longline.content.markdown.spans import Lines, Links, lines_of, plain_lines
from longline.content.markdown.tables import cell_of, data_tables, table_lines
from longline.content.text.blocks import HEADINGS, Block, Box, Layout
from longline.content.text.headline import find_headline
from longline.content.text.layout import read_layout
from longline.content.text.main_text import choose_main_text
from longline.content.text.metadata import read_metadata
from longline.core.http.headers import Headers
from longline.core.plain_text import plain

_DEEPEST = 8  # lists and quotations within each other; renderers give up not far beyond
_XHTML = "http://www.w3.org/1999/xhtml"
_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-|text-)?|brush:\s*|sourceCode\s+(?!sourceCode))([^\s;]+)"
)
_is_language = re.compile(r"[a-z][a-z0-9+#._-]{0,29}").fullmatch
_NO_LANGUAGE = frozenset(("default", "none", "nohighlight", "plain", "plaintext", "text", "wrapper"))

Part = tuple[Box, list[str]]  # a paragraph, heading, piece of code or table: where it stands, and its lines


def markdown_of(html: str, url: str, charset: str = "utf-8") -> str:
    """The blocks of the fast main text, and the page's main heading even where the title repeats it."""
    media_type = "application/xhtml+xml" if _XHTML in html[:2000] else "text/html"
    headers = Headers([("content-type", f"{media_type}; charset=utf-8")])
    document = build_tree(read_source(html.encode(errors="replace"), url, headers).text, [])
    title = read_metadata(document, url).title
    layout = read_layout(document)
    headline = find_headline(layout.blocks, title)
    chosen = set(choose_main_text(layout, headline.position, headline.in_title).blocks)
    if headline.in_title and headline.position is not None:
        chosen.add(layout.blocks[headline.position])
    blocks = [block for block in layout.blocks if block in chosen and not _is_line_numbers(block)]
    return _nested(list(_parts(layout, blocks, Links(document, url, charset))))


def markdown_of_text(text: str) -> str:
    """For a document that has no markup to keep."""
    return "\n".join(_paragraph(plain_lines(text)))


def _parts(layout: Layout, blocks: Sequence[Block], links: Links) -> Iterator[Part]:
    lines, grids = lines_of(layout, blocks, links), data_tables(blocks)
    cells: defaultdict[Node, str] = defaultdict(str)
    for block in grids:
        if cell := cell_of(block.box):
            cells[cell.node] = f"{cells[cell.node]} {_one_line(lines[block], in_cell=True)}".lstrip()
    written: set[int] = set()
    for block in blocks:
        box = block.box
        if grid := grids.get(block):
            if id(grid) not in written:
                written.add(id(grid))
                yield cell_of(box) or box, table_lines(grid, cells)
        elif box.tag == "pre":
            yield box, _code(block)
        elif heading := next((at for at in islice(_lineage(box), 3) if at.tag in HEADINGS), None):
            text = _one_line(lines[block], in_cell=False)
            yield box, ["#" * int(heading.tag[1]) + " " + re.sub(r"(?<![^ ])#+\Z", r"\\\g<0>", text)]
        else:
            yield box, _paragraph(_strong(lines[block]) if box.tag in ("dt", "summary") else lines[block])


def _lineage(box: Box | None) -> Iterator[Box]:
    while box:
        yield box
        box = box.parent


def _one_line(lines: Lines, *, in_cell: bool) -> str:
    return render_phrase((span for line in lines for span in (*line, *plain_lines(" ")[0])), in_cell=in_cell)


def _strong(lines: Lines) -> Lines:
    return [[(text, style._replace(emphasis=STRONG)) for text, style in line] for line in lines]


def _paragraph(lines: Lines) -> list[str]:
    """One line break stays one, by two spaces at the line's end. More start a new paragraph."""
    text = "\n".join(map(render_line, lines)).strip("\n")
    return re.sub(r"\n+", lambda found: "  \n" if found[0] == "\n" else "\n\n", text).split("\n")


def _code(block: Block) -> list[str]:
    code = plain(block.text.replace("\r\n", "\n").replace("\r", "\n"))
    fence = fence_for(code, 3)
    return [fence + _language(block.box.node), *code.split("\n"), fence]


def _language(pre: Node) -> str:
    """Highlighters name it on the <code>, on the <pre> or on a wrapper."""
    if not isinstance(pre, Element):
        return ""
    for element in (pre.select_one("code"), pre, *islice(pre.ancestors, 2)):
        if isinstance(element, Element):
            named = [element.attr("data-language"), element.attr("data-lang")]
            for name in filter(None, named + _LANGUAGE_CLASS.findall(element.attr("class") or "")):
                if _is_language(name := name.lower()) and name not in _NO_LANGUAGE:
                    return name
    return ""


def _is_line_numbers(block: Block) -> bool:
    """The first of the two cells in which some highlighters set a listing."""
    if block.box.tag != "pre" or not (cell := cell_of(block.box)) or not cell.parent:
        return False
    numbers = block.text.split()
    counts = numbers == [str(number) for number in range(1, len(numbers) + 1)]
    return counts and cell.start == cell.parent.start and cell.end < cell.parent.end


def _nested(parts: list[Part]) -> str:
    """Puts each part in its list items and quotations. An item that holds all the text is only the page's layout."""
    nests = [[at for at in _lineage(box) if at.tag in ("li", "blockquote")][::-1] for box, _ in parts]
    around_all = {at for at in nests[0] if at.tag == "li" and at in nests[-1]} if len(parts) > 1 else set()
    indents: dict[Box, str] = {}
    numbers: dict[Box | None, int] = {}
    written: list[str] = []
    last: list[Box] = []
    for (_, lines), whole_nest in zip(parts, nests, strict=True):
        nest = [at for at in whole_nest if at not in around_all][:_DEEPEST]
        markers = {at: _marker(at, numbers) for at in nest if at not in indents}
        shared = len(nest) - len(markers)
        if written and not _follows_closely(last[shared:], markers, nest[:shared]):
            written.append("".join(indents[at] for at in nest[:shared]).rstrip())
        indents |= {at: " " * len(marker) if at.tag == "li" else marker for at, marker in markers.items()}
        written.append("".join(markers.get(at, indents[at]) for at in nest) + lines[0])
        indent = "".join(indents[at] for at in nest)
        written += [indent + line if line else indent.rstrip() for line in lines[1:]]
        last = nest
    return "\n".join(written)


def _follows_closely(closed: list[Box], opened: dict[Box, str], shared: list[Box]) -> bool:
    """Whether it is a list's next item, or the first of a list within an item: those need no blank line."""
    item = next(iter(opened), None)
    if item is None or item.tag != "li":
        return False
    if closed:
        return closed[0].tag == "li" and closed[0].parent is item.parent
    return bool(shared) and shared[-1].tag == "li" and opened[item] in ("- ", "1. ")


def _marker(box: Box, numbers: dict[Box | None, int]) -> str:
    if box.tag == "blockquote":
        return "> "
    if not (box.parent and box.parent.tag == "ol" and isinstance(box.parent.node, Element)):
        return "- "
    start = (box.parent.node.attr("start") or "").strip()
    number = numbers.get(box.parent, int(start) if start.isdecimal() and len(start) < 9 else 1)
    numbers[box.parent] = number + 1
    return f"{number}. "
