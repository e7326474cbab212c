"""The stored pages that were read by another recipe, or other plug-ins, than those in force."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Engine, Row, TextClause, text

from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, read_with
from longline.core.settings.model import Settings
from longline.pipeline.reprocess.outdated import is_outdated
from longline.plugins.active import readers_stamp
from longline.plugins.runner import NotLoadable
from longline.query.document_filters import AMONG_BATCHES, NO_FILTERS, Filters
from longline.query.filter_options import given_filters
from longline.state.batches import settings_of
from longline.state.current_versions import REREADABLE
from longline.state.db.engine import as_array, stream
from longline.state.page_readers import READER_ID

_PAGE = 2000
_IN_BATCHES = f"p.url_id IN (SELECT url_id FROM members WHERE batch_id + 0 {AMONG_BATCHES} AND reached)"
# By way of the partial index, so that a corpus without such pages pays nothing.
_UNMATCHED = text("""
    SELECT rule, count(*), min(url) FROM versions v, unnest(unmatched) AS rule
    WHERE unmatched IS NOT NULL AND superseded_at IS NULL
      AND (CAST(:batch AS int) IS NULL OR (SELECT reached FROM members WHERE (url_id, batch_id) = (v.url_id, :batch)))
    GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT :most
""")


def count_outdated(
    engine: Engine,
    settings: Settings,
    filters: Filters = NO_FILTERS,
    flags: BatchSettings = NO_SETTINGS,
    *,
    failed: bool = False,
) -> int:
    """With `failed`, also the pages that cannot be read: no parser or handler could, or a plug-in is missing."""
    query = text(f"""
        SELECT v.recipe, p.read_by, h.name, {READER_ID} AS reader, count(*) AS pages {_chosen(filters)}
          AND (:failed OR v.text_record IS NOT NULL) GROUP BY 1, 2, 3, 4
    """)
    judge = _judge(engine, settings, flags, unloadable=failed)
    return sum(kind.pages for kind in stream(engine, query, {"failed": failed} | filters.parameters) if judge(kind))


def _judge(engine: Engine, settings: Settings, flags: BatchSettings, *, unloadable: bool) -> Callable[[Row[Any]], bool]:
    with engine.connect() as connection:
        of_batches = settings_of(connection, None)

    @cache
    def reading(batch: int | None) -> Settings | None:
        own = read_with(settings, of_batches.get(batch or 0, NO_SETTINGS), flags)
        with suppress(NotLoadable):
            readers_stamp(own)
            return own
        return None

    return lambda row: (
        is_outdated(row.recipe, row.read_by, row.name, own) if (own := reading(row.reader)) else unloadable
    )


def count_left_behind(engine: Engine, settings: Settings, pattern: str) -> int:
    """By a change for a host, or for a pattern of hosts."""
    return count_outdated(engine, settings, filters=given_filters({} if pattern.startswith("*") else {"host": pattern}))


def outdated_in_chunks(
    engine: Engine, settings: Settings, filters: Filters, flags: BatchSettings, size: int
) -> Iterator[list[str]]:
    """Ids. Copies come with their original: read apart, they would be unfolded for a while, and show in the feed."""
    select = "SELECT p.url_id, coalesce(p.original, p.url_id) AS root, v.recipe, p.read_by, h.name"
    select += f", {READER_ID} AS reader {_chosen(filters)}"
    judge = _judge(engine, settings, flags, unloadable=True)

    def is_due(row: Row[Any]) -> bool:
        return row.url_id not in ahead and judge(row)

    following = text(f"{select} AND p.url_id > :after ORDER BY p.url_id LIMIT {_PAGE}")
    related = text(f"{select} AND (p.url_id = ANY(CAST(:roots AS uuid[])) OR p.original = ANY(CAST(:roots AS uuid[])))")

    def read(query: TextClause, **values: object) -> Sequence[Row[Any]]:
        with engine.connect() as connection:
            return connection.execute(query, values | filters.parameters).all()

    after, ahead = "0" * 32, set[str]()
    while rows := read(following, after=after):
        behind, after = after, rows[-1].url_id
        roots = {row.root for row in rows if is_due(row)}
        groups = defaultdict(list)
        for row in read(related, roots=as_array(roots)):
            if row.url_id > behind and is_due(row):
                groups[row.root].append(row.url_id)
        ahead = {page for page in chain(ahead, *groups.values()) if page > after}
        chunk: list[str] = []
        for group in groups.values():
            chunk += group
            while len(chunk) >= size:  # only a group of very many copies is split
                yield chunk[: 10 * size]
                chunk = chunk[10 * size :]
        if chunk:
            yield chunk


def unmatched_rules(connection: Connection, batch: int | None, most: int) -> Sequence[tuple[str, int, str]]:
    """The site rules that matched nothing on some pages, each with their number and one of them."""
    return connection.execute(_UNMATCHED, {"batch": batch, "most": most}).all()


def _chosen(filters: Filters) -> str:
    in_batch = "true" if filters.batches is None else _IN_BATCHES
    return f" FROM {REREADABLE} JOIN hosts h ON h.id = host_of(p.url_id) WHERE {in_batch} AND {filters.condition}"
