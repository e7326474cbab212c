"""Moves a body from a purged URL's record to the oldest version that relies on it."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.parse_results import WarcRecord
from longline.core.settings.model import Settings
from longline.state import bodies
from longline.state.purges import Purge
from longline.state.warc.backends import locate
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.object_writer import write_anew
from longline.state.warc.record_format import inherit_body, refer_anew
from longline.state.warc.record_reader import Location, location_sql, read_record
from longline.state.warc.removal_turns import until_done
from longline.state.warc.warc_files import DeadRecord, mark_dead

_CHUNK = 200

_RELYING = text(f"""
    SELECT url_id, record, {location_sql("v.record")} AS place FROM versions v
    WHERE {bodies.has_body("v", ":hash")} AND EXISTS (SELECT FROM records WHERE id = v.record)
    ORDER BY fetched_at, url_id
""").execution_options(yield_per=_CHUNK)


def move_shared_bodies(engine: Engine, settings: Settings, purge: Purge) -> None:
    """Once the purge's versions are removed."""
    writer = WarcWriter(engine)
    try:
        until_done(engine, partial(_move_one, settings, purge, writer))
    finally:
        writer.finish()


def _move_one(settings: Settings, purge: Purge, writer: WarcWriter, connection: Connection) -> int:
    """Each record that named the purged URL is written anew under its own id, and the old one is dead."""
    left = bodies.lock_left_body(connection, purge)
    if left is None:
        return 0
    place = Location(*left.place)

    def read(row: Row[Any]) -> bytes:
        return read_record(settings.storage, Location(*row.place))

    body = None
    for relying in connection.execute(_RELYING, {"hash": left.content_hash}).partitions(_CHUNK):
        records: list[WarcRecord] = []
        for version in relying:
            if body is None:
                record, body = inherit_body(version.record, read(version), read(left))
                bodies.move_body(connection, left.content_hash, body)
            else:
                record = refer_anew(version.record, read(version), body)
            records.append(record)
        mark_dead(connection, [DeadRecord(version.record, version.url_id, left.left_by) for version in relying])
        write_anew(connection, writer, settings, locate(settings.storage, place.file, place.folder)[0], records)
    if body is None:
        bodies.remove_bodies(connection, {left.content_hash: left.record})
    mark_dead(connection, [DeadRecord(left.record, left.left_by)])
    return 1
