"""Whether a body is HTML, after the WHATWG MIME Sniffing standard."""

import re

from longline.fetch.headers import Headers

SNIFF_BYTES = 1445  # the standard's "resource header"
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})

_UNKNOWN_TYPES = frozenset({None, "unknown/unknown", "application/unknown"})
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xfe\xff", b"\xff\xfe")
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
# The standard's tags, and what pages also begin with: a byte order mark, an XML declaration, <meta>, <link>.
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*(?=<!doctype\s+html|<html))?"
    rb"<(?:!--|(?:!doctype\s+html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p|meta|link)[\s>])",
    re.IGNORECASE,
)
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"%!PS-Adobe-": "application/postscript",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b\x08": "application/x-gzip",
    b"Rar!\x1a\x07": "application/x-rar-compressed",
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "application/x-ole-storage",
    b"\x1a\x45\xdf\xa3": "video/webm",
    b"OggS\x00": "application/ogg",
}


def declared_type(headers: Headers) -> str | None:
    """The media type that the server gave, or None if it gave none that means anything."""
    media_type = headers.media_type()
    return None if media_type in _UNKNOWN_TYPES else media_type


def sniff(headers: Headers, start: bytes) -> str:
    """The media type of a body that begins with `start`, which is decoded."""
    declared = declared_type(headers)
    if declared is not None and declared not in HTML_TYPES:
        return declared
    # A browser would show a download script's mislabelled PDF as rubbish; a corpus is better off without it.
    for signature, media_type in _SIGNATURES.items():
        if start.startswith(signature):
            return media_type
    if declared is not None:
        return declared
    if headers.tokens("x-content-type-options")[:1] != ["nosniff"]:
        if looks_like_html(start):
            return "text/html"
        if start[:SNIFF_BYTES].lstrip().startswith(b"<?xml"):
            return "text/xml"
    return "text/plain" if looks_like_text(start) else "application/octet-stream"


def looks_like_html(start: bytes) -> bool:
    return _HTML_START.match(start, 0, SNIFF_BYTES) is not None


def looks_like_text(start: bytes) -> bool:
    return start.startswith(_BYTE_ORDER_MARKS) or _BINARY_BYTE.search(start, 0, SNIFF_BYTES) is None
