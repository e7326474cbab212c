"""Finds a page's main heading, and what its title says once the site's name is taken off."""

import re

from msgspec import Struct

from longline.content.text.blocks import Block

_SEPARATOR = re.compile(r"\s+(?:[-–—·•»«>/~]|::?|--)\s+|\s*[|｜]\s*|(?<=[^\x00-\u2e7f])[_-]")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_CANDIDATES = 30
_LONGEST = 500
_SHORTEST_UNMARKED = 15  # a shorter title may be only the site's name


class Headline(Struct, frozen=True):
    position: int | None  # of the main heading among the blocks
    in_title: bool
    text: str | None  # the title's part that the heading repeats, or the title and the heading if they differ


def title_parts(title: str) -> list[str]:
    return [part for part in _SEPARATOR.split(title) if part]


def find_headline(blocks: list[Block], title: str | None) -> Headline:
    in_title = _words(title or "")
    headings = [at for at, block in enumerate(blocks) if block.box.tag in ("h1", "h2") and block.size < _LONGEST]
    firsts = [at for at in headings if blocks[at].box.tag == "h1"]
    # A linked <h1> beside a plain one is the site's logo.
    firsts = [at for at in firsts if blocks[at].linked < 0.5] or firsts
    best, most = None, 0
    for at in (firsts + headings)[:_CANDIDATES]:
        words = _words(blocks[at].text)
        shared = len(words & in_title)
        # An <h2> must do much better than an <h1>: "12 replies to ..." repeats the title too.
        if shared >= 0.75 * len(words) and shared > (most if at in firsts else max(3, 1.5 * most)):
            best, most = at, shared
    if title and best is not None:
        return Headline(best, True, _part_repeated(title, _words(blocks[best].text)))
    if not firsts:
        unmarked = _unmarked_heading(blocks, title or "")
        return Headline(unmarked, unmarked is not None, _leading_part(title))
    heading = blocks[firsts[0]].text
    words = _words(heading)
    reworded = min(len(words), len(in_title)) > 5 and len(words & in_title) > 2
    return Headline(firsts[0], False, _leading_part(title) if reworded else f"{title or ''} {heading}".strip())


def _unmarked_heading(blocks: list[Block], title: str) -> int | None:
    """A block near the top that is most of the title, on a page that sets its heading by style alone."""
    for at, block in enumerate(blocks[:_CANDIDATES]):
        if block.linked < 0.5 and _SHORTEST_UNMARKED < len(title) < 2 * len(block.text) and block.text in title:
            return at
    return None


def _leading_part(title: str | None) -> str | None:
    parts = title_parts(title or "")
    return parts[0] if parts and parts[0] == max(parts, key=len) else title


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _part_repeated(title: str, heading: set[str]) -> str:
    parts = [part for part in title_parts(title) if 2 * len((words := _words(part)) & heading) > len(words)]
    repeated = " ".join(parts)
    # A heading that repeats only a small part of the title is more likely the site's name than the page's.
    return repeated if 3 * len(repeated) > len(title) else title
