"""Copies the chosen blocks into a new tree that has only what Markdown can say without HTML."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from turbohtml import Element, Node, Text

from longline.content.markdown.addresses import Addresses
from longline.content.text.blocks import BOXES, CELLS, HEADINGS
from longline.content.text.code_listings import has_over, language_of
from longline.content.text.element_roles import is_hidden
from longline.content.text.layout import UNSEEN
from longline.content.text.meaning import STRUCK
from longline.content.text.selection import Selection
from longline.core.plain_text import one_line, plain

_DEEPEST = 8  # lists and quotations within each other; renderers give up not far beyond
_NESTING = frozenset(("ul", "ol", "blockquote"))
_KEPT_TAGS = HEADINGS | CELLS | _NESTING | {"li", "p", "table", "tr", "caption"}
_STYLES = {
    **dict.fromkeys(("b", "strong", "dt", "summary"), "strong"),
    **dict.fromkeys(("i", "em"), "em"),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), "code"),
    "del": "del",
}
_SPACE = re.compile(r"\s+")
_Attributes = Mapping[Node, dict[str, str]]


class _Place(NamedTuple):
    """Where the copy of a node goes, and how it looks."""

    box: Element
    link: str = ""
    styles: frozenset[str] = frozenset()
    depth: int = 0


def clean_tree(selection: Selection, addresses: Addresses, attributes: _Attributes) -> Element:
    """`attributes` go on the copies of their boxes."""
    return _Copier(selection, addresses, attributes).copy(selection.layout.boxes[-1].node)


class _Copier:
    def __init__(self, selection: Selection, addresses: Addresses, attributes: _Attributes) -> None:
        self.addresses, self.attributes = addresses, attributes
        chosen, pictures = selection.with_headline(), selection.pictures()
        self.starts = dict.fromkeys((block.first for block in selection.layout.blocks), False)
        self.starts |= dict.fromkeys((block.first for block in chosen), True)
        self.pictures = {picture.element for picture in pictures}
        self.left_out = {box.node for box in selection.layout.boxes}
        for start in (*(block.box for block in chosen), *(picture.box for picture in pictures)):
            for box in start.lineage():
                if box.end > box.start and box.node not in self.left_out:
                    break
                self.left_out.discard(box.node)
        # An item that holds all the text is only the page's layout.
        ends = [{box.node for box in block.box.lineage()} for block in chosen[:1] + chosen[-1:]]
        self.around_all = ends[0] & ends[1] if len(chosen) > 1 else set()
        self.open: list[tuple[tuple[str, str], Element]] = []  # the inline elements around the last text
        self.breaks = 0

    def copy(self, root: Node) -> Element:
        top = Element("div")
        stack: list[tuple[Iterator[Node], _Place]] = [(iter(root), _Place(top))]
        keeping = False
        while stack:
            children, place = stack[-1]
            if (node := next(children, None)) is None:
                stack.pop()
                if stack and stack[-1][1].box is not place.box:
                    self.open, self.breaks = [], 0
                    if not has_over(0, place.box) and place.box.tag not in CELLS:
                        place.box.extract()
                continue
            keeping = self.starts.get(node, keeping)
            if isinstance(node, Text):
                if keeping:
                    self.add_text(node.data, place)
            elif not isinstance(node, Element):
                continue
            elif node in self.pictures:
                self.add_picture(node, place)
            elif node.tag == "br":
                self.breaks += 1
            elif node.tag in BOXES or node.tag == "hr":
                inner = self.add_box(node, place)
                stack.append((iter(() if node in self.left_out or node.tag == "pre" else node), inner))
            elif node.tag not in UNSEEN and not is_hidden(node):
                stack.append((iter(node), self.styled(node, place)))
        return top

    def styled(self, element: Element, place: _Place) -> _Place:
        if element.tag == "a":
            return place._replace(link=self.addresses.of_link(element) or place.link)
        style = _STYLES.get(element.tag)
        return place._replace(styles=place.styles | {style}) if style and "code" not in place.styles else place

    def add_box(self, element: Element, place: _Place) -> _Place:
        tag = element.tag if element.tag in _KEPT_TAGS else "div"
        if place.box.tag in HEADINGS and element.tag != "pre":  # a heading is one line
            self.breaks += 1
            return place
        if (
            (
                tag in ("ul", "ol", "li")
                and any(item in self.around_all for item in (element, *element) if _is_item(item))
            )
            or (tag in _NESTING and place.depth >= _DEEPEST)
            or (tag == "li" and place.box.tag not in ("ul", "ol"))
        ):
            tag = "div"
        box = Element(tag, self.attributes.get(element, {}))
        for name in ("colspan", "rowspan") if tag in CELLS else ("start",) if tag == "ol" else ():
            if (number := (element.attr(name) or "").strip()).isdecimal() and len(number) < 9:
                box.attrs[name] = str(int(number))
        if element.tag == "pre" and element not in self.left_out and (code := element.text.rstrip().lstrip("\n")):
            box.append(pre := Element("pre"))
            pre.append(inner := Element("code", {"class": f"language-{language_of(element)}"}))
            inner.set_text(plain(code.replace("\r\n", "\n").replace("\r", "\n")))
        if element.tag == "hr" and has_over(0, place.box):
            place.box.append(Element("p"))
        place.box.append(box)
        self.open, self.breaks = [], 0
        return self.styled(element, place._replace(box=box, depth=place.depth + (tag in _NESTING)))

    def add_text(self, text: str, place: _Place) -> None:
        text = plain(_SPACE.sub(" ", text))
        if text == " " and (self.breaks or not has_over(0, place.box)):
            return
        if "del" in place.styles:
            text = text.removeprefix(STRUCK).removesuffix(STRUCK)
        self.inline_parent(place).append(Text(text))

    def add_picture(self, image: Element, place: _Place) -> None:
        if source := self.addresses.of_picture(image):
            copy = Element("img", {"src": source, "alt": one_line(image.attr("alt") or "")})
            self.inline_parent(place._replace(styles=frozenset())).append(copy)

    def inline_parent(self, place: _Place) -> Element:
        """Opens the link and the styles, always in one order, and only once there is something to put in them."""
        if self.breaks and has_over(0, place.box):
            one_line_only = place.box.tag in HEADINGS
            place.box.append(Text(" ") if one_line_only else Element("br" if self.breaks == 1 else "p"))
            self.open = []
        self.breaks = 0
        wanted = [("a", place.link)] if place.link else []
        wanted += [(style, "") for style in ("del", "strong", "em", "code") if style in place.styles]
        parent = place.box
        for level, (tag, link) in enumerate(wanted):
            if level >= len(self.open) or self.open[level][0] != (tag, link):
                element = Element(tag, {"href": link}) if link and self.addresses.spend(link) else Element(tag)
                parent.append(element)
                self.open[level:] = [((tag, link), element)]
            parent = self.open[level][1]
        del self.open[len(wanted) :]
        return parent


def _is_item(node: Node) -> bool:
    return isinstance(node, Element) and node.tag == "li"
