"""A page's versions, and the one that was current at a given time."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.errors import LonglineError
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import url_id as id_of_url
from longline.query.document_sql import DOCUMENT_COLUMNS, REACH
from longline.query.documents import Document, document_of, version_fields
from longline.state.versions import CHANGED

MAX_REDIRECTS = 100


@dataclass(frozen=True, kw_only=True)
class Version:
    url: str
    fetched_at: datetime
    superseded_at: datetime | None
    confirmed_at: datetime | None  # the last 304
    status: int | None
    state: str
    reason: str | None
    redirects_to: str | None
    changed: bool  # in state, main text, outline, title or fields, against the version before
    title: str | None
    content_hash: str | None
    media_type: str | None = None
    fields: dict[str, Any] = field(default_factory=dict, hash=False)
    document: Document | None = field(repr=False, compare=False)


_VERSIONS = f"""
    SELECT {DOCUMENT_COLUMNS}, v.superseded_at, v.state, v.reason, {CHANGED} AS changed,
           (SELECT url FROM urls WHERE id = v.location) AS redirects_to, c.confirmed_at
    FROM (SELECT * FROM versions WHERE url_id = :url) v
    LEFT JOIN (SELECT version_at, max(fetched_at) AS confirmed_at FROM confirmations WHERE url_id = :url GROUP BY 1) c
        ON c.version_at = v.fetched_at
    JOIN pages p ON p.url_id = :url, {REACH}
    WHERE p.reason IS DISTINCT FROM 'purged'
"""
_ALL = text(f"{_VERSIONS} ORDER BY v.fetched_at")
_AT = text(f"""
    {_VERSIONS} AND v.fetched_at <= :at AND coalesce(v.superseded_at, 'infinity') > :at
    ORDER BY v.fetched_at DESC LIMIT 1
""")


def history_of(connection: Connection, storage: StorageLocation, url_id: str) -> list[Version]:
    rows = connection.execute(_ALL, {"url": url_id, "batches": []})
    return [_version(row, connection.engine, storage) for row in rows]


def version_at(connection: Connection, storage: StorageLocation, url_id: str, moment: datetime) -> Version | None:
    row = connection.execute(_AT, {"url": url_id, "batches": [], "at": moment}).first()
    return _version(row, connection.engine, storage) if row else None


def document_at(connection: Connection, storage: StorageLocation, url: str, moment: datetime) -> Document:
    """The page that the URL led to then. If there was none, the error says why."""
    for _ in range(MAX_REDIRECTS):
        version = version_at(connection, storage, id_of_url(url), moment)
        if version is None or version.redirects_to is None:
            break
        url = version.redirects_to
    if version and version.document:
        return version.document
    cause = f"its state was {verdict_of(version)}" if version else "no version that old is kept"
    raise LonglineError(f"no page is stored for {url} at {moment.astimezone():%Y-%m-%d %H:%M:%S %Z}: {cause}")


def verdict_of(version: Version) -> str:
    return ", ".join(filter(None, (version.state, version.reason)))


def _version(row: Row[Any], engine: Engine, storage: StorageLocation) -> Version:
    return Version(
        **version_fields(row),
        superseded_at=row.superseded_at,
        confirmed_at=row.confirmed_at,
        state=row.state,
        reason=row.reason,
        redirects_to=row.redirects_to,
        changed=row.changed,
        document=document_of(row, engine, storage) if row.text_at else None,
    )
