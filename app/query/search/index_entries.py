"""The index's unit: a signed 64-bit number, a key above a value. A change here needs a new `FORMAT` in index_state.py.

    a word or label in a page   0, 39 bits of its hash | the page's slot (15), in the title (1), count in the text (8)
    two words in a row          1, 39 bits of their hash | where in the segment the first one stands (24)

Phrases are looked up by their pairs, as even the commonest pair is far rarer than its words.
"""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

VALUE_BITS = 24
VALUE = (1 << VALUE_BITS) - 1
SLOT_SHIFT = 9
IN_TITLE = 1 << 8
COUNT = IN_TITLE - 1

_SIGN = -(1 << 63)
_ODD = (0x2545_F491_4F6C_DD1D, 0x5851_F42D_4C95_7F2D)


def hash_of(word: str) -> int:
    return int.from_bytes(blake2b(word.encode(), digest_size=8).digest(), signed=True)


def hashes_of(words: tuple[str, ...] | list[str]) -> Numbers:
    return np.array([hash_of(word) for word in words], np.int64)


def word_keys(hashes: Numbers) -> Numbers:
    return hashes & ~(_SIGN | VALUE)


def pair_keys(hashes: Numbers) -> Numbers:
    """For each word but the last, with the next."""
    return (hashes[:-1] * _ODD[0] + hashes[1:]) * _ODD[1] & ~VALUE | _SIGN
