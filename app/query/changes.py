"""The change feed, as consumers read it: each page that changed after a cursor, in its present state."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, Self

from sqlalchemy import Connection, Engine, Row, text

from longline.core.errors import LonglineError, UsageError
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import short_id
from longline.query.damage import Damage
from longline.query.document_filters import NO_FILTERS, Filters
from longline.query.documents import DOCUMENT_COLUMNS, REACH, Document, document_of, has_text
from longline.state.change_log import publish
from longline.state.connections import explained

_CHUNK = 500
# The corpus, a position, and while a reading from 0 has yet to reach it, the head at which that reading began.
_CURSOR = re.compile(r"c([0-9a-f]{8})-([0-9a-f]{14})(?:-([0-9a-f]{14}))?")
_START_OVER = "start again from cursor 0, with an empty copy"

_POSITIONS = text("SELECT head, expired, (SELECT left(CAST(id AS text), 8) FROM corpus) AS tag FROM change_positions")
_FILTERED = f"""
    SELECT c.position, p.state, p.reason, (SELECT url FROM urls WHERE id = p.url_id) AS first_url, {DOCUMENT_COLUMNS},
           {{filters.on_host}} AS on_host, {{filters.on_version}} AS wanted
    FROM (SELECT * FROM changes WHERE position > :position ORDER BY position LIMIT {_CHUNK}) c
    JOIN pages p USING (url_id) LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), {REACH}
    ORDER BY c.position
"""


@dataclass(frozen=True, kw_only=True)
class Change:
    op: Literal["upsert", "delete"]
    cursor: str
    id: str
    url: str
    reason: str | None  # of a delete
    document: Document | None  # of an upsert


class Changes:
    """An iterator of `Change`. `cursor` is where to resume after those taken so far, even if there were none."""

    def __init__(
        self,
        engine: Engine,
        storage: StorageLocation,
        since: str | int,
        owner: object = None,
        filters: Filters = NO_FILTERS,
    ) -> None:
        self._after, self._filters = text(_FILTERED.format(filters=filters)), filters.parameters
        self._owner = owner  # its servers stop when it is collected
        self._engine = engine
        self._storage = storage
        self._damage = Damage(engine, storage, None)  # to pass over a change would lose it for good
        self._rows: deque[Row[Any]] = deque()
        self._more = False
        found = _CURSOR.fullmatch(str(since))
        if found is None and str(since) != "0":
            raise UsageError(f"bad cursor {str(since)[:80]!r}: give 0, or the cursor of a row of the change feed")
        publish(engine)
        with engine.connect() as connection:
            positions = connection.execute(_POSITIONS).one()
        self._tag = positions.tag
        # Deletes from before a reading from 0 began are of pages that it never gave, so their expiry is no loss.
        self._began: int = int(found[3] or "0", 16) if found else positions.head
        self._position = int(found[2], 16) if found else 0
        if found and found[1] != self._tag:
            raise LonglineError(f"cursor {since} is of another corpus: {_START_OVER}")
        if max(self._position, self._began) > positions.head:
            raise LonglineError(f"cursor {since} is ahead of this corpus, as after a restore: {_START_OVER}")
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
                self._read_on()
                continue
            row = self._rows[0]
            # A page that changed may have left the filters, unless that was before this reading from 0 began.
            if not row.on_host or (not row.wanted and row.position <= self._began):
                self._position = self._rows.popleft().position
                continue
            document = document_of(row, self._engine, self._storage) if row.state == "stored" and row.wanted else None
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
                id=short_id(row.url_id),
                url=row.url or row.first_url,
                reason=None if document else {"gone": "gone", "stored": "filtered"}.get(row.state, row.reason),
                document=document,
            )
        raise StopIteration

    def _read_on(self) -> None:
        with explained(), self._engine.connect() as connection:
            rows = connection.execute(self._after, {"position": self._position, "batches": []} | self._filters).all()
            self._require_unexpired(connection)  # afterwards, so that a delete cannot expire unnoticed in between
        self._rows, self._more = deque(rows), len(rows) == _CHUNK

    def _require_unexpired(self, connection: Connection) -> None:
        if max(self._position, self._began) < connection.execute(_POSITIONS).one().expired:
            raise LonglineError(
                f"cursor {self.cursor} has expired, as deletes after it were older than `retention`: {_START_OVER}"
            )
