"""Decode a listing block by block, believing its bytes before its labels."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from longline.content.html.charset import decode_as, decode_html

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32le"),  # it begins as UTF-16's does
    (codecs.BOM_UTF32_BE, "utf-32be"),
    (codecs.BOM_UTF16_LE, "utf-16le"),
    (codecs.BOM_UTF16_BE, "utf-16be"),
)
_UNMARKED = ((re.compile(rb"(?:[^\0]\0){4}"), "utf-16le"), (re.compile(rb"(?:\0[^\0]){4}"), "utf-16be"))
_DECLARATION = re.compile(rb"""<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
_BEFORE_BOUNDARY = re.compile(rb".*[\n <]", re.DOTALL)  # in no legacy encoding are these half of a character


def decode(blocks: Iterable[bytes], content_type: str | None, url: str, notes: list[str]) -> Iterator[str]:
    """The text, free of NUL. A wrong label adds to `notes`."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if wide := _wide_charset(first):
        yield from _decode_unicode(blocks, wide)
        return
    declaration = _DECLARATION.search(first)
    for block in blocks:
        if not block.isascii():
            block += next(blocks, b"")  # its only such character may be cut in half
            labels = [content_type, declaration and f"text/xml; charset={declaration[1].decode()}"]
            charset = _narrow_charset(block, labels, url, notes)
            rest = chain([block], blocks)
            yield from _decode_unicode(rest, charset) if charset == "utf-8" else _decode_legacy(rest, charset)
            return
        yield block.decode("ascii").replace("\0", "")


def _wide_charset(start: bytes) -> str | None:
    marked = (charset for mark, charset in _BYTE_ORDER_MARKS if start.startswith(mark))
    unmarked = (charset for pattern, charset in _UNMARKED if pattern.match(start))
    return next(chain(marked, unmarked), None)


def _narrow_charset(sample: bytes, content_types: list[str | None], url: str, notes: list[str]) -> str:
    """UTF-8 if the bytes are that, or else a legacy encoding that is declared, or else a guess."""
    # Without its tags, the HTML that a feed quotes declares nothing.
    sample = b" " + sample.removeprefix(codecs.BOM_UTF8).replace(b"<", b" ").replace(b"\0", b"")
    guess = "utf-8" if sample.isascii() else decode_html(sample, None, url)[1]
    declared = [decode_html(sample, label, url)[1] for label in content_types if label and "charset" in label.lower()]
    legacy = (charset for charset in declared if not charset.startswith(("utf-", "replacement")))
    charset = guess if guess == "utf-8" else next(legacy, guess)
    if charset not in (declared or ["utf-8"]):
        notes.append(f"read as {charset}, which is not the declared encoding")
    return charset


def _decode_unicode(blocks: Iterable[bytes], charset: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(charset)("replace")
    for block in blocks:
        yield decoder.decode(block).replace("\0", "").replace("\ufeff", "")
    yield decoder.decode(b"", True)


def _decode_legacy(blocks: Iterable[bytes], charset: str) -> Iterator[str]:
    held = b""
    for block in blocks:
        end = found.end() if (found := _BEFORE_BOUNDARY.match(block)) else len(block)
        yield decode_as((held + block[:end]).removeprefix(codecs.BOM_UTF8), charset)
        held = block[end:]
    yield decode_as(held, charset)
