"""A search, as the command and the API share it: check what was asked, catch up, and look."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from longline.core.errors import UsageError
from longline.core.timer import Every
from longline.query.search.clauses import AllOf
from longline.query.search.engine import Index
from longline.query.search.hits import DocumentReader, Hit, Hits
from longline.query.search.indexer import Indexer, Report
from longline.query.search.ranking import Corrections, Ranking
from longline.query.search.search_query import Names, Query, edits_for, read_query
from longline.query.search.selection import Selection
from longline.query.search.snippets import Snippets
from longline.query.search.spelling import PAGES, Spellings, loosened
from longline.state.batches import find_batches
from longline.state.connections import Connections

log = logging.getLogger("longline")

_MOST = 2**31  # hits, which is more than an index holds


@dataclass(frozen=True, kw_only=True)
class Request:
    text: str
    host: Names = None
    batches: Sequence[str] | None = None
    language: Names = None
    limit: int = 10
    offset: int = 0
    fuzzy: bool = False
    similar: bool = False


def search(
    open_servers: Callable[[], Connections], request: Request, report: Report, warn: Callable[[str], None]
) -> Hits:
    """A mistake is reported before any server starts."""
    query = read_query(request.text, request.host, request.language)
    for name, number, least in (("limit", request.limit, 1), ("offset", request.offset, 0)):
        if isinstance(number, bool) or not isinstance(number, int) or number < least:
            raise UsageError(f"the {name} must be a whole number from {least} up, not {number!r}")
    request = replace(request, limit=min(request.limit, _MOST), offset=min(request.offset, _MOST))
    servers = open_servers()
    with servers.engine.connect() as connection:
        batches = find_batches(connection, request.batches)
    with closing(Indexer(servers.engine, servers.settings(), report, warn).open_for_search()) as index:
        return _Search(servers, index, batches, warn).hits(query, request)


def rebuild(servers: Connections, report: Report, warn: Callable[[str], None]) -> None:
    Indexer(servers.engine, servers.settings(), report, warn).rebuild()


class _Search:
    def __init__(
        self, servers: Connections, index: Index, batches: list[int] | None, warn: Callable[[str], None]
    ) -> None:
        self._database, self._index, self._batches = servers.engine, index, batches
        self._reader = DocumentReader(servers.engine, servers.settings().storage, batches, warn)

    def hits(self, query: Query, request: Request) -> Hits:
        ranking = Ranking(self._index, query)
        corrections: Corrections | None = None
        if doubted := [term for term in ranking.rarities if term.is_prefix or (request.fuzzy and edits_for(term))]:
            corrections = self._spellings(ranking.clause(dict.fromkeys(doubted, ()))).corrections(doubted)
        marks = None
        if ranking.has_similar and not request.similar:  # only a choice can be met in different ways
            marks = [ranking.of_term(term, corrections) for group in query.wanted if len(group) > 1 for term in group]
        expected = request.offset + request.limit
        selection = Selection(self._database, self._index, ranking.clause(corrections), self._batches, marks, expected)
        hits, dropped = Hits(), 0
        for hit in self._read(selection, request, Snippets(ranking.rarities, request.fuzzy)):
            dropped += hit is None
            hits += [hit] if hit else []
            if len(hits) == request.limit:
                break
        total, hits.total_is_exact = selection.total()
        hits.total = total - dropped
        if not total and not request.fuzzy:
            hits.suggestion = self._suggestion(request.text, query, ranking)
        return hits

    def _read(self, selection: Selection, request: Request, snippets: Snippets) -> Iterator[Hit | None]:
        for match, document in self._reader.read(islice(selection, request.offset, None), request.limit):
            # The text has the last word, as the page may just have changed.
            snippet = document and snippets.of(document.title or "", document.text, document.language)
            if not document or not snippet:
                yield None
                continue
            yield Hit(
                url=document.url,
                title=document.title,
                snippet=snippet.text,
                highlights=snippet.highlights,
                score=float(f"{match.score:.5g}"),
                id=document.id,
                host=document.host,
                language=document.language,
                fetched_at=document.fetched_at,
                document=replace(document),  # without its text, as hits may be many
            )

    def _suggestion(self, text: str, query: Query, ranking: Ranking) -> str | None:
        loose, doubted = loosened(query, ranking)
        if not doubted:
            return None
        forgiving = Ranking(self._index, loose).clause(dict.fromkeys(doubted, ()))
        for wording in self._spellings(forgiving).rewordings(text, doubted):
            again = replace(read_query(wording), filters=query.filters)
            if any(self._select(Ranking(self._index, again).clause(), 1)):
                return wording
        return None

    def _spellings(self, clause: AllOf) -> Spellings:
        read = self._reader.read(islice(self._select(clause, PAGES), PAGES), PAGES)
        return Spellings(self._index, (document for _, document in read if document))

    def _select(self, clause: AllOf, expected: int) -> Selection:
        return Selection(self._database, self._index, clause, self._batches, None, expected)


def log_progress() -> Report:
    due = Every(5)

    def report(done: int, total: int) -> None:
        if done == total or due():
            log.info("indexed %d of %d pages", done, total)

    return report
