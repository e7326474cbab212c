"""Turns text into the hashes of its overlapping runs of three words.

Scripts without spaces give runs of characters instead. The hashes are stored, so they rest on the tables here and on
integer arithmetic alone, and on nothing that a new Unicode or numpy version could change.
"""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

_CHUNK = 500_000  # characters at a time, which bounds the memory for a huge page
_SEPARATORS = (
    (0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0x60C, 0x60C), (0x964, 0x965), (0xF0B, 0xF14),
    (0x2000, 0x2BFF), (0x3000, 0x3004), (0x3008, 0x3020), (0xFE00, 0xFE6F), (0xFEFF, 0xFF0F), (0xFF1A, 0xFF20),
)  # fmt: skip
_CAPITALS = ((0x41, 0x5A, 32), (0xC0, 0xDE, 32), (0x391, 0x3AB, 32), (0x400, 0x40F, 80), (0x410, 0x42F, 32))
# In these scripts each character starts a "word" of the given length, so that a run holds about two real words or
# three: 4 Han characters, 6 kana, or 10 of Thai, Lao, Burmese or Khmer.
_UNSPACED = (
    (0xE00, 0xEFF, 8), (0x1000, 0x109F, 8), (0x1780, 0x17FF, 8), (0x3040, 0x30FF, 4), (0xFF66, 0xFF9F, 4),
    (0x3400, 0x9FFF, 2), (0xF900, 0xFAFF, 2),
)  # fmt: skip
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_ODD = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93)))


def _tables() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For each UTF-16 unit, the byte that stands for it (0 parts words), and the length of the word that it starts."""
    codes = (np.arange(0x10000) % 255 + 1).astype(np.uint8)
    lengths = np.zeros(0x10000, np.uint8)
    for first, last, shift in _CAPITALS:
        codes[first : last + 1] = codes[first + shift : last + shift + 1].copy()
    for first, last in _SEPARATORS:
        codes[first : last + 1] = 0
    for first, last, length in _UNSPACED:
        lengths[first : last + 1] = length
    return codes, lengths


_CODES, _LENGTHS = _tables()
_ASCII_CODES = _CODES[:256].tobytes()


def shingles(text: str) -> tuple[Hashes, float]:
    """The hash of each run, in the text's order, and about how many words the text has."""
    runs, count = [np.empty(0, np.uint32)], 0.0
    for start in range(0, len(text), _CHUNK):
        words, counted = _words(text[start : start + _CHUNK])
        count += counted
        mixed = _mix(words[:-2] * _ODD[0] + words[1:-1] * _ODD[1] + words[2:])
        runs.append((mixed >> np.uint64(32)).astype(np.uint32))
    return np.concatenate(runs), count


def as_set(*runs: Hashes) -> tuple[Hashes, int]:
    """The hashes in order, and how many were distinct.

    Each repeat of a run gets a hash of its own, so that a repetitive text is compared by its whole length.
    """
    hashes = np.concatenate(runs)
    hashes.sort()
    repeats = (hashes[1:] == hashes[:-1]).nonzero()[0] + 1
    if len(repeats):
        repeated = hashes[repeats]
        turns = (repeats - hashes.searchsorted(repeated)).astype(np.uint64)
        hashes[repeats] = _mix(turns << np.uint64(32) | repeated) >> np.uint64(32)
        hashes.sort()
    return hashes, len(hashes) - len(repeats)


def _words(text: str) -> tuple[NDArray[np.uint64], float]:
    """A hash for each word, from its first and last eight characters."""
    text = f" {text}        "  # so that eight bytes can be read from any word's start
    spans = None
    if text.isascii():
        codes = np.frombuffer(text.encode().translate(_ASCII_CODES), np.uint8)
    else:
        units = np.frombuffer(text.encode("utf-16-le", "replace"), "<u2")
        codes, spans = _CODES.take(units), _LENGTHS.take(units)
    letters = codes != 0
    if spans is not None and spans.any():
        spaced = letters & (spans == 0)
        joined = spaced[1:] & spaced[:-1]
        starts = np.flatnonzero(letters[1:] & ~joined) + 1
        own = spans[starts]
        lengths = np.where(own, own, np.flatnonzero(letters[:-1] & ~joined) + 1 - starts)
        count = float(np.count_nonzero(own == 0) + sum(np.count_nonzero(own == n) / min(n, 4) for n in (2, 4, 8)))
    else:
        edges = (letters[1:] != letters[:-1]).nonzero()[0] + 1
        starts = edges[::2]
        lengths = edges[1::2] - starts
        count = len(starts)
    eights = np.ndarray((len(codes) - 7,), "<u8", codes.data, strides=(1,))
    kept = np.minimum(lengths, 8)
    mask = _MASKS[kept]
    head, tail = eights[starts] & mask, eights[starts + lengths - kept] & mask
    return _mix(head * _ODD[0] + tail), count


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values ^= values >> np.uint64(29)
    values *= _ODD[2]
    values ^= values >> np.uint64(32)
    values *= _ODD[3]
    return values
