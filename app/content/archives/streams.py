"""Runs of records, plain or in gzip, that can be read again from a mark: a record's length may prove wrong."""

import zlib
from copy import copy
from typing import Self

from longline.content.archives.source import GZIP, OVERLAP, RECORD_START, Source
from longline.core.http.decompress import GZIP_MAGIC

_STEP = 32_768
_MOST_UNPACKED = 262_144  # in one step


class BrokenMember(Exception):
    """The rest of a gzip member cannot be unpacked."""


class PlainStream:
    def __init__(self, source: Source, start: int) -> None:
        self.start = start
        self.position = 0  # bytes read
        self.length: int | None = source.size - start  # if it is known
        self._source = source
        self._next = start  # in the source
        self._buffer, self._at = b"", 0

    @property
    def place(self) -> tuple[int, int]:
        """The offset in the file, and that in what is unpacked from there."""
        return self.start + self.position, 0

    @property
    def resumes_at(self) -> int:
        """Once it has ended, where in the file the next run may begin."""
        return self.start + self.position

    def has_ended(self) -> bool:
        """Or goes on in gzip, as when files were joined."""
        ahead = self.peek(len(GZIP_MAGIC))
        return not ahead or (ahead == GZIP_MAGIC and self._source.opens_record(self.resumes_at))

    def mark(self) -> Self:
        """A stream that goes on from here."""
        return copy(self)

    def read(self, most: int) -> bytes:
        """Some bytes, and none only at the end."""
        if self._at == len(self._buffer):
            self._fill(within_record=True)
        return self._take(most)

    def readline(self, most: int) -> bytes:
        while (end := self._buffer.find(b"\n", self._at, self._at + most)) < 0:
            if len(self._buffer) - self._at >= most or not self._fill(within_record=True):
                return self._take(most)
        return self._take(end + 1 - self._at)

    def peek(self, most: int) -> bytes:
        while len(self._buffer) - self._at < most and self._fill(within_record=False):
            pass
        return self._buffer[self._at : self._at + most]

    def skip_line_ends(self) -> int:
        """Says how many bytes they were."""
        before = self.position
        while (ahead := self.peek(1)) and ahead in b"\r\n":
            ahead = self._buffer[self._at : self._at + 1024]
            self._take(len(ahead) - len(ahead.lstrip(b"\r\n")))
        return self.position - before

    def skip_to_record(self) -> None:
        while not (found := RECORD_START.search(self._buffer, self._at)):
            self._take(max(len(self._buffer) - self._at - OVERLAP, 0))
            if not self._fill(within_record=True):
                self._take(OVERLAP)
                return
        self._take(found.start() - self._at)

    def _take(self, most: int) -> bytes:
        piece = self._buffer[self._at : self._at + most]
        self._at += len(piece)
        self.position += len(piece)
        return piece

    def _fill(self, *, within_record: bool) -> bool:
        if more := self._more(within_record):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _more(self, within_record: bool) -> bytes:
        data = self._source.read(self._next, _STEP)
        self._next += len(data)
        return data


class GzipStream(PlainStream):
    """One member, be it a record or a whole file, and those that carry on a record which it leaves unfinished."""

    def __init__(self, source: Source, start: int) -> None:
        super().__init__(source, start)
        self.length = None
        self.member_at = start
        self._inflater = zlib.decompressobj(GZIP)  # ISA-L's cannot be copied
        self._step = _STEP

    @property
    def place(self) -> tuple[int, int]:
        return self.start, self.position

    @property
    def resumes_at(self) -> int:
        return self._next

    def has_ended(self) -> bool:
        return not self.peek(1)

    def mark(self) -> Self:
        twin = copy(self)
        twin._inflater = self._inflater.copy()
        return twin

    def _more(self, within_record: bool) -> bytes:
        while not self._inflater.eof or (within_record and self._enter_next_member()):
            data, before = self._source.read(self._next, self._step), self._inflater.copy()
            try:
                unpacked = self._inflater.decompress(data, _MOST_UNPACKED)
            except zlib.error as error:
                if len(data) <= 1:
                    raise BrokenMember(f"its gzip data is corrupt ({str(error).rpartition(': ')[2]})") from None
                # What came before the fault is lost with the call that meets it, so we close in on it.
                self._inflater, self._step = before, max(len(data) // 16, 1)
                continue
            left = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
            self._next += len(data) - len(left)
            if unpacked:
                return unpacked
            if not data and not self._inflater.eof:
                raise BrokenMember("the file ends within it")
        return b""

    def _enter_next_member(self) -> bool:
        if not self._source.is_member(self._next) or self._source.opens_record(self._next):
            return False
        self._inflater, self.member_at = zlib.decompressobj(GZIP), self._next
        return True
