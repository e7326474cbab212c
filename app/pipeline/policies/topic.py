"""Scores pages and links, from 0 to 1, by the words of a topic."""

import math
import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

from longline.core.errors import UsageError

ON_TOPIC = 0.5
_MOST_TEXT = 100_000
_USUAL_SHARE = 0.012  # of a text's words: with this many topic words it scores 0.63
_FILLERS = frozenset(("a", "an", "and", "about", "for", "how", "in", "of", "on", "or", "the", "to", "with"))
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_ACCENTS = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ies|ed|es|er|[aeiosyаеиыяь])$|(?<=\w{3})s$")


class Topic:
    def __init__(self, words: list[str]) -> None:
        self._count = len(words)
        self._find = re.compile("|".join(f"({_pattern(word)})" for word in words)).finditer

    def score_page(self, title: str | None, text: str) -> float:
        sample = _plain(text[:_MOST_TEXT])
        hits = [hit.lastindex for hit in self._find(sample)]
        in_title = [hit.lastindex for hit in self._find(_plain(title or ""))]
        # A long text needs no more mentions than one of 2,000 words, and one mention never makes a short text.
        words = min(max(len(sample.encode()) / 6, 150), 2000)
        density = (len(hits) + 3 * len(in_title)) / words
        return (1 - math.exp(-density / _USUAL_SHARE)) * self._breadth({*hits, *in_title})

    def score_link(self, url: str, anchor: str | None, page_score: float, way_there: float) -> float:
        """`way_there` is the score of the link that led to the page, by which nearness to the topic fades slowly."""
        by_anchor, by_url = self._mentions(anchor or ""), self._mentions(unquote(url.split("/", 3)[3]))
        own = 0.9 * max(by_anchor, by_url) + 0.1 * min(by_anchor, by_url)
        return 0.7 * own + 0.3 * max(page_score, way_there)

    def _mentions(self, text: str) -> float:
        return self._breadth({hit.lastindex for hit in self._find(_plain(text))})

    def _breadth(self, found: set[int | None]) -> float:
        """Any one word counts for much, as a topic is often a list of near synonyms."""
        return 0.75 + 0.25 * min(1, len(found) / min(self._count, 3)) if found else 0.0


@lru_cache(maxsize=64)
def read_topic(text: str) -> Topic:
    words = [word for part in re.split(r"[\s,;]+", _plain(text)) if (word := part.strip("\"'()!?.:"))]
    words = list(dict.fromkeys([word for word in words if word not in _FILLERS] or words))
    if not any(character.isalnum() for word in words for character in word):
        raise UsageError(f"the topic {text!r} has no words")
    return Topic(words)


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower().replace("_", " ")
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("_", " ")


def _pattern(word: str) -> str:
    """A word with any short ending: brewing finds brew and brewers, but tea finds only tea and teas."""
    if re.search(f"[{_UNSPACED}]", word):
        return re.escape(word)
    stem, letter = _ENDING.sub("", word), rf"[^\W\d{_UNSPACED}]"
    ending = f"{letter}{{0,4}}" if len(stem) > 4 else "(?:[aeiosyаеиыуя]|e[sdr]|ers|ing)?" if len(stem) == 4 else "s?"
    return f"(?<!{letter}){re.escape(stem)}{ending}(?!{letter})"
