"""Picks among an engine's matches: those of the batches that were asked for, and one of each group of similar pages.

Who is in a batch is asked of PostgreSQL each time, as that changes with no word in the change feed.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Engine, text

from longline.query.document_filters import AMONG_BATCHES
from longline.query.search.clauses import AllOf, Among, Clause
from longline.query.search.engine import Index, Match
from longline.state.db.engine import as_array

_AT_ONCE = 200
_SMALL_BATCH = 2000  # documents, which are listed whole; those of a larger batch are picked out of the best matches
_MOST_COUNTED = 2000  # matches; of more, the share that is picked is estimated from the best

_BATCH_SIZE = text(f"""
    SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id {AMONG_BATCHES} AND state IN ('stored', 'duplicate')
""")
# A batch that reached a copy has the original's words too.
_WHOLE_BATCH = text(f"""
    SELECT replace(string_agg(CAST(
        CASE m.state WHEN 'stored' THEN m.url_id ELSE (SELECT original FROM pages WHERE url_id = m.url_id) END
    AS text), ' '), '-', '')
    FROM members m WHERE m.batch_id + 0 {AMONG_BATCHES} AND m.reached AND m.state IN ('stored', 'duplicate')
""")
_IN_BATCH = text(f"""
    SELECT page FROM unnest(CAST(:ids AS uuid[])) AS page
    WHERE (SELECT bool_or(reached) FROM members WHERE url_id = page AND batch_id {AMONG_BATCHES}) OR EXISTS (
        SELECT FROM pages d WHERE d.original = page
           AND (SELECT bool_or(reached) FROM members WHERE url_id = d.url_id AND batch_id {AMONG_BATCHES}) OFFSET 0)
""")


class Selection:
    """An iterator of the matches to show, best first.

    `marks` is None if similar pages all show. Otherwise two of them show as one unless a mark matches only one.
    """

    def __init__(
        self,
        database: Engine,
        index: Index,
        clause: AllOf,
        batches: list[int] | None,
        marks: Sequence[Clause] | None,
        expected: int,
    ) -> None:
        self._database, self._index, self._clause, self._marks = database, index, clause, marks
        self._batches = batches  # None once the clause has them
        self._expected = expected if batches is None and marks is None else max(expected, _AT_ONCE)
        self._shown: dict[str, list[str]] = {}  # the pages of each group
        self._marks_of: dict[str, list[int]] = {}
        self._seen: set[str] = set()  # before the search was narrowed to the batch's pages
        self._picked = self._batch_size = 0
        if batches is not None:
            with database.connect() as connection:
                self._batch_size = connection.scalar(_BATCH_SIZE, {"batches": batches})
        self._search(narrowed=batches is not None and self._batch_size <= _SMALL_BATCH)
        self._picks = self._pick()

    def __iter__(self) -> Iterator[Match]:
        return self._picks

    def total(self) -> tuple[int, bool]:
        """How many there are in all, and whether that is exact. It ends the iteration."""
        if self._batches is None and self._marks is None:
            return self._count, True
        if self._count - self._walked <= _MOST_COUNTED:
            for _ in self._picks:
                pass
            return self._picked, True
        rest = (self._count - self._walked) * self._picked / max(self._walked, 1)
        return self._picked + round(rest), False

    def _search(self, narrowed: bool) -> None:
        if narrowed:
            with self._database.connect() as connection:
                pages = (connection.scalar(_WHOLE_BATCH, {"batches": self._batches}) or "").split()
            self._clause = replace(self._clause, filters=(*self._clause.filters, Among(tuple(pages))))
            self._batches = None
        self._count, self._matches = self._index.search(self._clause, self._expected)
        self._walked = 0

    def _pick(self) -> Iterator[Match]:
        while some := list(islice(self._matches, min(self._expected, _AT_ONCE))):
            self._walked += len(some)
            some = [match for match in some if match.page not in self._seen]
            if self._batches is not None:
                some = self._in_batches(some)
                self._seen.update(match.page for match in some)
            if self._marks is not None:
                some = self._distinct(some)
            self._picked += len(some)
            yield from some
            # By now it would have been cheaper to list the batch.
            if self._batches is not None and self._walked > self._batch_size:
                self._search(narrowed=True)

    def _in_batches(self, some: list[Match]) -> list[Match]:
        with self._database.connect() as connection:
            ids = as_array(match.page for match in some)
            inside = set(connection.scalars(_IN_BATCH, {"ids": ids, "batches": self._batches}))
        return [match for match in some if match.page in inside]

    def _distinct(self, some: list[Match]) -> list[Match]:
        if self._marks:
            sizes = Counter(match.group for match in some)
            rivals = [match for match in some if sizes[match.group] > 1 or match.group in self._shown]
            self._read_marks({page for match in rivals for page in (match.page, *self._shown.get(match.group, ()))})
        picked = []
        for match in some:
            shown = self._shown.setdefault(match.group, [])
            if all(self._marks_of.get(page) != self._marks_of.get(match.page) for page in shown):
                shown.append(match.page)
                picked.append(match)
        return picked

    def _read_marks(self, pages: set[str]) -> None:
        if new := tuple(pages - self._marks_of.keys()):
            self._marks_of |= {page: [] for page in new}
            for number, mark in enumerate(self._marks or ()):
                for match in self._index.search(AllOf(filters=(Among(new), mark)), len(new))[1]:
                    self._marks_of[match.page].append(number)
