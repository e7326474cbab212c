"""The rows of `captures`. Where Common Crawl's columnar index has a column, it has the same name and meaning."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, text

from longline.core.errors import LonglineError
from longline.core.http.headers import parse_head
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.domains import registered_domain
from longline.core.urls.resolve import host_of
from longline.query.damage import Damage
from longline.query.export.capture_choice import IS_SOUND
from longline.query.export.columns import Column, Row
from longline.query.export.surt import surt_of
from longline.state.db.engine import as_array
from longline.state.warc.record_format import split_response
from longline.state.warc.record_reader import Location, location_sql, read_opened

CAPTURE_COLUMNS = (
    Column("url_id"),
    Column("url_surtkey"),
    Column("url"),
    Column("url_host_name"),
    Column("url_host_registered_domain"),
    Column("url_protocol"),
    Column("url_port", "integer"),
    Column("url_path"),
    Column("url_query"),
    Column("fetch_time", "time"),
    Column("fetch_status", "integer"),
    Column("content_digest"),
    Column("content_mime_type"),
    Column("content_charset"),
    Column("warc_filename"),
    Column("warc_record_offset", "integer"),
    Column("warc_record_length", "integer"),
    Column("warc_type"),
    Column("body_filename"),
    Column("body_record_offset", "integer"),
    Column("body_record_length", "integer"),
    Column("is_requisite", "boolean"),
)
FILE_COLUMNS = ("warc_filename", "body_filename")

# A version without a row in `bodies` holds its own body.
_CAPTURES = text(f"""
    SELECT v.url_id, v.url, c.fetched_at, c.status, v.charset, v.state = 'requisite' AS is_requisite,
           coalesce(b.payload_digest, v.payload_digest) AS payload_digest,
           coalesce(v.media_type, CASE WHEN v.text_record IS NOT NULL THEN 'text/html' END) AS media_type,
           coalesce(b.record, v.record) AS body_record, {location_sql("c.record")} AS own_at,
           {location_sql("coalesce(b.record, v.record)")} AS body_at
    FROM unnest(CAST(:ids AS uuid[])) AS page,
         LATERAL (SELECT fetched_at, fetched_at AS version_at, status, record FROM versions WHERE url_id = page
                  UNION ALL SELECT fetched_at, version_at, 304, record FROM confirmations WHERE url_id = page) c,
         LATERAL (SELECT * FROM versions v WHERE (url_id, fetched_at) = (page, c.version_at) AND {IS_SOUND} OFFSET 0) v
         LEFT JOIN LATERAL (SELECT * FROM bodies WHERE content_hash = v.content_hash OFFSET 0) b ON true
    WHERE v.record IS NOT NULL
""").execution_options(yield_per=2000)
_PLACE = text(f"SELECT {location_sql('CAST(:record AS uuid)')}")


def capture_rows(connection: Connection, ids: Sequence[str], storage: StorageLocation, damage: Damage) -> Iterator[Row]:
    for row in connection.execute(_CAPTURES, {"ids": as_array(ids)}):
        if row.own_at is None or row.body_at is None:  # `verify` reports it
            continue
        own, body = Location(*row.own_at), Location(*row.body_at)
        digest, media_type = row.payload_digest, row.media_type
        if digest is None or media_type is None:
            with damage.of_page(row.url):
                digest, media_type = _read_from_record(connection, storage, row.body_record, body)
        yield _url_columns(row.url) | {
            "url_id": row.url_id,
            "fetch_time": row.fetched_at,
            "fetch_status": row.status,
            "content_digest": digest and digest.removeprefix("sha1:"),
            "content_mime_type": media_type,
            "content_charset": row.charset,
            "warc_filename": own.file,
            "warc_record_offset": own.start,
            "warc_record_length": own.length,
            "warc_type": "response" if own == body else "revisit",
            "body_filename": body.file,
            "body_record_offset": body.start,
            "body_record_length": body.length,
            "is_requisite": bool(row.is_requisite),
        }


def _url_columns(url: str) -> dict[str, Any]:
    parts, host = urlsplit(url), host_of(url)
    return {
        "url": url,
        "url_surtkey": surt_of(url),
        "url_host_name": host,
        "url_host_registered_domain": registered_domain(host),
        "url_protocol": parts.scheme,
        "url_port": parts.port,
        "url_path": parts.path,
        "url_query": parts.query or None,
    }


def _read_from_record(
    connection: Connection, storage: StorageLocation, record: str, place: Location
) -> tuple[str | None, str | None]:
    """The digest and the media type. Since the snapshot the record may have moved or gone."""
    while True:
        try:
            fields, block = read_opened(storage, place)
            break
        except LonglineError:
            with connection.engine.connect() as present:
                found = present.scalar(_PLACE, {"record": record})
            if found is None:
                return None, None
            if Location(*found) == place:
                raise
            place = Location(*found)
    media_type = None
    with suppress(ValueError):
        media_type = parse_head(split_response(block)[0])[1].media_type()
    return fields.get("WARC-Payload-Digest"), media_type
