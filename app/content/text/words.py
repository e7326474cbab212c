"""Splits many short texts into words at once, and looks the words up. A word is known by its first six bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longline.content.text.box_tree import Numbers

_STEM = 6
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(_STEM + 1)])
_LOWER, _UPPER = 1, 2
_CASES = bytes(_UPPER if 65 <= byte <= 90 else _LOWER if 97 <= byte <= 122 or byte > 127 else 0 for byte in range(256))


class Words(NamedTuple):
    stems: Numbers  # the bytes of each, in lower case, as one number
    owners: Numbers  # the position of the text that it is in

    def look_up(self, vocabulary: Numbers) -> tuple[Numbers, Numbers]:
        """The owners of the words that a sorted vocabulary has, and the places of those words in it."""
        places = vocabulary.searchsorted(self.stems)
        known = vocabulary.take(places, mode="clip") == self.stems
        return self.owners[known], places[known]


def split_words(texts: Sequence[str]) -> Words:
    """A capital after a small letter starts a word too, as in "cookieBanner"."""
    joined = "\0".join(["", *texts, " " * 8]).encode(errors="replace")
    cases = np.frombuffer(joined.translate(_CASES), np.uint8)
    before, after = cases[:-1], cases[1:]
    edges = ((before < after) | ((after == 0) & (before > 0))).nonzero()[0] + 1
    are_starts = cases[edges[:-1]] > 0
    starts, ends = edges[:-1][are_starts], edges[1:][are_starts]
    eight_bytes = np.ndarray(len(joined) - 7, "<i8", joined.lower(), strides=(1,))
    stems = eight_bytes[starts] & _MASKS.take(ends - starts, mode="clip")
    text_starts = (np.frombuffer(joined, np.uint8) == 0).nonzero()[0][: len(texts)]
    return Words(stems, text_starts.searchsorted(starts) - 1)


class Lexicon(NamedTuple):
    """What each word has been found to say for or against being main text."""

    stems: Numbers  # sorted
    weights: Numbers

    def evidence(self, words: Words, count: int) -> Numbers:
        """For each of `count` texts, the sum of its words' weights."""
        owners, places = words.look_up(self.stems)
        return np.bincount(owners, self.weights[places], count)
