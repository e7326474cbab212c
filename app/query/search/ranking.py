"""Finds every page that matches a query and scores it: BM25 of its text and its title, times a factor for its links."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from longline.query.search import labels
from longline.query.search.postings import Index, Mask, Occurrences
from longline.query.search.search_query import Query, Term

Scores = NDArray[np.float64]

_K1, _B = 1.2, 0.75  # BM25's usual values
_TITLE = 2.0  # a word in the title counts as about ten in the text
_OTHER_FORM = 0.5
_IN_A_ROW = 0.5  # for two words that follow one another in the page as in the query
_MOST_IN_A_ROW = 4
_COMMON_PAIR = 30_000  # pages; after so common a pair, commoner ones would cost much and say little
_LINKS = 0.5  # the most that links add to a score; an average page gets a third of that
_PLURAL_LANGUAGES = (labels.of_language("en"), labels.of_language(None))


def scores_of(index: Index, query: Query) -> tuple[Scores, dict[Term, float]]:
    """A score for each page of the index, 0 unless it matches; and if any does, the rarity of each wanted term."""
    total = np.zeros(len(index.live))
    rarities: dict[Term, float] = {}
    allowed = index.live & ~index.labelled(query.barred)
    for group in query.filters:
        allowed &= index.labelled(group)
    if not allowed.any():
        return total, rarities
    weigher = _Weigher(index)
    for choices in query.wanted:
        of_group = np.zeros_like(total)
        for term in choices:
            weights = weigher.of_term(term)
            rarities[term] = weigher.rarity(weights)
            of_group += weights * rarities[term]
        total += of_group
        allowed &= of_group > 0
        if not allowed.any():
            return total * allowed, rarities
    for term in query.unwanted:
        allowed &= weigher.of_term(term) == 0
    neighbours = [(one[0], other[0]) for one, other in pairwise(query.wanted) if len(one) == len(other) == 1]
    rarest = sorted(neighbours, key=lambda pair: -min(rarities[pair[0]], rarities[pair[1]]))
    for one, other in rarest[:_MOST_IN_A_ROW]:
        together = weigher.of_term(Term((one.words[-1], other.words[0])))
        total += together * (_IN_A_ROW * min(rarities[one], rarities[other]))
        if np.count_nonzero(together) > _COMMON_PAIR:
            break
    return total * allowed * (1 + _LINKS * index.link_scores / (index.link_scores + 2)), rarities


class _Weigher:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._count = int(np.count_nonzero(index.live))
        titles, texts = (field / max(field[index.live].mean(), 1) for field in index.lengths.T)
        self._title_weights = _TITLE * (0.75 + 0.5 / (1 + titles))  # a short title says more of each of its words
        self._damping = _K1 * (1 - _B + _B * texts)

    def of_term(self, term: Term) -> Scores:
        weights = self._of(self._index.occurrences(term.words))
        for form in term.other_forms:
            if len((found := self._index.occurrences((form,))).pages):
                weights = np.maximum(weights, self._of(found) * self._in_english * _OTHER_FORM)
        return weights

    def rarity(self, weights: Scores) -> float:
        holders = int(np.count_nonzero(weights))
        return math.log(1 + (self._count - holders + 0.5) / (holders + 0.5))

    @cached_property
    def _in_english(self) -> Mask:
        return self._index.labelled(_PLURAL_LANGUAGES)

    def _of(self, found: Occurrences) -> Scores:
        weights = np.zeros(len(self._index.live))
        of_text = found.in_text * (_K1 + 1) / (found.in_text + self._damping[found.pages])
        weights[found.pages] = of_text + found.in_title * self._title_weights[found.pages]
        return weights
