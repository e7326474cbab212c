"""The bytes of one WARC file, and where records begin in them."""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from longline.core.http.decompress import GZIP_MAGIC

GZIP = 31
RECORD_MAGIC = b"WARC/"
RECORD_START = re.compile(rb"WARC/(?:1\.[01]|0\.1[78])\r?\n[A-Za-z-]{4,40}:")
OVERLAP = 64  # more than any start is long
_MEMBER_START = re.compile(re.escape(GZIP_MAGIC))
_ANY_START = re.compile(_MEMBER_START.pattern + b"|" + RECORD_START.pattern)
_WINDOW = 262_144


@dataclass(frozen=True, slots=True)
class Source:
    """A file, or the part of one that is an entry of a WACZ."""

    name: str
    descriptor: int
    start: int
    size: int

    def read(self, at: int, most: int) -> bytes:
        return os.pread(self.descriptor, max(min(most, self.size - at), 0), self.start + at)

    def is_member(self, at: int) -> bool:
        return self.read(at, len(GZIP_MAGIC)) == GZIP_MAGIC

    def opens_record(self, at: int) -> bool:
        """Of a gzip member."""
        return self._unpacked(at, len(RECORD_MAGIC)) == RECORD_MAGIC

    def _unpacked(self, at: int, most: int) -> bytes:
        """The first bytes of the gzip member that begins there, or none if it is damaged."""
        try:
            return zlib.decompressobj(GZIP).decompress(self.read(at, max(most, 4096)), most)
        except zlib.error:
            return b""

    def first_record(self, within: int) -> int | None:
        """Where the first record, or the gzip member that holds it, begins."""
        found = self._matches(_ANY_START, 0, min(within, self.size))
        return next((at for at in found if not self.is_member(at) or self._holds_record(at)), None)

    def next_member(self, at: int) -> int:
        """The first gzip member from there on that holds a record, or else the end."""
        return next(filter(self._holds_record, self._matches(_MEMBER_START, at, self.size)), self.size)

    def _holds_record(self, at: int) -> bool:
        return any(RECORD_START.search(self._unpacked(at, most)) for most in (OVERLAP, 65_536))

    def _matches(self, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[int]:
        for at in range(start, end, _WINDOW):
            found = pattern.finditer(self.read(at, _WINDOW + OVERLAP))
            yield from (at + match.start() for match in found if match.start() < _WINDOW)
