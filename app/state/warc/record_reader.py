"""Reads a record from whichever back end holds its file."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from longline.core.errors import LonglineError
from longline.core.settings.storage_location import StorageLocation
from longline.state.warc.backends import backends_for, label_of
from longline.state.warc.record_format import block_of, open_record

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    folder: str  # where the file was written
    start: int
    length: int


LOST = Location("", "", 0, 0)  # of a record that the database no longer lists


class Damaged(LonglineError):
    """A record is rotted, cut off or written off."""


class Absent(LonglineError):
    """A record's file is not there, or the disk fails on it. That may be a loss, or a disk that is not mounted."""

    def __init__(self, message: str, location: Location = LOST) -> None:
        super().__init__(message)
        self.location = location


def location_sql(record: str) -> str:
    """An expression for the fields of a `Location`, given one for a record's id."""
    return f"""(SELECT json_build_array(f.name, f.folder, r.start, r.length)
                FROM records r JOIN warc_files f ON f.id = r.file_id WHERE r.id = {record})"""


def read_block(storage: StorageLocation, location: Location) -> bytes:
    return _read(storage, location, block_of)[1]


def read_record(storage: StorageLocation, location: Location) -> bytes:
    """The whole gzip member, checked."""
    return _read(storage, location, block_of)[0]


def read_opened(storage: StorageLocation, location: Location) -> tuple[dict[str, str], bytes]:
    """The WARC fields and the block."""
    return _read(storage, location, open_record)[1]


def _read(storage: StorageLocation, location: Location, unpack: Callable[[bytes], T]) -> tuple[bytes, T]:
    label, member = _find_member(storage, location)
    try:
        return member, unpack(member)
    except ValueError as error:
        where = f"byte {location.start} of {label}"
        raise Damaged(f"the record at {where} is damaged: {error}; run `longline verify`") from None


def _find_member(storage: StorageLocation, location: Location) -> tuple[str, bytes]:
    if location == LOST:
        raise Damaged("this version's bytes are lost: `longline verify` says more")
    for backend in backends_for(storage, location.folder):
        try:
            return backend.label(location.file), backend.read_cached(location.file, location.start, location.length)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            message = f"cannot read {backend.label(location.file)}: {error.strerror}"
            raise (Absent(message, location) if error.errno == errno.EIO else LonglineError(message)) from None
    label = label_of(storage, location.file, location.folder)
    setting = "s3_url" if label.startswith("s3://") else "storage_dir"
    raise Absent(f"cannot read {label}: {os.strerror(errno.ENOENT)} (is {setting} right?)", location)
