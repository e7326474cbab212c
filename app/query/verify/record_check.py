"""Checks the bytes of WARC records, without the database."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from longline.state.warc.record_format import date_of, decoded_response, digest_of, id_of, open_record, split_response

_STEP = 65_536


class CorruptRecord(Exception):
    """Says which check the bytes fail."""


@dataclass(frozen=True, slots=True)
class UnpackedRecord:
    kind: str
    url: str
    at: datetime
    refers_to: str | None
    block: bytes


def unpack_record(data: bytes, record_id: str) -> UnpackedRecord:
    try:
        fields, block = open_record(data)
    except ValueError as error:
        raise CorruptRecord(f"it cannot be unpacked ({error})") from None
    try:
        if id_of(fields["WARC-Record-ID"]) != record_id:
            raise CorruptRecord("another record lies in its place")
        if int(fields["Content-Length"]) != len(block) or fields["WARC-Block-Digest"] != digest_of(block):
            raise CorruptRecord("its block does not match WARC-Block-Digest")
        kind = fields["WARC-Type"]
        if kind == "response" and digest_of(split_response(block)[1]) != fields["WARC-Payload-Digest"]:
            raise CorruptRecord("its body does not match WARC-Payload-Digest")
        refers_to = fields.get("WARC-Refers-To")
        return UnpackedRecord(kind, fields["WARC-Target-URI"], date_of(fields), refers_to and id_of(refers_to), block)
    except (KeyError, ValueError) as error:
        raise CorruptRecord(f"its WARC header is faulty ({error})") from None


def content_hash_of(response: UnpackedRecord, size: int) -> bytes:
    """Of the body as a document gives it."""
    return hashlib.sha256(decoded_response(response.block, size)[1]).digest()


def member_end(read: Callable[[int, int], bytes], start: int, limit: int) -> int:
    """Where the gzip member at `start` ends, which must be by `limit`."""
    inflater, position = zlib.decompressobj(31), start
    try:
        while not inflater.eof:
            data = read(position, min(_STEP, limit - position))
            if not data:
                raise CorruptRecord("it breaks off")
            inflater.decompress(data)
            position += len(data)
    except zlib.error as error:
        raise CorruptRecord(f"it cannot be unpacked ({error})") from None
    return position - len(inflater.unused_data)
