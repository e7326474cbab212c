"""A page as blocks of text, and the boxes that nest them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from turbohtml import Element, Node

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
CELLS = frozenset(("td", "th"))
BOXES = HEADINGS | {
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "legend", "li", "main", "menu",
    "nav", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
_LINES = frozenset(("li", "td", "th", "dt"))
_WRAPPERS = frozenset(("p", "div"))


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. It holds the blocks from `start` up to `end`."""

    node: Node
    tag: str
    parent: "Box | None"
    start: int
    own_roles: int = 0  # bits, as in element_roles
    roles: int = 0  # its own and its ancestors'
    classes: str = ""
    id: str = ""
    end: int = 0
    index: int = 0  # in the layout's boxes

    def holds(self, position: int | None) -> bool:
        return position is not None and self.start <= position < self.end

    def lineage(self) -> Iterator["Box"]:
        """Itself, and then its ancestors."""
        box: Box | None = self
        while box:
            yield box
            box = box.parent


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, heading, list item, table cell or piece of code."""

    text: str
    box: Box
    first: Node  # the node with which it starts
    size: int  # in bytes of UTF-8, which weighs a Chinese character nearly like a word
    linked: float = 0.0  # the share of the text that is in links
    links: Sequence[str] = ()  # their hrefs; empty strings if it is skimmed
    controls: float = 0.0  # the share that is in buttons and labels
    skimmed: bool = False  # a whole menu or list of links, which is read in detail only if it is kept


class Picture(Struct, frozen=True):
    position: int  # of the block that it is in or before
    box: Box
    element: Element


class Layout(Struct, frozen=True):
    blocks: list[Block]
    boxes: list[Box]  # those that hold text, each after its descendants; the last is the whole page
    pictures: list[Picture]
    inputs: list[int]  # the positions of form fields and buttons, as for pictures
    unread: set[int]  # the positions of blocks with text from beyond the limit on elements


def join_blocks(blocks: Iterable[Block], gap: str = "\n\n") -> str:
    """`gap` parts paragraphs, a line break list items and table rows, and a tab the cells of a row."""
    parts = []
    last: Box | None = None
    for block in blocks:
        box = block.box
        while box.tag in _WRAPPERS and (parent := box.parent) and parent.end - parent.start == 1:
            box = parent
        if last is not None:
            if box.tag not in _LINES or last.tag not in _LINES or box is last:
                parts.append(gap)
            elif box.tag not in CELLS:
                parts.append("\n")
            else:
                parts.append(("\t" if box.parent is last.parent else "\n") + "\t" * _empty_cells_before(box.node))
        parts.append(block.text)
        last = box
    return "".join(parts)


def _empty_cells_before(cell: Node) -> int:
    """They keep their tabs, or the values after them would stand under the wrong headings."""
    count, before = 0, cell.previous_sibling
    while before is not None and not before.text.strip():
        count += isinstance(before, Element) and before.tag in CELLS
        before = before.previous_sibling
    return count
