"""What a page says, as hashes of its lines, less what a trap changes: dates, tokens and page numbers."""

import re
from itertools import pairwise
from urllib.parse import unquote
from zlib import crc32

from longline.core.urls.resolve import target_of
from longline.pipeline.policies.traps.shapes import PAGING, Form, form_of

ENOUGH = 60  # characters: a page with this much that is new has new content, whatever its length
TITLE = ENOUGH + 1  # the weight of a title or picture, which has no part in a page's length
PARAGRAPH = 200
_MOST_LINES = 1000
_YEAR_AND_MONTH = (
    r"(?<!\d)(?:1[6-9]|2\d)\d\d(?:[-/_.年]?[01]\d|[-/_.年][wW]?\d)|(?<![\d.])\d\d?[-/.](?:19|20)\d\d(?!\d)"
)
_is_dated_url = re.compile(
    rf"(?:{_YEAR_AND_MONTH})[\d/_.-]*(?:html?|php)?(?:$|[?&])|[?&/_-](?:cal|calendar|year|month|week|day|date)[=/?.]"
).search
_has_date = re.compile(
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? (?:\d\d?,? )?\d{4}\b|\b\d{4}[-/年]\d"
    r"|\d[./-]\d\d?[./-]\d{4}",
    re.IGNORECASE,
).search
_DATE_NUMBER = re.compile(r"\d{4}(?:\d\d){0,2}|[0-4]?\d|5[0-3]")
CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|\d+\.\d+ ?(?:s|ms|secs?|seconds)\b")
_NUMERIC_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}")
# A bare /page/7 is as often a page of its own as a listing's.
_PAGE_IN_PATH = re.compile(r"./page/(\d{1,9})/?$|^/page/(\d{1,9})/$")
_WORD = re.compile(r"\d+[.,]\d\d?(?![\d.])|\d+|[^\W\d]+")
_IMAGE = re.compile(rb"<img\s[^<>]{0,500}?src=[\"']?([^\"'\s<>]{1,300})", re.IGNORECASE)


def phrases_of(url: str, title: str | None, text: str, body: bytes) -> dict[int, int]:
    """The weight of each hash. A new title is enough by itself."""
    form, title = form_of(url), title or ""
    lines = [title, *(line for line in text.split("\n", 2 * _MOST_LINES)[: 2 * _MOST_LINES] if line)][:_MOST_LINES]
    for token in form.tokens:
        lines = [line.replace(token, "").replace(unquote(token), "") for line in lines]
    target = target_of(url).lower()
    dated = bool(_is_dated_url(target) or any(_has_date(line) for line in lines[:2] if len(line) < ENOUGH))
    echoes = set(_WORD.findall(target)) if dated else _page_numbers(form, title)
    # Calendars and facets make endless lines from a few words.
    by_word = dated or len(form.parameters) > 1 or form.path.count("/") > 4

    # On a dated page, the name of a month or a day must not pass for news: this dilutes it.
    phrases = {0: PARAGRAPH} if dated else {}
    for place, line in enumerate(lines):
        if len(line) >= PARAGRAPH:
            phrases[crc32(line.encode())] = ENOUGH
            continue
        line = CLOCK.sub("", line)
        if dated and (figures := _figures(line)):
            phrases[crc32(figures.encode())] = ENOUGH
        words = _WORD.findall(line) if by_word or echoes else [line]
        words = [w for w in words if not (w.isdigit() and (w in echoes or (dated and _DATE_NUMBER.fullmatch(w))))]
        for phrase in words if by_word else [" ".join(words)]:
            is_count = by_word and phrase.isdigit() and f"={phrase}" not in target and f"/{phrase}" not in target
            if phrase and not (place == 0 and is_count):
                weight = TITLE if place == 0 and not dated else min(len(phrase), ENOUGH)
                phrases.setdefault(crc32(phrase.encode()), weight)
    # A gallery or a comic says it with pictures.
    if not (dated or form.tokens) and len(text) < (PARAGRAPH if form.parameters else 5 * PARAGRAPH):
        phrases |= dict.fromkeys(map(crc32, _IMAGE.findall(body[:200_000])[:50]), TITLE)
    return phrases


def _figures(line: str) -> str | None:
    """A row of numbers that is neither a date nor a week of a calendar."""
    numbers = [int(digits[:18]) for digits in re.findall(r"[0-9]+", _NUMERIC_DATE.sub("", line))]
    jumps = sum(after - before != 1 for before, after in pairwise(numbers))
    return str(numbers) if jumps >= 3 and 2 * jumps > len(numbers) else None


def _page_numbers(form: Form, title: str) -> set[str]:
    """With those near them, which links to other pages and "21 to 40 of 35" show."""
    pairs = ((name, pair.partition("=")[2]) for name, pair in form.parameters)
    values = [v for name, v in pairs if PAGING.fullmatch(name) or (name == "p" and f"page {v}" in title.lower())]
    if found := _PAGE_IN_PATH.search(form.path):
        values.append(found[1] or found[2])
    return {str(int(v) + step) for v in values if v.isdecimal() and len(v) < 10 for step in range(-5, 101)}
