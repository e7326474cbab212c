"""One layer of gzip, deflate, brotli or zstd, undone up to a limit and as far as it is sound."""

import sys
import zlib
from collections.abc import Callable
from typing import Literal, Protocol

import brotli
from isal import isal_zlib
from msgspec import Struct

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_STREAMS = 10_000  # gzip members or zstd frames in one body; empty ones cost time and never reach the size limit
_BLOCK = 16_384

Ending = Literal["whole", "limit", "short", "corrupt"]


class Layer(Struct, frozen=True):
    data: bytes  # longer than the limit if the ending is "limit"
    ending: Ending
    notes: tuple[str, ...] = ()


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Brotli:
    """Brotli's decompressor with the face of the others. It takes bytes after the end for an error."""

    unused_data = b""

    def __init__(self) -> None:
        self._decompressor = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decompressor.is_finished())

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        output = bytearray(self._decompressor.process(data, output_buffer_limit=max_length))
        while len(output) < max_length and not self.eof:
            more = self._decompressor.process(b"", output_buffer_limit=max_length - len(output))
            if not more:
                break
            output += more
        return bytes(output)


def gunzip(data: bytes, limit: int) -> Layer:
    # isal is the faster, but only zlib judges a damaged body, so that what is saved of one has a single definition.
    quick = isal_zlib.decompressobj(31)
    try:
        output = quick.decompress(data, limit + 1)
    except isal_zlib.error:  # type: ignore[misc]  # its stub declares an instance
        pass
    else:
        if len(output) > limit:
            return Layer(output, "limit")
        if quick.eof and not quick.unused_data:
            return Layer(output, "whole")
    return _concatenated(data, limit, _gzip_member, lambda at: data.startswith(GZIP_MAGIC, at))


def inflate(data: bytes, limit: int) -> Layer:
    """Deflate, with the zlib wrapper that the standard asks for or without it."""
    if not has_zlib_header(data):
        layer, end = _stream(lambda: zlib.decompressobj(-15), data, 0, limit)
        return _with_trailing_note(layer, end < len(data))
    layer, end = _stream(lambda: zlib.decompressobj(-15), data, 2, limit)
    layer = _checked(layer, data[end : end + 4], zlib.adler32(layer.data).to_bytes(4, "big"))
    return _with_trailing_note(layer, end + 4 < len(data))


def unbrotli(data: bytes, limit: int) -> Layer:
    layer, end = _stream(_Brotli, data, 0, limit)
    return _with_trailing_note(layer, end < len(data))


def unzstd(data: bytes, limit: int) -> Layer:
    return _concatenated(data, limit, _zstd_frame, lambda at: is_zstd_frame(data[at : at + 4]))


def has_zlib_header(data: bytes) -> bool:
    return len(data) >= 2 and data[0] & 0x8F == 8 and int.from_bytes(data[:2], "big") % 31 == 0


def is_zstd_frame(data: bytes) -> bool:
    skippable = data[1:4] == b"\x2a\x4d\x18" and data[0] >> 4 == 5
    return skippable or data.startswith(ZSTD_MAGIC)


def _zstd_frame(data: bytes, start: int, limit: int) -> tuple[Layer, int]:
    return _stream(zstd.ZstdDecompressor, data, start, limit)


def _gzip_member(data: bytes, start: int, limit: int) -> tuple[Layer, int]:
    """The wrapper is read here, as zlib and `gzip` report a missing checksum as a stream that ends early."""
    flags = int.from_bytes(data[start + 3 : start + 4], "big")
    at = start + 10
    if flags & 4:  # extra field
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for text_field in (8, 16):  # file name, comment
        if flags & text_field:
            at = data.find(b"\0", at) + 1 or len(data)
    if flags & 2:  # checksum of the header
        at += 2
    layer, end = _stream(lambda: zlib.decompressobj(-15), data, at, limit)
    return _checked(layer, data[end : end + 4], zlib.crc32(layer.data).to_bytes(4, "little")), end + 8


def _concatenated(
    data: bytes, limit: int, read_one: Callable[[bytes, int, int], tuple[Layer, int]], begins_at: Callable[[int], bool]
) -> Layer:
    output, notes, at = bytearray(), set[str](), 0
    for _ in range(MAX_STREAMS):
        layer, at = read_one(data, at, limit - len(output))
        output += layer.data
        notes.update(layer.notes)
        if layer.ending != "whole" or not begins_at(at):
            return _with_trailing_note(Layer(bytes(output), layer.ending, tuple(sorted(notes))), at < len(data))
    return Layer(bytes(output), "limit")


def _stream(new: Callable[[], _Decompressor], data: bytes, start: int, limit: int) -> tuple[Layer, int]:
    """One stream, and the offset where it ended.

    A decompressor that raises keeps that call's output to itself, so the block at fault is fed again, byte by byte.
    """
    layer, end = _feed(new(), data, start, limit, len(data))
    return _feed(new(), data, start, limit, end) if layer.ending == "corrupt" else (layer, end)


def _feed(decompressor: _Decompressor, data: bytes, at: int, limit: int, bytewise_from: int) -> tuple[Layer, int]:
    output = bytearray()
    while at < len(data):
        block = data[at : at + (_BLOCK if at < bytewise_from else 1)]
        try:
            output += decompressor.decompress(block, limit + 1 - len(output))
        except (zlib.error, brotli.error, zstd.ZstdError):
            return Layer(bytes(output), "corrupt"), at
        at += len(block)
        if len(output) > limit:
            return Layer(bytes(output[: limit + 1]), "limit"), at
        if decompressor.eof:
            return Layer(bytes(output), "whole"), at - len(decompressor.unused_data)
    return Layer(bytes(output), "short"), at


def _checked(layer: Layer, written: bytes, computed: bytes) -> Layer:
    if layer.ending != "whole" or written == computed:
        return layer
    return Layer(layer.data, "whole", ("wrong checksum" if len(written) == 4 else "checksum missing",))


def _with_trailing_note(layer: Layer, trailing: bool) -> Layer:
    if layer.ending != "whole" or not trailing:
        return layer
    return Layer(layer.data, "whole", (*layer.notes, "bytes after the compressed body"))
