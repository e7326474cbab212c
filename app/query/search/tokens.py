"""Turns a text into the tokens of two fields: its words, and their other forms."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from longline.query.search.forms import forms_of
from longline.query.search.words import has_unspaced, spellings, word_of

_MOST_REMEMBERED = 400_000  # of all languages together
_LONGEST_REMEMBERED = 100
_PIECE = 1_000_000  # characters; a list of all the words of a longer text would take much memory
_RUN = re.compile(r"\S+")


class _Known(dict[str, tuple[str, str]]):
    """The words and the forms of what stands between two spaces, worked out when it is first asked for."""

    def __init__(self, stemmer: str | None) -> None:
        self._forms_of = partial(forms_of, stemmer=stemmer)

    def __missing__(self, run: str) -> tuple[str, str]:
        found = spellings().findall(run)
        tokens = " ".join(map(word_of, found)), "".join(f"{form} " for one in found for form in self._forms_of(one))
        if len(run) <= _LONGEST_REMEMBERED:
            self[run] = tokens
        return tokens


class _KnownSpellings(_Known):
    """The same of single spellings, among which are the breaks of scripts without spaces."""

    def __missing__(self, spelling: str) -> tuple[str, str]:
        forms = self._forms_of(spelling) if spelling[0].isalnum() and not has_unspaced(spelling) else ()
        tokens = word_of(spelling), "".join(f"{form} " for form in forms)
        if len(spelling) <= _LONGEST_REMEMBERED:
            self[spelling] = tokens
        return tokens


class Tokens:
    def __init__(self) -> None:
        self._known: dict[tuple[str | None, bool], _Known] = {}

    def of(self, text: str, stemmer: str | None) -> tuple[str, str]:
        # Splitting at spaces is several times faster than the pattern, and gives the same where spaces part words.
        spaced = text.isascii() or not has_unspaced(text)
        if (known := self._known.get((stemmer, spaced))) is None:
            known = self._known[stemmer, spaced] = (_Known if spaced else _KnownSpellings)(stemmer)
        words, forms = [], []
        for runs in _runs_of(text, spaced):
            if sum(map(len, self._known.values())) > _MOST_REMEMBERED:
                max(self._known.values(), key=len).clear()
            if runs:
                some_words, some_forms = zip(*map(known.__getitem__, runs), strict=True)
                words.append(" ".join(some_words))
                forms.append("".join(some_forms))
        return " ".join(words), "".join(forms)


def _runs_of(text: str, spaced: bool) -> Iterator[list[str]]:
    if len(text) <= _PIECE:
        yield text.split() if spaced else spellings().findall(text)
        return
    found = (_RUN if spaced else spellings()).finditer(text)
    while runs := [each[0] for each in islice(found, _PIECE // 5)]:
        yield runs
