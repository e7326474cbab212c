"""Frees the space of dead records, and merges small objects: copies the live records on, and deletes the old files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, Row, text

from longline.core.errors import LonglineError
from longline.core.parse_results import WarcRecord
from longline.core.settings.model import Settings
from longline.core.settings.storage_location import S3Place, StorageLocation
from longline.state.warc import warc_files
from longline.state.warc.backends import Backend, Folder, Window, label_of, locate, own_backends
from longline.state.warc.bucket import Bucket
from longline.state.warc.folder_writer import WarcWriter, seal
from longline.state.warc.holds import FilesHeld, require_unheld
from longline.state.warc.object_writer import write_anew
from longline.state.warc.removal_turns import in_turn

_RECORDS_AT_ONCE = 2000
_BYTES_AT_ONCE = 8_000_000
_OBJECTS_AT_ONCE = 200  # each is a request, and purges wait meanwhile

# The files with dead records, given those as `dead`. One is due if that frees a quarter, costs next to nothing, or has
# waited for a month.
WASTE = """
    SELECT f.id, f.name, f.folder, d.bytes, d.urgent,
           d.urgent OR f.length - d.bytes <= greatest(3 * d.bytes, 1000000) OR d.since < now() - interval '30 days'
           AS due
    FROM (SELECT file_id, sum(length) AS bytes, bool_or(urgent) AS urgent, min(since) AS since FROM dead GROUP BY 1) d
    JOIN warc_files f ON f.id = d.file_id ORDER BY d.urgent DESC, f.id
"""
_WASTE = text(f"WITH dead AS (SELECT * FROM dead_records) {WASTE}")
_SMALL = text(f"""
    SELECT id, name, folder, length FROM warc_files
    WHERE id > :after AND folder = :folder AND length < :small AND NOT replaced ORDER BY id LIMIT {_OBJECTS_AT_ONCE}
""")
_RECORDS = text(f"""
    SELECT id, start, length FROM records WHERE file_id = :file AND {warc_files.from_offset(":after + 1")}
    ORDER BY {warc_files.FILE_ORDER} LIMIT {_RECORDS_AT_ONCE}
""")
# A standby that lacks a rewrite's commit needs the old file if it is promoted. Any role may read these two views.
_HAS_STANDBY = """(EXISTS (SELECT FROM pg_stat_replication)
    OR EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical'))"""
_REPLACED = text(f"""
    SELECT id, name, folder FROM warc_files
    WHERE replaced AND (:at_once OR NOT {_HAS_STANDBY} OR coalesce(replaced_at < now() - interval '1 hour', true))
""")
_LAST = text("SELECT coalesce(max(id), 0) FROM warc_files")
_STILL_WASTEFUL = text("SELECT EXISTS (SELECT FROM dead_records WHERE file_id = :file)")


@dataclass(slots=True)
class Compacted:
    files: int = 0
    bytes_freed: int = 0
    bytes_waiting: int = 0
    troubles: list[str] = field(default_factory=list)  # a line for each file that could not be rewritten


def compact(engine: Engine, settings: Settings, *, only_urgent: bool) -> Compacted:
    """A file that cannot be rewritten stays as it is and stays due, and does not stop the others.

    What is urgent leaves no replaced file behind, as any of them may hold the bytes that are to be erased.
    """
    done, writer, storage = Compacted(), WarcWriter(engine), settings.storage
    with engine.connect() as connection:
        files = connection.execute(_WASTE).all()
    try:
        for file in files:
            if not (file.urgent if only_urgent else file.due):
                done.bytes_waiting += file.bytes
                continue
            label = label_of(storage, file.name, file.folder)
            try:
                source, _ = locate(storage, file.name, file.folder)
                label = source.label(file.name)
                if isinstance(source, Folder):
                    seal(engine, file.id, source.path / file.name)
                if freed := in_turn(engine, partial(_move_out, [file], source, writer, settings)):
                    done.files += 1
                    done.bytes_freed += sum(freed)
                if file.urgent or not _has_standby(engine):
                    _delete(engine, storage, file, source)
            except (OSError, LonglineError) as error:
                with engine.connect() as connection:
                    if connection.scalar(_STILL_WASTEFUL, {"file": file.id}):  # or another run has dealt with it
                        done.bytes_waiting += file.bytes
                        if file.urgent or not isinstance(error, FilesHeld):
                            done.troubles.append(f"cannot rewrite {label}: {getattr(error, 'strerror', error)}")
    finally:
        writer.finish()
    done.troubles += _delete_replaced(engine, storage, at_once=only_urgent or any(file.urgent for file in files))
    return done


def merge_small_objects(engine: Engine, settings: Settings) -> Compacted:
    """Packs the bucket's objects that are under a quarter of `s3_object_bytes` into objects of about that size."""
    done, storage = Compacted(), settings.storage
    if (place := storage.bucket) is None:
        return done
    source = Bucket(place)
    for files in _small_objects(engine, place, settings.s3_object_bytes):
        try:
            done.files += len(in_turn(engine, partial(_move_out, files, source, WarcWriter(engine), settings)))
            for file in () if _has_standby(engine) else files:
                _delete(engine, storage, file, source)
        except FilesHeld:
            break
        except (OSError, LonglineError) as error:
            done.troubles.append(f"cannot merge the objects from {source.label(files[0].name)} on: {error}")
    return done


def _small_objects(engine: Engine, place: S3Place, object_bytes: int) -> Iterator[list[Row[Any]]]:
    after = 0
    with engine.connect() as connection:  # what the merges write is left for the next run
        last = connection.scalar(_LAST)
    while True:
        with engine.connect() as connection:
            rows = connection.execute(_SMALL, {"after": after, "folder": place.address, "small": object_bytes // 4})
            files, size = [], 0
            for file in rows.all():
                if (size := size + file.length) <= object_bytes and file.id <= last:
                    files.append(file)
        if len(files) < 2:
            return
        yield files
        after = files[-1].id


def _move_out(
    files: Sequence[Row[Any]], source: Backend, writer: WarcWriter, settings: Settings, connection: Connection
) -> list[int]:
    """In one transaction, so that every record is in the old files or every one in the new.

    Gives the bytes freed in each file that no other run had taken.
    """
    require_unheld(connection)
    freed = {file: size for file in files if (size := warc_files.mark_replaced(connection, file.id)) is not None}
    most = settings.s3_object_bytes if settings.s3_url else _BYTES_AT_ONCE
    for records in _kept_records(connection, list(freed), source, most):
        warc_files.remove_records(connection, (record.id for record in records))
        write_anew(connection, writer, settings, source, records)
    return list(freed.values())


def _kept_records(
    connection: Connection, files: Sequence[Row[Any]], source: Backend, most: int
) -> Iterator[list[WarcRecord]]:
    records: list[WarcRecord] = []
    size = 0
    for file in files:
        window, after = Window(source, file.name), -1
        while rows := connection.execute(_RECORDS, {"file": file.id, "after": after}).all():
            after = rows[-1].start
            for row in rows:
                data = window.read(row.start, row.length)
                if len(data) < row.length:
                    raise LonglineError(f"{file.name} ends within the record at byte {row.start}")
                records.append(WarcRecord(row.id, data))
                size += row.length
                if size >= most:
                    yield records
                    records, size = [], 0
    yield records


def _has_standby(engine: Engine) -> bool:
    with engine.connect() as connection:
        return bool(connection.scalar(text(f"SELECT {_HAS_STANDBY}")))


def _delete_replaced(engine: Engine, storage: StorageLocation, at_once: bool) -> list[str]:
    """For those that a crash left behind, or that were kept for a standby.

    A local one that is not here may be on another machine, so its row stays.
    """
    with engine.connect() as connection:
        files = connection.execute(_REPLACED, {"at_once": at_once}).all()
    troubles = []
    for file in files:
        try:
            try:
                _delete(engine, storage, file, locate(storage, file.name, file.folder)[0])
            except FileNotFoundError:
                if first := S3Place.recorded_as(file.folder):  # older versions of it may be left
                    _delete(engine, storage, file, Bucket(storage.bucket or first))
        except OSError as error:
            troubles.append(f"cannot delete {label_of(storage, file.name, file.folder)}: {error.strerror}")
    return troubles


def _delete(engine: Engine, storage: StorageLocation, file: Row[Any], source: Backend) -> None:
    """A corpus on its way to S3 may have the file both in its folder and in its bucket."""
    for backend in own_backends(storage):
        if backend != source:
            with suppress(FileNotFoundError):
                backend.delete(file.name)
    source.delete(file.name)
    with engine.begin() as connection:
        warc_files.remove(connection, file.id)
