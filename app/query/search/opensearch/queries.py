"""OpenSearch's mapping for entries, and its query for each clause. A change of the mapping needs a new `LAYOUT`."""

from typing import Any

from longline.query.search.clauses import AllOf, Among, AnyOf, Between, Clause, Fixed, Labelled, Near, Prefix, Words
from longline.query.search.engine import FORMS, LABELS, ZONES

Json = dict[str, Any]

LAYOUT = 1
PAGE, GROUP, WEIGHT, CURSOR = "page", "group", "weight", "cursor"
_MOST_ENDINGS = 16_384  # of a prefix that ends a phrase

# BM25 without its IDF, which the clauses bring. That also makes scores the same however pages fall into shards.
_FREQUENCY = """
    double average = (double) field.sumTotalTermFreq / field.docCount;
    return weight * doc.freq * 2.2 / (doc.freq + 1.2 * (0.25 + 0.75 * doc.length / average));
"""
_WORDS = {"type": "text", "analyzer": "whitespace", "similarity": "frequency"}
# No query has this token. It makes a field's average length that of all entries, not only of those that have the field.
EMPTY_FIELDS = dict.fromkeys((*ZONES, *FORMS.values()), "-")
DEFINITION = {
    "settings": {
        "similarity.frequency": {
            "type": "scripted",
            "weight_script": {"source": "return query.boost;"},
            "script": {"source": _FREQUENCY},
        },
        "max_terms_count": 2**31 - 1,
        "gc_deletes": "1h",  # for so long, a late write cannot bring a deleted page back
        # For a purge: any dead entry is worth a merge, and a node that has left does not keep them for 12 hours.
        "merge.policy.expunge_deletes_allowed": 0,
        "soft_deletes.retention_lease.period": "10m",
    },
    "mappings": {
        "_meta": {"layout": LAYOUT},
        "_source": {"enabled": False},  # snippets come from the corpus
        "dynamic": "strict",
        "properties": {
            **dict.fromkeys(ZONES, _WORDS),
            **dict.fromkeys(FORMS.values(), _WORDS | {"index_options": "freqs"}),
            LABELS: {"type": "keyword", "doc_values": False},
            PAGE: {"type": "keyword"},
            GROUP: {"type": "keyword", "index": False},
            WEIGHT: {"type": "float", "index": False},
            CURSOR: {"type": "keyword", "index": False, "doc_values": False, "store": True},
        },
    },
}


def weighted(clause: Clause) -> Json:
    return {"function_score": {"query": query_of(clause), "field_value_factor": {"field": WEIGHT, "missing": 1}}}


def query_of(clause: Clause) -> Json:
    match clause:
        case Words(field, (word,), weight):
            return {"term": {field: {"value": word, "boost": weight}}}
        case Words(field, words, weight):  # the script runs for each word of a phrase, and the scores are summed
            return {"match_phrase": {field: {"query": " ".join(words), "boost": weight / len(words)}}}
        case Prefix(field, (word,)):
            return {"prefix": {field: word}}
        case Prefix(field, words):
            return {"match_phrase_prefix": {field: {"query": " ".join(words), "max_expansions": _MOST_ENDINGS}}}
        case Near(field, word, edits):  # any other rewrite keeps only the 50 nearest tokens
            return {"fuzzy": {field: {"value": word, "fuzziness": edits, "rewrite": "constant_score"}}}
        case Labelled(labels):
            return {"terms": {LABELS: labels}}
        case Among(pages):
            return {"terms": {PAGE: pages}}
        case Between(first, last):
            return {"range": {PAGE: {"gte": first, "lte": last}}}
        case Fixed(inner, score):
            return {"constant_score": {"filter": query_of(inner), "boost": score}}
        case AnyOf(()):
            return {"match_none": {}}
        case AnyOf((only,)):
            return query_of(only)
        case AnyOf(clauses):
            return {"bool": {"should": [*map(query_of, clauses)]}}
        case AllOf(required, optional, filters, barred):
            kinds = {"must": required, "should": optional, "filter": filters, "must_not": barred}
            return {"bool": {kind: [*map(query_of, some)] for kind, some in kinds.items() if some}}
