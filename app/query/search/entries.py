"""Reads pages as they are now, and makes their entries."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy import Engine, Row, text

from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.resolve import host_of
from longline.query.damage import Damage
from longline.query.search import labels
from longline.query.search.engine import FORMS, HEADINGS, TEXT, TITLE, Entry
from longline.query.search.forms import stemmer_for
from longline.query.search.headings import headings_of
from longline.state.db.engine import as_array
from longline.state.warc.record_reader import LOST, Location, location_sql, read_opened
from longline.state.warc.stored_records import Removed, Stored

if TYPE_CHECKING:
    from longline.query.search.tokens import Tokens

_LINKS = 0.5  # the most that links add to a score; an average page gets a third of that
_UNRANKED = 0.5  # of the average rank, which is about what most pages get
_AT_ONCE = 500
_BETWEEN_HEADINGS = " ~ "  # no query has this token, so no phrase runs from one into the next

_RANK = "(SELECT pagerank * (SELECT ranked_pages FROM corpus) FROM ranks WHERE url_id = p.url_id) AS rank"
# OFFSET 0 makes each a look-up by key, whatever the planner believes of tables that were filled a moment ago.
_PAGES = text(f"""
    SELECT d.* FROM unnest(CAST(:ids AS uuid[])) AS id, LATERAL (
        SELECT p.url_id, p.similar_to, v.url, v.title, v.language, v.fetched_at, {_RANK},
               {location_sql("v.text_record")} AS text_at
        FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
        WHERE p.url_id = id AND p.state = 'stored' AND v.text_record IS NOT NULL OFFSET 0
    ) d
""")
_RANKS = text(f"""
    SELECT d.* FROM unnest(CAST(:ids AS uuid[])) AS id,
    LATERAL (SELECT url_id, {_RANK} FROM pages p WHERE url_id = id AND state = 'stored' OFFSET 0) d
""")


def weights_of(database: Engine, pages: Sequence[str]) -> dict[str, float]:
    """Of those that are documents."""
    with database.connect() as connection:
        return {page: _weight(rank) for page, rank in connection.execute(_RANKS, {"ids": as_array(pages)})}


def _weight(rank: float | None) -> float:
    rank = _UNRANKED if rank is None else rank
    return 1 + _LINKS * rank / (rank + 2)


class EntryReader:
    def __init__(self, database: Engine, storage: StorageLocation, warn: Callable[[str], None]) -> None:
        self._database, self._storage = database, storage
        self._damage = Damage(database, storage, warn)

    @cached_property
    def _tokens(self) -> "Tokens":
        from longline.query.search.tokens import Tokens  # loads NumPy

        return Tokens()

    def read(self, pages: Sequence[str]) -> Iterator[tuple[str, Entry | None]]:
        """In their order, with None for each that is no document."""
        for start in range(0, len(pages), _AT_ONCE):
            rows = self._rows(some := pages[start : start + _AT_ONCE])
            for page in some:
                yield page, self._present(rows.get(page))

    def _rows(self, pages: Sequence[str]) -> dict[str, Row[Any]]:
        with self._database.connect() as connection:
            return {row.url_id: row for row in connection.execute(_PAGES, {"ids": as_array(pages)}).all()}

    def _present(self, row: Row[Any] | None) -> Entry | None:
        """A version that is removed before it is read gives way to the page's present one, if it has any."""
        while row:
            try:
                return self._entry(row)
            except Removed:
                row = self._rows([row.url_id]).get(row.url_id)
        return None

    def _entry(self, row: Row[Any]) -> Entry:
        page, similar_to, url, title, language, fetched_at, rank, text_at = tuple(row)
        place = Location(*text_at) if text_at else LOST
        stored = Stored(self._database, self._storage, page, fetched_at, {"text": place}, 0, "")
        body = None
        with self._damage.of_page(url):
            warc_fields, block = stored.read_with(read_opened, "text")
            body = block.decode()
        if body is None:
            return Entry(page, {}, [labels.UNREAD], page, _weight(rank))
        stemmer, fields = stemmer_for(language), {}
        for zone, texts in (
            (TITLE, [title] if title else []),
            (HEADINGS, headings_of(body, warc_fields)),
            (TEXT, [body]),
        ):
            if texts:
                words, forms = zip(*(self._tokens.of(each, stemmer) for each in texts), strict=True)
                fields[zone], fields[FORMS[zone]] = _BETWEEN_HEADINGS.join(words), "".join(forms)
        marks = [*labels.of_page(host_of(url), language)]
        marks += [labels.of_stemmer(stemmer)] if stemmer else []
        marks += [labels.SIMILAR] if similar_to else []
        return Entry(page, fields, marks, similar_to or page, _weight(rank))
