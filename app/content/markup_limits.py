"""Cuts that keep any page within a parser's time and memory. Each says what it did in a note."""

import re
from itertools import islice

MAX_CHARACTERS = 4_000_000  # a tree takes up to 35 bytes for each
MAX_DEPTH = 512  # as in browsers; deeper elements become siblings

_TAG_OPENING = re.compile("<")
_CODE = re.compile(r"(<(script\b(?![^<>]*ld\+json)|style\b)[^<>]*+>)(?:[^<]++|<(?!/\2))*+", re.IGNORECASE | re.ASCII)
_EMBEDDED_FILE = re.compile(r";base64,[A-Za-z0-9+/=]{100,}+")


def cut_length(text: str, notes: list[str]) -> str:
    """Bring a long page under `MAX_CHARACTERS`, first by emptying its scripts, styles and embedded files."""
    if len(text) > MAX_CHARACTERS:
        text = _CODE.sub(r"\1", _EMBEDDED_FILE.sub(";base64,", text))
    if len(text) > MAX_CHARACTERS:
        notes.append(f"page cut at {MAX_CHARACTERS:,} characters")
    return text[:MAX_CHARACTERS]


def first_tags(text: str, count: int) -> str:
    """`text` up to the end of what follows its first `count` tags. Every < counts as one."""
    following = next(islice(_TAG_OPENING.finditer(text), count, None), None)
    return text[: following.start()] if following else text
