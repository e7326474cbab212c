"""From a file or standard input to lines of text, whatever the compression, encoding and line ends."""

import io
import itertools
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

from longline.content.block_reader import BLOCK, BlockReader
from longline.content.decoding import decode_blocks
from longline.core.errors import UsageError

MAX_LINE_LENGTH = 100_000  # in a list
MAX_ROW_LENGTH = 1_000_000  # in a table, whose cells may hold whole pages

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


class DamagedFile(Exception):
    """The file cannot be read beyond the lines already given."""


def name_of(source: str | Path) -> str:
    return "standard input" if source == "-" else f"the seed file {str(source)!r}"


def read_text(source: str | Path, stream: IO[bytes] | None = None) -> Generator[str, None, None]:
    """Yield its text in blocks. A file that is unreadable from the start, or not text, is a UsageError."""
    name = name_of(source)
    with ExitStack() as opened:
        try:
            stream = stream or (sys.stdin.buffer if source == "-" else opened.enter_context(open(source, "rb")))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
        file = BlockReader(cast(io.BufferedIOBase, stream))
        if file.is_gzip():
            file = file.gunzipped()
        head = file.read(BLOCK)
        if file.fault and not head:
            raise UsageError(f"cannot read {name}: it is damaged or cut short ({file.fault})")
        if problem := _why_not_text(head):
            raise UsageError(f"{name} is {problem}")
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(newlines.decode, decode_blocks(itertools.chain([head], file)))
        if file.fault:  # so the last line may be half a URL
            raise DamagedFile(f"it is damaged or cut short ({file.fault})")


def lines_of(blocks: Iterable[str], longest: int) -> Iterator[str]:
    """Each line without its end. A longer one comes out cut to one character more than `longest`."""
    begun, length = list[str](), 0
    for block in blocks:
        *lines, rest = block.split("\n")
        if lines:
            lines[0], begun, length = "".join([*begun, lines[0]]), [], 0
            yield from [line[: longest + 1] for line in lines]
        if length <= longest:
            begun.append(rest)
            length += len(rest)
    yield "".join(begun)[: longest + 1]


def _why_not_text(head: bytes) -> str | None:
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            return kind
    text = "".join(decode_blocks([head]))
    if len(_CONTROL.findall(text)) > max(len(text) / 50, 2):  # a few stray ones spoil only their own lines
        return "binary, not text: give a list of URLs, or a CSV or TSV file"
    return None
