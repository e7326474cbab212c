"""Asks trafilatura which blocks are main text."""

import re
from collections import Counter

from turbohtml import Document

from longline.content.text.blocks import Block
from longline.core.errors import UsageError

_MOST_BLOCKS = 10_000  # trafilatura's time grows faster than the page
_MOST_TAGS = 50_000
_RUN = 3  # words
_WORD = re.compile(r"\w+")
_LINE_END = re.compile(r"[\n|]")


def found_by_trafilatura(document: Document, blocks: list[Block]) -> list[bool]:
    """A block is found if it is a line or cell of trafilatura's text, or if that has most of its runs of words."""
    text = _extract(document) if len(blocks) <= _MOST_BLOCKS else ""
    lines = Counter("".join(_WORD.findall(line)) for line in _LINE_END.split(text))
    runs = Counter(_runs(_WORD.findall(text)))
    found = []
    for block in blocks if text else ():
        words = _WORD.findall(block.text)
        own = _runs(words)
        kept = lines["".join(words)] > 0 or (len(own) > _RUN and 2 * sum(runs[run] > 0 for run in own) > len(own))
        if kept:  # each place in the text accounts for one block
            lines["".join(words)] -= 1
            runs.subtract(own)
        found.append(kept and bool(words))
    return found


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[at:] for at in range(_RUN)), strict=False))


def _extract(document: Document) -> str:
    try:
        import trafilatura
    except ImportError as error:
        raise UsageError("the thorough extractor needs trafilatura: pip install 'longline[thorough]'") from error
    html = document.html.encode(errors="replace").decode()
    if html.count("<") > _MOST_TAGS:
        return ""
    try:
        return trafilatura.extract(html, include_comments=False) or ""
    except RecursionError:
        return ""
