"""Reads what a user asks for: the query's text, and the filters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from longline.content.seeds.seed_arguments import whole_host
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.query.filter_options import given_filters
from longline.query.search import labels
from longline.query.search.plurals import other_numbers
from longline.query.search.words import words_of

MOST_WORDS = 300

_QUOTES = '"“”„«»「」『』＂'
# A quote that is never closed runs to the end.
_PART = re.compile(rf"((?<!\S)-(?!-))?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\s{_QUOTES}]+))")

Names = Iterable[str] | str | None


@dataclass(frozen=True)
class Term:
    """A word, or words that must follow one another."""

    words: tuple[str, ...]
    other_forms: tuple[str, ...] = ()  # of a single word, for English pages


@dataclass(frozen=True)
class Query:
    wanted: tuple[tuple[Term, ...], ...]  # a page must have one term of each group
    unwanted: tuple[Term, ...]
    filters: tuple[tuple[str, ...], ...]  # and one label of each of these
    barred: tuple[str, ...]  # labels


def read_query(text: str, host: Names = None, language: Names = None) -> Query:
    if not isinstance(text, str):
        raise UsageError(f"a query must be given as text, not as {type(text).__name__}")
    wanted: list[list[Term]] = []
    unwanted: list[Term] = []
    sites: dict[bool, list[str]] = {False: [], True: []}
    parts = _PART.findall(text)
    after_term = either = False
    for place, (minus, quoted, bare) in enumerate(parts, 1):
        if bare in ("OR", "AND") and not minus and after_term and place < len(parts):
            either = bare == "OR"
        elif bare.lower().startswith("site:") and bare[5:]:
            sites[bool(minus)].append(labels.of_site(whole_host(bare[5:])))
            after_term, either = True, False
        elif words := tuple(words_of(quoted or bare)):
            term = Term(words, tuple(other_numbers(words[0])) if bare and len(words) == 1 else ())
            if minus:
                unwanted.append(term)
            elif either and wanted:
                wanted[-1].append(term)
            else:
                wanted.append([term])
            after_term, either = True, False
    _require_sound(text, wanted, unwanted)
    given = given_filters({"host": host, "language": language})
    filters: list[Iterable[str]] = [sites[False]] if sites[False] else []
    if given.hosts is not None:
        filters.append(map(labels.of_host, given.hosts))
    if given.languages is not None:
        filters.append(map(labels.of_language, given.languages))
    return Query(
        wanted=tuple(dict.fromkeys(tuple(dict.fromkeys(group)) for group in wanted)),
        unwanted=tuple(unwanted),
        filters=tuple(tuple(dict.fromkeys(group)) for group in filters),
        barred=tuple(sites[True]),
    )


def _require_sound(text: str, wanted: list[list[Term]], unwanted: list[Term]) -> None:
    if not text.strip():
        raise UsageError("the query is empty: give a word to search for")
    if not wanted:
        lack = "only says what to leave out" if unwanted else "has no word"
        raise UsageError(f"the query {one_line(text, 80)!r} {lack}: give a word to search for")
    count = sum(len(term.words) for group in (*wanted, unwanted) for term in group)
    if count > MOST_WORDS:
        raise UsageError(f"the query has {count:,} words, and may have {MOST_WORDS}")
