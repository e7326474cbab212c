"""WARC 1.1 records, each a gzip member of its own: how they are written and read back."""

import hashlib
import os
import re
import time
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice
from urllib.parse import quote

from isal import isal_zlib
from msgspec import Struct
from msgspec.structs import replace

from longline.core.fetch_results import Capture
from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import Headers, parse_head
from longline.core.parse_results import Archived, WarcRecord
from longline.core.settings.model import product

_GZIP = 31
HEADINGS_FIELD = "Longline-Headings"  # of a text: the numbers of the lines that are headings, from 1
ROLE_FIELD = "Longline-Requisite"  # of a response that is no page: its role
ANSWER_FIELD = "Longline-Answer"  # of an exported 304: its head, percent-encoded
_MOST_HEADINGS = 1000
_ABOUT = ("WARC-Target-URI", "WARC-IP-Address", ROLE_FIELD)
_LEVEL = 1  # ISA-L's higher levels cost more time than the few per cent of space are worth
_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_BASE32_PAIRS = [first + second for first in _BASE32 for second in _BASE32]  # base64.b32encode costs more than SHA-1
_RESPONSE = "application/http; msgtype=response"
_IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_END_OF_HEAD = re.compile(rb"\n\r?\n")
# The headers that say how a body's bytes are to be read, with their continuation lines.
_FRAMING = re.compile(rb"(?im)^(?:content-encoding|content-length|transfer-encoding)[ \t]*:.*\n(?:[ \t].*\n)*")


class Body(Struct, frozen=True):
    """The response record that holds a body."""

    record: str
    fetched_at: datetime
    url: str
    payload_digest: str


def new_id() -> str:
    """A version 7 UUID: ids made close in time lie close in an index."""
    random = os.urandom(10).hex()
    return f"{time.time_ns() // 1_000_000:012x}7{random[:3]}{'89ab'[int(random[3], 16) % 4]}{random[4:19]}"


def response_record(url: str, capture: Capture, record_id: str | None = None) -> WarcRecord:
    payload_digest = digest_of(capture.raw_body)
    fields = _about(url, capture) | {"WARC-Payload-Digest": payload_digest}
    if capture.cut:
        fields["WARC-Truncated"] = capture.cut
    block = capture.head + capture.raw_body
    return _record("response", capture.at, fields, _RESPONSE, block, record_id or new_id(), payload_digest)


def request_record(url: str, at: datetime, response_id: str, head: bytes) -> WarcRecord:
    fields = {"WARC-Target-URI": url, "WARC-Concurrent-To": _urn(response_id)}
    return _record("request", at, fields, "application/http; msgtype=request", head, new_id())


def archived_as(url: str, capture: Capture) -> Archived:
    response = response_record(url, capture)
    request = request_record(url, capture.at, response.id, capture.request) if capture.request else None
    return Archived(replace(capture, raw_body=b"", request=b""), response, request)


def revisit_record(record_id: str, url: str, capture: Capture, body: Body) -> WarcRecord:
    """Stands in for a response whose body is stored already. It takes that response's id, which its text names."""
    return _record("revisit", capture.at, _about(url, capture) | _same_as(body), _RESPONSE, capture.head, record_id)


def not_modified_record(
    url: str, capture: Capture, version_id: str, version_url: str, version_at: datetime
) -> WarcRecord:
    """A 304. It names the URL's own version, and so is not affected by what becomes of other URLs."""
    fields = _about(url, capture) | {"WARC-Profile": _NOT_MODIFIED} | _refers_to(version_id, version_url, version_at)
    return _record("revisit", capture.at, fields, _RESPONSE, capture.head, new_id())


def inherit_body(revisit_id: str, revisit: bytes, response: bytes) -> tuple[WarcRecord, Body]:
    """Turns a revisit record into a response, with the body of the response that it refers to."""
    (own, head), (theirs, block) = open_record(revisit), open_record(response)
    their_head, payload = split_response(block)
    head = with_framing_of(head, their_head)
    fields = _only(own, *_ABOUT) | _only(theirs, "WARC-Payload-Digest", "WARC-Truncated")
    body = Body(revisit_id, date_of(own), own["WARC-Target-URI"], theirs["WARC-Payload-Digest"])
    return _record("response", body.fetched_at, fields, _RESPONSE, head + payload, revisit_id), body


def with_framing_of(head: bytes, other: bytes) -> bytes:
    """A head for the other's payload: the same body may have come in another coding."""
    framing = _FRAMING.findall(other)
    if framing == _FRAMING.findall(head):
        return head
    status_line, _, headers = _FRAMING.sub(b"", head).partition(b"\n")
    return b"".join((status_line, b"\n", *framing, headers))


def replayable_not_modified(record_id: str, not_modified: bytes, version: Body) -> WarcRecord:
    """A 304 with an empty block. Replay tools serve the head that a revisit holds, or else its original's."""
    own, head = open_record(not_modified)
    fields = _only(own, *_ABOUT) | _same_as(version) | {"WARC-Profile": _NOT_MODIFIED}
    return _record("revisit", date_of(own), fields | {ANSWER_FIELD: quote(head, ":/,=;")}, _RESPONSE, b"", record_id)


def outcome_record(url: str, at: datetime, outcome: dict[str, object]) -> WarcRecord:
    """Stands for a version whose answer was not archived, such as one that says `noindex`."""
    block = "".join(f"{name}: {value}\r\n" for name, value in outcome.items() if value is not None).encode()
    return _record("metadata", at, {"WARC-Target-URI": url}, "application/warc-fields", block, new_id())


def refer_anew(revisit_id: str, revisit: bytes, body: Body) -> WarcRecord:
    """The same revisit record, naming the response that now holds its body."""
    own, head = open_record(revisit)
    fields = _only(own, *_ABOUT) | _same_as(body)
    return _record("revisit", date_of(own), fields, _RESPONSE, head, revisit_id)


def text_record(
    url: str, at: datetime, response_id: str, text: str, headings: Collection[str] | None = None
) -> WarcRecord:
    fields = {"WARC-Target-URI": url, "WARC-Refers-To": _urn(response_id)}
    if headings is not None:
        lines = enumerate(text.split("\n") if headings else (), 1)
        numbers = {line: str(number) for number, line in lines if line in headings}
        fields[HEADINGS_FIELD] = " ".join(islice(numbers.values(), _MOST_HEADINGS)) or "none"
    return _record("conversion", at, fields, "text/plain; charset=utf-8", text.encode(), new_id())


def dom_record(url: str, at: datetime, response_id: str, html: bytes) -> WarcRecord:
    """The page as its scripts left it."""
    fields = {"WARC-Target-URI": url, "WARC-Refers-To": _urn(response_id)}
    return _record("conversion", at, fields, "text/html; charset=utf-8", html, new_id())


def info_record(file_name: str) -> WarcRecord:
    block = f"software: {product()}\r\nformat: WARC File Format 1.1\r\nrobots: obey\r\n".encode()
    return _record(
        "warcinfo", datetime.now(UTC), {"WARC-Filename": file_name}, "application/warc-fields", block, new_id()
    )


def block_of(member: bytes) -> bytes:
    """What a record holds below its WARC header. Raises ValueError if the bytes are damaged."""
    return _inflate(member).partition(b"\r\n\r\n")[2][:-4]


def split_response(block: bytes) -> tuple[bytes, bytes]:
    """The HTTP head and the body."""
    start = found.end() if (found := _END_OF_HEAD.search(block)) else len(block)
    return block[:start], block[start:]


def decoded_response(block: bytes, most_bytes: int) -> tuple[Headers, bytes]:
    """The headers, and the body as the fetch gave it."""
    head, raw_body = split_response(block)
    headers = parse_head(head)[1]
    return headers, decode_body(raw_body, headers, most_bytes)


def _inflate(member: bytes) -> bytes:
    try:
        return isal_zlib.decompress(member, _GZIP)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub is wrong
        raise ValueError(str(error)) from None


def open_record(member: bytes) -> tuple[dict[str, str], bytes]:
    """The WARC fields and the block. Raises ValueError if the bytes are damaged."""
    header, _, rest = _inflate(member).partition(b"\r\n\r\n")
    return dict(line.split(": ", 1) for line in header.decode().split("\r\n")[1:]), rest[:-4]


def _only(fields: dict[str, str], *names: str) -> dict[str, str]:
    return {name: fields[name] for name in names if name in fields}


def date_of(fields: dict[str, str]) -> datetime:
    return datetime.fromisoformat(fields["WARC-Date"])


def _same_as(body: Body) -> dict[str, str]:
    fields = {"WARC-Profile": _IDENTICAL_PAYLOAD, "WARC-Payload-Digest": body.payload_digest}
    return fields | _refers_to(body.record, body.url, body.fetched_at)


def _refers_to(record_id: str, url: str, at: datetime) -> dict[str, str]:
    return {"WARC-Refers-To": _urn(record_id), "WARC-Refers-To-Target-URI": url, "WARC-Refers-To-Date": _date(at)}


def _about(url: str, capture: Capture) -> dict[str, str]:
    return {name: value for name, value in zip(_ABOUT, (url, capture.address, capture.role), strict=True) if value}


def _record(
    kind: str, at: datetime, fields: dict[str, str], media_type: str, block: bytes, record_id: str, payload: str = ""
) -> WarcRecord:
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {_urn(record_id)}\r\nWARC-Date: {_date(at)}\r\n{lines}"
        f"WARC-Block-Digest: {digest_of(block)}\r\nContent-Type: {media_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return WarcRecord(
        record_id, isal_zlib.compress(b"".join((head.encode(), block, b"\r\n\r\n")), _LEVEL, _GZIP), payload
    )


def digest_of(data: bytes) -> str:
    """SHA-1, as replay tools expect. Identity rests on the content hash, which is SHA-256."""
    bits = int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())
    return "sha1:" + "".join([_BASE32_PAIRS[bits >> shift & 1023] for shift in range(150, -1, -10)])


def id_of(urn: str) -> str:
    return urn.removeprefix("<urn:uuid:").removesuffix(">").replace("-", "")


def _urn(hex_id: str) -> str:
    return f"<urn:uuid:{hex_id[:8]}-{hex_id[8:12]}-{hex_id[12:16]}-{hex_id[16:20]}-{hex_id[20:]}>"


def _date(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
