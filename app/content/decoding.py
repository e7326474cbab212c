"""Bytes to text, for pages, sitemaps, feeds and users' own files.

turbohtml supplies the Encoding Standard's decoders and a browser's guess. It is imported on first use,
so that a command that reads only UTF-8 starts without it.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import webencodings

# What is detected here by hand is what each library gets wrong. turbohtml knows no UTF-32 and no UTF-16 without a
# mark, and reads "Привет" in UTF-8 plus one stray byte as a legacy encoding. chardet does the last too, and takes
# a URL with "~{ab~}" in it for HZ-GB-2312. charset-normalizer misreads "café-crème" in windows-1252.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32le",  # first, as it begins with UTF-16's
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
    codecs.BOM_UTF8: "utf-8",
}
_UTF_8_MAJORITY = 5  # sound characters to each error; legacy text that is read as UTF-8 has more errors than characters
_SAMPLE_BYTES = 65_536  # a guess from a whole page of 4 MB takes a quarter of a second
_SAFE_CUTS = b'\n\r< "'  # the best first; never part of a longer character

_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_TOP_LEVEL_DOMAIN = re.compile(r"https?://[^/]*\.([a-z][a-z0-9-]*)\.?(?::\d+)?(?:/|\Z)")
_HEADER_LABEL = re.compile(r"""[;,\s]charset\s*=\s*["']?([^"';,\s]*)""", re.IGNORECASE)
XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.:-]{1,40})["']""")


def decode(data: bytes, charset: str) -> str:
    """Malformed bytes become U+FFFD. `charset` is a name that this module gave."""
    if charset.startswith("utf-"):
        return data.decode(charset, "replace")
    import turbohtml.detect  # noqa: F401  # registers the whatwg-* codecs

    return data.decode(f"whatwg-{charset}", "replace")


def charset_named(label: str) -> str | None:
    """The Encoding Standard's name for `label`, in lower case, or None if it has none."""
    return encoding.name if (encoding := webencodings.lookup(label)) else None


def header_label(content_type: str | None) -> str | None:
    return found[1] if (found := _HEADER_LABEL.search(content_type or "")) else None


def marked_charset(start: bytes) -> str | None:
    return next((charset for mark, charset in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)


def unmarked_utf_16(sample: bytes) -> str | None:
    """Markup and URLs are mostly ASCII, which in UTF-16 makes every second byte zero."""
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(1, len(sample) / 5, min(even, odd) * 4):
        return "utf-16be" if even > odd else "utf-16le"
    return None


def guess_charset(data: bytes, url: str = "") -> str:
    """UTF-8 if it is that but for a few stray bytes, or else a guess, which the top-level domain of `url` helps."""
    from turbohtml.detect import Detection, detect

    if data.isascii():
        sample = data if b"\x1b$" in data else data[:1024]  # ISO-2022-JP is ASCII with escapes
    else:
        start = found.start() if (found := _NOT_ASCII.search(data)) else 0
        end = data.find(b"<", start + _SAMPLE_BYTES)
        sample = data[max(0, start - 64) : end if end > 0 else None]
        text, _ = codecs.utf_8_decode(sample, "replace", False)
        errors = text.count("\ufffd") - sample.count("\ufffd".encode())
        sound = len(text) - len(text.encode("ascii", "ignore")) - errors
        if sound >= max(1, errors * _UTF_8_MAJORITY):
            return "utf-8"
    domain = _TOP_LEVEL_DOMAIN.match(url)
    return (detect(sample, Detection(tld=domain[1] if domain else None)).encoding or "windows-1252").lower()


def decode_text(body: bytes, content_type: str | None, url: str) -> str:
    """For a response that cannot declare an encoding within itself."""
    named = marked_charset(body) or charset_named(header_label(content_type) or "")
    return decode(body, named or unmarked_utf_16(body[:1024]) or guess_charset(body, url)).removeprefix("\ufeff")


def _decode_by_line(parts: Iterator[bytes]) -> Iterator[str]:
    """Each line that is UTF-8 is read as that: a user's file may be several, joined, in different encodings."""
    charset = None
    for part in parts:
        if _is_utf_8(part):
            yield part.decode()
            continue
        lines = [(line, _is_utf_8(line)) for line in part.splitlines(keepends=True)]
        charset = charset or guess_charset(b"".join(line for line, is_utf_8 in lines if not is_utf_8) + b"\n")
        yield "".join(decode(line, "utf-8" if is_utf_8 else charset) for line, is_utf_8 in lines)


def _is_utf_8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def decode_blocks(
    blocks: Iterable[bytes], decode_parts: Callable[[Iterator[bytes]], Iterator[str]] = _decode_by_line
) -> Iterator[str]:
    """Stream a file's text, without its byte order mark.

    Unless it is UTF-16 or UTF-32, `decode_parts` picks the encoding. It gets the bytes cut between characters.
    """
    blocks = iter(blocks)
    first = next(blocks, b"")
    charset = marked_charset(first) or unmarked_utf_16(first[:4]) or unmarked_utf_16(first) or "utf-8"
    blocks = chain([first.removeprefix("\ufeff".encode(charset))], blocks)
    if charset == "utf-8":
        return decode_parts(_cut_between_characters(blocks))
    return codecs.iterdecode(blocks, charset, "replace")


def _cut_between_characters(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """turbohtml's decoders keep no state from one call to the next."""
    held = b""
    for block in blocks:
        end = next((after for byte in _SAFE_CUTS if (after := block.rfind(byte) + 1)), len(block))
        yield held + block[:end]
        held = block[end:]
    yield held
