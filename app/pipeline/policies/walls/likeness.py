"""Compares texts by runs of bytes, which works in any script and for a notice of a few words."""

import re
from heapq import nsmallest
from zlib import crc32

from longline.core.walls import Likeness, WallKind

_RUN = 12  # bytes: two or three English words, or four Chinese characters
LONGEST_COMPARED = 100_000  # characters
_OPENING = 1500
_SAMPLE = 128
_ALIKE = 0.5
_AKIN = 0.15
_ASCII_WORD = re.compile(r"[!-~]+")
_is_token = re.compile(r"[0-9/@=]").search
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_TITLE_PARTS = re.compile(r" [-–—·:»] |\|")
BY_TEXT = (WallKind.NOTICE, WallKind.REDIRECT, WallKind.HOLDING)


def wording(text: str) -> bytes:
    """Without what a wall may vary from one answer to the next: references, times and the URL that was asked for."""
    text = _ASCII_WORD.sub(lambda word: "" if _is_token(word[0]) else word[0], text[:LONGEST_COMPARED])
    return _NOT_LETTERS.sub(" ", text).strip().casefold().encode()


def share_kept(old: str, new: str) -> float:
    """How much of the old text the new one still has."""
    before, after = wording(old), wording(new)
    starts = range(0, max(1, len(before) - _RUN + 1), 1 + len(before) // _SAMPLE)
    return sum(before[start : start + _RUN] in after for start in starts) / len(starts)


def marks_of(text: str, own_title: str | None = None) -> tuple[int, ...]:
    """A notice may stand under each page's own title, which is therefore left out."""
    text = text[:_OPENING]
    for part in _TITLE_PARTS.split(own_title or ""):
        text = text.replace(part.strip(), " ", 2) if part.strip() else text
    words = wording(text)
    runs = {crc32(words[start : start + _RUN]) for start in range(max(1, len(words) - _RUN + 1))}
    return tuple(nsmallest(_SAMPLE, runs))


def are_alike(one: Likeness, other: Likeness) -> bool:
    if one.kind not in BY_TEXT or other.kind not in BY_TEXT:
        return one.kind is other.kind
    if one.marks and other.marks:
        return _overlap(one.marks, other.marks) >= _ALIKE
    return one.target is not None and one.target == other.target


def are_akin(one: Likeness, other: Likeness) -> bool:
    """A wall may vary much, as by a random quotation or a token in its URL, but keeps its title or a phrase."""
    if one.family is None or other.family is None:
        return False
    return one.family == other.family != "" or bool(
        one.marks and other.marks and _overlap(one.marks, other.marks) >= _AKIN
    )


def _overlap(one: tuple[int, ...], other: tuple[int, ...]) -> float:
    """Within the range of hashes that both samples cover."""
    last = min((marks[-1] for marks in (one, other) if len(marks) == _SAMPLE), default=2**32)
    ours, theirs = ({mark for mark in marks if mark <= last} for marks in (one, other))
    return len(ours & theirs) / max(len(ours), len(theirs))
