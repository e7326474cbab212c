"""Picks the stretch of a page's text that best shows why it matched, in the page's own spelling."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

from longline.core.plain_text import plain
from longline.query.search.forms import forms_of, guessed_forms, parts_of, stem_of, stem_token, stemmer_for
from longline.query.search.search_query import Term, edits_for
from longline.query.search.words import BREAK, KEPT, fold, spellings, word_of

_WIDTH = 200  # characters, unless the match itself is longer
_LONGEST = 2000
_LEAD = 50
_PIECE = 500
_MOST_TRIES = 12  # pieces that are read for a better snippet, once there is one
_OTHER_FORM, _SLIP = 0.5, 0.25  # of the worth of the word itself
_SPACES = re.compile(r"\s+")


class _Form(NamedTuple):
    """One way in which a page may have a term."""

    term: int
    worth: float
    needles: Sequence[str]  # the folded text must have all of these
    words: list[str]  # that must stand in a row
    fits: Callable[[str], bool] | None = None  # and a test for the spelling of one more


class _Match(NamedTuple):
    start: int
    end: int
    term: int
    worth: float


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]


class Snippets:
    def __init__(self, rarities: Mapping[Term, float], fuzzy: bool = False) -> None:
        self._rarities, self._fuzzy = rarities, fuzzy
        self._by_stemmer: dict[str | None, _Finder] = {}

    def of(self, title: str, text: str, language: str | None = None) -> Snippet | None:
        """The text's start if only the title matches, and None if neither does."""
        if (stemmer := stemmer_for(language)) not in self._by_stemmer:
            terms = enumerate(self._rarities.items())
            forms = [form for number, term in terms for form in _forms_of(number, *term, stemmer, self._fuzzy)]
            self._by_stemmer[stemmer] = _Finder(forms)
        return self._by_stemmer[stemmer].snippet(title, text)


def _forms_of(number: int, term: Term, rarity: float, stemmer: str | None, fuzzy: bool) -> Iterator[_Form]:
    *before, word = term.words
    needles = [each[:KEPT] for each in term.words if each != BREAK]
    if term.is_prefix:

        def begins(spelling: str) -> bool:
            return any(word_of(each).startswith(word) for each in (spelling, *(() if before else parts_of(spelling))))

        yield _Form(number, rarity, needles, before, _remembered(begins))
        return
    yield _Form(number, rarity, needles, list(term.words))
    if term.spelling:
        stem = stem_of(term.spelling, stemmer) if stemmer else word
        tokens = {word, stem_token(stem, stemmer), *guessed_forms(stem, stemmer)} if stemmer else {word}
        # A stemmer may change a stem's last letter, as in "citi". Stranger forms are found by reading the whole text.
        root = (stem[:-1] if len(stem) > 3 else stem)[:KEPT]
        while not word.startswith(root):
            root = root[:-1]

        def is_form(spelling: str) -> bool:
            return not tokens.isdisjoint((word_of(spelling), *forms_of(spelling, stemmer)))

        yield _Form(number, rarity * _OTHER_FORM, [root], [], _remembered(is_form))
    if fuzzy and (edits := edits_for(term)):
        is_near = _remembered(lambda spelling: OSA.distance(word, word_of(spelling), score_cutoff=edits) <= edits)
        yield _Form(number, rarity * _SLIP, [], [], is_near)


def _remembered(test: Callable[[str], bool]) -> Callable[[str], bool]:
    return lru_cache(100_000)(lambda spelling: spelling[0].isalnum() and test(spelling))


class _Finder:
    def __init__(self, forms: list[_Form]) -> None:
        self._forms = forms
        self._margin = _LEAD + 3 * max(len(" ".join(form.words)) for form in forms)
        self._word_of = lru_cache(100_000)(word_of)

    def snippet(self, title: str, text: str) -> Snippet | None:
        if best := self._best_of_pieces(text):
            return _cut(text, best)
        if self._matches(title, 0, len(title), self._forms, thorough=True):
            return _cut(text, [])
        # A phrase with long gaps may outrun any margin.
        best = self._matches(text, 0, len(text), self._forms, thorough=True)[:1]
        return _cut(text, best) if best else None

    def _best_of_pieces(self, text: str) -> list[_Match]:
        """Cutting text into words is slow, so it is done only for pieces whose letters promise a better snippet."""
        best: list[_Match] = []
        tries = 0
        for start in range(0, len(text), _PIECE):
            first, last = max(start - _LEAD, 0), start + _PIECE + _WIDTH + self._margin
            folded = fold(text[first:last])
            likely = [form for form in self._forms if all(needle in folded for needle in form.needles)]
            if _worth(likely) > _worth(best):
                # The words at the edges may be cut short.
                found = [m for m in self._matches(text, first, last, likely) if start <= m.start and m.end < last]
                best = max(best, _best_window(found), key=_worth)
                tries += bool(best)
                if tries == _MOST_TRIES or _worth(best) == _worth(self._forms):
                    break
        return best

    def _matches(self, text: str, first: int, last: int, forms: list[_Form], thorough: bool = False) -> list[_Match]:
        found = list(spellings().finditer(text, first, last))
        words = [self._word_of(each[0]) for each in found]
        matches = []
        for form in forms:
            length, places = len(form.words), _places_of(form.words, words)
            if fits := form.fits:
                needle = "" if thorough or not form.needles else form.needles[-1]
                ends = [at + length for at in places if at + length < len(words) and needle in words[at + length]]
                places, length = [end - length for end in ends if fits(found[end][0])], length + 1
            matches += [_Match(found[at].start(), found[at + length - 1].end(), form.term, form.worth) for at in places]
        return sorted(matches)


def _best_window(matches: list[_Match]) -> list[_Match]:
    starts, most, best = [match.start for match in matches], _worth(matches), list[_Match]()
    for at, start in enumerate(starts):
        best = max(best, matches[at : bisect_left(starts, start + _WIDTH - _LEAD)], key=_worth)
        if _worth(best) == most:
            break
    return best


def _worth(found: Sequence[_Match] | Sequence[_Form]) -> float:
    """Each term counts once, in its best form."""
    best: dict[int, float] = {}
    for each in found:
        if each.worth > best.get(each.term, 0):
            best[each.term] = each.worth
    return math.fsum(best.values())


def _places_of(form: list[str], words: list[str]) -> Sequence[int]:
    if not form:
        return range(len(words))
    at, places = -1, []
    for _ in range(words.count(form[0])):
        at = words.index(form[0], at + 1)
        if words[at : at + len(form)] == form:
            places.append(at)
    return places


def _cut(text: str, matches: list[_Match]) -> Snippet:
    first, last = (matches[0].start, max(match.end for match in matches)) if matches else (0, 0)
    start = max(first - _LEAD, 0)
    if start and (space := _SPACES.search(text, start - 1, first)):
        start = space.end()
    end = min(max(first + _WIDTH - _LEAD if matches else _WIDTH, last), start + _LONGEST, len(text))
    if end < len(text) and (space_at := text.rfind(" ", max(last, end - _LEAD), end + 1)) >= 0:
        end = space_at
    line, done = "…" if start else "", start
    highlights: list[tuple[int, int]] = []
    for match in matches:
        if done < match.end and match.start < end:
            line += _tidy(text[done : max(match.start, done)])
            begins = highlights.pop()[0] if highlights and match.start <= done else len(line)
            line += _tidy(text[max(match.start, done) : min(match.end, end)])
            highlights.append((begins, len(line)))
            done = min(match.end, end)
    return Snippet(line + _tidy(text[done:end]).rstrip() + ("…" if end < len(text) else ""), highlights)


def _tidy(text: str) -> str:
    return plain(_SPACES.sub(" ", text))
