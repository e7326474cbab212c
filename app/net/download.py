"""How much of a body to take, and the response that is made of it."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from longline.core.http.content_encoding import Decoded, coded_limit, declared_codings, decode, decode_body
from longline.core.http.headers import Headers, rename_fields, with_field
from longline.core.http.media_types import HTML_TYPES, ONLY_HTML, SNIFF_BYTES, Wanted, declared_type
from longline.net.fetch_error import FetchError
from longline.net.framing import Head, ResponseReader, TooManyChunks
from longline.net.response import BROKE_OFF, Cut, Response

# Nobody reads the body of a redirect or an error; taking a short one keeps the connection.
MAX_ERROR_BODY_BYTES = 65_536
ERROR_BODY_SECONDS = 2.0
_SECOND_LOOK_BYTES = 131_072  # a body declared as HTML is checked early only if it is long: that decodes twice


def download(
    reader: ResponseReader, head: Head, url: str, address: str, max_bytes: int, html_only: bool | Wanted
) -> Response:
    success = head.status < 300
    if not success:
        max_bytes = min(max_bytes, MAX_ERROR_BODY_BYTES)
        reader.deadline = min(reader.deadline, time.monotonic() + ERROR_BODY_SECONDS)
    choosy = html_only and success and head.status != 204
    wanted = html_only if isinstance(html_only, Wanted) else ONLY_HTML
    pieces = reader.body(head)
    media_type = declared_type(head.headers)
    if choosy and media_type is not None and not wanted.may_keep(media_type):
        _drain_what_has_arrived(reader, pieces)
        return _without_body(head, url, address, media_type, reader.notes)

    first_look = (_SECOND_LOOK_BYTES if media_type in HTML_TYPES else SNIFF_BYTES) if choosy else None
    raw, cut = _collect(
        pieces,
        head.headers,
        max_bytes,
        first_look,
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
    # Of a body that broke off in its first bytes nothing can be said, except that it is worth another try.
    can_be_judged = cut in (None, "length") or len(decoded.body) >= SNIFF_BYTES
    sniffed = wanted.type_of(url, head.headers, decoded.body) if choosy else None
    if sniffed and can_be_judged and not wanted.keeps(sniffed):
        return _without_body(head, url, address, sniffed, reader.notes)
    other = sniffed if wanted.media_types and sniffed not in HTML_TYPES else None
    archived = _head_for_archive(head, raw, decoded)
    return Response(
        url, head.status, archived, head.headers, raw, decoded.body, address, cut, None, tuple(notes), other
    )


def _collect(
    pieces: Iterator[bytes | bytearray],
    headers: Headers,
    max_bytes: int,
    next_look: int | None,
    is_wanted: Callable[[bytes], bool],
) -> tuple[bytes, Cut | None]:
    """The raw body, and why it is not whole. With `next_look`, stop there if what has come is not wanted."""
    limit = coded_limit(max_bytes) if declared_codings(headers) else max_bytes
    raw = bytearray()
    try:
        for piece in pieces:
            raw += piece
            if len(raw) > limit:
                del raw[limit:]
                return bytes(raw), "length"
            if next_look is not None and len(raw) >= next_look:
                start = decode_body(bytes(raw), headers, SNIFF_BYTES)
                next_look = 2 * len(raw) if len(start) < SNIFF_BYTES else None
                if next_look is None and not is_wanted(start):
                    return bytes(raw), "length"
    except TooManyChunks:
        return bytes(raw), "length"
    except OSError as error:
        return bytes(raw), "time" if isinstance(error, TimeoutError) else "disconnect"
    return bytes(raw), None


def _drain_what_has_arrived(reader: ResponseReader, pieces: Iterator[bytes | bytearray]) -> None:
    """Nothing more is read from the network, but a small body that came with its head need not cost the connection."""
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
    # Of a corrupt body the true coding is not known, and `decode_body` must come to the same result again.
    if head.headers.tokens("content-encoding") == applied or decoded.ending == "corrupt":
        return rename_fields(head.raw, misleading)
    renamed = rename_fields(head.raw, [*misleading, "Content-Encoding"])
    return with_field(renamed, "Content-Encoding", ", ".join(applied)) if applied else renamed
