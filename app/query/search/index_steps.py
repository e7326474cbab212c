"""The steps that change an index. Each runs in a turn, ends with at most one commit, and may be repeated.

Each gives whether there may be more of its kind to do.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Engine, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.search import labels
from longline.query.search.clauses import AllOf, Among, AnyOf, Between, Clause, Labelled
from longline.query.search.engine import Entry, Index, Span
from longline.query.search.entries import EntryReader, weights_of
from longline.query.search.index_state import is_audit_due, standing
from longline.state import search_tables

MOST_PAGES = 10_000  # of one step
_MOST_CHARACTERS = 100_000_000
_MOST_RANGES = 500
_RETRIED = 200
_DRIFT = 0.03  # a weight that is off by less is not worth indexing its page again

_CHANGES = text("""
    SELECT position, url_id FROM changes WHERE position > :position AND position <= :head ORDER BY position LIMIT :most
""")


def pages_matching(index: Index, clause: Clause) -> Iterator[str]:
    return (match.page for match in index.search(AllOf(filters=(clause,)), MOST_PAGES)[1])


class Steps:
    def __init__(self, database: Engine, storage: StorageLocation, warn: Callable[[str], None]) -> None:
        self._database = database
        self._reader = EntryReader(database, storage, warn)
        self._quiet_reader = EntryReader(database, storage, lambda warning: None)

    def follow(self, index: Index, head: int, deadline: float, report: Callable[[int], None]) -> bool:
        """Takes in the next changes of the feed, up to `head`."""
        cursor = index.cursor
        with self._database.connect() as connection:
            rows = connection.execute(_CHANGES, {"position": cursor.position, "head": head, "most": MOST_PAGES}).all()
        if not rows:
            return False
        # Asked afterwards, so that no delete can expire unnoticed in between.
        if (expired := standing(self._database).expired) > max(cursor.position, cursor.swept):
            cursor = replace(cursor, swept=expired, audited="")
        done = 0
        for done in self._write(index, [row.url_id for row in rows]):
            report(done)
            if time.monotonic() >= deadline:
                break
        index.commit(replace(cursor, position=rows[done - 1].position, witness=rows[done - 1].url_id))
        return done < len(rows) or done == MOST_PAGES

    def erase(self, index: Index) -> bool:
        """Carries out the purges that this index has not yet seen."""
        with self._database.connect() as connection:
            rows = search_tables.erasures_after(connection, index.cursor.erased)
        if not rows:
            return False
        spans = [Span(row.first_id, row.last_id) for row in rows]
        # A page that has been crawled again since may still have the entry of before, so all are written anew once.
        if index.cursor.cleared < rows[-1].number:
            pages = [page for clause in _clauses_of(spans) for page in pages_matching(index, clause)]
            for page, entry in self._reader.read(pages):
                _put(index, page, entry)
            index.commit(replace(index.cursor, cleared=rows[-1].number))
        elif not self._rewrite(index, index.scrub(spans)):
            index.commit(replace(index.cursor, erased=rows[-1].number))
        return True

    def audit(self, index: Index) -> bool:
        """Follows a new ranking, and makes up for deletes that retention dropped from the feed unseen."""
        cursor, now = index.cursor, standing(self._database)
        if cursor.audit_at is None:
            if not is_audit_due(cursor, now):
                return False
            cursor = replace(cursor, audited=now.ranking, swept=max(cursor.swept, now.expired))
        held, after = index.scan(cursor.audit_at or "")
        due = weights_of(self._database, list(held))
        for page, entry in self._reader.read([page for page in held if abs(held[page] - due.get(page, 0)) > _DRIFT]):
            _put(index, page, entry)
        index.commit(replace(cursor, audit_at=after))
        return True

    def tidy(self, index: Index) -> bool:
        return self._rewrite(index, index.worn())

    def retry(self, index: Index, rest: float) -> bool:
        """Tries some of the unread pages, unless that was done in the last `rest` seconds. Each was named once."""
        if abs(time.time() - index.cursor.retried_at) < rest:
            return False
        unread = list(pages_matching(index, Labelled((labels.UNREAD,))))
        refused = list(pages_matching(index, Labelled((labels.REFUSED,)))) if rest else []
        mended = False
        for page, entry in self._quiet_reader.read(random.sample(unread, min(len(unread), _RETRIED))):
            if entry is None or labels.UNREAD not in entry.labels:
                _put(index, page, entry)
                mended = True
        for page, entry in self._quiet_reader.read(random.sample(refused, min(len(refused), _RETRIED))):
            _put(index, page, entry)  # only the commit tells whether it is taken, so it never counts as mended
        if mended or refused or (unread and rest):
            index.commit(index.cursor if mended else replace(index.cursor, retried_at=time.time()))
        return mended

    def _rewrite(self, index: Index, pages: Sequence[str]) -> bool:
        if done := max(self._write(index, pages[:MOST_PAGES]), default=0):
            index.commit(index.cursor)
        return bool(done)

    def _write(self, index: Index, pages: Sequence[str]) -> Iterator[int]:
        """As many as make one step. Counts them as it goes."""
        characters = 0
        for done, (page, entry) in enumerate(self._reader.read(pages), 1):
            _put(index, page, entry)
            yield done
            characters += sum(map(len, entry.fields.values())) if entry else 0
            if characters >= _MOST_CHARACTERS:
                return


def _put(index: Index, page: str, entry: Entry | None) -> None:
    if entry:
        index.write(entry)
    else:
        index.delete(page)


def _clauses_of(spans: Sequence[Span]) -> Iterator[Clause]:
    yield Among(tuple(first for first, last in spans if first == last))
    ranges = (Between(first, last) for first, last in spans if first != last)
    while some := tuple(islice(ranges, _MOST_RANGES)):
        yield AnyOf(some)
