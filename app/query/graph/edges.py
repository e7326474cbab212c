"""The links of the stored pages, as URLs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, Engine, text

from longline.core.urls.packed_links import unpack_links
from longline.query.document_filters import NO_FILTERS, Filters
from longline.state.db.engine import as_array
from longline.state.page_links import FOLLOWED, NOFOLLOW

_READ_PAGES = 100
_HELD_LINKS = 20_000


class Edge(NamedTuple):
    source: str
    target: str
    nofollow: bool


_BEGIN = text("""
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL cursor_tuple_fraction = 1
""")
# In the order of the key a host's pages come together, and they share most of their targets.
_PAGES = f"""
    SELECT p.url_id, {FOLLOWED}, {NOFOLLOW}
    FROM pages p LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
    WHERE p.state IN ('stored', 'duplicate') AND {{}} ORDER BY p.url_id
"""
# A URL that was fetched is spelt as its document is, so that the two exports can be joined.
_URLS = text("""
    SELECT id, coalesce(
        (SELECT v.url FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
         WHERE p.url_id = wanted.id),
        (SELECT url FROM urls WHERE urls.id = wanted.id))
    FROM unnest(CAST(:ids AS uuid[])) AS wanted(id)
""")


def edges(engine: Engine, filters: Filters = NO_FILTERS) -> Iterator[Edge]:
    """Every link of the stored and duplicate pages, or of those that the filters choose, from one snapshot.

    A target is the URL that the page names, whether it was fetched or not, and wherever it redirects.
    """
    with engine.connect() as connection:
        connection.execute(_BEGIN)
        query = text(_PAGES.format(f"{filters.condition} AND {filters.in_batches}"))
        pages = connection.execute(query, filters.parameters, execution_options={"yield_per": _READ_PAGES})
        held: list[tuple[str, list[str], bool]] = []
        count = 0
        for page, followed, nofollow in pages:
            for packed, is_nofollow in ((followed, False), (nofollow, True)):
                if targets := unpack_links(page, packed):
                    held.append((page, targets, is_nofollow))
                    count += len(targets)
            if count >= _HELD_LINKS:
                yield from _as_urls(connection, held)
                held, count = [], 0
        yield from _as_urls(connection, held)


def urls_of(connection: Connection, ids: Iterable[str]) -> dict[str, str | None]:
    return dict(connection.execute(_URLS, {"ids": as_array(sorted(ids))}).all())


def _as_urls(connection: Connection, held: list[tuple[str, list[str], bool]]) -> Iterator[Edge]:
    ids = {page for page, _, _ in held}.union(*(targets for _, targets, _ in held))
    urls = urls_of(connection, ids)
    for page, targets, nofollow in held:
        if source := urls[page]:
            # An id has no URL if the Bloom filter wrongly kept it out.
            yield from (Edge(source, url, nofollow) for target in targets if (url := urls[target]))
