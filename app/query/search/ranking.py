"""Turns a query into the clause that finds and scores its pages: BM25 by zone and form, the same for every engine."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from longline.query.search import labels
from longline.query.search.clauses import AllOf, AnyOf, Clause, Fixed, Labelled, Near, Prefix, Words
from longline.query.search.engine import FORMS, HEADINGS, LABELS, TEXT, TITLE, ZONES, Index
from longline.query.search.forms import STEMMERS, guessed_forms, stem_of, stem_token
from longline.query.search.search_query import Query, Term, edits_for

# A mention in a text of average length scores 1, and any number of them less than 2.2.
_IN_ZONE = {TITLE: 1.6, HEADINGS: 0.8, TEXT: 1.0}
_SHORT_TITLE = 0.4  # scored as text is, since a short title says more of each of its words
_EXACT = 1.0  # for having the word as it was typed: more than other forms and links can give together
_FORMS_ALONE = 0.04
_FORMS_BESIDE = 0.4  # in a page that has the exact word too
_SLIP = 0.002  # for each edit that a word is nearer than it need be, and one more
_CORRECTED = 0.02
_IN_A_ROW = 0.5  # for two words that follow one another in the page as in the query
_MOST_IN_A_ROW = 4
_COMMON = 30_000  # pages; to look for pairs of words that are both commoner would cost much and say little

Corrections = Mapping[Term, Sequence[str]]  # words that a slip or a prefix may stand for


class _Others(NamedTuple):
    """How the index may have a word's other forms."""

    tokens: list[str]  # in the fields of forms
    words: dict[str, list[str]]  # as words or parts, each in the pages with one of these labels


class Ranking:
    def __init__(self, index: Index, query: Query) -> None:
        self._query, self._size = query, index.size()
        marks = [labels.SIMILAR, *map(labels.of_stemmer, STEMMERS)]
        similar, *stemmed = index.frequencies([(LABELS, mark) for mark in marks])
        self.has_similar = bool(similar)
        self._stemmers = [code for code, count in zip(STEMMERS, stemmed, strict=True) if count]
        wanted = [term for group in query.wanted for term in group]
        self._others = {term: self._others_of(term) for term in (*wanted, *query.unwanted)}
        tokens = list({token for term in self._others for token in self._tokens_of(term)})
        self._holders = dict(zip(tokens, index.frequencies(tokens), strict=True))
        self.rarities = {term: self._rarity(term) for term in wanted}

    def clause(self, corrections: Corrections | None = None) -> AllOf:
        """Slips are forgiven in the words that `corrections` has. What it knows ranks pages as words do."""
        query = self._query
        return AllOf(
            required=tuple(AnyOf(tuple(self.of_term(term, corrections) for term in group)) for group in query.wanted),
            optional=tuple(self._neighbours()),
            filters=tuple(map(Labelled, query.filters)),
            barred=(*map(self.of_term, query.unwanted), *([Labelled(query.barred)] if query.barred else [])),
        )

    def of_term(self, term: Term, corrections: Corrections | None = None) -> Clause:
        rarity = self.rarities.get(term, 1.0)
        if term.is_prefix:
            found = tuple(Fixed(Prefix(zone, term.words), rarity * _IN_ZONE[zone]) for zone in ZONES)
            known = (corrections or {}).get(term, ())
            counted = (Words(TEXT, (*term.words[:-1], word), rarity / len(known)) for word in known)
            return AnyOf((*found, *counted, *self._forms_starting(term, rarity * _FORMS_ALONE)))
        zones = [zone for zone in ZONES if all(self._holders[zone, word] for word in term.words)]
        exact = _exact(term.words, zones, rarity, self._is_idle(term.words))
        others = self._forms(term, rarity * _FORMS_ALONE)
        if corrections and term in corrections:
            others += _slips(term.words[0], edits_for(term), corrections[term], rarity)
        if not others or not zones:
            return AnyOf(others or exact)
        is_exact = Fixed(AnyOf(tuple(Words(zone, term.words) for zone in zones)), rarity * _EXACT)
        beside = self._forms(term, rarity * (_FORMS_BESIDE - _FORMS_ALONE))
        return AnyOf((*exact, AllOf((is_exact,), beside) if beside else is_exact, *others))

    def is_known(self, term: Term, word: str) -> bool:
        """Whether the index has this word of the term, in any form."""
        tokens = self._tokens_of(term) if term.spelling else [(zone, word) for zone in ZONES]
        return any(self._holders[token] for token in tokens)

    def _others_of(self, term: Term) -> _Others:
        others = _Others([], defaultdict(list))
        if term.spelling:
            others.tokens.append(term.words[0])  # as the part of a name
            for code in self._stemmers:
                stem = stem_of(term.spelling, code)
                others.tokens.append(stem_token(stem, code))
                for word in guessed_forms(stem, code):
                    if word != term.words[0]:
                        others.words[word].append(labels.of_stemmer(code))
        return others

    def _tokens_of(self, term: Term) -> Iterable[tuple[str, str]]:
        tokens, words = self._others[term]
        for zone in ZONES:
            yield from ((zone, word) for word in (*term.words, *words))
            yield from ((FORMS[zone], token) for token in (*tokens, *words))

    def _forms(self, term: Term, weight: float) -> tuple[Clause, ...]:
        (tokens, words), found = self._others[term], list[Clause]()
        for zone in ZONES:
            ways: list[Clause] = [
                Words(FORMS[zone], (token,), weight) for token in tokens if self._holders[FORMS[zone], token]
            ]
            for word, languages in words.items():
                held = (field for field in (zone, FORMS[zone]) if self._holders[field, word])
                if bare := tuple(Words(field, (word,), weight) for field in held):
                    ways.append(AllOf((AnyOf(bare),), filters=(Labelled(tuple(languages)),)))
            if ways:
                found.append(AnyOf(tuple(ways)) if zone == TEXT else Fixed(AnyOf(tuple(ways)), weight * _IN_ZONE[zone]))
        return tuple(found)

    def _forms_starting(self, term: Term, weight: float) -> Iterable[Clause]:
        """The parts of names. A stem's token starts with its language, which a prefix of a letter or two may too."""
        if len(term.words) == 1 and len(term.words[0]) > 2:
            yield from (Fixed(Prefix(FORMS[zone], term.words), weight * _IN_ZONE[zone]) for zone in (TITLE, TEXT))

    def _neighbours(self) -> Iterable[Clause]:
        lone = (pair for pair in pairwise(self._query.wanted) if len(pair[0]) == len(pair[1]) == 1)
        pairs = [(one, other) for (one,), (other,) in lone if not one.is_prefix and not other.is_prefix]
        pairs.sort(key=lambda pair: -min(map(self.rarities.__getitem__, pair)))
        for one, other in pairs[:_MOST_IN_A_ROW]:
            words = one.words[-1], other.words[0]
            zones = [zone for zone in ZONES if all(self._holders[zone, word] for word in words)]
            yield from _exact(
                words, zones, _IN_A_ROW * min(self.rarities[one], self.rarities[other]), self._is_idle(words)
            )
            if min(self._holders[TEXT, word] for word in words) > _COMMON:
                break

    def _is_idle(self, words: tuple[str, ...]) -> bool:
        """A phrase such as "of the": to count its mentions doubles the time, and says little."""
        return len(words) > 1 and min(self._holders[TEXT, word] for word in words) > max(_COMMON, self._size / 2)

    def _rarity(self, term: Term) -> float:
        """BM25's IDF, by the commonest form. A phrase's is that of its words together, as if they met by chance."""
        if term.spelling:
            return self._idf(max(self._holders[token] for token in self._tokens_of(term)))
        each = (self._idf(max(self._holders[zone, word] for zone in ZONES)) for word in term.words)
        return min(sum(each), self._idf(1))

    def _idf(self, holders: int) -> float:
        holders = max(holders, 1)
        return math.log(1 + (max(self._size - holders, 0) + 0.5) / (holders + 0.5))


def _exact(words: tuple[str, ...], zones: Sequence[str], weight: float, once: bool = False) -> tuple[Clause, ...]:
    fixed = (Fixed(Words(zone, words), weight * _IN_ZONE[zone]) for zone in zones if once or zone != TEXT)
    counted = {} if once else {TITLE: _SHORT_TITLE, TEXT: _IN_ZONE[TEXT]}
    return (*fixed, *(Words(zone, words, weight * counted[zone]) for zone in zones if zone in counted))


def _slips(word: str, edits: int, known: Sequence[str], rarity: float) -> tuple[Clause, ...]:
    near = (Near(zone, word, most) for zone in (TITLE, TEXT) for most in range(1, edits + 1))
    corrected = (clause for each in known for clause in _exact((each,), ZONES, rarity * _CORRECTED / len(known)))
    return (*(Fixed(clause, rarity * _SLIP) for clause in near), *corrected)
