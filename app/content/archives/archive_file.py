"""A file that a user has named: whether it is WARC or WACZ, by its content, and the WARC files that it holds."""

import os
import re
import shutil
import stat
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from longline.content.archives.records import DamagedRecord, Place
from longline.content.archives.source import Source
from longline.core.errors import LonglineError
from longline.core.http.decompress import is_zstd_frame
from longline.core.plain_text import one_line

_FIRST_RECORD_WITHIN = 32_000_000  # what comes before it is damage
_LOCAL_HEADER = struct.Struct("<26xHH")  # the lengths of a ZIP entry's name and extra field
_is_warc_entry = re.compile(r"(?i)\.warc(?:\.gz)?\Z|\Aarchives?/.*[^/]\Z").search
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError, struct.error)


class ArchiveFile:
    """Raises LonglineError if it cannot be read or is no archive. It is open only while it is read, unless a pipe."""

    def __init__(self, path: Path) -> None:
        self.path, self._name = path, one_line(str(path))
        self._copy: IO[bytes] | None = None
        with ExitStack() as on_failure:
            on_failure.enter_context(closing(self))
            with self._opened() as file:
                self.size = os.fstat(file.fileno()).st_size
                self._entries = self._find_entries(file)
            on_failure.pop_all()

    def close(self) -> None:
        if self._copy:
            self._copy.close()

    def sources(self) -> Iterator[Source | DamagedRecord]:
        """Each can be read until the next is asked for."""
        with self._opened() as file:
            if self._entries is None:
                yield Source(self._name, file.fileno(), 0, self.size)
                return
            with zipfile.ZipFile(file) as package:
                for entry in self._entries:
                    yield from _sources_of(package, entry, f"{self._name}:{one_line(entry.filename)}", file)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            try:
                file = self._copy or stack.enter_context(open(self.path, "rb"))
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # going on after damage needs a second look
                    self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                    shutil.copyfileobj(file, self._copy)
                    self._copy.flush()
            except OSError as error:
                raise LonglineError(f"cannot read {self._name}: {error.strerror}") from None
            yield self._copy or file

    def _find_entries(self, file: IO[bytes]) -> list[zipfile.ZipInfo] | None:
        """None for a WARC file, and for a WACZ that has lost its directory: its records are searched for."""
        whole = Source(self._name, file.fileno(), 0, self.size)
        start, listed = whole.read(0, 16), None
        if start.startswith(b"PK") and (listed := _listed_in(file)) is not None:
            if entries := [entry for entry in listed if _is_warc_entry(entry.filename)]:
                return entries
        elif whole.first_record(_FIRST_RECORD_WITHIN) is not None:
            return None
        if listed is not None:
            cause = "it is a ZIP file with no WARC file in it"
        elif start.startswith(b"PK"):
            cause = "it is a ZIP file that is damaged or cut off"
        elif is_zstd_frame(start[:4]):
            cause = "it is compressed with zstd, which must be undone first"
        else:
            cause = "no WARC record begins in it" if start else "it is empty"
        raise LonglineError(f"{self._name} is neither WARC nor WACZ: {cause}")


def _listed_in(file: IO[bytes]) -> list[zipfile.ZipInfo] | None:
    try:
        with zipfile.ZipFile(file) as package:
            return package.infolist()
    except (*_ZIP_ERRORS, OSError):
        return None


def _sources_of(
    package: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, file: IO[bytes]
) -> Iterator[Source | DamagedRecord]:
    """An entry that is stored, as WACZ asks, is read in place."""
    with tempfile.TemporaryFile() as unpacked:
        try:
            with package.open(entry) as packed:
                if entry.compress_type == zipfile.ZIP_STORED:
                    lengths = _LOCAL_HEADER.unpack(os.pread(file.fileno(), _LOCAL_HEADER.size, entry.header_offset))
                    start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
                    size = min(entry.file_size, os.fstat(file.fileno()).st_size - start)
                    yield Source(name, file.fileno(), start, size)
                    return
                shutil.copyfileobj(packed, unpacked)
        except _ZIP_ERRORS as error:
            yield Place(name, unpacked.tell(), 0).damaged(f"the entry cannot be unpacked from here on ({error})")
        unpacked.flush()
        yield Source(name, unpacked.fileno(), 0, unpacked.tell())
