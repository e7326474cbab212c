"""Reads what a user asks for: the query's text, and the filters."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from longline.content.seeds.seed_arguments import whole_host
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.query.filter_options import given_filters
from longline.query.search import labels
from longline.query.search.words import KEPT, has_unspaced, spellings, word_of, words_of

MOST_WORDS = 300

_QUOTES = '"“”„«»「」『』＂'
# A quote that is never closed runs to the end.
_PART = re.compile(rf"((?<!\S)-(?!-))?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\s{_QUOTES}]+))")

Names = Iterable[str] | str | None


@dataclass(frozen=True)
class Term:
    """A word, or words that must follow one another."""

    words: tuple[str, ...]
    spelling: str | None = None  # of a single word outside quotes, whose other forms count too
    is_prefix: bool = False  # the last word may go on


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
            term = _bare_term(bare, words) if bare else Term(words)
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


def _bare_term(typed: str, words: tuple[str, ...]) -> Term:
    *_, last = spellings().finditer(typed)
    if has_unspaced(last[0]):  # it has no forms, and is found inside longer words anyway
        return Term(words)
    if typed.startswith("*", last.end()):
        return Term((*words[:-1], words[-1][:KEPT]), is_prefix=True)
    return Term(words, last[0].lower() if len(words) == 1 else None)


def _require_sound(text: str, wanted: list[list[Term]], unwanted: list[Term]) -> None:
    if not text.strip():
        raise UsageError("the query is empty: give a word to search for")
    if not wanted:
        lack = "only says what to leave out" if unwanted else "has no word"
        raise UsageError(f"the query {one_line(text, 80)!r} {lack}: give a word to search for")
    count = sum(len(term.words) for group in (*wanted, unwanted) for term in group)
    if count > MOST_WORDS:
        raise UsageError(f"the query has {count:,} words, and may have {MOST_WORDS}")


def edits_for(term: Term) -> int:
    """How many slips may be forgiven. Short words, numbers and what is quoted are taken as meant."""
    word = term.words[0]
    if not term.spelling or len(word) > KEPT or any(letter.isdigit() or letter in "+#" for letter in word):
        return 0
    return 0 if len(word) < 3 else 1 if len(word) < 6 else 2


def respelled(text: str, changes: Mapping[str, str]) -> str:
    """The query with other spellings for some of the words that it wants."""

    def of_part(part: re.Match[str]) -> str:
        if part[1] or part[0] in ("OR", "AND") or part[0].lower().startswith("site:"):
            return part[0]
        return spellings().sub(lambda found: changes.get(word_of(found[0]), found[0]), part[0])

    return _PART.sub(of_part, text)
