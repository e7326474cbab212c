"""The lines of a paragraph as Markdown: links, emphasis and code, around text that can never become markup."""

import re
from collections.abc import Iterable
from itertools import groupby
from string import punctuation
from typing import NamedTuple

from longline.core.plain_text import plain

EMPHASIS, STRONG = 1, 2  # bits, whose sum is the number of asterisks

_SPACE = re.compile(r"\s+")
# Some renderers take no backslash before < and &, so those become references. { and $ are markup in many dialects.
_MARKUP = re.compile(r"[\\`*\[\]|~{$]|(?<![^\W_])_|_(?![^\W_])|!\Z|<(?!=? )|&(?=#?\w+;)")
_REFERENCES = {"<": "&lt;", "&": "&amp;"}
_BLOCK_START = re.compile(r"\A(?:\d+(?=[.)](?: |\Z))|(?=[#>+=:-]))")
_BACKTICKS = re.compile(r"`+")


class Style(NamedTuple):
    link: str = ""
    emphasis: int = 0
    code: bool = False


Span = tuple[str, Style]


def escape(text: str) -> str:
    return _MARKUP.sub(lambda found: _REFERENCES.get(found[0]) or "\\" + found[0], text)


def fence_for(code: str, least: int) -> str:
    """More backticks than the code has in a row."""
    return "`" * max(least, max(map(len, _BACKTICKS.findall(code)), default=0) + 1)


def render_line(spans: Iterable[Span]) -> str:
    return _BLOCK_START.sub(r"\g<0>\\", render_phrase(spans, in_cell=False))


def render_phrase(spans: Iterable[Span], *, in_cell: bool) -> str:
    """For where no block can begin: in a heading or a table's cell."""
    sound = _joined(_only_sound_emphasis(_with_bare_edges(spans)))
    settled = _joined(_only_sound_code(span, in_cell) for span in sound)
    pieces = []
    for link, in_link in groupby(settled, lambda span: span[1].link):
        text = "".join(
            "*" * emphasis + "".join(_written(span, in_cell) for span in alike) + "*" * emphasis
            for emphasis, alike in groupby(in_link, lambda span: span[1].emphasis)
        )
        pieces.append(f"[{text}]({link})" if link else text)
    return "".join(pieces)


def _written(span: Span, in_cell: bool) -> str:
    text, style = span
    if not style.code:
        return escape(text)
    fence, padding = fence_for(text, 1), " " if "`" in (text[0], text[-1]) else ""
    return fence + padding + (text.replace("|", "\\|") if in_cell else text) + padding + fence


def _only_sound_code(span: Span, in_cell: bool) -> Span:
    """Even in code, "]:" makes a definition of a link that starts a line, and renderers differ on \\| in a cell."""
    text, style = span
    return (text, style._replace(code=False)) if (style.link and "]:" in text) or (in_cell and "\\|" in text) else span


def _with_bare_edges(spans: Iterable[Span]) -> list[Span]:
    """Collapses white space, and gives a space between two spans only the styles that they share."""
    bare: list[Span] = []
    gap = False
    for raw, style in _joined(spans):
        text = plain(_SPACE.sub(" ", raw))
        if words := text.strip():
            if bare and (gap or text[0] == " "):
                last = bare[-1][1]
                link = style.link if style.link == last.link else ""
                alike = (style.link, style.emphasis) == (last.link, last.emphasis)
                bare.append((" ", Style(link, style.emphasis * alike, alike and style.code and last.code)))
            bare.append((words, style))
            gap = False
        gap = gap or text.endswith(" ")
    return bare


def _only_sound_emphasis(spans: list[Span]) -> list[Span]:
    """Drops emphasis where CommonMark would show its asterisks, as within a word and next to punctuation."""
    groups = [list(alike) for _, alike in groupby(spans, lambda span: (span[1].link, span[1].emphasis))]
    for at, group in enumerate(groups):
        (first, opening), (last, closing) = group[0], group[-1]
        if not opening.emphasis:
            continue
        before = groups[at - 1][-1] if at else (" ", Style())
        after = groups[at + 1][0] if at + 1 < len(groups) else (" ", Style())
        opens = _sets_off(before[0][-1]) or (first[0].isalnum() and not opening.code)
        closes = _sets_off(after[0][0]) or (last[-1].isalnum() and not closing.code)
        if not (opens and closes) or (before[1].emphasis and before[1].link == opening.link):
            groups[at] = [(text, style._replace(emphasis=0)) for text, style in group]
    return [span for group in groups for span in group]


def _sets_off(character: str) -> bool:
    return character == " " or character in punctuation


def _joined(spans: Iterable[Span]) -> list[Span]:
    return [("".join(text for text, _ in alike), style) for style, alike in groupby(spans, lambda span: span[1])]
