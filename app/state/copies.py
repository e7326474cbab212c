"""Reads what folding needs to know of pages, their copies and the pages that resemble them."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.stored_values import ComparedPage
from longline.core.urls.keys import host_id_of, id_range
from longline.state.db.engine import as_array
from longline.state.signatures import SIGNATURE, signature_of

_IDS = "ANY(CAST(:ids AS uuid[]))"
# The end of a redirect is in `urls` only once its visit's links are admitted.
_COMPARED = f"""
    SELECT {SIGNATURE}, coalesce(p.plain_hash, p.text_hash) AS text_hash, p.failing, p.similar_to, coalesce(
        (SELECT url FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at)),
        (SELECT url FROM urls WHERE id = p.url_id)) AS url
    FROM pages p
"""
_DOCUMENTS = text(f"""
    {_COMPARED} WHERE state = 'stored' AND url_id = ANY(CAST(:ids AS uuid[]) || ARRAY(
        SELECT similar_to FROM pages WHERE url_id = {_IDS}))
""")
_COPY_ON_HOST = text(f"{_COMPARED} WHERE original = :id AND url_id BETWEEN :first AND :last ORDER BY url_id LIMIT 1")
_CANONICALS = text(f"SELECT url_id, canonical FROM pages WHERE url_id = {_IDS}")
_NAMING = text(f"SELECT url_id FROM pages WHERE canonical = {_IDS} AND similar_to IS NOT NULL AND canonical <> url_id")
_STAND_INS = text("""
    SELECT own.url_id, id FROM unnest(CAST(:ids AS uuid[])) AS id,
        LATERAL (SELECT url_id FROM pages WHERE stands_in_for = id LIMIT :most) own
""")
_NEWEST_COPIES = text("""
    SELECT copy.url_id FROM unnest(CAST(:ids AS uuid[])) AS id, LATERAL (
        SELECT url_id FROM pages WHERE original = id AND host_of(url_id) = host_of(id) AND NOT failing
        ORDER BY version_at DESC LIMIT :most
    ) copy
""")


def documents(connection: Connection, ids: Collection[str]) -> dict[str, ComparedPage]:
    """Those of them that are documents, and the documents that these are similar to."""
    rows = connection.execute(_DOCUMENTS, {"ids": as_array(ids)}).all() if ids else []
    return {row.url_id: _compared(row) for row in rows}


def copy_beside(connection: Connection, original: str, page: str) -> ComparedPage | None:
    """A copy of the original on the page's host."""
    first, last = id_range(host_id_of(page))
    row = connection.execute(_COPY_ON_HOST, {"id": original, "first": first, "last": last}).first()
    return _compared(row) if row else None


def canonicals_of(connection: Connection, ids: Collection[str]) -> dict[str, str | None]:
    return dict(connection.execute(_CANONICALS, {"ids": as_array(ids)}).all()) if ids else {}


def similar_pages_naming(connection: Connection, canonicals: Collection[str]) -> list[str]:
    return list(connection.scalars(_NAMING, {"ids": as_array(canonicals)})) if canonicals else []


def stand_ins_for(connection: Connection, ids: Collection[str], most: int | None = None) -> dict[str, str]:
    """Each with the page that it stands in for."""
    return dict(connection.execute(_STAND_INS, {"ids": as_array(ids), "most": most}).all()) if ids else {}


def newest_copies(connection: Connection, originals: Collection[str], most: int) -> set[str]:
    """For each, some on its own host whose last answer was good."""
    return set(connection.scalars(_NEWEST_COPIES, {"ids": as_array(originals), "most": most})) if originals else set()


def _compared(row: Row[Any]) -> ComparedPage:
    return ComparedPage(signature_of(row), row.url, row.text_hash, row.failing, row.similar_to)
