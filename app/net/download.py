"""Downloads a response's body, within the size limit and only if its media type is wanted."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from longline.core.http.content_encoding import Decoded, coded_limit, declared_codings, decode, decode_body
from longline.core.http.headers import Headers, rename_fields, with_field
from longline.core.http.media_types import HTML_TYPES, ONLY_HTML, SNIFF_BYTES, Wanted, declared_type
from longline.net.fetch_error import FetchError
from longline.net.framing import Head, ResponseReader, TooManyChunks
from longline.net.response import BROKE_OFF, Cut, Response

# Nobody reads the body of a redirect or an error; reading a short one lets the connection be reused.
MAX_ERROR_BODY_BYTES = 65_536
ERROR_BODY_SECONDS = 2.0
# Sniffing before the end decodes twice, so a body that is declared as HTML is sniffed early only if it is this long.
_DECLARED_HTML_SNIFF_AT = 131_072


def download(
    reader: ResponseReader,
    head: Head,
    url: str,
    address: str,
    max_bytes: int,
    html_only: bool | Wanted,
    whole: bool = False,
) -> Response:
    success = head.status < 300
    length = head.headers.get("content-length") or ""
    if whole and success and length.isdecimal() and float(length) > coded_limit(max_bytes):
        _drain_buffer(reader, reader.body(head))
        return Response(url, head.status, head.raw, head.headers, b"", b"", address, "length")
    if not success:
        max_bytes = min(max_bytes, MAX_ERROR_BODY_BYTES)
        reader.deadline = min(reader.deadline, time.monotonic() + ERROR_BODY_SECONDS)
    filters_by_type = html_only and success and head.status != 204
    wanted = html_only if isinstance(html_only, Wanted) else ONLY_HTML
    pieces = reader.body(head)
    media_type = declared_type(head.headers)
    if filters_by_type and media_type is not None and not wanted.may_keep(media_type):
        _drain_buffer(reader, pieces)
        return _without_body(head, url, address, media_type, reader.notes)

    sniff_at = (_DECLARED_HTML_SNIFF_AT if media_type in HTML_TYPES else SNIFF_BYTES) if filters_by_type else None
    raw, cut = _read_body(
        pieces,
        head.headers,
        max_bytes,
        sniff_at,
        lambda start: wanted.keeps(wanted.type_of(url, head.headers, start)),
    )
    decoded = decode(raw, head.headers, max_bytes)
    if success and decoded.ending == "corrupt" and not decoded.body and cut is None:
        raise FetchError("bad_response", "; ".join(decoded.notes))
    notes = [*reader.notes, *decoded.notes]
    if cut in BROKE_OFF and decoded.codings and decoded.ending == "whole":
        cut = None
        notes.append("the compressed body is whole, though the message is not")
    elif decoded.ending == "limit":
        cut = "length"
    elif decoded.ending != "whole":
        cut = cut or "disconnect"
    # A body that broke off in its first bytes cannot be sniffed. It is not dropped, so that it is retried.
    can_be_sniffed = cut in (None, "length") or len(decoded.body) >= SNIFF_BYTES
    sniffed = wanted.type_of(url, head.headers, decoded.body) if filters_by_type else None
    if sniffed and can_be_sniffed and not wanted.keeps(sniffed):
        return _without_body(head, url, address, sniffed, reader.notes)
    handler_type = sniffed if wanted.media_types and sniffed not in HTML_TYPES else None
    archived = _head_for_archive(head, raw, decoded)
    return Response(
        url, head.status, archived, head.headers, raw, decoded.body, address, cut, None, tuple(notes), handler_type
    )


def _read_body(
    pieces: Iterator[bytes | bytearray],
    headers: Headers,
    max_bytes: int,
    sniff_at: int | None,
    is_wanted: Callable[[bytes], bool],
) -> tuple[bytes, Cut | None]:
    """The raw body, and why it is truncated. After `sniff_at` bytes, stops if their media type is not wanted."""
    limit = coded_limit(max_bytes) if declared_codings(headers) else max_bytes
    raw = bytearray()
    try:
        for piece in pieces:
            raw += piece
            if len(raw) > limit:
                del raw[limit:]
                return bytes(raw), "length"
            if sniff_at is not None and len(raw) >= sniff_at:
                start = decode_body(bytes(raw), headers, SNIFF_BYTES)
                sniff_at = 2 * len(raw) if len(start) < SNIFF_BYTES else None
                if sniff_at is None and not is_wanted(start):
                    return bytes(raw), "length"
    except TooManyChunks:
        return bytes(raw), "length"
    except OSError as error:
        return bytes(raw), "time" if isinstance(error, TimeoutError) else "disconnect"
    return bytes(raw), None


def _drain_buffer(reader: ResponseReader, pieces: Iterator[bytes | bytearray]) -> None:
    """Reads no more from the network. If the whole body came with the head, the connection can be reused."""
    reader.deadline = 0
    with suppress(OSError):
        for _ in pieces:
            pass


def _without_body(head: Head, url: str, address: str, media_type: str, notes: list[str]) -> Response:
    archived = _head_for_archive(head, b"", Decoded(b"", "whole"))
    return Response(url, head.status, archived, head.headers, b"", b"", address, None, media_type, tuple(notes))


def _head_for_archive(head: Head, raw: bytes, decoded: Decoded) -> bytes:
    misleading = []
    if "transfer-encoding" in head.headers:
        misleading.append("Transfer-Encoding")
    if head.headers.get("content-length") not in (None, str(len(raw))):
        misleading.append("Content-Length")
    applied = list(reversed(decoded.codings))
    # A corrupt body's true coding is unknown. The header stays, so that `decode_body` gives the same result later.
    if head.headers.tokens("content-encoding") == applied or decoded.ending == "corrupt":
        return rename_fields(head.raw, misleading)
    renamed = rename_fields(head.raw, [*misleading, "Content-Encoding"])
    return with_field(renamed, "Content-Encoding", ", ".join(applied)) if applied else renamed
