"""Turns a text into the tokens of two fields: its words, and their other forms.

It gives what `words_of` and `forms_of` give, many times faster: most of a text never meets the pattern for words.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from longline.query.search.forms import forms_of, forms_of_plain
from longline.query.search.words import LONGEST, has_unspaced, spellings, word_of, words_of

_LEAST_SLOTS, _MOST_SLOTS = 2**15, 2**21
_PIECE = 1_000_000  # characters; a list of all the words of a longer text would take much memory
_RUN = re.compile(r"\S+")

_SIGNS = "_+#"  # these decide whether C++ and C# are words
_KEPT = string.ascii_letters + string.digits + _SIGNS
_AS_SPACES = bytes(code if code > 127 or chr(code) in _KEPT else ord(" ") for code in range(256))
_AS_SHAPE = bytes(code if chr(code) in f" {_SIGNS}" else ord("a") for code in range(256))
_NOT_PLAIN = (*(sign.encode() for sign in _SIGNS), b"a" * (LONGEST + 1))


class _Memory:
    """What functions gave for strings, by the strings' 64-bit hashes. A slot holds the last that fell into it.

    Its size is bounded. And as it looks a whole text up at once, it is several times faster than a dict of that size.
    """

    def __init__(self) -> None:
        self._keys = np.zeros(_LEAST_SLOTS, np.int64)
        self._values = np.full(_LEAST_SLOTS, "", object)
        self._learnt = 0

    def map(self, name: str, work_out: Callable[[str], str], runs: list[str]) -> list[str]:
        keys = np.fromiter(map(hash, runs), np.int64, len(runs)) ^ hash(name)
        slots = keys & len(self._keys) - 1
        values: list[str] = self._values[slots].tolist()
        new: dict[str, str] = {}
        for at in np.flatnonzero(self._keys[slots] != keys).tolist():
            if (value := new.get(runs[at])) is None:
                value = new[runs[at]] = work_out(runs[at])
                if len(value) <= LONGEST:
                    self._keys[slots[at]], self._values[slots[at]] = keys[at], value
            values[at] = value
        self._learnt += len(new)
        if len(self._keys) < min(self._learnt * 8, _MOST_SLOTS):  # each key is then in its new slot, and in another
            self._keys, self._values = np.tile(self._keys, 2), np.tile(self._values, 2)
        return values


class Tokens:
    def __init__(self) -> None:
        self._memory = _Memory()

    def of(self, text: str, stemmer: str | None) -> tuple[str, str]:
        if spaced := text.isascii() or not has_unspaced(text):
            stripped = text.encode(errors="replace").translate(_AS_SPACES)
            text = stripped.decode()
        is_plain = text.isascii() and not any(map(stripped.translate(_AS_SHAPE).__contains__, _NOT_PLAIN))
        cut = _words_of_run if spaced else word_of
        words, forms = [text.lower()] if is_plain else [], []
        for runs in _runs_of(text, spaced):
            forms.append("".join(self._memory.map(f"forms in {stemmer}", partial(_forms_of_run, stemmer), runs)))
            if not is_plain:
                words.append(" ".join(self._memory.map(cut.__name__, cut, runs)))
        return " ".join(words), "".join(forms)


def _words_of_run(run: str) -> str:
    return " ".join(words_of(run))


def _forms_of_run(stemmer: str | None, run: str) -> str:
    """Each with a space after it."""
    if run.isascii() and run.isalnum() and (run[1:].islower() or run.isdigit()):
        forms = forms_of_plain(run.lower(), stemmer)
    else:
        words = (one for one in spellings().findall(run) if one[0].isalnum() and not has_unspaced(one))
        forms = [form for one in words for form in forms_of(one, stemmer)]
    return " ".join(forms) + " " if forms else ""


def _runs_of(text: str, spaced: bool) -> Iterator[list[str]]:
    """What stands between spaces; or where they do not part words, each spelling."""
    if len(text) <= _PIECE:
        yield text.split() if spaced else spellings().findall(text)
        return
    found = (_RUN if spaced else spellings()).finditer(text)
    while runs := [each[0] for each in islice(found, _PIECE // 5)]:
        yield runs
