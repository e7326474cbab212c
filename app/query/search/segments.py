"""A segment: the sorted entries of some pages. It is built once, and afterwards only merged into a new one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from longline.query.search import index_entries as layout
from longline.query.search.index_entries import Numbers
from longline.query.search.words import spellings, word_of

FULL = 2_000_000  # words; it bounds the memory and the time of one step of indexing
LEAST_BULK = 128  # what a page counts for, however short it is, so that the slots do not run out
MOST_WORDS = layout.VALUE - FULL - 2  # of one page

_MOST_REMEMBERED = 300_000
_LONG = 1_000_000  # characters, above which a list of all the words would take much memory


@dataclass(frozen=True)
class Segment:
    pages: list[str]  # the URL's id for each slot
    lengths: Numbers  # for each slot, the words of its title and of its text
    entries: Numbers

    @property
    def bulk(self) -> int:
        return int(np.maximum(spans_of(self.lengths), LEAST_BULK).sum())


def spans_of(lengths: Numbers) -> Numbers:
    """The places that each page takes. An empty one follows its title and its text, so that no phrase runs on."""
    return lengths[:, 0] + lengths[:, 1] + 2


class Hashes(dict[str, int]):
    """The hash of the word that each spelling stands for, worked out when it is first asked for."""

    def __missing__(self, spelling: str) -> int:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[spelling] = found = layout.hash_of(word_of(spelling))
        return found


class Builder:
    def __init__(self, hashes: Hashes) -> None:
        self._hashes = hashes
        self._pages: list[str] = []
        self._lengths: list[tuple[int, int]] = []
        self._entries: list[Numbers] = []
        self._places = self._bulk = 0

    @property
    def is_full(self) -> bool:
        return self._bulk >= FULL

    def add(self, page: str, title: str, text: str, labels: list[str]) -> None:
        in_title = self._read(title)[:MOST_WORDS]
        in_text = self._read(text)[: MOST_WORDS - len(in_title)]
        self._entries.append(_word_entries(in_title, in_text, layout.hashes_of(labels), len(self._pages)))
        for field in (in_title, in_text):
            pairs = layout.pair_keys(field)
            self._entries.append(pairs | np.arange(self._places, self._places + len(pairs)))
            self._places += len(field) + 1
        self._pages.append(page)
        self._lengths.append((len(in_title), len(in_text)))
        self._bulk += max(len(in_title) + len(in_text) + 2, LEAST_BULK)

    def finish(self) -> Segment:
        return Segment(self._pages, np.array(self._lengths, np.int64).reshape(-1, 2), _sorted(self._entries))

    def _read(self, text: str) -> Numbers:
        if len(text) <= _LONG:
            return np.fromiter(map(self._hashes.__getitem__, spellings().findall(text)), np.int64)
        return np.fromiter((self._hashes[found[0]] for found in spellings().finditer(text)), np.int64)


def merge(parts: Iterable[tuple[Segment, NDArray[np.bool_]]]) -> Segment:
    """One segment of the pages that are marked in each."""
    pages: list[str] = []
    lengths, entries, places = [], [], 0
    for segment, kept in parts:
        first_word = np.searchsorted(segment.entries, 0)
        pairs, words = segment.entries[:first_word], segment.entries[first_word:]
        slots = (words & layout.VALUE) >> layout.SLOT_SHIFT
        slot_moves = len(pages) - np.cumsum(~kept)
        entries.append((words + (slot_moves << layout.SLOT_SHIFT)[slots])[kept[slots]])
        spans = spans_of(segment.lengths)
        slots = np.repeat(np.arange(len(spans), dtype=np.int32), spans)[pairs & layout.VALUE]
        place_moves = places - np.cumsum(spans * ~kept)
        entries.append((pairs + place_moves[slots])[kept[slots]])
        pages += [page for page, stays in zip(segment.pages, kept, strict=True) if stays]
        lengths.append(segment.lengths[kept])
        places += int(spans[kept].sum())
    return Segment(pages, np.concatenate(lengths), _sorted(entries))


def _word_entries(in_title: Numbers, in_text: Numbers, labels: Numbers, slot: int) -> Numbers:
    keys, counts = np.unique(layout.word_keys(np.concatenate((in_title, in_text, labels))), return_counts=True)
    in_titles = np.bincount(np.searchsorted(keys, layout.word_keys(in_title)), minlength=len(keys))
    values = np.minimum(counts - in_titles, layout.COUNT) | (in_titles > 0) * layout.IN_TITLE
    entries: Numbers = keys | values | slot << layout.SLOT_SHIFT
    return entries


def _sorted(parts: list[Numbers]) -> Numbers:
    entries = np.concatenate(parts) if parts else np.empty(0, np.int64)
    parts.clear()
    entries.sort()
    return entries
