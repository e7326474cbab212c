"""Stream a file, which may be gzip, as far as it is sound. Content-Encoding is undone in memory, in `core.http`."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

BLOCK = 65_536
_GZIP_STEP = 1024  # zlib drops the output of a call that meets damage, so each call asks for little


class BlockReader:
    """A stream that ends at damage or at a limit instead of raising, so that the bytes before are not lost."""

    def __init__(self, stream: io.BufferedIOBase, max_bytes: int = sys.maxsize, max_reads: int = sys.maxsize) -> None:
        self.fault: Exception | None = None
        self.size = self.reads = 0  # each passes its limit if that is what ended the stream
        self._stream, self._max_bytes, self._max_reads = stream, max_bytes, max_reads
        self._step = _GZIP_STEP if isinstance(stream, gzip.GzipFile) else BLOCK
        self._held = bytearray()

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.read(BLOCK), b"")

    def is_gzip(self) -> bool:
        self._fill(2)
        return self._held.startswith(b"\x1f\x8b")

    def gunzipped(self) -> "BlockReader":
        # Not isal's faster file: it loses the last bytes of a member whose checksum is wrong.
        return BlockReader(gzip.GzipFile(fileobj=cast(BinaryIO, self), mode="rb"), self._max_bytes, self._max_reads)

    def read(self, size: int) -> bytes:
        self.reads += 1
        if self.reads > self._max_reads:
            return b""
        self._fill(size)
        data = bytes(self._held[:size])
        del self._held[:size]
        return data

    def _fill(self, size: int) -> None:
        try:
            while len(self._held) < size and not self.fault and self.size <= self._max_bytes:
                if not (more := self._stream.read1(self._step)):
                    break
                self._held += more[: self._max_bytes - self.size]
                self.size += len(more)
        except (OSError, EOFError, zlib.error) as error:
            self.fault = error
