"""The parts that chunks are put together from: whole elements where they fit, and else what is within them.

Parts stay nodes of the clean tree until they are written, so no cut leaves a fence, a link or an escape open.
"""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum

from turbohtml import Element, Node, Text

from longline.content.markdown.headings import opens_a_section
from longline.content.markdown.page_markdown import write_markdown
from longline.content.text.blocks import HEADINGS
from longline.content.text.code_listings import element_children
from longline.core.plain_text import one_line

_LISTS = ("ul", "ol")
_INLINE = frozenset(("a", "del", "strong", "em", "code", "img"))
_LONGEST_LABEL = 60
_LONGEST_LEAD_IN = 300
_MOST_PIECES = 20_000  # of one text; more lines or sentences are taken several at a time
_SENTENCE = re.compile(r".+?(?:[.!?…؟।][\"'”’»)]?\s+(?![a-z])|[。！？]|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?:[.!?…؟।][\"'”’»)]?\s|[。！？])\Z")
_LINE = re.compile(r"[^\n]+\n*|\n+")


class Cut(IntEnum):
    """How good a place it is for a chunk to end."""

    LEAD_IN = 0  # after a heading, a term or a colon
    WORD = 1
    SENTENCE = 2  # or a line of code
    BLOCK = 3  # or a blank line in code


@dataclass(frozen=True, slots=True, eq=False)
class Wrapper:
    """An element that is too long. Each chunk with a part of it gets a copy of its `shell`."""

    shell: Element


@dataclass(frozen=True, slots=True)
class Part:
    wrappers: tuple[Wrapper, ...]  # outermost first
    node: Node
    length: int  # of its text, which its Markdown exceeds
    cut: Cut  # after it


def written(parts: Sequence[Part]) -> str:
    root = Element("div")
    opened: list[tuple[Wrapper, Element]] = []
    skipped = _outer_lists(parts)
    for part in parts:
        wrappers = part.wrappers[skipped:]
        for level, wrapper in enumerate(wrappers):
            if level >= len(opened) or opened[level][0] is not wrapper:
                opened[level:] = [(wrapper, _add(wrapper.shell, opened[level - 1][1] if level else root))]
        del opened[len(wrappers) :]
        parent = opened[-1][1] if opened else root
        if isinstance(part.node, Element):
            _add(part.node, parent)
        else:
            parent.append(Text(part.node.text))
    _trim(root)
    return write_markdown(root)


def _add(element: Element, parent: Element) -> Element:
    if parent.tag == "ol" and not len(parent) and (number := element.attr("value")):
        parent.attrs["start"] = number
    parent.append(copy := deepcopy(element))
    return copy


def _outer_lists(parts: Sequence[Part]) -> int:
    """How many wrappers lie outside the innermost list that holds all the parts. They would be empty bullets."""
    shared = (one for one, other in zip(parts[0].wrappers, parts[-1].wrappers, strict=False) if one is other)
    return max((level for level, wrapper in enumerate(shared) if wrapper.shell.tag in _LISTS), default=0)


def _trim(root: Element) -> None:
    """White space at a cut would be a blank line in code, and would undo a strikethrough."""
    for element in root.select("pre > code, del"):
        if element.tag == "code":
            element.set_text(element.text.rstrip().lstrip("\n"))
        elif element.text != element.text.strip():
            element.set_text(element.text.strip())
            element.insert_before(Text(" "))
            element.insert_after(Text(" "))


class Parts:
    """A tree's parts in order, each of which fits in `size` characters. A heading comes before its own parts."""

    def __init__(self, tree: Element, size: int) -> None:
        self._tree, self._size = tree, size
        self._around_headings: set[Node] = set()
        self._lead_in: list[Part] = []
        for heading in filter(opens_a_section, tree.iter_elements(HEADINGS)):
            for ancestor in heading.ancestors:
                if ancestor in self._around_headings:
                    break
                self._around_headings.add(ancestor)
        for numbered in tree.iter_elements("ol"):
            for number, item in enumerate(element_children(numbered), int(numbered.attr("start") or 1)):
                item.attrs["value"] = str(number)

    def __iter__(self) -> Iterator[Part | Element]:
        stack = [self._within(self._tree, ())]  # pages nest too deep for recursion
        while stack:
            if (found := next(stack[-1], None)) is None:
                stack.pop()
                continue
            node, wrappers = found
            if not isinstance(node, Element):
                self._lead_in = []
                yield from self._of_text(node.text, wrappers)
                continue
            if opens_a_section(node):
                self._lead_in = []
                yield node
            if node not in self._around_headings and (part := self._whole(node, wrappers)):
                self._lead_in = [part] if part.cut is Cut.LEAD_IN else []
                yield part
            else:
                stack.append(self._within(node, wrappers))

    def _fits(self, *parts: Part) -> bool:
        return sum(part.length for part in parts) <= self._size and len(written(parts)) <= self._size

    def _whole(self, element: Element, wrappers: tuple[Wrapper, ...]) -> Part | None:
        length, cut = len(element.text.strip()), _cut_after(element)
        part = Part(wrappers, element, length, cut)
        if element.tag in ("pre", "table"):  # it leaves its list rather than be split
            return next(filter(self._fits, (part, Part((), element, length, cut))), None)
        if element.tag in _INLINE or element.tag in ("tr", "br"):
            return part if self._fits(part) else None
        return part if self._fits(*self._lead_in, part) else None

    def _within(self, element: Element, wrappers: tuple[Wrapper, ...]) -> Iterator[tuple[Node, tuple[Wrapper, ...]]]:
        element.normalize()
        shell = Element(element.tag, {name: element.attr(name) or "" for name in element.attrs})
        if element.tag == "img":
            yield Text(element.attr("alt") or ""), wrappers
        elif element.tag == "table":
            yield from self._rows(element, wrappers)
        elif element in self._around_headings:  # a section is no item of a list, however the page lays it out
            in_list, outside = (Wrapper(shell),), (Wrapper(Element("div")),)
            for child in element:
                is_item = element.tag in _LISTS and child not in self._around_headings
                yield child, in_list if is_item else outside
        else:
            if element.tag == "div" and wrappers and wrappers[-1].shell.tag == "div":
                wrappers = wrappers[:-1]
            inner = (*wrappers, Wrapper(shell))
            is_listing = element.matches("pre > code")
            if not is_listing and len(written([Part(inner, Text("x"), 1, Cut.WORD)])) > self._size // 2:
                # A long address or a deep indent leaves too little room.
                inner = wrappers if element.tag in _INLINE else (Wrapper(shell),)
            yield from ((child, inner) for child in element)

    def _rows(self, table: Element, wrappers: tuple[Wrapper, ...]) -> Iterator[tuple[Node, tuple[Wrapper, ...]]]:
        """Each under the header. One that is too long even alone is a paragraph for each cell."""
        yield from ((child, wrappers) for child in _as_boxes(table, "caption"))
        rows = [row for row in element_children(table) if row.tag == "tr"]
        shell, labels = Element("table"), []
        if rows and rows[0].select_one("th") is not None:
            shell.append(deepcopy(header := rows.pop(0)))
            labels = [one_line(cell.text, _LONGEST_LABEL) for cell in header]
        inner = (*wrappers, Wrapper(shell))
        room = len(shell.text) <= self._size
        fitting = [room and self._fits(Part(inner, row, len(row.text.strip()), Cut.BLOCK)) for row in rows]
        if labels and not any(fitting):
            yield from ((cell, wrappers) for cell in _as_boxes(header, "th"))
        for row, fits in zip(rows, fitting, strict=True):
            if fits:
                yield row, inner
                continue
            yield _as_paragraphs(row, labels), wrappers

    def _of_text(self, text: str, wrappers: tuple[Wrapper, ...]) -> Iterator[Part]:
        is_code = any(wrapper.shell.tag == "pre" for wrapper in wrappers)
        sure = self._size // 12  # so much fits in half a chunk, however it is escaped
        for piece in _pieces(text, _LINE if is_code else _SENTENCE, min(len(text) // _MOST_PIECES, sure)):
            if is_code:
                cut = Cut.BLOCK if piece.endswith("\n\n") else Cut.SENTENCE
            else:
                cut = Cut.SENTENCE if _SENTENCE_END.search(piece[-3:]) else Cut.WORD
            part = Part(wrappers, Text(piece), len(piece.strip()), cut)
            if len(piece) <= sure or self._fits(part):
                yield part
                continue
            *words, last = re.findall(rf"(?s).{{1,{sure}}}\Z|.{{0,{sure - 1}}}\s|.{{{sure}}}", piece)
            yield from (Part(wrappers, Text(run), len(run.strip()), Cut.WORD) for run in words)
            yield Part(wrappers, Text(last), len(last.strip()), cut)


def _pieces(text: str, pattern: re.Pattern[str], least: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        found = pattern.match(text, start + least)
        end = found.end() if found else len(text)
        yield text[start:end]
        start = end


def _cut_after(element: Element) -> Cut:
    if element.tag in _INLINE:
        return Cut.WORD
    if element.tag == "br":
        return Cut.SENTENCE
    if element.tag in HEADINGS:
        return Cut.LEAD_IN
    if element.tag in ("p", "div") and len(text := element.text.strip()) <= _LONGEST_LEAD_IN:
        bold = "".join(strong.text for strong in element.iter_elements("strong"))
        if not text or text.endswith((":", "：")) or bold.split() == text.split():
            return Cut.LEAD_IN
    return Cut.BLOCK


def _as_boxes(parent: Element, tag: str) -> Iterator[Element]:
    for child in element_children(parent):
        if child.tag == tag:
            box = deepcopy(child)
            box.tag = "div"
            yield box


def _as_paragraphs(row: Element, labels: Sequence[str]) -> Element:
    paragraphs = Element("div")
    for column, cell in enumerate(_as_boxes(row, "td")):
        if len(cell):
            if labels and labels[column]:
                cell.insert(0, Text(f"{labels[column]}: "))
            paragraphs.append(cell)
    return paragraphs
