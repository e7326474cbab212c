"""Owns `versions`, `confirmations` and `bodies`: each response that a page has had, and each distinct body once."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, text

from longline.core.parse_results import PageResult
from longline.core.states import SHELL_NOTE, Rendering
from longline.core.urls.keys import url_id
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.warc.record_format import Body

_DESCRIPTION = ("size", "charset", "title", "description", "language", "published_at", "canonical_url")
_SELDOM_SET = ("media_type", "fields", "plugin_faults", "fallback_parser", "rendering")

_ADD_VERSIONS = text("INSERT INTO versions SELECT * FROM json_populate_recordset(CAST(NULL AS versions), :versions)")
_CLAIM_BODIES = text("""
    INSERT INTO bodies SELECT * FROM json_populate_recordset(CAST(NULL AS bodies), :bodies)
    ORDER BY content_hash ON CONFLICT DO NOTHING RETURNING content_hash
""")
# The lock keeps retention and purges off a body until the version that relies on it is committed.
_BODIES = text("""
    SELECT content_hash, record, fetched_at, url, payload_digest FROM bodies WHERE content_hash = ANY(:hashes)
    ORDER BY content_hash FOR SHARE
""")
_SUPERSEDE = text("""
    UPDATE versions v SET superseded_at = e.until
    FROM json_to_recordset(:ended) AS e(id uuid, since timestamptz, until timestamptz)
    WHERE (v.url_id, v.fetched_at) = (e.id, e.since)
""")
_CURRENT = text("""
    SELECT p.url_id, v.record, v.url, v.fetched_at
    FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
    WHERE p.url_id = ANY(CAST(:ids AS uuid[]))
""")
_CONFIRM = text("INSERT INTO confirmations SELECT * FROM json_populate_recordset(CAST(NULL AS confirmations), :rows)")


class CurrentVersion(NamedTuple):
    record: str
    url: str
    fetched_at: datetime


class Confirmation(Struct, frozen=True):
    """A 304, which confirms a version and is none itself."""

    url_id: str
    fetched_at: datetime
    version_at: datetime
    record: str


def claim_bodies(connection: Connection, offered: Mapping[bytes, Body]) -> dict[bytes, Body]:
    """By content hash, the record that holds each body: an earlier one, or else the one offered."""
    bodies, unsettled = dict(offered), set(offered)
    while unsettled:  # a body that was there at the claim may be removed before it is locked
        rows = [{"content_hash": as_bytea(digest)} | asdict(bodies[digest]) for digest in unsettled]
        unsettled -= set(connection.scalars(_CLAIM_BODIES, {"bodies": as_json(rows)}))
        if unsettled:
            stored = {digest: Body(*body) for digest, *body in connection.execute(_BODIES, {"hashes": list(unsettled)})}
            bodies |= stored
            unsettled -= stored.keys()
    return bodies


def add(connection: Connection, results: Sequence[PageResult], current: Mapping[str, datetime]) -> dict[str, datetime]:
    """Adds a version for each result, in place of the `current` ones, and gives their times.

    An answer that is not archived, such as `noindex`, is a version only in the history of a page that has one.
    """
    added = [result for result in results if result.archived or result.target.id in current]
    times = {one.target.id: one.archived.capture.at if one.archived else datetime.now(UTC) for one in added}
    if ended := [{"id": page, "since": current[page], "until": at} for page, at in times.items() if page in current]:
        connection.execute(_SUPERSEDE, {"ended": as_json(ended)})
    if added:
        connection.execute(_ADD_VERSIONS, {"versions": as_json([_row(one, times[one.target.id]) for one in added])})
    return times


def _row(result: PageResult, at: datetime) -> dict[str, object]:
    archived, location = result.archived, result.outlinks.location
    row: dict[str, object] = {
        "url_id": result.target.id,
        "url": result.target.url,
        "fetched_at": at,
        "status": result.status,
        "state": result.state,
        "reason": result.reason,
        "location": location and url_id(location),
        "record": archived and archived.record.id,
        "seconds": archived.capture.seconds if archived else 0,
        "notes": archived.capture.notes if archived else (),
    }
    if read := result.extracted:
        row |= {name: getattr(read, name) for name in _DESCRIPTION} | {"text_record": read.text_record.id}
        row |= {"content_hash": as_bytea(read.signature.content_hash), "text_hash": as_bytea(read.text_hash)}
        row |= {name: value for name in _SELDOM_SET if (value := getattr(read, name))}
        if archived and read.rendering is Rendering.SHELL:
            row["notes"] = (*archived.capture.notes, SHELL_NOTE)
        if read.dom_record:
            row["dom_record"] = read.dom_record.id
    return row


def current_of(connection: Connection, ids: Collection[str]) -> dict[str, CurrentVersion]:
    return {page: CurrentVersion(*rest) for page, *rest in connection.execute(_CURRENT, {"ids": as_array(ids)})}


def confirm(connection: Connection, confirmations: Sequence[Confirmation]) -> None:
    if confirmations:
        connection.execute(_CONFIRM, {"rows": as_json(confirmations)})
