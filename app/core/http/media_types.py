"""A body's media type, by the WHATWG MIME Sniffing standard, and whether it is wanted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from longline.core.http.headers import Headers
from longline.core.urls.refusals import extension_of

SNIFF_BYTES = 1445  # the standard's "resource header"
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
# What servers declare when they do not know a file's type.
GENERIC_TYPES = frozenset(
    {"application/octet-stream", "binary/octet-stream", "application/binary"}
    | {"application/download", "application/x-download", "application/force-download"}
)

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
    b"II*\x00": "image/tiff",
    b"MM\x00*": "image/tiff",
}
# Container formats, which name what they hold in bytes 8 to 11.
_CONTAINERS = {b"RIFF": {b"WEBP": "image/webp"}, b"ftyp": {b"avif": "image/avif"}}


@dataclass(frozen=True, slots=True)
class Wanted:
    """The media types whose bodies are downloaded: HTML, and those that content handlers accept."""

    media_types: frozenset[str] = frozenset()  # "image/*" stands for all images
    extensions: Mapping[str, str | None] = field(default_factory=dict)  # each with the type that it suggests

    def takes(self, media_type: str) -> bool:
        """Whether a content handler accepts this type."""
        return media_type in self.media_types or f"{media_type.partition('/')[0]}/*" in self.media_types

    def keeps(self, media_type: str) -> bool:
        return media_type in HTML_TYPES or self.takes(media_type)

    def may_keep(self, declared: str) -> bool:
        """Whether a body of this declared type could prove to be wanted once it is sniffed."""
        return self.keeps(declared) or (bool(self.media_types) and declared in GENERIC_TYPES)

    def type_of(self, url: str, headers: Headers, start: bytes) -> str:
        """As `sniff`. If the declared type is missing or generic, a signature or the extension may give a handler's."""
        sniffed = sniff(headers, start)
        if not self.media_types or sniffed in HTML_TYPES or declared_type(headers) not in (None, *GENERIC_TYPES):
            return sniffed
        guesses = (_type_by_signature(start), self.extensions.get(extension_of(url)))
        return next((guess for guess in guesses if guess and self.takes(guess)), sniffed)


ONLY_HTML = Wanted()


def declared_type(headers: Headers) -> str | None:
    """The media type that the server gave, or None if it gave none that means anything."""
    media_type = headers.media_type()
    return None if media_type in _UNKNOWN_TYPES else media_type


def sniff(headers: Headers, start: bytes) -> str:
    """The media type of a body that begins with `start`, after any content coding is undone."""
    declared = declared_type(headers)
    if declared is not None and declared not in HTML_TYPES:
        return declared
    # A browser would show a download script's mislabelled PDF as rubbish. It must not be stored as a page.
    if by_signature := _type_by_signature(start):
        return by_signature
    if declared is not None:
        return declared
    if headers.tokens("x-content-type-options")[:1] != ["nosniff"]:
        if looks_like_html(start):
            return "text/html"
        if start[:SNIFF_BYTES].lstrip().startswith(b"<?xml"):
            return "text/xml"
    return "text/plain" if looks_like_text(start) else "application/octet-stream"


def _type_by_signature(start: bytes) -> str | None:
    for signature, media_type in _SIGNATURES.items():
        if start.startswith(signature):
            return media_type
    brands = _CONTAINERS.get(start[:4]) or _CONTAINERS.get(start[4:8])
    return brands.get(start[8:12]) if brands else None


def looks_like_html(start: bytes) -> bool:
    return _HTML_START.match(start, 0, SNIFF_BYTES) is not None


def looks_like_text(start: bytes) -> bool:
    return start.startswith(_BYTE_ORDER_MARKS) or _BINARY_BYTE.search(start, 0, SNIFF_BYTES) is None
