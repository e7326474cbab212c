"""Tantivy's schema for entries, and its query for each clause."""

import math
from array import array
from collections.abc import Iterable

from tantivy import FieldType, Occur, Query, Schema, SchemaBuilder, Searcher

from longline.query.search.clauses import AllOf, Among, AnyOf, Between, Clause, Fixed, Labelled, Near, Prefix, Words
from longline.query.search.engine import FORMS, LABELS, ZONES

PAGE = "page"
HIGH, LOW, GROUP, WEIGHT = "high", "low", "group", "weight"  # columns; the first two are the halves of the page's id
BULK = "bulk"  # entries are sorted by it, as the numbers of pages of one length pack more tightly


def _schema() -> Schema:
    builder = SchemaBuilder()
    for zone in ZONES:
        builder.add_text_field(zone, tokenizer_name="whitespace")
        builder.add_text_field(FORMS[zone], tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(LABELS, tokenizer_name="raw", index_option="basic")
    builder.add_bytes_field(PAGE, indexed=True)
    for name in (HIGH, LOW, GROUP, BULK):
        builder.add_unsigned_field(name, fast=True)
    return builder.add_float_field(WEIGHT, fast=True).build()


SCHEMA = _schema()


class Translator:
    def __init__(self, searcher: Searcher, size: int) -> None:
        self._searcher, self._size = searcher, size

    def query(self, clause: Clause) -> Query:
        match clause:
            case Words(field, words, weight):
                idf = sum(self._idf(field, word) for word in words)
                return Query.boost_query(_in_a_row(field, words), weight / idf if idf else weight)
            case Prefix(field, (word,)):
                return Query.regex_query(SCHEMA, field, f"{_literal(word)}.*")
            case Prefix(field, words):  # a phrase_prefix_query would try only the first 50 endings
                return Query.regex_phrase_query(SCHEMA, field, [*map(_literal, words[:-1]), f"{_literal(words[-1])}.*"])
            case Near(field, word, edits):
                return Query.fuzzy_term_query(SCHEMA, field, word, edits)
            case Labelled(labels):
                return _any([Query.term_query(SCHEMA, LABELS, label, "basic") for label in labels])
            case Among(pages):
                return among(pages)
            case Between(first, last):
                return _between(first, last)
            case Fixed(inner, score):
                return Query.const_score_query(self.query(inner), score)
            case AnyOf(clauses):
                return _any([self.query(each) for each in clauses])
            case AllOf(required, optional, filters, barred):
                musts = (*required, *(Fixed(each, 0) for each in filters))
                kinds = ((Occur.Must, musts), (Occur.Should, optional), (Occur.MustNot, barred))
                return Query.boolean_query([(occur, self.query(each)) for occur, some in kinds for each in some])

    def _idf(self, field: str, word: str) -> float:
        """As Tantivy works it out, in single precision, so that dividing by it takes it out of the score."""
        holders = self._searcher.doc_freq(field, word)
        return math.log(array("f", [1 + (self._size - holders + 0.5) / (holders + 0.5)])[0])


def _in_a_row(field: str, words: tuple[str, ...]) -> Query:
    if len(words) == 1:
        return Query.term_query(SCHEMA, field, words[0], "freq")
    return Query.phrase_query(SCHEMA, field, list(words))


def _between(first: str, last: str) -> Query:
    """The binding has no range of texts, so it is by the ids' halves."""
    (high, low), (last_high, last_low) = (divmod(int(page, 16), 2**64) for page in (first, last))
    before = in_column(HIGH, high, high).and_must_not_match(in_column(LOW, low))
    after = in_column(HIGH, last_high, last_high).and_must_not_match(in_column(LOW, 0, last_low))
    return in_column(HIGH, high, last_high).and_must_not_match(before, after)


def among(pages: Iterable[str]) -> Query:
    return Query.term_set_query(SCHEMA, PAGE, list(map(bytes.fromhex, pages)))


def in_column(name: str, least: int, most: int = 2**64 - 1) -> Query:
    return Query.range_query(SCHEMA, name, FieldType.Unsigned, least, most)


def _any(queries: list[Query]) -> Query:
    if len(queries) < 2:
        return queries[0] if queries else Query.empty_query()
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _literal(word: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in word)
