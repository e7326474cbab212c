"""Finds again the links, emphasis and code in blocks of text, which the walk for the main text does not keep."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import quote

from turbohtml import Document, Element, Node, Text

from longline.content.html.link_resolver import MAX_HREF_LENGTH, MAX_LINK_CHARACTERS
from longline.content.markdown.inline import EMPHASIS, STRONG, Span, Style
from longline.content.text.blocks import Block, Box, Layout
from longline.content.text.element_roles import HIDDEN, role_of
from longline.content.text.layout import BOXES, UNSEEN
from longline.core.urls.resolve import BadUrl, resolve

Lines = list[list[Span]]  # parted by <br>

_EMPHASES = {"em": EMPHASIS, "i": EMPHASIS, "strong": STRONG, "b": STRONG}
_CODE = frozenset(("code", "kbd", "samp", "tt"))
_SAFE_IN_A_LINK = "!#$%&'*+,/:;=?@[]~"
_REFERENCE = re.compile(r"&(?=#?\w+;)")


class Links:
    """Makes a page's links absolute. Only http, https and mailto stay links."""

    def __init__(self, document: Document, url: str, charset: str) -> None:
        self._base, self._charset = url, charset
        self._room = MAX_LINK_CHARACTERS
        if (base := document.select_one("base[href]")) and len(href := base.attr("href") or "") <= MAX_HREF_LENGTH:
            with suppress(BadUrl):
                self._base = resolve(href, url, charset)

    def of(self, anchor: Element | None) -> str:
        href = None if anchor is None else anchor.attr("href")
        if href is None or len(href) > MAX_HREF_LENGTH or self._room < 0:
            return ""
        href = href.strip()
        try:
            fragment = "".join(href.partition("#")[1:]).removesuffix("#")
            url = href if href.startswith("mailto:") else resolve(href, self._base, self._charset) + fragment
        except BadUrl:
            return ""
        return self.spend(_REFERENCE.sub("&amp;", quote(url, _SAFE_IN_A_LINK, errors="replace")))

    def spend(self, link: str) -> str:
        """A link is written again for each line within it, so a page could otherwise multiply its size."""
        self._room -= len(link)
        return link if self._room >= 0 else ""


def plain_lines(text: str) -> Lines:
    return [[(line, Style())] for line in text.split("\n")]


def lines_of(layout: Layout, wanted: Collection[Block], links: Links) -> dict[Block, Lines]:
    """A block is matched by its text, so its lines have exactly its words. Without a match they have no markup."""
    boxes = {block.box for block in wanted if block.box.tag != "pre"}
    runs: defaultdict[tuple[Box, str], deque[Lines]] = defaultdict(deque)
    for box in (box for box in layout.boxes if box in boxes):
        for lines in _runs(box.node, links):
            runs[box, _letters("".join(text for line in lines for text, _ in line))].append(lines)
    found = {}
    for block in (block for block in layout.blocks if block.box in boxes):
        alike = runs[block.box, _letters(block.text)]
        found[block] = alike.popleft() if alike else plain_lines(block.text)
    return found


def _letters(text: str) -> str:
    return "".join(text.split())


def _runs(root: Node, links: Links) -> Iterator[Lines]:
    """Each stretch of a box's own text between the boxes within it."""
    lines: Lines = [[]]
    stack = [(iter(root), Style(links.of(root.closest("a[href]") if isinstance(root, Element) else None)))]
    while stack:
        children, style = stack[-1]
        node = next(children, None)
        if node is None:
            stack.pop()
        elif isinstance(node, Text):
            lines[-1].append((node.data, style if links.spend(style.link) == style.link else style._replace(link="")))
        elif not isinstance(node, Element) or node.tag in UNSEEN:
            continue
        elif node.tag == "br":
            lines.append([])
        elif node.tag in BOXES or node.tag == "hr":
            yield lines
            lines = [[]]
        elif role_of(node, node.tag) is not HIDDEN:
            link = links.of(node) if node.tag == "a" else ""
            emphasis = style.emphasis | _EMPHASES.get(node.tag, 0) * (not style.code)
            stack.append((iter(node), Style(link or style.link, emphasis, style.code or node.tag in _CODE)))
    yield lines
