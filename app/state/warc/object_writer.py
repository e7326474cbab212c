"""Writes WARC files to a bucket, and owns `uploads`. An object is written once, in the transaction of its records.

Its name is committed to `uploads` before any byte is sent, and leaves that table with the commit. So whatever stays
there is an orphan, and nothing is ever deleted for merely being unknown.
"""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection, Engine, text

from longline.core.parse_results import WarcRecord
from longline.core.settings.model import Settings
from longline.core.settings.storage_location import S3Place, StorageLocation
from longline.state.warc import warc_files
from longline.state.warc.backends import Backend, Folder
from longline.state.warc.bucket import Bucket
from longline.state.warc.folder_writer import WarcWriter, lay_out, new_file_name

# Names an object that is about to be sent.
_ANNOUNCE = text("INSERT INTO uploads (name) VALUES (:name)")
# The deleted row stays locked, which keeps sweeps off the object until the transaction ends.
_ADOPT = text("DELETE FROM uploads WHERE name = :name AND NOT abandoned RETURNING name")
# Gives up the objects that no transaction holds, so that none can adopt them later.
_ABANDON = """
    UPDATE uploads SET abandoned = true WHERE name IN (SELECT name FROM uploads WHERE {}) RETURNING name
"""
_ABANDON_IDLE = text(_ABANDON.format("swept_at IS NULL OR swept_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED"))
_ABANDON_ALL = text(_ABANDON.format("true ORDER BY name FOR UPDATE"))
# A request that timed out, or a process that was frozen, may yet deliver the object: it is deleted again a day later.
_SWEPT = text("""
    DELETE FROM uploads WHERE name = :name AND swept_at < now() - interval '1 day';
    UPDATE uploads SET swept_at = now() WHERE name = :name AND swept_at IS NULL
""")


def write_object(connection: Connection, place: S3Place, records: Sequence[WarcRecord]) -> None:
    """Uploads the records as one object. They count once the caller's transaction commits."""
    if not records:
        return
    adopted = False
    while not adopted:  # a sweep may take the name before we lock it
        name = new_file_name()
        with connection.engine.begin() as other:
            other.execute(_ANNOUNCE, {"name": name})
        adopted = connection.scalar(_ADOPT, {"name": name}) is not None
    file_id = warc_files.add(connection, name, place.address, sealed=True)
    data, rows = lay_out(name, 0, records)
    Bucket(place).put(name, data)
    warc_files.add_records(connection, file_id, len(data), rows)


def write_anew(
    connection: Connection, writer: WarcWriter, settings: Settings, source: Backend, records: Sequence[WarcRecord]
) -> None:
    """For records that leave a file of `source`. They go to the corpus's bucket, or without one stay where they are."""
    if place := settings.storage.bucket or (source.place if isinstance(source, Bucket) else None):
        write_object(connection, place, records)
    elif isinstance(source, Folder):
        writer.append(connection, source.path, records, settings.warc_file_bytes)


def sweep_orphans(engine: Engine, storage: StorageLocation, *, wait: bool = False) -> int:
    """Deletes the objects whose transactions failed, and counts them. `wait` first lets the uploads under way end.

    Only the settings' own bucket is touched: a restored copy must not sweep the bucket of its original.
    """
    if (place := storage.bucket) is None:
        return 0
    with engine.begin() as connection:
        names = connection.scalars(_ABANDON_ALL if wait else _ABANDON_IDLE).all()
    for name in names:
        with suppress(FileNotFoundError):
            Bucket(place).delete(name)
        with engine.begin() as connection:
            connection.execute(_SWEPT, {"name": name})
    return len(names)
