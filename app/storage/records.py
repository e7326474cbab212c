"""WARC 1.1 records, each a gzip member of its own: how they are written and read back."""

import hashlib
import os
import time
from datetime import UTC, datetime

from isal import isal_zlib
from msgspec import Struct

from longline.outcomes import Capture, Record
from longline.settings.model import product

_GZIP = 31
_LEVEL = 1  # ISA-L's higher levels cost more time than the few per cent of space are worth
_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_BASE32_PAIRS = [first + second for first in _BASE32 for second in _BASE32]  # base64.b32encode costs more than SHA-1
_RESPONSE = "application/http; msgtype=response"
_IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"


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


def response_record(url: str, capture: Capture) -> Record:
    payload_digest = _digest(capture.raw_body)
    fields = _about(url, capture) | {"WARC-Payload-Digest": payload_digest}
    if capture.cut:
        fields["WARC-Truncated"] = capture.cut
    return _record("response", capture.at, fields, _RESPONSE, capture.head + capture.raw_body, new_id(), payload_digest)


def revisit_record(record_id: str, url: str, capture: Capture, body: Body) -> Record:
    """Stands in for a response whose body is stored already. It takes that response's id, which its text names."""
    fields = _about(url, capture) | {
        "WARC-Profile": _IDENTICAL_PAYLOAD,
        "WARC-Payload-Digest": body.payload_digest,
        "WARC-Refers-To": _urn(body.record),
        "WARC-Refers-To-Target-URI": body.url,
        "WARC-Refers-To-Date": _date(body.fetched_at),
    }
    return _record("revisit", capture.at, fields, _RESPONSE, capture.head, record_id)


def text_record(url: str, at: datetime, response_id: str, text: str) -> Record:
    fields = {"WARC-Target-URI": url, "WARC-Refers-To": _urn(response_id)}
    return _record("conversion", at, fields, "text/plain; charset=utf-8", text.encode(), new_id())


def info_record(file_name: str) -> Record:
    block = f"software: {product()}\r\nformat: WARC File Format 1.1\r\nrobots: obey\r\n".encode()
    return _record(
        "warcinfo", datetime.now(UTC), {"WARC-Filename": file_name}, "application/warc-fields", block, new_id()
    )


def block_of(member: bytes) -> bytes:
    """What a record holds below its WARC header. Raises ValueError if the bytes are damaged."""
    try:
        return isal_zlib.decompress(member, _GZIP).partition(b"\r\n\r\n")[2][:-4]
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub is wrong
        raise ValueError(str(error)) from None


def _about(url: str, capture: Capture) -> dict[str, str]:
    return {"WARC-Target-URI": url} | ({"WARC-IP-Address": capture.address} if capture.address else {})


def _record(
    kind: str, at: datetime, fields: dict[str, str], media_type: str, block: bytes, record_id: str, payload: str = ""
) -> Record:
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {_urn(record_id)}\r\nWARC-Date: {_date(at)}\r\n{lines}"
        f"WARC-Block-Digest: {_digest(block)}\r\nContent-Type: {media_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return Record(record_id, isal_zlib.compress(b"".join((head.encode(), block, b"\r\n\r\n")), _LEVEL, _GZIP), payload)


def _digest(data: bytes) -> str:
    """SHA-1, as replay tools expect. Identity rests on the content hash, which is SHA-256."""
    bits = int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())
    return "sha1:" + "".join([_BASE32_PAIRS[bits >> shift & 1023] for shift in range(150, -1, -10)])


def _urn(hex_id: str) -> str:
    return f"<urn:uuid:{hex_id[:8]}-{hex_id[8:12]}-{hex_id[12:16]}-{hex_id[16:20]}-{hex_id[20:]}>"


def _date(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
