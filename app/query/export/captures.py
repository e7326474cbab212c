"""The records that an archive needs. Each replays by itself, or with one that came before it in the same archive."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Engine, Row, text

from longline.core.errors import LonglineError
from longline.core.fetch_results import Capture
from longline.core.http.content_encoding import declared_codings, decode_body
from longline.core.http.headers import parse_head, rename_fields, with_field
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import short_id
from longline.query.damage import Damage
from longline.query.document_filters import Filters
from longline.query.export.capture_choice import captures_sql, same_capture_sql, successor_sql
from longline.query.export.originals import Original, Originals, originals
from longline.state import requisites
from longline.state.db.engine import stream
from longline.state.warc.record_format import (
    ROLE_FIELD,
    Body,
    block_of,
    dom_record,
    inherit_body,
    open_record,
    outcome_record,
    replayable_not_modified,
    request_record,
    response_record,
    revisit_record,
    split_response,
    with_framing_of,
)
from longline.state.warc.record_reader import LOST, Location, read_record

# The others are undone by only some replay tools, or by none.
_REPLAYABLE_CODINGS: tuple[list[str], ...] = ([], ["gzip"])
_LARGEST_BODY = 200_000_000  # the most that `max_page_bytes` can be


@dataclass(frozen=True, slots=True, kw_only=True)
class ArchivedResponse:
    kind: Literal["response", "revisit", "metadata"]
    id: str  # as a document's
    url: str
    fetched_at: datetime
    status: int  # as it replays
    member: bytes  # the record, in gzip
    media_type: str | None = None
    payload_digest: str = ""
    dom: bytes | None = None  # the record of what its scripts made of it
    request: bytes | None = None  # the record of what was asked
    title: str | None = None
    is_document: bool = False  # or a duplicate
    is_cut: bool = False  # its body is not whole
    is_requisite: bool = False


def responses(
    engine: Engine, storage: StorageLocation, filters: Filters, damage: Damage, *, versions: bool = False
) -> Iterator[ArchivedResponse]:
    """What each URL last answered, or with `versions` all that it did: documents, duplicates, redirects and errors."""
    with engine.connect() as connection:
        query = text(captures_sql(filters, versions, requisites=requisites.any_exist(connection)))
    with originals() as written:
        reader = _Reader(storage, written if versions else None)
        for listed in stream(engine, query, filters.parameters):
            response = None
            with damage.of_page(listed.url):
                response = _read_present(engine, reader, listed, None if versions else filters)
            if response:
                yield response


def _read_present(
    engine: Engine, reader: "_Reader", listed: Row[Any], filters: Filters | None
) -> ArchivedResponse | None:
    """With `filters`, a version that has been removed gives way to the one that they would list now."""
    row: Row[Any] | None = listed
    while row:
        try:
            return reader.read(row)
        except LonglineError:  # retention or a purge may have moved or removed its records
            tried, values = row, {"url": row.url_id, "fetched_at": row.fetched_at}
            with engine.connect() as connection:
                row = connection.execute(text(same_capture_sql(tried.confirms)), values).first()
                if row is None and filters:
                    row = connection.execute(text(successor_sql(filters)), values | filters.parameters).first()
            if row == tried:
                raise
    return None


def _capture(row: Row[Any], fields: dict[str, str], head: bytes, body: bytes) -> Capture:
    address, cut = fields.get("WARC-IP-Address", ""), fields.get("WARC-Truncated")
    return Capture(head, body, address, row.fetched_at, 0, cut, (), role=fields.get(ROLE_FIELD))


class _Reader:
    """Given what is `written`, it gives an unchanged visit as a revisit record."""

    def __init__(self, storage: StorageLocation, written: Originals | None) -> None:
        self._storage, self._written = storage, written

    def read(self, row: Row[Any]) -> ArchivedResponse | None:
        about = {"id": short_id(row.url_id), "url": row.url, "fetched_at": row.fetched_at, "status": row.status}
        if row.record is None:
            outcome = {"status": row.status, "state": row.state, "reason": row.reason}
            return ArchivedResponse(
                kind="metadata", member=outcome_record(row.url, row.fetched_at, outcome).data, **about
            )
        member = self._record_at(row.own_at)
        if not row.confirms:
            return self._version(row, member, about | {"title": row.title, "is_document": row.state == "stored"})
        version = self._written and self._written.version(row.url_id, row.version_at)
        if not version:  # it was left out as damaged, or removed meanwhile
            return None
        member = replayable_not_modified(row.record, member, version).data
        about["request"] = self._request(row, row.record)
        return ArchivedResponse(kind="revisit", member=member, payload_digest=version.payload_digest, **about)

    def _request(self, row: Row[Any], response_id: str) -> bytes | None:
        if row.request_record is None:
            return None
        return request_record(row.url, row.fetched_at, response_id, block_of(self._record_at(row.request_at))).data

    def _version(self, row: Row[Any], member: bytes, about: dict[str, Any]) -> ArchivedResponse:
        dom = block_of(self._record_at(row.dom_at)) if row.dom_record else None
        fields, block = open_record(member)
        head = split_response(block)[0]
        status, headers = parse_head(head)
        # A 304 replays with the head of the original, which must therefore say the same of the body.
        sameness = row.url_id, row.content_hash, f"{status} {headers.content_type()}"
        original = self._written.original(*sameness) if self._written and row.content_hash else None
        if original:
            visit = _capture(row, fields, with_framing_of(head, original.head), b"")
            member = revisit_record(row.record, row.url, visit, original.body).data
            own = Body(row.record, row.fetched_at, row.url, original.body.payload_digest)
        else:
            member, whole = self._whole(row, member, fields, block)
            own = whole.body
            if self._written and row.content_hash:
                self._written.add_original(*sameness, whole)
        if self._written:
            self._written.add_version(row.url_id, own)
        return ArchivedResponse(
            kind="revisit" if original else "response",
            member=member,
            media_type=headers.media_type(),
            payload_digest=own.payload_digest,
            # Written anew, as the response may have another id by now.
            dom=None if dom is None else dom_record(row.url, row.fetched_at, own.record, dom).data,
            request=self._request(row, own.record),
            is_cut="WARC-Truncated" in fields,
            is_requisite=ROLE_FIELD in fields,
            **about,
        )

    def _whole(self, row: Row[Any], member: bytes, fields: dict[str, str], block: bytes) -> tuple[bytes, Original]:
        """A revisit gets its body, whose own record may be left out, or be in another coding than the revisit names."""
        if fields["WARC-Type"] == "revisit":
            member = inherit_body(row.record, member, self._record_at(row.body_at))[0].data
            fields, block = open_record(member)
        head, body = split_response(block)
        headers, digest = parse_head(head)[1], fields["WARC-Payload-Digest"]
        record_id = row.record
        if declared_codings(headers) not in _REPLAYABLE_CODINGS:
            body = decode_body(body, headers, row.size or _LARGEST_BODY)
            head = rename_fields(head, ("Content-Encoding", "Content-Length"))
            head = with_field(head, "Content-Length", str(len(body)))
            record = response_record(row.url, _capture(row, fields, head, body))
            record_id, member, digest = record.id, record.data, record.payload_digest
        return member, Original(Body(record_id, row.fetched_at, row.url, digest), head)

    def _record_at(self, place: list[Any] | None) -> bytes:
        return read_record(self._storage, Location(*place) if place else LOST)
