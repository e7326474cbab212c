"""Owns `warc_files`, `records` and `dead_records`: the WARC files, and the live and dead records in each."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array, as_json
from longline.state.purges import Purge

NO_ID = "0" * 32
FILE_ORDER = "start >> 20, start"  # the index of records by file knows only in which MiB each starts

_ADD = text("INSERT INTO warc_files (name, folder, sealed) VALUES (:name, :folder, :sealed) RETURNING id")
_LOCK_OPEN = text("SELECT length FROM warc_files WHERE id = :file AND NOT sealed FOR UPDATE")
_SEAL = text("UPDATE warc_files SET sealed = true WHERE id = :file RETURNING length")
_MARK_REPLACED = text("""
    WITH cleared AS (DELETE FROM dead_records WHERE file_id = :file RETURNING length)
    UPDATE warc_files SET replaced = true, replaced_at = now(), sealed = true WHERE id = :file AND NOT replaced
    RETURNING (SELECT coalesce(sum(length), 0) FROM cleared)
""")
_REMOVE = text("DELETE FROM warc_files WHERE id = :file")
_REMOVE_IF_EMPTY = text("""
    WITH removed AS (
        DELETE FROM warc_files WHERE id = :file AND NOT EXISTS (SELECT FROM records WHERE file_id = :file) RETURNING id
    )
    DELETE FROM dead_records WHERE file_id IN (SELECT id FROM removed)
""")
_ADD_RECORDS = text("""
    WITH grown AS (UPDATE warc_files SET length = :length WHERE id = :file)
    INSERT INTO records SELECT id, start, length, :file
    FROM json_to_recordset(:records) AS r(id uuid, start bigint, length int)
""")
_REMOVE_RECORDS = text("DELETE FROM records WHERE id = ANY(CAST(:ids AS uuid[]))")
_MARK_DEAD = text("""
    WITH removed AS (
        DELETE FROM records r USING json_to_recordset(:dead) AS d(record uuid, url_id uuid, other_id uuid)
        WHERE r.id = d.record RETURNING r.file_id, r.length, d.url_id, d.other_id
    )
    INSERT INTO dead_records (file_id, length, url_id, other_id) SELECT * FROM removed
""")
_HURRY_FILE = text(f"""
    INSERT INTO dead_records (file_id, length, url_id, urgent)
    SELECT id, 0, '{NO_ID}', true FROM warc_files WHERE id = :file AND NOT replaced
""")
_HURRY_URLS = "UPDATE dead_records SET urgent = true WHERE {} OR {}"


class DeadRecord(NamedTuple):
    record: str
    url_id: str
    other_id: str | None = None  # a URL that the record names, or whose body it holds


def from_offset(offset: str) -> str:
    """A condition on `records` that the same index serves."""
    return f"start >> 20 >= CAST({offset} AS bigint) >> 20 AND start >= {offset}"


def add(connection: Connection, name: str, folder: str, *, sealed: bool) -> int:
    """Gives the id of the new, empty file."""
    return int(connection.scalar(_ADD, {"name": name, "folder": folder, "sealed": sealed}))


def lock_open(connection: Connection, file: int) -> int | None:
    """Gives its committed length, or None if it is sealed."""
    return connection.execute(_LOCK_OPEN, {"file": file}).scalar_one_or_none()


def seal(connection: Connection, file: int) -> int | None:
    """Gives its final length, having waited for a dead writer's last transaction, which may yet commit."""
    return connection.execute(_SEAL, {"file": file}).scalar_one_or_none()


def mark_replaced(connection: Connection, file: int) -> int | None:
    """Claims it for a rewrite. Gives the bytes of its dead records, or None if another run has taken it."""
    return connection.execute(_MARK_REPLACED, {"file": file}).scalar_one_or_none()


def remove(connection: Connection, file: int) -> None:
    """For a file that was replaced, and is deleted."""
    connection.execute(_REMOVE, {"file": file})


def remove_if_empty(connection: Connection, file: int) -> None:
    """For a file that is lost, once its records are all written off."""
    connection.execute(_REMOVE_IF_EMPTY, {"file": file})


def add_records(connection: Connection, file: int, length: int, places: list[dict[str, object]]) -> None:
    """Each has an `id`, a `start` and a `length`. With them the file has grown to `length`."""
    connection.execute(_ADD_RECORDS, {"file": file, "length": length, "records": as_json(places)})


def remove_records(connection: Connection, ids: Iterable[str]) -> None:
    """For those that are about to be written to another file."""
    connection.execute(_REMOVE_RECORDS, {"ids": as_array(ids)})


def mark_dead(connection: Connection, dead: Collection[DeadRecord]) -> None:
    """Nothing needs these records any more. Their bytes stay until their files are rewritten."""
    if dead:
        connection.execute(_MARK_DEAD, {"dead": as_json([record._asdict() for record in dead])})


def hurry_rewrite(connection: Connection, file: int) -> None:
    """Has the next compaction rewrite it, however little that frees."""
    connection.execute(_HURRY_FILE, {"file": file})


def hurry_rewrites_of(connection: Connection, purge: Purge) -> None:
    """The same for each file with a dead record that is of these URLs, or names one."""
    connection.execute(text(_HURRY_URLS.format(purge.covers("url_id"), purge.covers("other_id"))), purge.parameters)
