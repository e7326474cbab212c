"""A page as blocks of text, and the boxes that nest them."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct
from turbohtml import Node

from longline.content.text.element_roles import Role

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
CELLS = frozenset(("td", "th"))
_LINES = frozenset(("li", "td", "th", "dt"))


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. It holds the blocks from `start` up to `end`."""

    node: Node
    tag: str
    role: Role
    parent: "Box | None"
    start: int
    end: int = 0
    hidden: bool = False  # itself or by an ancestor
    in_content: bool = False  # within <main>, <article> or the like, and in no menu or sidebar there
    rescued: bool = False  # marked as a menu, a sidebar or hidden, but the page's own by what it holds

    def holds(self, position: int | None) -> bool:
        return position is not None and self.start <= position < self.end


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, heading, list item, table cell or piece of code."""

    text: str
    box: Box
    size: int  # in bytes of UTF-8, which weighs a Chinese character nearly like a word
    linked: float  # the share of the text that is in links
    marked: bool  # no main text whatever its box: a skimmed menu, or mostly an inline caption or the like


class Layout(Struct, frozen=True):
    blocks: list[Block]
    boxes: list[Box]  # those that hold text, each after its descendants; the last is the whole page


def join_blocks(blocks: Iterable[Block]) -> str:
    """A blank line parts paragraphs, a line break list items and table rows, and a tab the cells of a row."""
    parts = []
    last: Box | None = None
    for block in blocks:
        box = block.box
        if box.tag == "p" and (parent := box.parent) and parent.tag in _LINES and parent.end - parent.start == 1:
            box = parent
        if last is not None:
            if box.tag not in _LINES or last.tag not in _LINES or box is last:
                parts.append("\n\n")
            else:
                parts.append("\t" if box.tag in CELLS and box.parent is last.parent else "\n")
        parts.append(block.text)
        last = box
    return "".join(parts)
