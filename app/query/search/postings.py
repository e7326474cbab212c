"""Looks words and phrases up in one snapshot of the index. Its pages are numbered through all segments, from 0."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, text

from longline.query.search import index_entries as layout
from longline.query.search.index_entries import Numbers
from longline.query.search.segments import spans_of
from longline.query.search.stored_segments import ENTRY, lengths_of
from longline.state.db.engine import as_array

Mask = NDArray[np.bool_]

# Every statement here goes by keys, whatever the planner believes of tables that were filled a moment ago.
_BEGIN = text("""
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off
""")
_SEGMENTS = text("""
    SELECT id, pages, lengths, link_scores,
           (SELECT string_agg(int4send(slot), '') FROM search_slots
            WHERE segment = s.id AND retired_at IS NOT NULL) AS retired
    FROM search_segments s ORDER BY id
""")
# In each segment the blocks that end within a key's entries, and the one after them.
_BLOCKS = text("""
    SELECT (SELECT string_agg(entries, '' ORDER BY last) FROM search_blocks
            WHERE segment = s.id AND last BETWEEN :low AND :high),
           (SELECT entries FROM search_blocks WHERE segment = s.id AND last > :high ORDER BY last LIMIT 1)
    FROM search_segments s ORDER BY id
""")


@dataclass(frozen=True)
class Occurrences:
    pages: Numbers  # ascending
    in_title: Mask
    in_text: Numbers  # how often


class Index:
    def __init__(self, connection: Connection) -> None:
        connection.execute(_BEGIN)
        rows = connection.execute(_SEGMENTS).all()
        self._connection = connection
        self._segments = np.array([row.id for row in rows], np.int64)
        self._first_pages = np.cumsum([0, *(row.pages for row in rows)])
        self._pairs: dict[int, Numbers] = {}
        self.lengths = lengths_of(b"".join(row.lengths for row in rows))
        self.link_scores = np.frombuffer(b"".join(row.link_scores for row in rows), ">f4").astype(np.float32)
        self.live = np.ones(len(self.lengths), np.bool_)
        for row, first in zip(rows, self._first_pages, strict=False):
            self.live[first + np.frombuffer(row.retired or b"", ">i4")] = False
        self._starts = np.concatenate(([0], np.cumsum(spans_of(self.lengths))))

    def occurrences(self, words: tuple[str, ...]) -> Occurrences:
        """Of a word, a label or a phrase, in live pages."""
        hashes = layout.hashes_of(words)
        found = self._of_word(int(layout.word_keys(hashes)[0])) if len(words) == 1 else self._of_phrase(hashes)
        live = self.live[found.pages]
        return Occurrences(found.pages[live], found.in_title[live], found.in_text[live])

    def labelled(self, labels: Iterable[str]) -> Mask:
        """The pages that have any of these."""
        mask = np.zeros_like(self.live)
        for label in labels:
            mask[self.occurrences((label,)).pages] = True
        return mask

    def slots_of(self, pages: Numbers) -> dict[str, str]:
        """The parameters `segments` and `slots`, which name these pages to PostgreSQL."""
        within = np.searchsorted(self._first_pages, pages, "right") - 1
        return {
            "segments": as_array(self._segments[within].tolist()),
            "slots": as_array((pages - self._first_pages[within]).tolist()),
        }

    def pages_at(self, segments: Numbers, slots: Numbers) -> Numbers:
        pages: Numbers = self._first_pages[np.searchsorted(self._segments, segments)] + slots
        return pages

    def _of_word(self, key: int) -> Occurrences:
        values = self._values(key, self._first_pages << layout.SLOT_SHIFT)
        return Occurrences(values >> layout.SLOT_SHIFT, values & layout.IN_TITLE > 0, values & layout.COUNT)

    def _of_phrase(self, hashes: Numbers) -> Occurrences:
        keys = layout.pair_keys(hashes).tolist()
        places = self._places(keys[0])
        for offset in sorted({*range(2, len(keys), 2), len(keys) - 1} - {0}):  # these pairs cover every word
            if len(places):
                places = _common(places, self._places(keys[offset]) - offset)
        bounds = np.searchsorted(places, self._starts)
        pages = np.flatnonzero(np.diff(bounds))
        first_in_text = np.searchsorted(places, self._starts[pages] + self.lengths[pages, 0])
        return Occurrences(pages, first_in_text > bounds[pages], bounds[pages + 1] - first_in_text)

    def _places(self, key: int) -> Numbers:
        if key not in self._pairs:
            self._pairs[key] = self._values(key, self._starts[self._first_pages])
        return self._pairs[key]

    def _values(self, key: int, offsets: Numbers) -> Numbers:
        """The values of a key's entries, each raised by the offset of its segment."""
        high = key | layout.VALUE
        rows = self._connection.execute(_BLOCKS, {"low": key, "high": high}).all()
        parts = [np.empty(0, np.int64)]
        for blocks, offset in zip(rows, offsets.tolist(), strict=False):
            for block in filter(None, blocks):
                entries = np.frombuffer(block, ENTRY)
                parts.append(entries[entries.searchsorted(key) : entries.searchsorted(high, "right")] - key + offset)
        return np.concatenate(parts)


def _common(one: Numbers, other: Numbers) -> Numbers:
    """Of two ascending arrays, which NumPy's own intersection would sort again."""
    fewer, more = sorted((one, other), key=len)
    found: Numbers = fewer[more.take(np.searchsorted(more, fewer), mode="clip") == fewer]
    return found
