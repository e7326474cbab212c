"""Turns the best scores into hits: live documents of the batch that was asked for, with their snippets."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

import numpy as np
from sqlalchemy import Connection, Engine, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.document_filters import AMONG_BATCHES
from longline.query.documents import DOCUMENT_COLUMNS, REACH, Document, document_of, with_text
from longline.query.search.index_entries import Numbers
from longline.query.search.index_state import MAY_IDLE
from longline.query.search.postings import Index
from longline.query.search.ranking import Scores, scores_of
from longline.query.search.search_query import Query
from longline.query.search.snippets import Snippets

_AT_ONCE = 200
_SMALL_BATCH = 5000  # documents, which are listed whole; those of a larger batch are picked out of the best matches
_MOST_CHECKED = 8000

_NAMED = """
    unnest(CAST(:segments AS int[]), CAST(:slots AS int[])) WITH ORDINALITY AS named(segment, slot, number),
    LATERAL (SELECT url_id FROM search_slots WHERE (segment, slot) = (named.segment, named.slot) OFFSET 0) s
"""
_DOCUMENTS = text(f"""
    SELECT number, d.* FROM {_NAMED}, LATERAL (
        SELECT {DOCUMENT_COLUMNS}
        FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), {REACH}
        WHERE p.url_id = s.url_id AND p.state = 'stored' OFFSET 0
    ) d ORDER BY number
""")
_BATCH_SIZE = text(f"""
    SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id {AMONG_BATCHES} AND state IN ('stored', 'duplicate')
""")
# A batch that reached a copy has the original's words too.
_WHOLE_BATCH = text(f"""
    SELECT string_agg(int4send(segment) || int4send(slot), '') FROM members m, LATERAL (
        SELECT segment, slot FROM search_slots WHERE url_id =
            CASE m.state WHEN 'stored' THEN m.url_id ELSE (SELECT original FROM pages WHERE url_id = m.url_id) END
        OFFSET 0
    ) s WHERE m.batch_id + 0 {AMONG_BATCHES} AND m.reached AND m.state IN ('stored', 'duplicate')
""")
_IN_BATCH = text(f"""
    SELECT number - 1 FROM {_NAMED}
    WHERE (SELECT bool_or(reached) FROM members WHERE url_id = s.url_id AND batch_id {AMONG_BATCHES}) OR EXISTS (
        SELECT FROM pages d WHERE d.original = s.url_id
           AND (SELECT bool_or(reached) FROM members WHERE url_id = d.url_id AND batch_id {AMONG_BATCHES}) OFFSET 0)
    ORDER BY number
""")


@dataclass(frozen=True, kw_only=True)
class Hit:
    url: str
    title: str | None
    snippet: str
    highlights: list[tuple[int, int]]  # where the matches start and end in the snippet
    score: float
    id: str
    host: str
    language: str | None
    fetched_at: datetime
    document: Document = field(repr=False, compare=False)


def find_hits(
    engine: Engine,
    storage: StorageLocation,
    query: Query,
    batches: list[int] | None,
    limit: int,
    warn: Callable[[str], None],
) -> Generator[Hit]:
    """The best first, from the index as it stands."""
    with engine.connect() as connection:
        index = Index(connection)
        connection.execute(text(MAY_IDLE))  # hits are read between its statements, however long that takes
        scores, rarities = scores_of(index, query)
        if not scores.any():
            return
        pages = _best_first(scores, limit) if batches is None else _of_batch(connection, index, scores, batches)
        snippets, damage = Snippets(rarities), Damage(engine, storage, warn)
        while some := list(islice(pages, min(limit, _AT_ONCE))):
            for row in connection.execute(
                _DOCUMENTS, {**index.slots_of(np.array(some)), "batches": batches or []}
            ).all():
                listed, read = document_of(row, engine, storage), []
                with damage.of_page(listed.url):
                    read = list(with_text(engine, storage, [listed]))
                # The text has the last word, as the index knows only hashes and the page may just have changed.
                for document in read:
                    if snippet := snippets.of(document.title or "", document.text):
                        limit -= 1
                        yield Hit(
                            url=document.url,
                            title=document.title,
                            snippet=snippet.text,
                            highlights=snippet.highlights,
                            score=float(f"{scores[some[row.number - 1]]:.5g}"),
                            id=document.id,
                            host=document.host,
                            language=document.language,
                            fetched_at=document.fetched_at,
                            document=document_of(row, engine, storage),  # without its text, as hits may be many
                        )


def _best_first(scores: Scores, expected: int) -> Iterator[int]:
    """The matching pages. Those after the expected number are sorted only if they are asked for."""
    pages = np.flatnonzero(scores)
    least = np.partition(scores[pages], -expected)[-expected] if len(pages) > expected else 0
    for part in (pages[scores[pages] >= least], pages[scores[pages] < least]):
        yield from part[np.argsort(-scores[part], kind="stable")].tolist()


def _of_batch(connection: Connection, index: Index, scores: Scores, batches: list[int]) -> Iterator[int]:
    batch = {"batches": batches}
    unchecked = scores.copy()
    if connection.scalar(_BATCH_SIZE, batch) > _SMALL_BATCH or np.count_nonzero(scores) <= _AT_ONCE:
        best = _best_first(scores, _MOST_CHECKED)
        for _ in range(_MOST_CHECKED // _AT_ONCE):
            some: Numbers = np.fromiter(islice(best, _AT_ONCE), np.int64)
            if not len(some):
                return
            yield from some[list(connection.scalars(_IN_BATCH, {**index.slots_of(some), **batch}))].tolist()
            unchecked[some] = 0
    slots = np.frombuffer(connection.scalar(_WHOLE_BATCH, batch) or b"", ">i4").astype(np.int64).reshape(-1, 2)
    inside = np.zeros_like(index.live)
    inside[index.pages_at(slots[:, 0], slots[:, 1])] = True
    yield from _best_first(unchecked * inside, _AT_ONCE)
