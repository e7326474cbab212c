"""A body as a stream of blocks, with its gzip layers undone as far as they are sound."""

import zlib
from collections.abc import Iterator
from itertools import chain

from longline.content.feeds.entries import MAX_BYTES, NotAListing

BLOCK = 65_536
MAX_LAYERS = 4
_MAX_MEMBERS = 100_000  # enough for one a URL; empty ones cost time and never reach the size limit
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 31


class Unpacked:
    """Each iteration starts from the beginning, so the unpacked body is never held."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self.notes: list[str] = []
        self.is_cut = False  # whether the stream is known to have ended early

    def __iter__(self) -> Iterator[bytes]:
        self.notes, self.is_cut = [], False
        blocks: Iterator[bytes] = (self._body[at : at + BLOCK] for at in range(0, len(self._body), BLOCK))
        for _ in range(MAX_LAYERS + 1):
            blocks = _full_blocks(self._limited(blocks))
            first = next(blocks, b"")
            blocks = chain([first], blocks)
            if not first.startswith(_GZIP_MAGIC):
                return blocks
            blocks = self._gunzip(blocks)
        raise NotAListing(f"more than {MAX_LAYERS} layers of gzip")

    def _end_early(self, note: str) -> None:
        if not self.is_cut:  # the layers within only echo it
            self.notes.append(note)
        self.is_cut = True

    def _limited(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        room = MAX_BYTES
        for block in blocks:
            yield block[:room]
            room -= len(block)
            if room < 0:
                self._end_early(f"cut at {MAX_BYTES >> 20} MiB")
                return

    def _gunzip(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        data = b""
        for _ in range(_MAX_MEMBERS):
            if len(data) < len(_GZIP_MAGIC):
                data += next(blocks, b"")
            if not data.startswith(_GZIP_MAGIC):
                return
            member = zlib.decompressobj(_GZIP_WINDOW)
            while not member.eof:
                data = data or next(blocks, b"")
                before = member.copy()
                try:
                    output = member.decompress(data, BLOCK)
                except zlib.error:
                    # zlib drops the output of a call that fails, which for a wrong checksum may be the whole file.
                    try:
                        for at in range(len(data)):
                            yield before.decompress(data[at : at + 1])
                    except zlib.error:
                        pass
                    self._end_early("the gzip data is damaged: read as far as the damage")
                    return
                if not (data or output or member.eof):
                    self._end_early("the gzip data ends early")
                    return
                yield output
                data = member.unused_data if member.eof else member.unconsumed_tail
        self._end_early(f"cut at {_MAX_MEMBERS:,} gzip members")


def _full_blocks(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Join small pieces, so that the first block is enough to sniff."""
    held = bytearray()
    for piece in pieces:
        held += piece
        if len(held) >= BLOCK:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)
