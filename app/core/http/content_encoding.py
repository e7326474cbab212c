"""From a body as it was sent to the bytes that it stands for, whatever Content-Encoding claims."""

from collections.abc import Callable

from msgspec import Struct

from longline.core.http import decompress
from longline.core.http.decompress import Ending, Layer
from longline.core.http.headers import Headers
from longline.core.http.media_types import HTML_TYPES, looks_like_text

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 5

_ALIASES = {"x-gzip": "gzip", "x-deflate": "deflate", "brotli": "br"}
# Any other label ("none", "utf-8", "binary") is a server's mistake and changes nothing.
_CODINGS = frozenset({"gzip", "deflate", "br", "zstd", "compress", "x-compress", "dcb", "dcz", "sdch", "aes128gcm"})
_DECOMPRESSORS: dict[str, Callable[[bytes, int], Layer]] = {
    "gzip": decompress.gunzip,
    "deflate": decompress.inflate,
    "br": decompress.unbrotli,
    "zstd": decompress.unzstd,
}


class Decoded(Struct, frozen=True):
    body: bytes
    ending: Ending
    codings: tuple[str, ...] = ()  # those undone, outermost first
    notes: tuple[str, ...] = ()


def decode_body(raw: bytes, headers: Headers, max_bytes: int) -> bytes:
    """The same bytes as the fetch gave. Never raises: of a damaged body it returns what is sound."""
    return decode(raw, headers, max_bytes).body


def decode(raw: bytes, headers: Headers, max_bytes: int) -> Decoded:
    data, pending = raw, declared_codings(headers)
    ending: Ending = "whole"
    undone: list[str] = []
    notes: list[str] = []
    while data and (pending or _is_gzipped_text(data, headers)):
        if len(undone) == MAX_CODINGS:
            return Decoded(b"", "corrupt", notes=(f"more than {MAX_CODINGS} content codings",))
        declared = pending.pop() if pending else None
        coding = _by_signature(data, declared)
        layer = _DECOMPRESSORS[coding](data, coded_limit(max_bytes)) if coding else Layer(b"", "corrupt")
        if _was_plain(data, coding, layer):
            notes.append(f"body is not {declared} as declared")
            continue
        if coding is None:
            return Decoded(b"", "corrupt", notes=(f"body cannot be decoded as {declared}",))
        if coding != declared:
            notes.append(f"body is {coding}, declared as {declared or 'plain'}")
        if layer.ending in ("short", "corrupt"):
            notes.append(f"{coding} stream {'ends early' if layer.ending == 'short' else 'is corrupt'}")
        data, ending = layer.data, layer.ending if ending == "whole" else ending
        undone.append(coding)
        notes += layer.notes
    return Decoded(data[:max_bytes], "limit" if len(data) > max_bytes else ending, tuple(undone), tuple(notes))


def declared_codings(headers: Headers) -> list[str]:
    """The content codings in the order in which the server says that it applied them."""
    labels = (_ALIASES.get(label, label) for label in headers.tokens("content-encoding"))
    return [label for label in labels if label in _CODINGS][-2 * MAX_CODINGS :]


def coded_limit(max_bytes: int) -> int:
    """How many coded bytes may be needed for `max_bytes` decoded ones: random data grows a little when compressed."""
    return max_bytes + max_bytes // 64 + 1024


def _by_signature(data: bytes, declared: str | None) -> str | None:
    if decompress.GZIP_MAGIC.startswith(data[:3]):
        return "gzip"
    if decompress.is_zstd_frame(data):
        return "zstd"
    if declared == "gzip" and decompress.has_zlib_header(data):
        return "deflate"
    return declared if declared in ("deflate", "br") else None  # these two have no signature


def _was_plain(data: bytes, coding: str | None, layer: Layer) -> bool:
    """Text can pass for the start of a deflate or brotli stream, but not for a flawless one."""
    flawless = layer.ending == "limit" or (layer.ending == "whole" and not layer.notes)
    return coding not in ("gzip", "zstd") and not flawless and looks_like_text(data)


def _is_gzipped_text(data: bytes, headers: Headers) -> bool:
    if not data.startswith(decompress.GZIP_MAGIC):
        return False
    media_type = headers.media_type() or ""
    return media_type.startswith("text/") or media_type in HTML_TYPES
