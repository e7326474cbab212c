"""The records of a WARC file, each checked, and the places where it is damaged.

warcio reads a record. Its own iterator gives up at the first fault, so finding the next record is done here.
"""

import hashlib
import logging
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from longline.content.archives.digests import Digest
from longline.content.archives.source import RECORD_MAGIC, Source
from longline.content.archives.streams import BrokenMember, GzipStream, PlainStream
from longline.core.plain_text import one_line
from longline.core.units import count_of

logging.getLogger("warcio").addHandler(logging.NullHandler())  # it would print an archive's own text

_MOST_HEADER_BYTES = 262_144
_SINGLE_FIELDS = ("warc-type", "warc-record-id", "warc-date", "warc-target-uri", "content-length")
_SEPARATOR = len(b"\r\n\r\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
# Writers disagree on whether such a payload's digest is of the bytes as sent.
_is_coded = re.compile(rb"(?im)^(?:x-[\w-]+-)?(?:transfer|content)-encoding[ \t]*:").search
_runs_into_record = re.compile(rb"(?!.*://).*WARC/1\.[01]\r?\n").fullmatch  # a URI may end so
_loader = ArcWarcRecordLoader()


@dataclass(frozen=True, kw_only=True)
class DamagedRecord:
    file: str
    offset: int  # of the record, or of the gzip member that holds it
    unpacked_offset: int  # within that member: 0 unless it holds several records
    cause: str

    def __str__(self) -> str:
        within = f" (byte {self.unpacked_offset} once unpacked)" if self.unpacked_offset else ""
        return f"{self.file}, offset {self.offset}{within}: {self.cause}"


class Place(NamedTuple):
    file: str
    offset: int
    unpacked_offset: int

    def damaged(self, cause: str) -> DamagedRecord:
        file, cause = one_line(self.file), one_line(cause)
        return DamagedRecord(file=file, offset=self.offset, unpacked_offset=self.unpacked_offset, cause=cause)


@dataclass(frozen=True, slots=True)
class Record:
    place: Place
    fields: list[tuple[str, str]]  # with names in lower case
    block: bytes  # or its start, if it is too long
    length: int

    def get(self, name: str) -> str:
        return next((value for own, value in self.fields if own == name), "")

    @property
    def is_http(self) -> bool:
        return self.get("warc-type").lower() in ("response", "request", "revisit")

    @property
    def payload(self) -> bytes:
        end = _END_OF_HEAD.search(self.block) if self.is_http else None
        return self.block[end.end() :] if end else b"" if self.is_http else self.block


class _Unframed(Exception):
    """Where the record ends is not known."""


def read_records(source: Source, most_bytes: int) -> Iterator[Record | DamagedRecord]:
    """Of each block, `most_bytes` are kept. The rest is only checked."""
    first = source.first_record(source.size)
    in_gzip, at = first is not None and source.is_member(first), 0
    while at < source.size:
        if source.is_member(at) and (in_gzip or source.opens_record(at)):
            at = yield from _read_run(source, GzipStream(source, at), most_bytes)
        elif not in_gzip or source.read(at, len(RECORD_MAGIC)) == RECORD_MAGIC:
            at = yield from _read_run(source, PlainStream(source, at), most_bytes)
        else:
            start, at = at, source.next_member(at)
            if at - start > _SEPARATOR or source.read(start, at - start).strip():
                yield Place(source.name, start, 0).damaged(f"no record begins here{_skipping(at - start)}")


def _read_run(source: Source, stream: PlainStream, most_bytes: int) -> Generator[Record | DamagedRecord, None, int]:
    """Returns the offset at which to go on."""
    place = Place(source.name, *stream.place)
    try:
        stream.skip_line_ends()
        while not stream.has_ended():
            place, again = Place(source.name, *stream.place), stream.mark()
            try:
                yield _read_record(stream, place, most_bytes)
            except _Unframed as fault:
                again.length, stream = stream.length, again
                before = stream.position
                stream.read(1)
                stream.skip_to_record()
                yield place.damaged(f"{fault}{_skipping(stream.position - before)}")
    except BrokenMember as fault:
        assert isinstance(stream, GzipStream)
        at = source.next_member(stream.member_at + 1)
        lost = "; the rest of the gzip member is lost" if place.unpacked_offset else _skipping(at - place.offset)
        yield place.damaged(f"{fault}{lost}")
        return at
    return stream.resumes_at


def _skipping(count: int) -> str:
    return f"; skipped {count_of(count, 'byte')}"


def _read_record(stream: PlainStream, place: Place, most_bytes: int) -> Record | DamagedRecord:
    loaded = _load(stream)
    fields = [(name.lower(), value) for name, value in loaded.rec_headers.headers]
    names, written = [name for name, _ in fields], loaded.rec_headers.get_header("Content-Length", "")
    is_merged = any(names.count(name) > 1 for name in _SINGLE_FIELDS)
    if is_merged or not loaded.rec_type or not re.fullmatch(r"[0-9]{1,18}", written):
        raise _Unframed("its WARC header lacks a type or a length, or runs into another")
    is_revisit = loaded.rec_type.lower() == "revisit"  # wget gives those a block digest that is not theirs
    digest = None if is_revisit else Digest.read(loaded.rec_headers.get_header("WARC-Block-Digest"))
    block, found = _read_block(stream, loaded, digest.algorithm if digest else "sha1", most_bytes)
    record = Record(place, fields, block, loaded.length)

    gap = stream.skip_line_ends()
    is_followed_well = stream.has_ended() or RECORD_MAGIC.startswith(stream.peek(len(RECORD_MAGIC)))
    if not (is_followed_well or (digest == found if digest else gap >= _SEPARATOR)):
        raise _Unframed(f"it does not end after the {loaded.length:,} bytes of its Content-Length")
    if digest and digest != found:
        return place.damaged(f"its block does not match WARC-Block-Digest{about(record)}")
    if not is_revisit and _has_other_payload(record):
        return place.damaged(f"its payload does not match WARC-Payload-Digest{about(record)}")
    return record


def about(record: Record) -> str:
    return f" ({one_line(uri, 200)})" if (uri := record.get("warc-target-uri")) else ""


def _load(stream: PlainStream) -> Any:
    try:
        return _loader.parse_record_stream(_WithShortHeader(stream), known_format="warc", no_record_parse=True)
    except (ArchiveLoadFailed, EOFError):
        raise _Unframed("no record begins here") from None


class _WithShortHeader:
    def __init__(self, stream: PlainStream) -> None:
        self.read, self._stream, self._left = stream.read, stream, _MOST_HEADER_BYTES

    def readline(self) -> bytes:
        is_first, line = self._left == _MOST_HEADER_BYTES, self._stream.readline(self._left)
        self._left -= len(line)
        if is_first and not line.startswith(RECORD_MAGIC):
            raise EOFError
        if not line.endswith(b"\n") or _runs_into_record(line, is_first):
            raise _Unframed("its WARC header breaks off" if self._left else "its WARC header is too long")
        return line


def _read_block(stream: PlainStream, loaded: Any, algorithm: str, most_bytes: int) -> tuple[bytes, Digest]:
    end, kept, hashed = stream.position + loaded.length, bytearray(), hashlib.new(algorithm, usedforsecurity=False)
    if stream.length is None or end <= stream.length:
        while piece := loaded.raw_stream.read(1 << 20):
            hashed.update(piece)
            kept += piece[: most_bytes - len(kept)]
        if stream.position == end:
            return bytes(kept), Digest(algorithm, hashed.digest())
        stream.length = stream.position  # so that no further record reads as far to find that out
    raise _Unframed(f"it breaks off before the {loaded.length:,} bytes of its Content-Length")


def _has_other_payload(record: Record) -> bool:
    digest = Digest.read(record.get("warc-payload-digest"))
    is_part = len(record.block) < record.length or record.get("warc-truncated") or record.get("warc-segment-number")
    if digest is None or is_part or digest.is_of(payload := record.payload) or digest.is_of(record.block):
        return False
    return not _is_coded(record.block, 0, len(record.block) - len(payload))
