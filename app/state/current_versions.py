"""Reads pages' present versions, with the places of the records from which they can be read again."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from longline.core.parse_results import PluginFaults, Signature
from longline.state.db.engine import as_array
from longline.state.signatures import inflated
from longline.state.warc.record_reader import LOST, Location, location_sql
from longline.state.warc.stored_records import LOCATIONS, places_of

# A page as `p` with its version as `v`: a document, or one that a guess or a failure kept from being one.
REREADABLE = """
    pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at) AND v.record IS NOT NULL
        AND (p.state IN ('stored', 'duplicate') OR p.reason IN ('soft_404', 'parse', 'handler'))
"""
_LOAD = text(f"""
    SELECT p.url_id, v.url, v.fetched_at, v.status, p.state, p.reason, v.recipe, p.read_by, v.record, v.text_record,
           v.media_type, v.rendering, coalesce(v.notes, '{{}}') AS notes, v.plugin_faults, v.outline_hash, v.size,
           v.charset, v.title, v.description, v.language, v.published_at, v.canonical_url, v.fields,
           v.content_hash, p.bands, p.sketch, p.canonical, {location_sql("v.record")} AS own_at, {LOCATIONS}
    FROM {REREADABLE} WHERE p.url_id = ANY(CAST(:ids AS uuid[])) ORDER BY v.fetched_at
""")
_DESCRIBED_BY = ("title", "description", "language", "published_at", "canonical_url", "fields")


class StoredVersion(NamedTuple):
    id: str
    url: str
    fetched_at: datetime
    status: int
    state: str
    reason: str | None
    recipe: str | None
    read_by: str | None
    record: str
    text_record: str | None
    media_type: str | None
    rendering: str | None
    notes: list[str]
    plugin_faults: PluginFaults | None
    outline_hash: bytes | None
    size: int | None  # of its decoded body
    charset: str | None
    description: dict[str, Any]  # by the names of an `Extracted`
    signature: Signature | None
    places: dict[str, Location]  # of its `own` record, and of its `text`, `body` and `dom`


def load(connection: Connection, ids: Collection[str]) -> dict[str, StoredVersion]:
    """In the order in which they were fetched, which is nearly that of their bytes on disk."""
    return {row.url_id: _version(row) for row in connection.execute(_LOAD, {"ids": as_array(ids)})}


def _version(row: Any) -> StoredVersion:
    signature = Signature(row.url_id, row.content_hash, row.bands, inflated(row.sketch), row.canonical)
    places = places_of(row) | {"own": Location(*row.own_at) if row.own_at else LOST}
    description = {name: getattr(row, name) for name in _DESCRIBED_BY}
    return StoredVersion._make((*row[:17], description, signature if row.content_hash else None, places))
