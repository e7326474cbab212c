"""Turns the best matches into hits: live documents, with their snippets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from sqlalchemy import Engine, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.document_sql import DOCUMENT_COLUMNS, REACH
from longline.query.documents import Document, document_of, with_text
from longline.query.search.engine import Match
from longline.state.db.engine import as_array

_AT_ONCE = 200

_DOCUMENTS = text(f"""
    SELECT d.* FROM unnest(CAST(:ids AS uuid[])) AS page, LATERAL (
        SELECT {DOCUMENT_COLUMNS}
        FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), {REACH}
        WHERE p.url_id = page AND p.state = 'stored' OFFSET 0
    ) d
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


class Hits(list[Hit]):
    """The hits that were asked for, best first."""

    total: int = 0  # of all hits, whatever the offset and the limit
    total_is_exact: bool = True
    suggestion: str | None = None  # if nothing was found, the query in a spelling that finds something


class DocumentReader:
    def __init__(
        self, database: Engine, storage: StorageLocation, batches: list[int] | None, warn: Callable[[str], None]
    ) -> None:
        self._database, self._storage, self._batches = database, storage, batches or []
        self._damage = Damage(database, storage, warn)

    def read(self, matches: Iterable[Match], expected: int) -> Iterator[tuple[Match, Document | None]]:
        """Each with its document, whose text has been read. None if that is gone or damaged."""
        matches = iter(matches)
        while some := list(islice(matches, min(expected, _AT_ONCE))):
            with self._database.connect() as connection:
                values = {"ids": as_array(match.page for match in some), "batches": self._batches}
                rows = {row.url_id: row for row in connection.execute(_DOCUMENTS, values).all()}
            for match in some:
                document = None
                if row := rows.get(match.page):
                    listed = document_of(row, self._database, self._storage)
                    with self._damage.of_page(listed.url):
                        document = next(with_text(self._database, self._storage, [listed]), None)
                yield match, document
