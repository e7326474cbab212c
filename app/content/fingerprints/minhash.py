"""Fingerprints that find and confirm near-duplicate pages.

Similarity is the share of the longer page's three-word runs that the other page has too. It is estimated by
one-permutation MinHash: the range of hashes is cut into bins, and each bin keeps four bits of its smallest hash.
Bands and sketches are stored, so their values must not change.
"""

from hashlib import blake2b

import numpy as np
from msgspec import Struct

from longline.content.fingerprints import page_names
from longline.content.fingerprints.shingles import Hashes, as_set, shingles
from longline.content.fingerprints.sketch_layout import (
    BIN_VALUES,
    BINS,
    ENTRIES,
    FORMAT,
    FULL,
    HEAD_SIZE,
    KEY_SIZE,
    MAIN,
    NO_PART,
    OWN,
    PART,
)
from longline.content.text.content import Content
from longline.core.errors import LonglineError

DEFAULT_THRESHOLD = 0.8
MIN_WORDS = 30  # a shorter text says too little to call it a copy
BANDS = 12

_ROWS = 3  # hashes in a band
_BIN_SHIFT = 24
_BIN_STARTS = np.arange(BINS, dtype=np.uint32) << np.uint32(_BIN_SHIFT)
# The rows of a band lie far apart, so that even a short text gives them different hashes.
_ROW_STARTS = np.array(
    [((row * BANDS + band) << 32) // (BANDS * _ROWS) for band in range(BANDS) for row in range(_ROWS)], np.uint32
)
# Under a long introduction, two pages of a listing differ only in their entries. Fewer words may be a date or a byline.
_FEWEST_ENTRY_RUNS = 16
_ENTRY_THRESHOLD = 0.5


class Fingerprint(Struct, frozen=True):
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
    dropped = [shingles(content.dropped_text)[0]] if content.dropped_text else []
    full = own = as_set(runs, *dropped)[0] if dropped else main
    if content.side_text:
        full, _ = as_set(runs, *dropped, shingles(content.side_text)[0])
    elif content.side_text is None and len(content.page_text) > len(content.text):
        full = max(as_set(shingles(content.page_text)[0])[0], main, key=len)
    if content.in_sidebar and dropped and len(dropped[0]) >= MIN_WORDS:
        own, _ = as_set(*dropped)  # the sidebar may be the site's, and would drown the page
    named = page_names.names_of(content)
    entries = as_set(shingles(content.entry_text)[0])[0] if content.entry_text else main[:0]
    sketch = bytes([FORMAT]) + named.pack() + _parts(main, own, full, entries)
    if (heading := page_names.heading_words(content)) != page_names.implied_heading_words(named):
        sketch += _key(b"heading" + heading).to_bytes(KEY_SIZE, signed=True)
    # Pages fold only under one heading or one title, so these are part of the keys: pages of one template then leave
    # each other's bands free. Half of the bands take the full text, for pages that differ only there.
    half = BANDS // 2
    bands = _bands(main, page_names.heading_hash(content), range(half)) + _bands(full, named.title, range(half, BANDS))
    return Fingerprint(bands, sketch)


def group_keys(sketch: bytes) -> tuple[int | None, int]:
    """One for each half of the bands. An old sketch of a page with a headline and no heading lacks the first."""
    names = _names(sketch)
    heading: int | None
    if (len(sketch) - HEAD_SIZE) % PART.size:
        heading = int.from_bytes(sketch[-KEY_SIZE:], signed=True)
    else:
        words = page_names.implied_heading_words(names)
        heading = None if words is None else _key(b"heading" + words)
    return heading, _key(b"title" + names.title)


def match(sketch_a: bytes, sketch_b: bytes, threshold: float) -> float | None:
    """The similarity of the main texts if the pages are near copies: the names agree, and all four texts do."""
    return text_similarity(sketch_a, sketch_b, threshold) if have_same_names(sketch_a, sketch_b) else None


def have_same_names(sketch_a: bytes, sketch_b: bytes) -> bool:
    return page_names.names_agree(_names(sketch_a), _names(sketch_b))


def title_hash(sketch: bytes) -> bytes:
    return _names(sketch).title


def text_similarity(sketch_a: bytes, sketch_b: bytes, threshold: float) -> float | None:
    """That of the main texts, if all four texts agree."""
    _require_whole(sketch_a)
    _require_whole(sketch_b)
    main, own, full = (_similarity(_read(sketch_a, text), _read(sketch_b, text)) for text in (MAIN, OWN, FULL))
    if min(main, own, full) < threshold:
        return None
    a, b = _read(sketch_a, ENTRIES), _read(sketch_b, ENTRIES)
    if max(a[0], b[0]) >= _FEWEST_ENTRY_RUNS and a[0] and b[0] and _similarity(a, b) < min(threshold, _ENTRY_THRESHOLD):
        return None
    return main


def _parts(*texts: Hashes) -> bytes:
    """Texts that are the same share a part, as they do on most simple pages."""
    distinct = {id(text): text for text in texts if len(text)}
    places = [list(distinct).index(id(text)) if len(text) else NO_PART for text in texts]
    return bytes(places) + b"".join(map(_part, distinct.values()))


def _read(sketch: bytes, text: int) -> tuple[int, bytes]:
    return (0, b"") if sketch[text] == NO_PART else PART.unpack_from(sketch, HEAD_SIZE + sketch[text] * PART.size)


def _part(hashes: Hashes) -> bytes:
    smallest = hashes.take(hashes.searchsorted(_BIN_STARTS), mode="clip")
    filled = (smallest ^ _BIN_STARTS) < 1 << _BIN_SHIFT
    bins = ((smallest % BIN_VALUES + 1) * filled).astype(np.uint8)
    return PART.pack(len(hashes), (bins[::2] << 4 | bins[1::2]).tobytes())


def _bands(hashes: Hashes, salt: bytes, numbers: range) -> tuple[int, ...]:
    rows = hashes.take(hashes.searchsorted(_ROW_STARTS), mode="wrap").astype("<u4").tobytes()
    width = 4 * _ROWS
    keys = (bytes([band]) + salt + rows[band * width : (band + 1) * width] for band in numbers)
    return tuple(map(_key, keys))


def _key(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=KEY_SIZE).digest(), signed=True)


def _names(sketch: bytes) -> page_names.PageNames:
    _require_whole(sketch)
    return page_names.unpack_names(sketch, 1)


def _require_whole(sketch: bytes) -> None:
    parts = 1 + max(set(sketch[MAIN:HEAD_SIZE]) - {NO_PART}, default=0)
    if len(sketch) - HEAD_SIZE - parts * PART.size not in (0, KEY_SIZE) or sketch[0] != FORMAT:
        raise LonglineError(f"a stored sketch of {len(sketch)} bytes is damaged, or from a newer version of Longline")


def _similarity(part_a: tuple[int, bytes], part_b: tuple[int, bytes]) -> float:
    (count_a, bins_a), (count_b, bins_b) = part_a, part_b
    both = np.frombuffer(bins_a + bins_b, np.uint8).reshape(2, -1)
    a, b = np.concatenate((both >> 4, both & 15), axis=1)
    # Of the bins that two different hashes fill, one in 15 gets the same value by chance.
    unequal = np.count_nonzero(a != b) + np.count_nonzero((a != b) & (a * b > 0)) / (BIN_VALUES - 1)
    jaccard = max(1 - unequal / np.count_nonzero(a | b), 0)
    shared = min(jaccard / (1 + jaccard) * (count_a + count_b), count_a, count_b)
    return float(shared / max(count_a, count_b))
