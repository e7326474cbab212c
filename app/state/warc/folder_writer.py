"""Writes WARC files in a folder: one writer each, up to a committed length."""

import fcntl
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, Engine, text

from longline.core.parse_results import WarcRecord
from longline.state.file_system import sync
from longline.state.warc import warc_files
from longline.state.warc.record_format import info_record

_OPEN_FILES = text("SELECT id, name, folder FROM warc_files WHERE NOT sealed")


@dataclass(slots=True)
class _OpenFile:
    id: int
    path: Path
    descriptor: int


class WarcWriter:
    """One a process. It holds a lock on its file, by which recovery tells a live writer from a dead one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._file: _OpenFile | None = None

    def append(self, connection: Connection, folder: Path, records: Sequence[WarcRecord], max_bytes: int) -> None:
        """Writes and syncs the records. They count once the caller's transaction commits."""
        if not records:
            return
        file, start = self._file_with_room(connection, folder, max_bytes)
        laid_out, rows = lay_out(file.path.name, start, records)
        data, end = memoryview(laid_out), start + len(laid_out)
        os.ftruncate(file.descriptor, start)  # the bytes of a transaction that failed are written over
        while data:
            data = data[os.pwrite(file.descriptor, data, end - len(data)) :]
        os.fsync(file.descriptor)
        warc_files.add_records(connection, file.id, end, rows)

    def finish(self) -> None:
        """Closes and seals the file, outside any transaction. Without this, recovery does."""
        if file := self._file:
            self._file = None
            os.close(file.descriptor)
            _seal_if_abandoned(self._engine, file.id, file.path)

    def _file_with_room(self, connection: Connection, folder: Path, max_bytes: int) -> tuple[_OpenFile, int]:
        if self._file:
            length = warc_files.lock_open(connection, self._file.id)
            in_place = self._file.path.parent == folder and os.fstat(self._file.descriptor).st_nlink > 0
            if length is not None and length < max_bytes and in_place:
                return self._file, length
            os.close(self._file.descriptor)  # recovery seals it
            self._file = None
        self._file = self._create(folder)
        warc_files.lock_open(connection, self._file.id)  # whoever cuts a live file waits for this lock
        return self._file, 0

    def _create(self, folder: Path) -> _OpenFile:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / new_file_name()
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            sync(folder)
            with self._engine.begin() as connection:  # committed first, so that recovery knows of the file
                file_id = warc_files.add(connection, path.name, str(folder), sealed=False)
            return _OpenFile(file_id, path, descriptor)
        except BaseException:
            os.close(descriptor)
            path.unlink(missing_ok=True)
            raise


def new_file_name() -> str:
    return f"longline-{datetime.now(UTC):%Y%m%d%H%M%S}-{uuid.uuid4().hex[:12]}.warc.gz"


def lay_out(name: str, start: int, records: Sequence[WarcRecord]) -> tuple[bytes, list[dict[str, object]]]:
    """The bytes to add to a file that has `start` so far, and each record's place."""
    chunks = [] if start else [info_record(name).data]
    end = start + sum(map(len, chunks))
    rows: list[dict[str, object]] = []
    for record in records:
        rows.append({"id": record.id, "start": end, "length": len(record.data)})
        chunks.append(record.data)
        end += len(record.data)
    return b"".join(chunks), rows


def seal_abandoned_files(engine: Engine, folder: Path) -> None:
    """Cuts each file whose writer has gone back to its committed length. Files on other machines are left to those."""
    with engine.connect() as connection:
        candidates = connection.execute(_OPEN_FILES).all()
    for file_id, name, _ in candidates:
        _seal_if_abandoned(engine, file_id, folder / name)


def cut_uncommitted_bytes(engine: Engine, folder: Path) -> None:
    """Removes what failed transactions left at the end of open files, be their writers dead or alive."""
    with engine.connect() as connection:
        candidates = connection.execute(_OPEN_FILES).all()
    for file_id, name, first_folder in candidates:
        with engine.begin() as connection, suppress(FileNotFoundError):
            if (length := warc_files.lock_open(connection, file_id)) is not None:
                _cut(folder / name if (folder / name).exists() else Path(first_folder, name), length)


def seal(engine: Engine, file_id: int, path: Path) -> None:
    """Takes a file from its writer, which goes on in a new one."""
    with engine.begin() as connection:
        length = warc_files.seal(connection, file_id)
        if length is not None:
            _cut(path, length)
    if length == 0:
        path.unlink()


def _seal_if_abandoned(engine: Engine, file_id: int, path: Path) -> None:
    with suppress(FileNotFoundError, BlockingIOError, PermissionError), open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        seal(engine, file_id, path)


def _cut(path: Path, length: int) -> None:
    if path.stat().st_size > length:
        with open(path, "r+b") as file:
            file.truncate(length)
            os.fsync(file.fileno())
