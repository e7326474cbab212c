"""Sorts an archive's records: captures and their companions go into the spool, and the rest are counted."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote_to_bytes

from longline.content.archives.digests import Digest
from longline.content.archives.entry import Entry, Kind, Reference
from longline.content.archives.records import DamagedRecord, Record, about
from longline.core.http.content_encoding import coded_limit
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import BadUrl, OtherScheme, is_ip_address, resolve
from longline.core.urls.routes import route_in
from longline.net.framing import MAX_CHUNKS, MAX_HEAD_BYTES
from longline.pipeline.importing.tally import LeftOut, Taken
from longline.state.import_spool import Spool
from longline.state.warc.record_format import ANSWER_FIELD, ROLE_FIELD

CLOCK_SKEW = timedelta(minutes=1)  # a date so little ahead is waited for
_CHUNK_FRAMING = 12  # bytes
_NOT_MODIFIED = b"HTTP/1.1 304 Not Modified\r\n\r\n"
_status_in = re.compile(rb"\s*HTTP\S*[ \t]+([0-9]{3})", re.IGNORECASE).match
_is_by_longline = re.compile(rb"(?m)^software: longline/").search
_is_other_than_get = re.compile(rb"\s*(?!GET )[A-Z-]+ ").match


def longest_block(settings: Settings) -> int:
    """Beyond this, no limit lets a byte of it in."""
    body = coded_limit(max(settings.max_page_bytes, settings.max_requisite_bytes))
    return MAX_HEAD_BYTES + body + MAX_CHUNKS * _CHUNK_FRAMING


class Intake:
    """For one WARC file, whose `number` tells it from the others."""

    def __init__(self, spool: Spool, number: int, settings: Settings) -> None:
        self._spool, self._number, self._settings = spool, number, settings
        self._is_ours = False

    def take(self, record: Record) -> Taken | LeftOut | DamagedRecord | None:
        """None if the record waits in the spool."""
        kind, media_type = record.get("warc-type").lower(), record.get("content-type")
        if kind == "warcinfo":
            self._is_ours = _is_by_longline(record.block) is not None
        is_dom = self._is_ours and kind == "conversion" and media_type.startswith("text/html")
        is_outcome = self._is_ours and kind == "metadata"
        is_capture = is_outcome or kind in ("response", "resource", "revisit", "continuation")
        if not (is_capture or is_dom or (kind == "request" and _is_other_than_get(record.block))):
            return Taken.AUXILIARY
        url, at = self._url_in(record.get("warc-target-uri")), _date_in(record.get("warc-date"))
        if isinstance(url, LeftOut):
            return url if is_capture else Taken.AUXILIARY
        if at is None:
            return record.place.damaged(f"its WARC-Date is missing or no date{about(record)}")
        if is_dom:
            self._spool.add_dom(url, record.get("warc-refers-to"), record.block)
        elif not is_capture:
            self._spool.add_other_request(url, at, record.get("warc-record-id"), _concurrent(record))
        elif kind == "continuation":
            return LeftOut.PARTIAL
        elif at > datetime.now(UTC) + CLOCK_SKEW:
            return LeftOut.FUTURE
        else:
            self._add(record, *_as_response(record, kind), url, at)
        return None if is_capture else Taken.AUXILIARY

    def _add(self, record: Record, kind: Kind, block: bytes, url: str, at: datetime) -> None:
        named, address = self._url_in(record.get("warc-refers-to-target-uri")), record.get("warc-ip-address")
        refers_at = _date_in(record.get("warc-refers-to-date"))
        own = Digest.of(record.payload if kind is not Kind.OUTCOME else block)
        digest = Digest.read(record.get("warc-payload-digest"))
        digest = digest if digest and digest.value else own if kind is Kind.RESPONSE else None
        status, location = _status_in(block), re.search(rb"(?i)\nlocation:.*", block[:4096])
        said = (status[1] if status else b"") + (location[0] if location else b"") + (digest or own).value
        entry = Entry(
            kind,
            url,
            url_id(url),
            at,
            record.place,
            record.get("warc-record-id"),
            hashlib.sha256(said).digest()[:16],
            tuple(_concurrent(record)),
            address if is_ip_address(address) and "%" not in address else "",
            str(digest or ""),
            _cut_of(record) if kind is Kind.RESPONSE else None,
            Reference(record.get("warc-refers-to"), None if isinstance(named, LeftOut) else named, refers_at),
            (self._is_ours and record.get(ROLE_FIELD.lower())) or None,
            self._is_ours,
        )
        self._spool.add(entry, block, self._number)

    def _url_in(self, field: str) -> str | LeftOut:
        uri = field.removeprefix("<").removesuffix(">")
        try:
            url = resolve(uri, "") + ((self._is_ours and route_in(uri)) or "")
        except BadUrl as error:
            is_http = uri[:6].lower().startswith(("http:", "https:"))
            return LeftOut.NOT_HTTP if isinstance(error, OtherScheme) or (uri and not is_http) else LeftOut.BAD_URL
        return url if len(url) <= self._settings.max_url_length else LeftOut.BAD_URL


def _as_response(record: Record, kind: str) -> tuple[Kind, bytes]:
    if kind == "metadata":
        return Kind.OUTCOME, record.block
    if kind == "resource":
        media_type = one_line(record.get("content-type")).encode("ascii", "replace")
        declared = b"Content-Type: %s\r\n" % media_type if media_type else b""
        return Kind.RESPONSE, b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s" % (
            declared,
            record.length,
            record.block,
        )
    head = record.block or unquote_to_bytes(record.get(ANSWER_FIELD.lower()))
    if (status := _status_in(head)) and status[1] == b"304":
        return Kind.NOT_MODIFIED, head
    if kind == "revisit" and record.get("warc-profile").rstrip(">").endswith("server-not-modified"):
        return Kind.NOT_MODIFIED, _NOT_MODIFIED
    return Kind.REVISIT if kind == "revisit" else Kind.RESPONSE, record.block


def _cut_of(record: Record) -> str | None:
    if len(record.block) < record.length or record.get("warc-segment-number"):
        return "length"
    said = record.get("warc-truncated").lower()
    return said if said in ("length", "time") else "disconnect" if said else None


def _concurrent(record: Record) -> list[str]:
    return [value for name, value in record.fields if name == "warc-concurrent-to"]


def _date_in(field: str) -> datetime | None:
    try:
        at = datetime.fromisoformat(field)
        return min(at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))
    except (ValueError, OverflowError):
        return None
