"""Compares what two pages call themselves. Pages with one text and two names are variants of a thing, not copies."""

import re
import struct
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

if TYPE_CHECKING:  # it loads numpy, which those who only read sketches do not need
    from longline.content.text.content import Content

_MOST_WORDS = 16
_LAYOUT = struct.Struct("<6s6s4s4s4s" + 3 * f"{2 * _MOST_WORDS}s")
SIZE = _LAYOUT.size
_GENERIC_WORDS = 4  # a heading this short may be the site's or a section's, and leave the naming to the next one
_NONE = bytes(4)
_DASHES = str.maketrans("‐‑‒–—−－", "-------")
# Marks that only part words vary between copies. Signs stay: "-18", "A-", "+/-", "1,5", "C++", "C#", "!=", 5" and 5'.
_PUNCTUATION = re.compile(
    r"""[‘“„«»|·•]|(?<!\d)["'’”]|(?<!\S)-+(?!\S)|(?<=[^\W\d])-(?=[^\W\d])|(?<=[a-zA-Z])-(?=\d)"""
    r"|(?<!\d)[:,]|[:,](?!\d)|[!?]+(?![=.])"
)
_is_plain = re.compile(r"[A-Za-z0-9 .]*").fullmatch
_FIGURE = re.compile(rb"(?<![a-z\d])(?:[-+]?\d+(?:[-.,:/]\d+)*['\"]?|[a-z]{1,2}(?:\++|#|-(?![a-z\d])))")


class PageNames(NamedTuple):
    """Hashes: of five names, and then two bytes for each of the first words of three."""

    title: bytes
    headline: bytes
    site: bytes
    figures: bytes  # the numbers and signs in the headline and the heading
    subheadings: bytes  # where they are likely to name the page
    title_words: bytes
    heading_words: bytes
    subheading_words: bytes

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)


def names_of(content: "Content") -> PageNames:
    title, headline = _words(content.title), _words(content.headline or content.title)
    site = _short_hash(_words(content.site))
    heading = _words(content.heading)
    figures = sorted(set(_FIGURE.findall(b" ".join(headline + heading))))
    subheadings = content.subheading if len(heading) <= _GENERIC_WORDS else ""
    only_the_sites_name = len(title) <= _GENERIC_WORDS and heading in ([], title)
    return PageNames(
        title=_hash(title),
        headline=_hash(headline),
        site=site,
        figures=_short_hash(figures),
        subheadings=_short_hash(_words(subheadings) if content.priced or only_the_sites_name else []),
        title_words=_each_hash(title),
        heading_words=_each_hash(heading),
        subheading_words=_each_hash(_words(subheadings.partition("\n")[0])),
    )


def heading_hash(content: "Content") -> bytes:
    return _hash(_words(content.heading or content.headline or content.title))


def heading_words(content: "Content") -> bytes:
    """Of the name that `heading_hash` covers."""
    return _each_hash(_words(content.heading or content.headline or content.title))


def implied_heading_words(names: PageNames) -> bytes | None:
    """The same, as far as the names show it."""
    if any(names.heading_words):
        return names.heading_words
    return names.title_words if names.headline == names.title else None


def unpack_names(sketch: bytes, offset: int) -> PageNames:
    return PageNames(*_LAYOUT.unpack_from(sketch, offset))


def names_agree(a: PageNames, b: PageNames) -> bool:
    if _conflict(a.figures, b.figures) or _conflict(a.subheadings, b.subheadings):
        return False
    one, other = (set(_numbers(names.subheading_words)) - {0} for names in (a, b))
    if 2 * len(one & other) < min(len(one), len(other)):
        return False
    if a.title != b.title:
        # On one site the rest of a title is no site's name but a colour, a version or a page number.
        if a.headline == b.headline and a.site != b.site:
            return True
        return a.heading_words == b.heading_words and _is_typo(a.title_words, b.title_words, a.heading_words)
    return a.headline == b.headline or _is_typo(a.heading_words, b.heading_words, a.title_words)


def _conflict(one: bytes, other: bytes) -> bool:
    return one != other and _NONE not in (one, other)


def _is_typo(one: bytes, other: bytes, shared_name: bytes) -> bool:
    """Whether two names differ in one word, and a name that both pages have shows which of the two is meant."""
    changes = [(a, b) for a, b in zip(_numbers(one), _numbers(other), strict=True) if a != b]
    if len(changes) != 1 or 0 in changes[0]:
        return False
    return len(set(changes[0]).intersection(_numbers(shared_name))) == 1


def _numbers(words: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{_MOST_WORDS}H", words)


@lru_cache(maxsize=8)  # a page's names are mostly the same few
def _words(name: str | None) -> list[bytes]:
    name = name or ""
    if not _is_plain(name):
        name = _PUNCTUATION.sub(" ", name if name.isascii() else name.translate(_DASHES))
    return name.encode("utf-8", "replace").lower().split()


def _hash(words: list[bytes]) -> bytes:
    return blake2b(b" ".join(words), digest_size=6).digest()


def _short_hash(words: list[bytes]) -> bytes:
    return _hash(words)[:4] if words else _NONE


def _each_hash(words: list[bytes]) -> bytes:
    numbers = [crc32(word) % 0xFFFF + 1 for word in words[:_MOST_WORDS]]  # 0 is no word
    return struct.pack(f"<{len(numbers)}H", *numbers).ljust(2 * _MOST_WORDS, b"\0")
