"""Adds responses to the archive: a version each, and each distinct body once."""

from collections.abc import Sequence

from msgspec.structs import asdict
from sqlalchemy import Connection, text

from longline.db.engine import as_bytea, as_json
from longline.outcomes import Outcome, Record
from longline.storage.records import Body, revisit_record

_DESCRIPTION = ("size", "charset", "title", "description", "language", "published_at", "canonical_url")

_ADD_VERSIONS = text("INSERT INTO versions SELECT * FROM json_populate_recordset(CAST(NULL AS versions), :versions)")
_CLAIM_BODIES = text("""
    INSERT INTO bodies SELECT * FROM json_populate_recordset(CAST(NULL AS bodies), :bodies)
    ORDER BY content_hash ON CONFLICT DO NOTHING RETURNING content_hash
""")
_BODIES = text(
    "SELECT content_hash, record, fetched_at, url, payload_digest FROM bodies WHERE content_hash = ANY(:hashes)"
)


def add_versions(connection: Connection, outcomes: Sequence[Outcome]) -> list[Record]:
    """Adds a version for each response, and returns its records: a revisit where the body is stored already."""
    holders = _claim_bodies(connection, outcomes)
    records, versions = [], []
    for outcome in outcomes:
        target, capture, record, parsed = outcome.target, outcome.capture, outcome.record, outcome.parsed
        if capture is None or record is None:
            continue
        if parsed and (body := holders[parsed.print.content_hash]).record != record.id:
            record = revisit_record(record.id, target.url, capture, body)
        records += [record, parsed.text_record] if parsed else [record]
        version: dict[str, object] = {
            "url_id": target.id,
            "url": target.url,
            "status": outcome.status,
            "record": record.id,
        }
        version |= {"fetched_at": capture.at.isoformat(), "seconds": capture.seconds, "notes": capture.notes}
        if parsed:
            version |= {name: getattr(parsed, name) for name in _DESCRIPTION} | {"text_record": parsed.text_record.id}
            version |= {"content_hash": as_bytea(parsed.print.content_hash), "text_hash": as_bytea(parsed.text_hash)}
        versions.append(version)
    if versions:
        connection.execute(_ADD_VERSIONS, {"versions": as_json(versions)})
    return records


def _claim_bodies(connection: Connection, outcomes: Sequence[Outcome]) -> dict[bytes, Body]:
    """The record that holds each body: an earlier one, or else the first of these."""
    bodies: dict[bytes, Body] = {}
    for outcome in outcomes:
        if outcome.parsed and outcome.record and outcome.capture:
            body = Body(outcome.record.id, outcome.capture.at, outcome.target.url, outcome.record.payload_digest)
            bodies.setdefault(outcome.parsed.print.content_hash, body)
    if not bodies:
        return bodies
    rows = [{"content_hash": as_bytea(digest)} | asdict(body) for digest, body in bodies.items()]
    if taken := bodies.keys() - set(connection.scalars(_CLAIM_BODIES, {"bodies": as_json(rows)})):
        bodies |= {digest: Body(*body) for digest, *body in connection.execute(_BODIES, {"hashes": list(taken)})}
    return bodies
