"""What Markdown cannot say of a heading: the fragment that leads to it, and whether it only labels a note."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from turbohtml import Document, Element, Node

from longline.content.text.blocks import HEADINGS
from longline.core.plain_text import plain

_LONGEST = 500  # characters
_NEAR = 6  # levels above a heading, and nodes beside or within it

_NOTES = "aside, [role=note], .admonition, .alert, .callout, .caution, .important, .note, .sidebar, .tip, .warning"


def heading_attributes(document: Document) -> dict[Node, dict[str, str]]:
    """For each heading's copy in a clean tree. Ask before the blocks are read, which takes the permalinks out."""
    found: dict[Node, dict[str, str]] = {}
    headings = list(document.iter_elements(HEADINGS))
    notes = [heading.closest(_NOTES) for heading in headings]
    headings_in = Counter(notes)
    for heading, note in zip(headings, notes, strict=True):
        # What follows a note's box goes on with the section around it.
        if note is not None and note != heading and headings_in[note] == 1 and heading.tag != "h1":
            found[heading] = {"role": "note"}
        elif anchor := next(filter(None, map(_name_of, _targets(heading))), None):
            found[heading] = {"id": anchor}
    return found


def opens_a_section(element: Element) -> bool:
    """In a clean tree."""
    is_heading = element.tag in HEADINGS and element.attr("role") is None
    return is_heading and (bool(element.text.strip()) or element.select_one("img") is not None)


def _targets(heading: Element) -> Iterator[Element]:
    """The elements that a browser would show at this heading, best first."""
    yield heading
    # The id of a footnote's mark leads here too, but is not the heading's.
    yield from (inner for inner in islice(heading.iter_elements(), _NEAR) if inner.closest("sup") is None)
    after = heading.next_sibling
    if isinstance(after, Element) and after.matches("a[href^='#']") and len(after.text.strip()) <= 1:
        yield after  # its permalink
    node = heading
    for _ in range(_NEAR):
        empty, is_first = _empty_before(node)
        parent = node.parent
        if not is_first or not isinstance(parent, Element) or parent.tag == "body":
            yield from empty
            return
        yield parent  # a section that it opens
        yield from empty
        node = parent


def _empty_before(node: Node) -> tuple[list[Element], bool]:
    """The empty anchors just before it, and whether its parent has no text before it."""
    empty: list[Element] = []
    for count, before in enumerate(node.previous_siblings):
        if count > 2 * _NEAR or any(text.strip() for text in before.strings):
            return empty, False
        if isinstance(before, Element) and before.tag in ("a", "span"):
            empty.append(before)
    return empty, True


def _name_of(element: Element) -> str | None:
    name = element.attr("id") or (element.attr("name") if element.tag == "a" else None)
    return name if name and len(name) <= _LONGEST and plain(name) == name and "\n" not in name else None
