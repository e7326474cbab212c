"""Picks the stretch of a page's text that best shows why it matched, in the page's own spelling."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from longline.core.plain_text import plain
from longline.query.search.search_query import Term
from longline.query.search.words import BREAK, fold, spellings, word_of

_WIDTH = 200  # characters, unless the match itself is longer
_LONGEST = 2000
_LEAD = 50
_PIECE = 1000
_MOST_TRIES = 8  # pieces that are read for a better snippet, once there is one
_SPACES = re.compile(r"\s+")


class _Form(NamedTuple):
    words: list[str]
    term: int


class _Match(NamedTuple):
    start: int
    end: int
    term: int


class Snippet(NamedTuple):
    text: str
    highlights: list[tuple[int, int]]


class Snippets:
    def __init__(self, rarities: Mapping[Term, float]) -> None:
        self._rarities = list(rarities.values())
        self._forms = [
            _Form(list(words), number)
            for number, term in enumerate(rarities)
            for words in (term.words, *((form,) for form in term.other_forms))
        ]
        self._margin = _LEAD + 3 * max(len(" ".join(form.words)) for form in self._forms)
        self._word_of = lru_cache(100_000)(word_of)

    def of(self, title: str, text: str) -> Snippet | None:
        """The text's start if only the title matches, and None if neither does."""
        if best := self._best_of_pieces(text):
            return _cut(text, best)
        if self._matches(title, 0, len(title), self._forms):
            return _cut(text, [])
        best = self._matches(text, 0, len(text), self._forms)[:1]  # a phrase with long gaps may outrun any margin
        return _cut(text, best) if best else None

    def _best_of_pieces(self, text: str) -> list[_Match]:
        """Cutting text into words is slow, so it is done only for pieces whose letters promise a better snippet."""
        best: list[_Match] = []
        tries = 0
        for start in range(0, len(text), _PIECE):
            first, last = max(start - _LEAD, 0), start + _PIECE + _WIDTH + self._margin
            folded = fold(text[first:last])
            likely = [form for form in self._forms if all(word == BREAK or word in folded for word in form.words)]
            if self._worth(likely) > self._worth(best):
                # The words at the edges may be cut short.
                found = [m for m in self._matches(text, first, last, likely) if start <= m.start and m.end < last]
                best = max(best, self._best_window(found), key=self._worth)
                tries += bool(best)
                if tries == _MOST_TRIES or self._worth(best) == self._worth(self._forms):
                    break
        return best

    def _matches(self, text: str, first: int, last: int, forms: list[_Form]) -> list[_Match]:
        found = list(spellings().finditer(text, first, last))
        words = [self._word_of(each[0]) for each in found]
        return sorted(
            _Match(found[at].start(), found[at + len(form.words) - 1].end(), form.term)
            for form in forms
            for at in _places_of(form.words, words)
        )

    def _best_window(self, matches: list[_Match]) -> list[_Match]:
        starts = [match.start for match in matches]
        windows = (matches[at : bisect_left(starts, start + _WIDTH - _LEAD)] for at, start in enumerate(starts))
        return max(windows, key=self._worth, default=[])

    def _worth(self, found: Sequence[_Match] | Sequence[_Form]) -> float:
        return math.fsum([self._rarities[term] for term in {each.term for each in found}])


def _places_of(form: list[str], words: list[str]) -> Iterator[int]:
    at = -1
    for _ in range(words.count(form[0])):
        at = words.index(form[0], at + 1)
        if words[at : at + len(form)] == form:
            yield at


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
