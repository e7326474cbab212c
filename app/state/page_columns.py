"""What a result puts into the columns of `pages`, as JSON for `json_to_recordset`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from longline.core.parse_results import PageResult, Signature
from longline.core.urls.keys import url_id
from longline.core.urls.packed_links import pack_links
from longline.state import link_lists
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.signatures import deflated

COLUMNS = {
    "url_id": "uuid",
    "version_at": "timestamptz",
    "status": "int",
    "attempts": "int",
    "state": "text",
    "reason": "text",
    "detail": "text",
    "location": "uuid",
    "canonical": "uuid",
    "content_hash": "bytea",
    "text_hash": "bytea",
    "plain_hash": "bytea",
    "bands": "bigint[]",
    "sketch": "bytea",
    "links": "bytea",
    "nofollow": "bytea",
    "read_by": "text",
    "plugin_faults": "jsonb",
}


def as_readings(results: Sequence[PageResult]) -> str:
    """Without links and the version's time."""
    return as_json(list(map(_row, results)))


def as_rows(connection: Connection, results: Sequence[PageResult], version_times: Mapping[str, datetime]) -> str:
    """They refer to shared lists of links, and so hold only in this transaction."""
    links = link_lists.share(connection, {result.target.id: _packed_links(result) for result in results})
    rows = list(map(_row, results))
    for row in rows:
        row["version_at"] = version_times.get(row["url_id"])
        row["links"], row["nofollow"] = map(as_bytea, links[row["url_id"]])
    return as_json(rows)


def as_packed(signatures: Sequence[Signature], links: Mapping[str, link_lists.Lists]) -> str:
    """Only links and sketches."""
    rows = [{"url_id": page.id, "sketch": as_bytea(deflated(page.sketch))} for page in signatures]
    for row, page in zip(rows, signatures, strict=True):
        row["links"], row["nofollow"] = map(as_bytea, links[page.id])
    return as_json(rows)


def _packed_links(result: PageResult) -> link_lists.Lists:
    followed, others = (
        bytes.fromhex(pack_links(result.target.id, links)[2:])
        for links in (result.outlinks.links, result.outlinks.nofollow)
    )
    return followed, others if result.outlinks.nofollow else None


def _row(result: PageResult) -> dict[str, Any]:
    page, outlinks = result.target.id, result.outlinks
    row: dict[str, Any] = {
        "url_id": page,
        "status": result.status,
        "attempts": result.target.tries + 1,
        "state": result.state,
        "reason": result.reason,
        "detail": result.detail,
        "location": outlinks.location and url_id(outlinks.location),
    }
    if result.captured_at:
        row["at"] = result.captured_at
    if result.read_by:
        row["read_by"] = result.read_by
    if result.handler_fault:
        row["plugin_faults"] = result.handler_fault
    if extracted := result.extracted:
        row["canonical"] = extracted.signature.canonical
        row["content_hash"] = as_bytea(extracted.signature.content_hash)
        row["text_hash"] = as_bytea(extracted.text_hash)
        row["plain_hash"] = as_bytea(extracted.plain_hash)
        row["bands"] = as_array(extracted.signature.bands)
        row["sketch"] = as_bytea(deflated(extracted.signature.sketch))
    return row
