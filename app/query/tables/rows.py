"""The four tables: their columns, and the rows that some URLs have in each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.documents import find_documents, read_present
from longline.query.export.columns import DOCUMENT_FIELDS, LINK_FIELDS, Column, Row, row_from
from longline.query.graph.edges import urls_of
from longline.query.tables.captures import CAPTURE_COLUMNS, FILE_COLUMNS, capture_rows
from longline.state.db.engine import as_array
from longline.state.page_links import links_of
from longline.state.publications import Outdated

# Each ranking changes every score, which would outdate every file.
_OF_A_DOCUMENT = [column for column in DOCUMENT_FIELDS if column.usual and column.name != "pagerank"]
_LINKING_PAGES = 100  # at once, as each may have thousands of links

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_IN_STATES = text(f"SELECT url_id FROM pages WHERE {_OF_IDS} AND state = ANY(:states) ORDER BY url_id")
_ALIASES = text(f"""
    SELECT * FROM (
        SELECT url_id, CASE state WHEN 'duplicate' THEN original WHEN 'redirected' THEN location END AS target_id,
               state AS kind
        FROM pages WHERE {_OF_IDS}) p
    WHERE target_id IS NOT NULL ORDER BY url_id
""")


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: Sequence[Column]  # the first has the id of the URL that the row belongs to
    outdated_by: Outdated
    rows: Callable[[Connection, Sequence[str], StorageLocation, Damage], Iterator[Row]]
    file_columns: Sequence[str] = ()  # those that name WARC files

    @property
    def key(self) -> str:
        return self.columns[0].name


def _in_states(connection: Connection, ids: Sequence[str], *states: str) -> Sequence[str]:
    return connection.scalars(_IN_STATES, {"ids": as_array(ids), "states": list(states)}).all()


def _documents(connection: Connection, ids: Sequence[str], storage: StorageLocation, damage: Damage) -> Iterator[Row]:
    found = find_documents(connection, storage, _in_states(connection, ids, "stored"), None)
    # The order of fetching is nearly that of the bytes. Each document is let go, as it keeps its text.
    for url_id in sorted(found, key=lambda one: found[one].fetched_at):
        document, row = found.pop(url_id), None
        with damage.of_page(document.url):
            row = read_present(document, partial(row_from, columns=_OF_A_DOCUMENT))
        if row:
            yield row | {"url_id": url_id}


def _links(connection: Connection, ids: Sequence[str], _storage: StorageLocation, _damage: Damage) -> Iterator[Row]:
    sources = _in_states(connection, ids, "stored", "duplicate")
    for start in range(0, len(sources), _LINKING_PAGES):
        pages = links_of(connection, sources[start : start + _LINKING_PAGES])
        urls = urls_of(connection, set(pages).union(*((*one.links, *one.nofollow) for one in pages.values())))
        for page, stored in sorted(pages.items()):
            for targets, nofollow in ((stored.links, False), (stored.nofollow, True)):
                own = {"source_id": page, "source": urls[page], "nofollow": nofollow}
                yield from (own | {"target_id": target, "target": urls[target]} for target in targets)


def _aliases(connection: Connection, ids: Sequence[str], _storage: StorageLocation, _damage: Damage) -> Iterator[Row]:
    return (dict(row) for row in connection.execute(_ALIASES, {"ids": as_array(ids)}).mappings())


TABLES = (
    Table("documents", (Column("url_id"), *_OF_A_DOCUMENT), Outdated.DOCUMENT, _documents),
    Table("captures", CAPTURE_COLUMNS, Outdated.CAPTURES, capture_rows, FILE_COLUMNS),
    Table("links", (Column("source_id"), Column("target_id"), *LINK_FIELDS), Outdated.LINKS, _links),
    Table("aliases", (Column("url_id"), Column("target_id"), Column("kind")), Outdated.LINKS, _aliases),
)
