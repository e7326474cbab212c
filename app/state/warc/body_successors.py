"""Hands a body from a purged URL's record to the oldest version that relies on it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, Engine, Row, text

from longline.core.parse_results import WarcRecord
from longline.core.settings.model import Settings
from longline.state.warc.backends import locate
from longline.state.warc.dead_records import Dead, bury, until_done
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.object_writer import write_anew
from longline.state.warc.record_format import inherit_body, refer_anew
from longline.state.warc.record_reader import Location, location_sql, read_record

_CHUNK = 200

# The lock waits for the stores that are writing a revisit record that names it, and holds up the later ones.
_LEFT_BODY = text(f"""
    SELECT content_hash, record, left_by, {location_sql("b.record")} AS place FROM bodies b
    WHERE left_by BETWEEN :first AND :last LIMIT 1 FOR UPDATE OF b
""")
_RELYING = text(f"""
    SELECT url_id, record, {location_sql("v.record")} AS place FROM versions v
    WHERE content_hash = :hash AND EXISTS (SELECT FROM records WHERE id = v.record) ORDER BY fetched_at, url_id
""").execution_options(yield_per=_CHUNK)
_HAND_OVER = text("""
    UPDATE bodies SET record = :record, fetched_at = :fetched_at, url = :url, payload_digest = :payload_digest,
        left_by = NULL
    WHERE content_hash = :hash
""")


def hand_on_bodies(engine: Engine, settings: Settings, span: Mapping[str, Any]) -> None:
    """For the URLs from `first` to `last`, whose versions are removed."""
    writer = WarcWriter(engine)
    try:
        until_done(engine, partial(_hand_on_one, settings, span, writer))
    finally:
        writer.finish()


def _hand_on_one(settings: Settings, span: Mapping[str, Any], writer: WarcWriter, connection: Connection) -> int:
    """Each record that named the purged URL is written anew under its own id, and the old one is dead."""
    left = connection.execute(_LEFT_BODY, span).first()
    if left is None:
        return 0
    place = Location(*left.place)

    def read(row: Row[Any]) -> bytes:
        return read_record(settings.storage, Location(*row.place))

    body = None
    for versions in connection.execute(_RELYING, {"hash": left.content_hash}).partitions(_CHUNK):
        records: list[WarcRecord] = []
        for version in versions:
            if body is None:
                record, body = inherit_body(version.record, read(version), read(left))
                connection.execute(_HAND_OVER, asdict(body) | {"hash": left.content_hash})
            else:
                record = refer_anew(version.record, read(version), body)
            records.append(record)
        bury(connection, [Dead(version.record, version.url_id, left.left_by) for version in versions])
        write_anew(connection, writer, settings, locate(settings.storage, place.file, place.folder)[0], records)
    if body is None:
        connection.execute(text("DELETE FROM bodies WHERE content_hash = :hash"), {"hash": left.content_hash})
    bury(connection, [Dead(left.record, left.left_by)])
    return 1
