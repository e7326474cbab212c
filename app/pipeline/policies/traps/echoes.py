"""What is left of a page once all that it repeats from its own URL is taken out: a counter, a token, or facets.

If its host has said all of that before, the page only echoes its URL. One new line, price or picture is enough to
make it real.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from urllib.parse import unquote
from zlib import crc32

from longline.core.parse_results import Echo
from longline.core.urls.resolve import origin_of, target_of
from longline.pipeline.policies.traps.phrases import CLOCK, PARAGRAPH

_SHORT_TEXT = 6000  # characters; a longer text is looked at only if its title repeats a number of the URL
_THIN_TEXT = 1000
_MOST_PARAGRAPHS = 2  # of a list of results, or of a page that may only repeat a token of letters
_MOST_LINKS = 300
_MOST_PICTURES = 200
_LONGEST_CHOICE = 40
_FEWEST_FACET_LINKS = 3
_MOST_WORDS_OF_FACET = 3
_SHORTEST_TOKEN = 6  # of letters alone
_URL_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d{1,18}")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r"[.,](?=\d{3}(?!\d))")
_MEDIA = re.compile(
    rb"<(?:img|iframe|video|audio|source|embed)\s[^<>]{0,500}?src=[\"']?([^\"'\s<>]{1,300})", re.IGNORECASE
)


def echo_of(url: str, title: str | None, text: str, body: bytes, links: Iterable[str]) -> Echo | None:
    """None for a page that does not repeat its URL. Most pages are told from those quickly."""
    words, title = words_of(url), (title or "").lower()
    own_lines = text.split("\n") if len(text) <= _SHORT_TEXT else None
    may_list = own_lines is not None and sum(len(line) >= PARAGRAPH for line in own_lines) <= _MOST_PARAGRAPHS
    said = f"{title}\n{text.lower()}" if own_lines else title
    numbered = any(_repeats_token(word, said) for word in words if not word.isalpha())
    if not (may_list or numbered):
        return None
    linked = [words_of(link) for link in islice(_nearby(url, links), _MOST_LINKS)]
    tokens = _tokens(words, linked)
    if not (numbered or any(word in said for word in tokens.intersection(words))):
        tokens.clear()
    facets = [other for other in linked if _is_facet_of(words, other)] if may_list and "?" not in url else []
    is_faceted = sum(not _differ_in_tokens(words, other) for other in facets) >= _FEWEST_FACET_LINKS
    # With every choice made, a page has no more to link to.
    is_faceted |= len(text) <= _THIN_TEXT and "?" not in url and len(set(words[1:]) & set(_URL_WORD.findall(title))) > 1
    if not (tokens or is_faceted):
        return None
    lines = [title, *text.lower().split("\n")]
    media = [crc32(source) for source in _MEDIA.findall(body[:200_000])[:_MOST_PICTURES]]
    return Echo(
        _hash(f"{_without_tokens(lines, tokens)}{media}") if tokens else None,
        _facet_marks(lines, {*words, *(word for other in facets for word in other)}) + media if is_faceted else [],
    )


def is_variation(url: str, link: str, *, of_facets: bool) -> bool:
    """Whether a link leads to one more page like the one that has it."""
    words, other = words_of(url), words_of(link)
    return _is_facet_of(words, other) if of_facets else _differ_in_tokens(words, other)


def words_of(url: str) -> list[str]:
    return _URL_WORD.findall(unquote(target_of(url)).lower())


def _repeats_token(word: str, said: str) -> bool:
    numbers = (f"{int(digits):,}" for digits in _DIGITS.findall(word))
    return word in said or any(number.replace(",", mark) in said for number in numbers for mark in ("", ",", "."))


def _nearby(url: str, links: Iterable[str]) -> Iterator[str]:
    """Those that could be siblings or facets: of about its length, and in its top folder unless that is numbered."""
    top, slash, _ = target_of(url)[1:].partition("/")
    start = f"{origin_of(url)}/{top if slash and top.isalpha() else ''}"
    return (link for link in links if link.startswith(start) and abs(len(link) - len(url)) < _LONGEST_CHOICE)


def _differ_in_tokens(words: list[str], other: list[str]) -> bool:
    """Each word that differs has a digit in either, or is as long in both, as generated names are."""
    return len(words) == len(other) and all(
        a == b or not (a + b).isalpha() or len(a) == len(b) >= _SHORTEST_TOKEN
        for a, b in zip(words, other, strict=True)
    )


def _tokens(words: list[str], linked: list[list[str]]) -> set[str]:
    """The page's own, and those of the like pages that it links to, which its text may name."""
    like = [other for other in linked if len(other) == len(words)]
    changes = [{at for at, word in enumerate(words) if word != other[at]} for other in like]
    places = {at for at, word in enumerate(words) if not word.isalpha()}
    places.update(*(changed for changed, other in zip(changes, like, strict=True) if _differ_in_tokens(words, other)))
    siblings = [other for changed, other in zip(changes, like, strict=True) if changed <= places]
    return {one[at] for one in (words, *siblings) for at in places}


def _without_tokens(lines: Iterable[str], tokens: Collection[str]) -> list[str]:
    numbers = {int(digits) + step for token in tokens for digits in _DIGITS.findall(token) for step in (-1, 0, 1)}

    def mask(found: re.Match[str]) -> str:
        parts = _DIGITS.findall(_THOUSANDS.sub("", found[0]))
        return "" if numbers.issuperset(map(int, parts)) else found[0]

    masked = set()
    for line in lines:
        if len(line) < PARAGRAPH or any(token in line for token in tokens):
            line = _URL_WORD.sub(lambda word: "" if word[0] in tokens and not word[0].isdigit() else word[0], line)
            line = " ".join(_URL_WORD.findall(_NUMBER.sub(mask, CLOCK.sub("", line))))
        masked.add(line)
    return sorted(masked)


def _is_facet_of(words: list[str], other: list[str]) -> bool:
    """Whether the other URL adds a choice to this one, or swaps one."""
    if words[:1] != other[:1] or len(other) < len(words):
        return False
    return len(set(words) - set(other)) <= 1 and len(set(other) - set(words)) <= _MOST_WORDS_OF_FACET


def _facet_marks(lines: list[str], choices: set[str]) -> list[int]:
    """Each choice and each word of the title by itself, so that a new one is news, and a new combination is not."""
    choices = choices | set(_URL_WORD.findall(lines[0]))
    rests = (" ".join(sorted(set(_URL_WORD.findall(CLOCK.sub("", line))) - choices)) for line in lines[1:])
    return [_hash(mark) for mark in {*choices, *rests}]


def _hash(text: str) -> int:
    return crc32(text.encode("utf-8", "replace"), 1)  # apart from the host's phrases, with which they are remembered
