"""Compares what two pages call themselves. Pages with one text and two names are variants of a thing, not copies."""

import re
import struct
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from longline.parse.content import Content

_MOST_WORDS = 16
_LAYOUT = struct.Struct(f"<6s6s4s{2 * _MOST_WORDS}s{2 * _MOST_WORDS}s")
SIZE = _LAYOUT.size
# Signs that tell titles apart, as in "C" and "C++", stay. Spacing, dashes and quotation marks vary between copies.
_PUNCTUATION = re.compile("[\"'‘’“”„«»|·•–—:,!?-]")


class Names(NamedTuple):
    """Hashes: of three names, and then two bytes for each of the first words of two."""

    title: bytes
    headline: bytes
    site: bytes
    title_words: bytes
    heading_words: bytes

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)


def names_of(content: Content) -> Names:
    title, headline = _words(content.title), _words(content.headline or content.title)
    site = _hash(_words(content.site))[:4]
    return Names(_hash(title), _hash(headline), site, _each_hash(title), _each_hash(_words(content.heading)))


def heading_hash(content: Content) -> bytes:
    return _hash(_words(content.heading or content.headline or content.title))


def unpack_names(sketch: bytes, offset: int) -> Names:
    return Names(*_LAYOUT.unpack_from(sketch, offset))


def names_agree(a: Names, b: Names) -> bool:
    if a.title != b.title:
        # On one site the rest of a title is no site's name but a colour, a version or a page number.
        if a.headline == b.headline and a.site != b.site:
            return True
        return a.heading_words == b.heading_words and _is_slip(a.title_words, b.title_words, a.heading_words)
    return a.headline == b.headline or _is_slip(a.heading_words, b.heading_words, a.title_words)


def _is_slip(one: bytes, other: bytes, witness: bytes) -> bool:
    """Whether two names differ in one word, and a name that both pages have shows which of the two is meant."""
    changes = [(a, b) for a, b in zip(_numbers(one), _numbers(other), strict=True) if a != b]
    if len(changes) != 1 or 0 in changes[0]:
        return False
    return len(set(changes[0]).intersection(_numbers(witness))) == 1


def _numbers(words: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{_MOST_WORDS}H", words)


def _words(name: str | None) -> list[bytes]:
    return _PUNCTUATION.sub(" ", name or "").encode("utf-8", "replace").lower().split()


def _hash(words: list[bytes]) -> bytes:
    return blake2b(b" ".join(words), digest_size=6).digest()


def _each_hash(words: list[bytes]) -> bytes:
    numbers = [crc32(word) % 0xFFFF + 1 for word in words[:_MOST_WORDS]]  # 0 is no word
    return struct.pack(f"<{len(numbers)}H", *numbers).ljust(2 * _MOST_WORDS, b"\0")
