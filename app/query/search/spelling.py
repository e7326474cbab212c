"""Finds the words that a slip or a prefix may stand for. They come from pages that match, so they fit the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from longline.query.documents import Document
from longline.query.search.engine import TEXT, Index
from longline.query.search.ranking import Ranking
from longline.query.search.search_query import Query, Term, edits_for, respelled
from longline.query.search.words import has_unspaced, spellings, word_of

PAGES = 8  # that are read for their words
_MOST_READ = 300_000  # characters of each
_MOST_CORRECTIONS = 3
_MOST_DOUBTED = 8  # words; in a longer query, only those that the index lacks may be slips


class Spellings:
    """The words of some pages, each with one way in which they spell it."""

    def __init__(self, index: Index, documents: Iterable[Document]) -> None:
        self._index = index
        texts = (f"{document.title or ''}\n{document.text[:_MOST_READ]}" for document in documents)
        self._pages = [{word_of(one): one for one in sorted(set(spellings().findall(text)))} for text in texts]

    def corrections(self, terms: Iterable[Term]) -> dict[Term, list[str]]:
        words = {word for page in self._pages for word in page}
        return {
            term: self._commonest([word for word in words if word.startswith(term.words[-1])])
            if term.is_prefix
            else self._nearest(term, words - {term.words[0]})
            for term in terms
        }

    def rewordings(self, text: str, terms: Sequence[Term]) -> list[str]:
        """The query as each page would spell it; first those with the fewest edits, then with the commonest words."""
        found = {}
        for page in self._pages:
            doubted = (term for term in terms if term.words[0] not in page)
            if changes := {term.words[0]: near[0] for term in doubted for near in [self._nearest(term, page)] if near}:
                edits = sum(OSA.distance(*change) for change in changes.items())
                holders = min(self._index.frequencies([(TEXT, word) for word in changes.values()]))
                found[respelled(text, {old: page[new].lower() for old, new in changes.items()})] = edits, -holders
        return sorted(found, key=found.__getitem__)

    def _nearest(self, term: Term, words: Iterable[str]) -> list[str]:
        near = extract(term.words[0], sorted(words), scorer=OSA.distance, score_cutoff=edits_for(term), limit=None)
        return self._commonest([word for word, edits, _ in near if edits == near[0][1]])

    def _commonest(self, words: list[str]) -> list[str]:
        holders = dict(zip(words, self._index.frequencies([(TEXT, word) for word in words]), strict=True))
        return sorted(words, key=lambda word: (-holders[word], word))[:_MOST_CORRECTIONS]


def loosened(query: Query, ranking: Ranking) -> tuple[Query, list[Term]]:
    """A query in which the words that may be slips stand alone, even those of phrases; and those words."""
    terms = [term for group in query.wanted for term in group if not term.is_prefix]
    unknown = [(term, word) for term in terms for word in term.words if not ranking.is_known(term, word)]
    doubted = {term: Term((word,), word) for term, word in unknown if not has_unspaced(word)}
    if not unknown and len(terms) <= _MOST_DOUBTED:
        doubted = {term: term for term in terms}
    alone = [Term((word,), word) for _, word in unknown if not has_unspaced(word)] or list(doubted.values())
    wanted = tuple(tuple(doubted.get(term, term) for term in group) for group in query.wanted)
    return replace(query, wanted=wanted), [term for term in dict.fromkeys(alone) if edits_for(term)][:_MOST_DOUBTED]
