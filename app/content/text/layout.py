"""One walk over a page's tree, which gives its blocks of text and the boxes that nest them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from turbohtml import Element, Node, Text

from longline.content.text.blocks import BOXES, Block, Box, Layout, Picture
from longline.content.text.element_roles import (
    ARTICLE,
    ASIDE,
    DIALOG,
    FOOTER,
    HEADER,
    HIDDEN,
    MAIN,
    NAVIGATION,
    describe,
    is_hidden,
)

MAX_ELEMENTS = 150_000  # what follows is read as plain text, so that the work for a page has a bound

UNSEEN = {
    "annotation", "audio", "canvas", "datalist", "embed", "head", "iframe", "img", "input", "map", "noembed",
    "noframes", "noscript", "object", "rp", "rt", "script", "select", "style", "svg", "template", "textarea", "title",
    "video",
}  # fmt: skip
_UNSEEN_WITH_TEXT = ("iframe", "noscript", "script", "select", "style", "svg", "template", "textarea", "video")
_INPUTS = frozenset(("input", "select", "textarea"))
_CONTROLS = frozenset(("button", "label"))
_CODE = ("code", "kbd", "samp", "tt")
_PHRASING = frozenset(("b", "code", "em", "i", "small", "strong", "sub", "sup", "u"))
_WORTH_A_WALK = ("h1", "main", "article", "pre")  # signs of the page itself, as in a menu that was never closed
_FRAME = NAVIGATION | FOOTER | HEADER | ASIDE | DIALOG
_FEWEST_LINKS = 3
_LONGEST_SKIMMED_TEXT = 100  # characters; a longer piece is prose
_FAILED_SKIMS = 1_000_000  # characters: each costs a pass over its box, and boxes nest
_BREAK = "\0"  # stands for <br>; the parser lets no NUL through


def read_layout(root: Node) -> Layout:
    """A menu or a list of links is one block. These hold most of a page's elements."""
    return _Walk(Box(root, "", None, 0), _FAILED_SKIMS).read()


def in_detail(blocks: Iterable[Block]) -> list[Block]:
    """The blocks, with each that was skimmed replaced by those within it."""
    found: list[Block] = []
    for block in blocks:
        if block.skimmed:
            found += _Walk(replace(block.box, start=0), 0).read().blocks
        else:
            found.append(block)
    return found


def shown_strings(element: Element) -> list[str]:
    for unseen in element.iter_elements(_UNSEEN_WITH_TEXT):
        unseen.decompose()
    return list(element.stripped_strings)


class _Walk:
    def __init__(self, top: Box, skims: int) -> None:
        self.top, self.first = top, top.node
        self.blocks: list[Block] = []
        self.pieces: list[str] = []
        self.links: list[str] = []
        self.linked = 0
        self.controls = 0
        self.skims = skims

    def read(self) -> Layout:
        top, blocks, pieces = self.top, self.blocks, self.pieces
        layout = Layout(blocks, [], [], [], set())
        stack: list[tuple[Iterator[Node], Box, str | None, bool]] = []
        box, children, in_control = top, iter(top.node), False
        link: str | None = None
        closed_tag = ""  # of the inline element that ended since the last text
        budget = MAX_ELEMENTS
        while True:
            for node in children:
                if type(node) is Text:
                    text = node.data
                    if pieces or not text.isspace():
                        if not pieces:
                            self.first = node
                        pieces.append(text)
                        closed_tag = ""
                        if link is not None:
                            self.linked += len(text.strip()) + 1
                            if link not in self.links[-1:]:
                                self.links.append(link)
                        if in_control:
                            self.controls += len(text.strip()) + 1
                    continue
                if type(node) is not Element:
                    continue
                if (tag := node.tag) in UNSEEN:
                    if tag == "img":
                        layout.pictures.append(Picture(len(blocks), box, node))
                    elif tag in _INPUTS and node.attr("type") != "hidden":
                        layout.inputs.append(len(blocks))
                    continue
                budget -= 1
                if budget < 0:
                    self.first = self.first if pieces else node
                    layout.unread.add(len(blocks))
                    pieces += (_BREAK, " ".join(shown_strings(node)))
                elif not len(node):
                    if pieces and tag == "br":
                        pieces.append(_BREAK)
                    elif pieces and (tag in BOXES or tag == "hr"):
                        self.end_block(box)
                elif tag in BOXES:
                    if pieces:
                        self.end_block(box)
                    roles, classes, name = (0, "", "") if tag == "body" else describe(node, tag)
                    stack.append((children, box, link, in_control))
                    box = Box(node, tag, box, len(blocks), roles, box.roles | roles, classes, name)
                    if tag == "p":
                        read = link is None and not in_control and self.add_simple(node)
                    elif tag == "pre":
                        read = self.add_code(node, box)
                    else:
                        menu = tag == "ul" or roles & (_FRAME | HIDDEN) or "nav" in classes or "footer" in classes
                        read = bool(menu) and self.skim(node, box)
                    children = iter(() if read else node)
                    break
                elif not (node.attrs and is_hidden(node)):
                    if closed_tag and pieces and _stands_apart(pieces[-1], closed_tag, node):
                        node.insert(0, Text(" "))  # in the tree, where the Markdown finds it too
                    stack.append((children, box, link, in_control))
                    children, closed_tag = iter(node), ""
                    if tag == "a":
                        link = node.attr("href", link)
                    elif tag in _CONTROLS:
                        in_control = True
                        layout.inputs.append(len(blocks))
                    break
            else:
                closed = box
                if stack:
                    closed_tag = "a" if link is not None or in_control else "span"
                    children, box, link, in_control = stack.pop()
                    if box is closed:
                        continue
                if pieces:
                    self.end_block(closed)
                closed.end = len(blocks)
                if closed.end > closed.start or closed is top:
                    closed.index = len(layout.boxes)
                    layout.boxes.append(closed)
                if closed is top:
                    return layout

    def end_block(self, box: Box) -> None:
        raw = "".join(self.pieces)
        if _BREAK in raw:
            text = "\n".join(map(_collapse, raw.split(_BREAK))).strip()
            while "\n\n\n" in text:
                text = text.replace("\n\n\n", "\n\n")
        else:
            text = _collapse(raw)
        if length := len(text):
            linked = self.linked / length if self.linked < length else 1.0
            controls = self.controls / length if self.controls < length else 1.0
            size = length if text.isascii() else _size(text)
            self.blocks.append(Block(text, box, self.first, size, linked, self.links, controls))
        self.pieces.clear()
        self.links = []
        self.linked = self.controls = 0

    def add_simple(self, paragraph: Element) -> bool:
        """Take a paragraph's text in one call, if it has no markup but emphasis and ordinary links."""
        linked, links = 0, []
        for element in paragraph.iter_elements():
            tag = element.tag
            if tag == "a" and (href := element.attr("href")) is not None and not is_hidden(element):
                linked += len(element.text.strip()) + 1
                links.append(href)
            elif tag not in _PHRASING or element.attrs:
                return False
            if type(element.next_sibling) is Element:
                return False
        self.pieces.append(paragraph.text)
        self.first, self.linked, self.links = paragraph, linked, links
        return True

    def add_code(self, element: Element, box: Box) -> bool:
        if text := element.text.rstrip().lstrip("\n"):
            self.blocks.append(Block(text, box, element, _size(text)))
        return True

    def skim(self, element: Element, box: Box) -> bool:
        if self.skims <= 0 or len(links := list(element.iter_elements("a"))) < _FEWEST_LINKS:
            return False
        pieces = shown_strings(element)
        text = " ".join(pieces)
        is_frame = box.roles & _FRAME and not box.roles & (MAIN | ARTICLE)
        if pieces and (is_frame or len(max(pieces, key=len)) <= _LONGEST_SKIMMED_TEXT):
            linked = len(" ".join([piece for link in links for piece in link.stripped_strings])) / len(text)
            least = 0.4 if is_frame or box.roles & NAVIGATION else 0.9 if box.tag == "ul" else 0.7
            if linked > least and not list(element.iter_elements(_WORTH_A_WALK)) and (text := _collapse(text)):
                self.blocks.append(Block(text, box, element, _size(text), min(linked, 1.0), [""] * len(links), 0, True))
                return True
        self.skims -= len(text) + 10 * len(links)
        return False


def _stands_apart(before: str, tag_before: str, element: Element) -> bool:
    """Whether two elements with no space between them are two words, as styles would show: "Price" and "19"."""
    last = before[-1:]
    if last.isspace() or not (first := next(iter(element.strings), " ")[:1]).strip() or element.tag in ("sub", "sup"):
        return False
    if tag_before == "a" and element.tag in ("a", "button", "label"):
        apart = last.isalnum() or first.isalnum()
    elif last.isdigit():
        apart = first.isupper() or first in "$€£"
    else:
        apart = (last.islower() or last in ":!?%") and (first.isupper() or first.isdigit() or first in "$€£")
    return apart and element.closest(",".join(_CODE)) is None


def _collapse(text: str) -> str:
    text = text.strip().replace("\xa0", " ")
    if "\n" in text or "\t" in text or "\r" in text or "  " in text:
        return " ".join(text.split())
    return text


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
