"""Cuts a clean tree into passages of Markdown: at every heading, and within a section where it is too long."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from turbohtml import Element

from longline.content.markdown.chunk_parts import Cut, Part, Parts, written
from longline.core.plain_text import one_line

_LONGEST_HEADING = 300


@dataclass(frozen=True, slots=True)
class Passage:
    headings: tuple[str, ...]
    anchor: str | None
    text: str


@dataclass(slots=True)
class _Section:
    level: int = 0
    headings: tuple[str, ...] = ()
    anchor: str | None = None
    heading: Element | None = None
    parts: list[Part] = field(default_factory=list)


def passages_of(tree: Element, size: int) -> list[Passage]:
    """Each has at most `size` characters, and depends only on its own section and the headings above that."""
    sections = _sections(tree, size)
    passages: list[Passage] = []
    for section, following in zip(sections, [*sections[1:], _Section()], strict=True):
        texts = list(_packed(section.parts, size))
        # A bare heading says nothing that the path of what follows does not.
        if (len(texts) > 1 or following.level > section.level) and texts[:1] == [_bare_heading(section)]:
            del texts[0]
        passages += (Passage(section.headings, section.anchor, text) for text in texts)
    return passages


def _sections(tree: Element, size: int) -> list[_Section]:
    sections = [_Section()]
    path = sections[:]
    for found in Parts(tree, size):
        if isinstance(found, Part):
            sections[-1].parts.append(found)
            continue
        level = int(found.tag[1])
        while path[-1].level >= level:
            path.pop()
        words = found.text.strip() or " ".join(image.attr("alt") or "" for image in found.iter_elements("img"))
        headings = (*path[-1].headings, *filter(None, [one_line(words, _LONGEST_HEADING)]))
        sections.append(_Section(level, headings, found.attr("id"), found))
        path.append(sections[-1])
    return sections


def _bare_heading(section: _Section) -> str | None:
    first = next((part for part in section.parts[:1] if part.node == section.heading), None)
    return written([first]) if first and first.length <= _LONGEST_HEADING else None


def _packed(parts: Sequence[Part], size: int) -> Iterator[str]:
    ends = [0, *accumulate(part.length for part in parts)]
    start = 0
    while start < len(parts):
        end, text = _most_that_fit(parts, ends, start, size)
        better = _best_cut(parts, ends, start, end) if end < len(parts) else end
        # Less can be longer, as when a word at the end needs an escape.
        if better < end and len(shorter := written(parts[start:better])) <= size:
            end, text = better, shorter
        if text.strip():
            yield text
        start = end


def _most_that_fit(parts: Sequence[Part], ends: Sequence[int], start: int, size: int) -> tuple[int, str]:
    """The end of the longest run from `start`, and its Markdown. Markup takes room too, so only writing tells."""
    low, high = start, max(bisect_right(ends, ends[start] + size) - 1, start + 1)
    text, end = "", high
    while low < high:
        if len(tried := written(parts[start:end])) <= size or end == start + 1:
            low, text = end, tried
        else:
            high = end - 1
        end = (low + high + 1) // 2
    return low, text


def _best_cut(parts: Sequence[Part], ends: Sequence[int], start: int, end: int) -> int:
    """The best in the second half of the run, or failing that the last that follows no lead-in."""
    half = (ends[start] + ends[end]) / 2
    cuts = [at for at in range(start + 1, end + 1) if parts[at - 1].cut is not Cut.LEAD_IN]
    return max(cuts, key=lambda at: (parts[at - 1].cut if ends[at] >= half else 0, at), default=end)
