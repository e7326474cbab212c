"""Fingerprints that find and confirm near-duplicate pages.

Similarity is the share of the longer page's three-word runs that the other page has too. It is estimated by
one-permutation MinHash: the range of hashes is cut into bins, and each bin keeps a byte of its smallest hash.
Bands and sketches are stored, so their values must never change.
"""

import struct
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from longline.dedup import names
from longline.dedup.shingles import Hashes, as_set, shingles
from longline.errors import LonglineError
from longline.parse.content import Content

DEFAULT_THRESHOLD = 0.8
MIN_WORDS = 30  # a shorter text says too little to call it a copy
BANDS = 12

_FORMAT = 1
_ROWS = 3  # hashes in a band
_BINS = 256
_BIN_SHIFT = 24
_BIN_STARTS = np.arange(_BINS, dtype=np.uint32) << np.uint32(_BIN_SHIFT)
# The rows of a band lie far apart, so that even a short text gives them different hashes.
_ROW_STARTS = np.array(
    [((row * BANDS + band) << 32) // (BANDS * _ROWS) for band in range(BANDS) for row in range(_ROWS)], np.uint32
)
_HEAD_SIZE = 1 + names.SIZE  # the format comes first
_PART = struct.Struct(f"<I{_BINS}s")  # a text's number of runs, and its bins; 0 is an empty bin


@dataclass(frozen=True, slots=True)
class Fingerprint:
    bands: tuple[int, ...]  # signed 64-bit keys; pages that share one are worth comparing
    sketch: bytes  # all that `match` needs


def text_hash(text: str) -> bytes:
    """Sixteen bytes that change when the text does."""
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()


def fingerprint(content: Content) -> Fingerprint | None:
    """None for a page with little or no text of its own: such pages never fold."""
    runs, words = shingles(content.text if content.core_text is None else content.core_text)
    main, distinct = as_set(runs)
    if words < MIN_WORDS or distinct < MIN_WORDS - 2:
        return None
    full = main
    if content.side_text:
        full, _ = as_set(runs, shingles(content.side_text)[0])
    elif content.side_text is None and len(content.page_text) > len(content.text):
        full = max(as_set(shingles(content.page_text)[0])[0], main, key=len)
    named = names.names_of(content)
    sketch = bytes([_FORMAT]) + named.pack() + _part(main)
    if full is not main:
        sketch += _part(full)
    # Pages fold only under one heading or one title, so these are part of the keys: pages of one template then leave
    # each other's bands free. Half of the bands take the full text, for pages that differ only there.
    half = BANDS // 2
    bands = _bands(main, names.heading_hash(content), range(half)) + _bands(full, named.title, range(half, BANDS))
    return Fingerprint(bands, sketch)


def match(sketch_a: bytes, sketch_b: bytes, threshold: float) -> float | None:
    """The similarity of the main texts if the pages should fold: the titles agree, and the main and full texts do."""
    if not names.names_agree(_names(sketch_a), _names(sketch_b)):
        return None
    main = _similarity(sketch_a, sketch_b, _HEAD_SIZE)
    if main < threshold or _similarity(sketch_a, sketch_b, -_PART.size) < threshold:
        return None
    return main


def _part(hashes: Hashes) -> bytes:
    smallest = hashes.take(hashes.searchsorted(_BIN_STARTS), mode="clip")
    filled = (smallest ^ _BIN_STARTS) < 1 << _BIN_SHIFT
    return _PART.pack(len(hashes), ((smallest % 255 + 1) * filled).astype(np.uint8).tobytes())


def _bands(hashes: Hashes, salt: bytes, numbers: range) -> tuple[int, ...]:
    rows = hashes.take(hashes.searchsorted(_ROW_STARTS), mode="wrap").astype("<u4").tobytes()
    width = 4 * _ROWS
    keys = (bytes([band]) + salt + rows[band * width : (band + 1) * width] for band in numbers)
    return tuple(int.from_bytes(blake2b(key, digest_size=8).digest(), signed=True) for key in keys)


def _names(sketch: bytes) -> names.Names:
    if len(sketch) - _HEAD_SIZE not in (_PART.size, 2 * _PART.size) or sketch[0] != _FORMAT:
        raise LonglineError(f"a stored sketch of {len(sketch)} bytes is damaged, or from a newer version of Longline")
    return names.unpack_names(sketch, 1)


def _similarity(sketch_a: bytes, sketch_b: bytes, offset: int) -> float:
    (count_a, bins_a), (count_b, bins_b) = _PART.unpack_from(sketch_a, offset), _PART.unpack_from(sketch_b, offset)
    a, b = np.frombuffer(bins_a, np.uint8), np.frombuffer(bins_b, np.uint8)
    used = np.count_nonzero(a | b)
    jaccard = (used - np.count_nonzero(a != b)) / used
    shared = min(jaccard / (1 + jaccard) * (count_a + count_b), count_a, count_b)
    return float(shared / max(count_a, count_b))
