"""What is left of a page once all that it repeats from its own URL is taken out: a counter, a token, or facets.

If its host has said all of that before, the page only echoes its URL. One new line, price or picture is enough to
make it real.
"""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote
from zlib import crc32

from longline.core.parse_results import Echo
from longline.core.urls.resolve import origin_of, target_of
from longline.pipeline.policies.traps.phrases import CLOCK, PARAGRAPH

_SHORT_TEXT = 6000  # characters; a longer text is looked at only if its title repeats the URL
_THIN_TEXT = 1000
_MOST_LINKS = 300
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
    """None for a page that does not repeat its URL."""
    words, title, short = words_of(url), (title or "").lower(), len(text) <= _SHORT_TEXT
    said = _THOUSANDS.sub("", f"{title}\n{text.lower() if short else ''}")
    repeated = [word for word in words if (word.lstrip("0") or "0") in said or _repeats_number(word, said)]
    if not (repeated or (short and len(words) > 2)):
        return None
    start = origin_of(url) + "/"
    neighbours = [link for link in links if link.startswith(start) and abs(len(link) - len(url)) < 40][:_MOST_LINKS]
    linked = [words_of(link) for link in neighbours]
    tokens = _tokens(words, linked) if repeated else set()
    facets = [other for other in linked if _is_facet_of(words, other)] if short and "?" not in url else []
    is_faceted = sum(not _differ_in_tokens(words, other) for other in facets) >= _FEWEST_FACET_LINKS
    # With every choice made, a page has no more to link to.
    is_faceted |= len(text) <= _THIN_TEXT and "?" not in url and len(set(words[1:]) & set(_URL_WORD.findall(title))) > 1
    if not (tokens or is_faceted):
        return None
    lines = [title, *text.lower().split("\n")]
    media = [crc32(source) for source in _MEDIA.findall(body[:200_000])[:50]]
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


def _repeats_number(word: str, said: str) -> bool:
    return not word.isalpha() and any(str(int(digits)) in said for digits in _DIGITS.findall(word))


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
