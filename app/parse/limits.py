"""Cuts that keep any page within a parser's time and memory. Each says what it did in a note."""

import re
from itertools import islice

MAX_CHARACTERS = 4_000_000  # a tree takes up to 35 bytes for each
MAX_DEPTH = 512  # as in browsers; deeper elements become siblings

_TAG_OPENING = re.compile("<")
_BULK = re.compile(
    r"(<script\b(?![^<>]*ld\+json)[^<>]*+>).*?(?=</script|\Z)"
    r"|(<style\b[^<>]*+>).*?(?=</style|\Z)"
    r"|(;base64,)[a-z0-9+/=]{100,}+",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


def cut_length(text: str, notes: list[str]) -> str:
    """Bring a long page under `MAX_CHARACTERS`, first by emptying its scripts, styles and embedded files."""
    if len(text) > MAX_CHARACTERS:
        text = _BULK.sub(lambda found: found[1] or found[2] or found[3], text)
    if len(text) > MAX_CHARACTERS:
        notes.append(f"page cut at {MAX_CHARACTERS:,} characters")
    return text[:MAX_CHARACTERS]


def first_tags(text: str, count: int) -> str:
    """`text` up to the end of what follows its first `count` tags. Every < counts as one."""
    following = next(islice(_TAG_OPENING.finditer(text), count, None), None)
    return text[: following.start()] if following else text
