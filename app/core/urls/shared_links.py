"""Writes packed links as references to a list that a host's pages share, so that a menu is stored once.

Both are made of 8-byte words: a link on the host is one word, and a link to another host two. A shared value has

    8 bytes   the list's number, negated. So its first bit is set, and that of a packed value is not.
    2 bytes   how many codes follow
    2 each    codes: 11 bits for a place in the list, 4 for how many words to copy from there, and 1 for a literal word
              after them. A code that copies none has a number of literal words instead of the place.
    the rest  the packed value's count, and the literal words

`expand` reads it back, and so does the SQL function `packed_links`.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from longline.core.urls.packed_links import COUNT_BYTES

MOST_WORDS = 1 << 11
_MOST_COPIED = 15
_MOST_CODES = 0xFFFF
_FEWEST_NEW = 8  # words that are worth a write
_GROWTH = 16  # each addition rewrites the list, so it must grow by this part of itself


def words_of(data: bytes) -> tuple[int, ...]:
    """Of a list, or of a packed value without its count."""
    return struct.unpack_from(f">{len(data) // 8}Q", data, len(data) % 8)


def as_bytes(words: Sequence[int]) -> bytes:
    return struct.pack(f">{len(words)}Q", *words)


def next_list(words: tuple[int, ...], values: Iterable[bytes]) -> tuple[int, ...]:
    """The list for these packed values: the same, a longer one, or a new one if it is full and of little use."""
    recurring = [word for word, count in Counter(chain.from_iterable(map(words_of, values))).items() if count > 1]
    known = set(words)
    new = [word for word in recurring if word not in known]
    added, fewest = new[: MOST_WORDS - len(words)], max(_FEWEST_NEW, len(words) // _GROWTH)
    if len(added) >= fewest:
        return (*words, *added)
    if len(new) >= fewest and min(len(recurring), MOST_WORDS) > 2 * (len(recurring) - len(new)):
        return tuple(recurring[:MOST_WORDS])
    return words


def list_number(stored: bytes) -> int | None:
    """None for a value that is only packed."""
    return -int.from_bytes(stored[:8], signed=True) if stored >= b"\x80" else None


def expand(stored: bytes, shared: bytes) -> bytes:
    """The packed value, given a shared one and its list."""
    codes = struct.unpack_from(f">{int.from_bytes(stored[8:10])}H", stored, 10)
    at = 10 + 2 * len(codes) + COUNT_BYTES
    pieces = [stored[at - COUNT_BYTES : at]]
    for code in codes:
        start, copied = code >> 5 << 3, (code & 30) << 2
        pieces.append(shared[start : start + copied])
        if literal := (code & 1) << 3 if copied else start:
            pieces.append(stored[at : at + literal])
            at += literal
    return b"".join(pieces)


class SharedList:
    def __init__(self, number: int, words: Sequence[int]) -> None:
        self._number, self._places = number, {word: place for place, word in enumerate(words)}

    def shorten(self, packed: bytes) -> bytes:
        """The shared value, or the packed one if that is no longer."""
        codes, literals = list[int](), list[int]()
        code = copied = 0
        copies_on = None  # the place that the last code could copy next
        for word in words_of(packed):
            place = self._places.get(word)
            if place is None:
                literals.append(word)
                if copies_on is not None:
                    codes[-1] = code = code | 1
                elif codes and not copied and code >> 5 < MOST_WORDS - 1:
                    codes[-1] = code = code + (1 << 5)
                else:
                    codes.append(code := 1 << 5)
                    copied = 0
                copies_on = None
                continue
            if place == copies_on and copied < _MOST_COPIED:
                codes[-1] = code = code + (1 << 1)
                copied += 1
            else:
                codes.append(code := place << 5 | 1 << 1)
                copied = 1
            copies_on = place + 1
        if len(codes) > _MOST_CODES:
            return packed
        head = struct.pack(f">qH{len(codes)}H", -self._number, len(codes), *codes)
        return min(packed, head + packed[:COUNT_BYTES] + as_bytes(literals), key=len)
