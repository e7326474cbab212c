"""The change feed, as consumers read it: each page that changed after a cursor, in its present state."""

import math
import re
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, Self

from sqlalchemy import Connection, Engine, Row, TextClause, text

from longline.core.errors import LonglineError, UsageError
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import short_id
from longline.query.damage import Damage
from longline.query.document_filters import AMONG_BATCHES, NO_FILTERS, Filters
from longline.query.document_sql import DOCUMENT_COLUMNS, REACH
from longline.query.documents import Document, document_of, has_text
from longline.state.change_log import publish
from longline.state.connections import explained
from longline.state.incarnations import is_lost

_CHUNK = 500
_WINDOW = 10_000  # of the corpus's changes, among which one query looks for those of some batches
_NO_END = 2**63 - 1
# The corpus, a position, and while a reading from 0 has yet to reach it, the head at which that reading began.
_CURSOR = re.compile(r"c([0-9a-f]{8})-([0-9a-f]{14})(?:-([0-9a-f]{14}))?")
_START_OVER = "start again from cursor 0, with an empty copy"

_POSITIONS = text("SELECT head, expired, (SELECT left(CAST(id AS text), 8) FROM corpus) AS tag FROM change_positions")
_OF_CORPUS = f"SELECT url_id, position FROM changes WHERE position > :position ORDER BY position LIMIT {_CHUNK}"
_WINDOW_END = text("SELECT position FROM changes WHERE position > :position ORDER BY position OFFSET :size LIMIT 1")
# Of a page's rows in the two feeds, the later one counts.
_OF_BATCHES = f"""
    (SELECT url_id, position FROM changes c WHERE position > :position AND position <= :until
       AND (SELECT bool_or(reached) FROM members WHERE url_id = c.url_id AND batch_id {AMONG_BATCHES})
       AND position > (SELECT coalesce(max(position), 0) FROM batch_changes
                       WHERE url_id = c.url_id AND batch_id {AMONG_BATCHES})
     ORDER BY position LIMIT {_CHUNK})
    UNION ALL
    (SELECT url_id, position FROM batch_changes c
     WHERE batch_id {AMONG_BATCHES} AND position > :position AND position <= :until
       AND NOT coalesce(position < (SELECT position FROM changes WHERE url_id = c.url_id)
           AND (SELECT bool_or(reached) FROM members WHERE url_id = c.url_id AND batch_id {AMONG_BATCHES}), false)
     ORDER BY position LIMIT {_CHUNK})
    ORDER BY position LIMIT {_CHUNK}
"""
_STANDS_IN = f"""p.state = 'duplicate' AND EXISTS (
    SELECT FROM batch_changes WHERE url_id = p.url_id AND batch_id {AMONG_BATCHES} AND original IS NOT NULL)"""


def _after(filters: Filters) -> TextClause:
    """A page that was deleted with its batch has no row in `pages`."""
    return text(f"""
        SELECT c.position, p.state, p.reason, (SELECT url FROM urls WHERE id = c.url_id) AS first_url, c.url_id AS id,
               {DOCUMENT_COLUMNS}, {filters.on_host.replace("p.url_id", "c.url_id")} AS on_host,
               {filters.on_version} AS wanted, {filters.in_batches} AS held,
               p.state = 'stored' OR ({"false" if filters.batches is None else _STANDS_IN}) AS listed
        FROM ({_OF_CORPUS if filters.batches is None else _OF_BATCHES}) c
        LEFT JOIN pages p USING (url_id) LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at),
        {REACH} ORDER BY c.position
    """)


@dataclass(frozen=True, kw_only=True)
class Change:
    op: Literal["upsert", "delete"]
    cursor: str
    id: str
    url: str
    reason: str | None  # of a delete
    document: Document | None  # of an upsert


class Changes:
    """An iterator of `Change`. `cursor` is where to resume after those taken so far, even if there were none.

    After `seconds` it begins no further query, and `stopped_early` then says that more may follow.
    """

    def __init__(
        self,
        engine: Engine,
        storage: StorageLocation,
        since: str | int,
        owner: object = None,
        filters: Filters = NO_FILTERS,
        seconds: float = math.inf,
    ) -> None:
        self._ends_at = time.monotonic() + seconds
        self._is_windowed = filters.batches is not None
        self._after, self._filters = _after(filters), filters.parameters
        self._owner = owner  # its servers stop when it is collected
        self._engine = engine
        self._storage = storage
        self._damage = Damage(engine, storage, None)  # to pass over a change would lose it for good
        self._rows: deque[Row[Any]] = deque()
        self._more = False
        self._read_to = 0
        found = _CURSOR.fullmatch(str(since))
        if found is None and str(since) != "0":
            raise UsageError(f"bad cursor {str(since)[:80]!r}: give 0, or the cursor of a row of the change feed")
        self.stopped_early = not publish(engine, self._ends_at)
        with engine.connect() as connection:
            positions = connection.execute(_POSITIONS).one()
        self._tag = positions.tag
        # Deletes from before a reading from 0 began are of pages that it never gave, so their expiry is no loss.
        self._began: int = int(found[3] or "0", 16) if found else positions.head
        self._position = int(found[2], 16) if found else 0
        if found and found[1] != self._tag:
            raise LonglineError(f"cursor {since} is of another corpus: {_START_OVER}")
        self._read_on()

    @property
    def cursor(self) -> str:
        began = f"-{self._began:014x}" if self._began > self._position else ""
        return f"c{self._tag}-{self._position:014x}{began}"

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        while self._rows or self._more:
            if not self._rows:
                self._position = max(self._position, self._read_to)
                if time.monotonic() > self._ends_at:
                    self.stopped_early = True
                    break
                self._read_on()
                continue
            row = self._rows[0]
            # A page that changed may have left the filters, unless that was before this reading from 0 began.
            is_unwanted = not row.on_host or (not row.wanted and row.position <= self._began)
            if is_unwanted or (row.listed and row.url is None):  # without a version it is no document
                self._position = self._rows.popleft().position
                continue
            is_live = row.listed and row.held and row.wanted
            document = document_of(row, self._engine, self._storage) if is_live else None
            if document:
                with self._damage.of_page(document.url):
                    is_there = has_text(document)
                if not is_there:
                    self._read_on()
                    continue
            self._position = self._rows.popleft().position
            return Change(
                op="upsert" if document else "delete",
                cursor=self.cursor,
                id=short_id(row.id),
                url=row.url or row.first_url,
                reason=None if document else _why_deleted(row),
                document=document,
            )
        self._position = max(self._position, self._read_to)
        raise StopIteration

    def _read_on(self) -> None:
        with explained(), self._engine.connect() as connection:
            head = connection.execute(_POSITIONS).one().head
            values = {"position": self._position, "size": _WINDOW, "batches": []} | self._filters
            until = connection.scalar(_WINDOW_END, values) if self._is_windowed else None
            rows = connection.execute(self._after, values | {"until": until or _NO_END}).all()
            self._require_valid(connection)  # afterwards, so that a delete cannot expire unnoticed in between
        is_full = len(rows) == _CHUNK
        self._read_to = rows[-1].position if is_full else until or head  # other batches' changes lie in between
        self._rows, self._more = deque(rows), is_full or until is not None

    def _require_valid(self, connection: Connection) -> None:
        reached, positions = max(self._position, self._began), connection.execute(_POSITIONS).one()
        if reached > positions.head or is_lost(connection, reached):
            raise LonglineError(
                f"cursor {self.cursor} is ahead of this corpus, as after a restore or a failover: {_START_OVER}"
            )
        if reached < positions.expired:
            raise LonglineError(
                f"cursor {self.cursor} has expired, as deletes after it were older than `retention`: {_START_OVER}"
            )


def _why_deleted(row: Row[Any]) -> str | None:
    if row.state is None:
        return "deleted"
    return {"gone": "gone", "stored": "filtered"}.get(row.state, row.reason) if row.held else "left_batch"
