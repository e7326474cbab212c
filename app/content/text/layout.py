"""One walk over a page's tree, which gives its blocks of text and the boxes that nest them."""

from collections.abc import Iterator
from itertools import islice

from turbohtml import Element, Node, Text

from longline.content.text import misnamed
from longline.content.text.blocks import HEADINGS, Block, Box, Layout
from longline.content.text.element_roles import CONTENT, HIDDEN, PLAIN, Role, role_of

MAX_ELEMENTS = 150_000  # what follows is read as plain text, so that the work for a page has a bound

BOXES = HEADINGS | {
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "legend", "li", "main", "menu",
    "nav", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
UNSEEN = {
    "annotation", "audio", "canvas", "datalist", "embed", "head", "iframe", "img", "input", "map", "noembed",
    "noframes", "noscript", "object", "rp", "rt", "script", "select", "style", "svg", "template", "textarea", "title",
    "video",
}  # fmt: skip
_UNSEEN_WITH_TEXT = ("iframe", "noscript", "script", "select", "style", "svg", "template", "textarea", "video")
_SKIMMED_ROLES = {Role.ASIDE, Role.SIDEBAR, Role.HIDDEN, Role.CHROME, Role.NOTICE}
_SKIMMED_TAGS = {"aside", "div", "footer", "header", "nav", "section", "ul"}
_WORTH_A_WALK = "h1, main, [role=main], pre"  # signs of the page itself under a misleading name
_LONGEST_SKIMMED_TEXT = 100  # bytes; a longer piece is prose
_FAILED_SKIMS = 24  # each costs a pass over its box, and boxes nest
_SECOND_LOOKS = 1_000_000  # characters read to tell whether names mislead, for the same reason
_DOUBTED_ROLES = {Role.SIDEBAR, Role.HIDDEN, Role.CHROME}
_LITTLE_TEXT = 250  # bytes
_FEW_PIECES = 10
_MOST_NOSCRIPTS = 20
_NEAR_HEADLINE = 20  # blocks
_PHRASING = frozenset(("b", "code", "em", "i", "small", "span", "strong", "sub", "sup", "u"))
_BREAK = "\0"  # stands for <br>; the parser lets no NUL through


def read_layout(root: Node) -> Layout:
    layout = _Walk().over(root)
    if sum(block.size for block in layout.blocks if not block.marked) < _LITTLE_TEXT:
        # A page that a script fills in may have its whole text ready for visitors without one.
        spares = islice(root.iter_elements("noscript"), _MOST_NOSCRIPTS)
        spare = next((box for box in spares if len(box.text.strip()) > _LITTLE_TEXT), None)
        if spare is not None:
            spare.tag = "div"
            return _Walk().over(root)
    return layout


def _collapse(text: str) -> str:
    text = text.strip().replace("\xa0", " ")
    if "\n" in text or "\t" in text or "\r" in text or "  " in text:
        return " ".join(text.split())
    return text


class _Walk:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.pieces: list[str] = []
        self.linked = 0
        self.marked = 0
        self.failed_skims = 0
        self.looked_at = 0
        self.headline: int | None = None

    def over(self, root: Node) -> Layout:
        blocks, pieces = self.blocks, self.pieces
        boxes: list[Box] = []
        box = Box(root, "", PLAIN, None, 0)
        stack: list[tuple[Iterator[Node], Box, bool, bool]] = []
        children, in_link, in_marked = iter(root), False, False
        budget = MAX_ELEMENTS
        while True:
            for node in children:
                if type(node) is Text:
                    text = node.data
                    if pieces or not text.isspace():
                        pieces.append(text)
                        if in_link:
                            self.linked += len(text.strip()) + 1
                        if in_marked:
                            self.marked += len(text.strip())
                    continue
                if type(node) is not Element or (tag := node.tag) in UNSEEN:
                    continue
                budget -= 1
                if budget < 0:
                    pieces += (_BREAK, " ".join(_shown_strings(node)))
                elif not len(node):
                    if pieces and tag == "br":
                        pieces.append(_BREAK)
                    elif pieces and (tag in BOXES or tag == "hr"):
                        self.end_block(box)
                elif tag in BOXES:
                    if pieces:
                        self.end_block(box)
                    role = PLAIN if tag == "body" else role_of(node, tag)
                    inner = Box(node, tag, role, box, len(blocks), 0, box.hidden or role is HIDDEN)
                    if role <= CONTENT:
                        inner.in_content = box.in_content or role is CONTENT
                    elif (box.rescued or role in _DOUBTED_ROLES) and self.is_misnamed(node, inner, box):
                        inner.role = role = PLAIN
                        inner.in_content, inner.rescued = box.in_content, True
                    stack.append((children, box, in_link, in_marked))
                    box, children, in_marked = inner, iter(node), False
                    if tag == "pre":
                        self.add_code(node, box)
                        children = iter(())
                    elif tag == "p":
                        if not in_link and self.add_simple(node):
                            children = iter(())
                    elif tag == "h1":
                        self.headline = len(blocks)
                    elif role in _SKIMMED_ROLES and tag in _SKIMMED_TAGS and self.skim(node, box):
                        children = iter(())
                    break
                elif (role := role_of(node, tag)) is not HIDDEN:
                    stack.append((children, box, in_link, in_marked))
                    children = iter(node)
                    in_link = in_link or (tag == "a" and node.attr("href") is not None)
                    if role > CONTENT and not (tag == "button" and misnamed.is_panel_label(node, box.tag)):
                        in_marked = True
                    break
            else:
                closed = box
                if stack:
                    children, box, in_link, in_marked = stack.pop()
                    if box is closed:
                        continue
                if pieces:
                    self.end_block(closed)
                closed.end = len(blocks)
                if closed.parent is None:
                    return Layout(blocks, [*boxes, closed])
                if closed.end > closed.start:
                    boxes.append(closed)

    def end_block(self, box: Box) -> None:
        raw = "".join(self.pieces)
        if _BREAK in raw:
            text = "\n".join(map(_collapse, raw.split(_BREAK))).strip()
            while "\n\n\n" in text:
                text = text.replace("\n\n\n", "\n\n")
        else:
            text = _collapse(raw)
        if text:
            length = len(text)
            size = length if text.isascii() else _size(text)
            linked = self.linked / length if self.linked < length else 1.0
            self.blocks.append(Block(text, box, size, linked, self.marked > 0.7 * length))
        self.pieces.clear()
        self.linked = self.marked = 0

    def add_simple(self, paragraph: Element) -> bool:
        """Take a paragraph's text in one call, if it has no markup but emphasis and ordinary links."""
        linked = 0
        for element in paragraph.iter_elements():
            tag = element.tag
            if tag == "a" and element.attr("href") is not None and role_of(element, tag) <= CONTENT:
                linked += len(element.text.strip()) + 1
            elif tag not in _PHRASING or element.attrs:
                return False
        self.pieces.append(paragraph.text)
        self.linked = linked
        return True

    def is_misnamed(self, element: Element, box: Box, parent: Box) -> bool:
        if not parent.in_content and (self.headline is None or parent.role > CONTENT):
            return False
        if box.role is HIDDEN:
            before = self.blocks[-1] if self.blocks else None
            return before is not None and misnamed.is_panel(element, box.tag, before.box.tag, before.text)
        if box.role is Role.NOTICE:
            return False
        if parent.rescued and self.looked_at < _SECOND_LOOKS and misnamed.has_price(self.look_at(element)):
            return True
        if box.role is Role.CHROME:
            if not misnamed.may_be_bill_of_fare(element, box.tag):
                return False
            if parent.rescued and element.select_one("a") is None:
                return True
        elif box.role is not Role.SIDEBAR or not parent.in_content or self.headline is None:
            return False
        if self.looked_at > _SECOND_LOOKS:
            return False
        pieces = _shown_strings(element)
        self.looked_at += sum(map(len, pieces)) + _LONGEST_SKIMMED_TEXT
        return misnamed.is_own(element, box.role, pieces, parent.in_content)

    def look_at(self, element: Element) -> str:
        text = element.text
        self.looked_at += len(text)
        return text

    def skim(self, element: Element, box: Box) -> bool:
        """Take a menu or sidebar with no prose as one block. These hold most of a page's elements."""
        if self.failed_skims >= _FAILED_SKIMS:
            return False
        pieces = _shown_strings(element)
        if not pieces:
            return True
        text = " ".join(pieces)
        if len(pieces) > _FEW_PIECES and self.may_be_listing(box) and misnamed.is_catalogue(element, text):
            box.role, box.rescued = PLAIN, True
            self.failed_skims += 1
            return False
        if _size(max(pieces, key=len)) <= _LONGEST_SKIMMED_TEXT and element.select_one(_WORTH_A_WALK) is None:
            text = _collapse(text)
            if not (box.role is Role.ASIDE and len(text) > _LITTLE_TEXT and self.is_under_headline()):
                self.blocks.append(Block(text, box, _size(text), 0.0, True))
                return True
        self.failed_skims += 1
        return False

    def may_be_listing(self, box: Box) -> bool:
        if self.headline is None or box.parent is None or box.tag in ("nav", "footer", "aside", "header"):
            return False
        return box.role is Role.ASIDE or (box.role is Role.CHROME and box.parent.in_content)

    def is_under_headline(self) -> bool:
        """Here "search-results" or "latest-news" may be the page itself."""
        if self.headline is None or len(self.blocks) - self.headline > _NEAR_HEADLINE:
            return False
        return sum(block.size for block in self.blocks[self.headline :] if not block.marked) < _LITTLE_TEXT

    def add_code(self, element: Element, box: Box) -> None:
        for line_break in element.iter_elements("br"):
            line_break.replace_with(Text("\n"))
        for unseen in element.iter_elements(("script", "style", "button")):
            unseen.decompose()
        for line in element.iter_elements("div"):
            if line.select_one("div") is None and not line.text.endswith("\n"):
                line.append(Text("\n"))
        if text := element.text.rstrip().lstrip("\n"):
            self.blocks.append(Block(text, box, _size(text), 0.0, False))


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def _shown_strings(element: Element) -> list[str]:
    for unseen in element.iter_elements(_UNSEEN_WITH_TEXT):
        unseen.decompose()
    return list(element.stripped_strings)
