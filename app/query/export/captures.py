"""The responses that an archive needs, each as a record that replays with no other."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Engine, Row, text

from longline.core.errors import LonglineError
from longline.core.fetch_results import Capture
from longline.core.http.content_encoding import declared_codings, decode_body
from longline.core.http.headers import parse_head, rename_fields, with_field
from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.document_filters import Filters
from longline.state.db.engine import stream
from longline.state.warc.record_format import (
    block_of,
    dom_record,
    inherit_body,
    open_record,
    response_record,
    split_response,
)
from longline.state.warc.record_reader import LOST, Location, location_sql, read_record

# The others are undone by only some replay tools, or by none.
_REPLAYABLE_CODINGS: tuple[list[str], ...] = ([], ["gzip"])
_LARGEST_BODY = 200_000_000  # the most that `max_page_bytes` can be

_CURRENT = "pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)"
_RESPONSES = f"""
    SELECT p.url_id, v.url, v.fetched_at, v.record, v.size, {location_sql("v.record")} AS own_at,
           {location_sql("(SELECT record FROM bodies WHERE content_hash = v.content_hash)")} AS body_at,
           v.dom_record, {location_sql("v.dom_record")} AS dom_at
    FROM {_CURRENT} WHERE v.record IS NOT NULL
      AND NOT EXISTS (SELECT FROM losses WHERE (url_id, fetched_at) = (v.url_id, v.fetched_at))
"""
# A redirect has no language and may be older than its target, so it comes with the page that it leads to.
_WITH_REDIRECTS = f"""p.url_id IN (
    WITH RECURSIVE chosen AS (
        SELECT p.url_id FROM {_CURRENT} WHERE {{within}} AND {{wanted}}
        UNION SELECT p.url_id FROM pages p JOIN chosen c ON p.location = c.url_id WHERE {{within}}
    ) SELECT url_id FROM chosen
)"""


@dataclass(frozen=True, slots=True)
class ArchivedResponse:
    url: str
    fetched_at: datetime
    status: int
    media_type: str | None
    payload_digest: str
    member: bytes  # the record, in gzip
    dom: bytes | None = None  # the record of what its scripts made of it


def responses(engine: Engine, storage: StorageLocation, filters: Filters, damage: Damage) -> Iterator[ArchivedResponse]:
    """What each URL last answered: documents and their duplicates, redirects and errors."""
    within = f"{filters.on_host} AND {filters.in_batches}"
    if filters.languages is not None or filters.has_dates:
        within = _WITH_REDIRECTS.format(within=within, wanted=filters.on_version)
    query = text(f"{_RESPONSES} AND {within} ORDER BY v.fetched_at")
    for listed in stream(engine, query, filters.parameters):
        response = None
        with damage.of_page(listed.url):
            response = _read_present(engine, storage, listed, filters)
        if response:
            yield response


def _read_present(
    engine: Engine, storage: StorageLocation, listed: Row[Any], filters: Filters
) -> ArchivedResponse | None:
    row: Row[Any] | None = listed
    while row:
        try:
            return _read(storage, row)
        except LonglineError:  # retention or a purge may have moved or removed its records
            again = text(f"{_RESPONSES} AND p.url_id = :url AND (v.fetched_at = :at OR ({filters.on_version}))")
            values = {"url": listed.url_id, "at": listed.fetched_at} | filters.parameters
            with engine.connect() as connection:
                tried, row = row, connection.execute(again, values).first()
            if row == tried:
                raise
    return None


def _record_at(storage: StorageLocation, place: list[Any] | None) -> bytes:
    return read_record(storage, Location(*place) if place else LOST)


def _read(storage: StorageLocation, row: Row[Any]) -> ArchivedResponse:
    """A revisit gets its body, whose own record may be left out, or be in another coding than the revisit names."""
    member = _record_at(storage, row.own_at)
    fields, block = open_record(member)
    if fields["WARC-Type"] == "revisit":
        member = inherit_body(row.record, member, _record_at(storage, row.body_at))[0].data
        fields, block = open_record(member)
    head, body = split_response(block)
    status, headers = parse_head(head)
    record_id, digest = row.record, fields["WARC-Payload-Digest"]
    if declared_codings(headers) not in _REPLAYABLE_CODINGS:
        body = decode_body(body, headers, row.size or _LARGEST_BODY)
        head = with_field(rename_fields(head, ("Content-Encoding", "Content-Length")), "Content-Length", str(len(body)))
        address, cut = fields.get("WARC-IP-Address", ""), fields.get("WARC-Truncated")
        record = response_record(row.url, Capture(head, body, address, row.fetched_at, 0, cut, ()))
        record_id, member, digest = record.id, record.data, record.payload_digest
    dom = None
    if row.dom_record:  # written anew, as the response may have another id by now
        dom = dom_record(row.url, row.fetched_at, record_id, block_of(_record_at(storage, row.dom_at))).data
    return ArchivedResponse(row.url, row.fetched_at, status, headers.media_type(), digest, member, dom)
