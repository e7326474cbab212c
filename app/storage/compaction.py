"""Frees the space of dead records: copies a file's other records to a new file, and deletes it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Connection, Engine, Row, text

from longline.db.engine import as_array
from longline.errors import LonglineError
from longline.outcomes import Record
from longline.servers.files import sync
from longline.settings.model import Settings
from longline.storage.files import WarcWriter, path_of, seal
from longline.storage.removal import in_turn

_RECORDS_AT_ONCE = 2000
_BYTES_AT_ONCE = 8_000_000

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
_CLAIM = text("""
    WITH cleared AS (DELETE FROM dead_records WHERE file_id = :file RETURNING length)
    UPDATE warc_files SET replaced = true WHERE id = :file AND NOT replaced
    RETURNING (SELECT coalesce(sum(length), 0) FROM cleared)
""")
_RECORDS = text(f"""
    SELECT id, start, length FROM records WHERE file_id = :file AND start > :after
    ORDER BY start LIMIT {_RECORDS_AT_ONCE}
""")
_FORGET_RECORDS = text("DELETE FROM records WHERE id = ANY(CAST(:ids AS uuid[]))")
_REPLACED = text("SELECT id, name, folder FROM warc_files WHERE replaced")
_FORGET_FILE = text("DELETE FROM warc_files WHERE id = :file")
_STILL_WASTEFUL = text("SELECT EXISTS (SELECT FROM dead_records WHERE file_id = :file)")


@dataclass(slots=True)
class Compacted:
    files: int = 0
    bytes_freed: int = 0
    bytes_waiting: int = 0
    troubles: list[str] = field(default_factory=list)  # a line for each file that could not be rewritten


def compact(engine: Engine, settings: Settings, *, only_urgent: bool) -> Compacted:
    """A file that cannot be rewritten stays as it is and stays due, and does not stop the others."""
    done, writer = Compacted(), WarcWriter(engine)
    with engine.connect() as connection:
        files = connection.execute(_WASTE).all()
    try:
        for file in files:
            if not (file.urgent if only_urgent else file.due):
                done.bytes_waiting += file.bytes
                continue
            path = path_of(settings.storage_path, file.name, file.folder)
            try:
                seal(engine, file.id, path)
                if freed := in_turn(engine, partial(_move_out, file.id, path, writer, settings.warc_file_bytes)):
                    done.files += 1
                    done.bytes_freed += freed
                _delete(engine, file.id, path)
            except (OSError, LonglineError) as error:
                with engine.connect() as connection:
                    if connection.scalar(_STILL_WASTEFUL, {"file": file.id}):  # or another run has dealt with it
                        done.bytes_waiting += file.bytes
                        done.troubles.append(f"cannot rewrite {path}: {getattr(error, 'strerror', error)}")
    finally:
        writer.finish()
    done.troubles += _delete_replaced(engine, settings.storage_path)
    return done


def _move_out(file_id: int, path: Path, writer: WarcWriter, max_bytes: int, connection: Connection) -> int:
    """In one transaction, so that every record is in the old file or every one in the new. Gives the bytes freed."""
    freed = connection.scalar(_CLAIM, {"file": file_id})
    if freed is None:
        return 0
    with open(path, "rb", buffering=0) as file:
        for records in _kept_records(connection, file_id, file):
            connection.execute(_FORGET_RECORDS, {"ids": as_array(record.id for record in records)})
            writer.append(connection, path.parent, records, max_bytes)
    return int(freed)


def _kept_records(connection: Connection, file_id: int, file: IO[bytes]) -> Iterator[list[Record]]:
    records: list[Record] = []
    size, after = 0, -1
    while rows := connection.execute(_RECORDS, {"file": file_id, "after": after}).all():
        after = rows[-1].start
        for row in rows:
            records.append(_read(file, row))
            size += row.length
            if size >= _BYTES_AT_ONCE:
                yield records
                records, size = [], 0
    yield records


def _read(file: IO[bytes], row: Row[Any]) -> Record:
    data = os.pread(file.fileno(), row.length, row.start)
    if len(data) < row.length:
        raise LonglineError(f"it ends within the record at byte {row.start}")
    return Record(row.id, data)


def _delete_replaced(engine: Engine, folder: Path) -> list[str]:
    """For those that a crash left behind. One that is not here may be on another machine, so its row stays."""
    with engine.connect() as connection:
        files = connection.execute(_REPLACED).all()
    troubles = []
    for file in files:
        path = path_of(folder, file.name, file.folder)
        try:
            with suppress(FileNotFoundError):
                _delete(engine, file.id, path)
        except OSError as error:
            troubles.append(f"cannot delete {path}: {error.strerror}")
    return troubles


def _delete(engine: Engine, file_id: int, path: Path) -> None:
    with open(path, "r+b") as file:
        path.unlink()
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:  # its idle writer would keep the bytes on the disk
            if os.fstat(file.fileno()).st_nlink == 0:
                file.truncate(0)
    sync(path.parent)
    with engine.begin() as connection:
        connection.execute(_FORGET_FILE, {"file": file_id})
