"""WARC files in a folder, and whether a folder or a bucket has a given file."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from longline.core.settings.storage_location import S3Place, StorageLocation
from longline.state.file_system import sync
from longline.state.warc.bucket import Bucket

_WINDOW = 4_000_000


@dataclass(frozen=True, slots=True)
class Folder:
    """A file that is not there raises FileNotFoundError, and any other trouble another OSError, as in a `Bucket`."""

    path: Path

    def label(self, name: str = "") -> str:
        return str(self.path / name)

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, name: str, start: int, length: int) -> bytes:
        """Fewer bytes where the file ends."""
        with open(os.path.join(self.path, name), "rb", buffering=0) as file:
            return os.pread(file.fileno(), length, start)

    read_cached = read  # the system reads ahead

    def delete(self, name: str) -> None:
        with open(self.path / name, "r+b") as file:
            (self.path / name).unlink()
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:  # its idle writer would keep the bytes on the disk
                if os.fstat(file.fileno()).st_nlink == 0:
                    file.truncate(0)
        sync(self.path)

    def names(self) -> Iterator[str]:
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            yield from (entry.name for entry in entries)


Backend = Folder | Bucket


def own_backends(storage: StorageLocation) -> list[Backend]:
    """Those that the settings name."""
    return [Folder(storage.folder), Bucket(storage.bucket)] if storage.bucket else [Folder(storage.folder)]


def backends_for(storage: StorageLocation, first_folder: str) -> list[Backend]:
    """Where to look for a file. Where it was written comes last, so that a corpus can be moved or copied."""
    s3 = S3Place.recorded_as(first_folder)
    own, first = own_backends(storage), Bucket(s3) if s3 else Folder(Path(first_folder))
    return own if first in own else [*own, first]


def locate(storage: StorageLocation, name: str, first_folder: str) -> tuple[Backend, int]:
    """The back end that has the file, and its size there."""
    for backend in backends_for(storage, first_folder):
        with suppress(FileNotFoundError, NotADirectoryError):
            return backend, backend.size(name)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def label_of(storage: StorageLocation, name: str, first_folder: str) -> str:
    """Where a file ought to be."""
    s3 = S3Place.recorded_as(first_folder)
    return Bucket(storage.bucket or s3).label(name) if s3 else str(storage.folder / name)


class Window:
    """Reads a file from front to back in few requests."""

    def __init__(self, backend: Backend, name: str) -> None:
        self._backend = backend
        self._name = name
        self._start = 0
        self._data = b""

    def read(self, start: int, length: int) -> bytes:
        if start < self._start or start + length > self._start + len(self._data):
            try:
                self._data, self._start = self._backend.read(self._name, start, max(length, _WINDOW)), start
            except OSError as error:
                if error.errno != errno.EIO:
                    raise
                return self._backend.read(self._name, start, length)  # a bad sector costs only what lies on it
        return self._data[start - self._start : start - self._start + length]
