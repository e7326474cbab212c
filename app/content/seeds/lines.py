"""From a file or standard input to lines of text, whatever the compression, encoding and line ends."""

import codecs
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from longline.core.errors import UsageError

MAX_LINE_LENGTH = 100_000  # a longer line comes out cut to one character more than this

_BLOCK = 1 << 16
_GZIP = b"\x1f\x8b"
_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a spreadsheet (.xlsx, .ods): unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file (.xls, .doc): save it as CSV or plain text",
    b"{\\rtf": "rich text (.rtf): save it as plain text",
    b"%PDF-": "a PDF: copy its URLs into a text file",
    b"PAR1": "a Parquet file: save it as CSV",
    b"BZh9": "compressed with bzip2: unpack it first",
    b"\xfd7zXZ": "compressed with xz: unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it first",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")


class DamagedFile(Exception):
    """The file cannot be read beyond the lines already given."""


def read_lines(source: str | Path) -> Generator[str, None, None]:
    """Yield each line without its end. A file that is unreadable from the start, or not text, is a UsageError."""
    name = "standard input" if source == "-" else f"the seed file {str(source)!r}"
    with ExitStack() as opened:
        try:
            stream = sys.stdin.buffer if source == "-" else opened.enter_context(open(source, "rb"))
            blocks = _blocks(cast(io.BufferedIOBase, stream))
            head = next(blocks, b"")
        except (OSError, ValueError, DamagedFile) as error:
            raise UsageError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
        encoding = _unicode_encoding(head)
        if problem := _why_not_text(head, encoding):
            raise UsageError(f"{name} is {problem}")
        head = head.removeprefix(codecs.BOM_UTF8)
        legacy = None
        for lines in _split(itertools.chain([head], blocks), encoding):
            if _UNDECODED.search("".join(lines)):
                legacy = legacy or _legacy_encoding(lines)
                lines = [_as_bytes(line).decode(legacy) if _UNDECODED.search(line) else line for line in lines]
            yield from lines


class _Rewound(io.RawIOBase):
    """A stream with the bytes already taken from it put back, as a pipe cannot seek."""

    def __init__(self, taken: bytes, rest: io.BufferedIOBase) -> None:
        self._taken = io.BytesIO(taken)
        self._rest = rest

    def readinto(self, buffer: Any) -> int:
        return self._taken.readinto(buffer) or self._rest.readinto(buffer)


def _blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    block = stream.read(_BLOCK)
    if block.startswith(_GZIP):
        stream, block = gzip.GzipFile(fileobj=_Rewound(block, stream), mode="rb"), b""
    damage = None
    try:
        while more := stream.read1(_BLOCK):  # `read` would drop the good bytes that come just before a fault
            block += more
            if len(block) >= _BLOCK:
                yield block
                block = b""
    except (OSError, EOFError, zlib.error) as error:
        damage = DamagedFile(f"it is damaged or cut short ({error})")
    if block:
        yield block
    if damage:
        raise damage


def _unicode_encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # URLs are mostly ASCII, which in UTF-16 makes every second byte zero.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 5 and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _why_not_text(head: bytes, encoding: str) -> str | None:
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            return kind
    text = head.decode(encoding, "replace")
    if len(_CONTROL.findall(text)) > max(len(text) / 50, 2):  # a few stray ones spoil only their own lines
        return "binary, not text: give a list of URLs, or a CSV or TSV file"
    return None


def _split(blocks: Iterable[bytes], encoding: str) -> Iterator[list[str]]:
    """The whole lines of each block. Bytes that are not UTF-8 are kept, as surrogates."""
    characters = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding == "utf-8" else "replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    rest = ""
    for block in blocks:
        *lines, rest = (rest + decoder.decode(block)).split("\n")
        rest = rest[: MAX_LINE_LENGTH + 1]
        yield [line[: MAX_LINE_LENGTH + 1] for line in lines]
    yield (rest + decoder.decode(b"", final=True)).removesuffix("\n").split("\n")


def _legacy_encoding(lines: list[str]) -> str:
    """A browser's guess, from the lines that are not UTF-8."""
    from turbohtml.detect import detect

    evidence = b"\n".join(_as_bytes(line) for line in lines if _UNDECODED.search(line))
    return detect(evidence + b"\n").codec or "whatwg-windows-1252"


def _as_bytes(line: str) -> bytes:
    return line.encode(errors="surrogateescape")
