"""Adds responses to the archive: a version each, and each distinct body once."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, Row, text

from longline.core.outcomes import Outcome, Record
from longline.core.urls.keys import url_id
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.purges import IS_UNFINISHED, Purge
from longline.state.warc.record_format import Body, not_modified_record, revisit_record
from longline.state.warc.record_reader import location_sql

_DESCRIPTION = ("size", "charset", "title", "description", "language", "published_at", "canonical_url")
_DESCRIPTION_BY_PLUGINS = ("media_type", "fields")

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


def add_versions(
    connection: Connection, outcomes: Sequence[Outcome], current: Mapping[str, datetime]
) -> tuple[list[Record], dict[str, datetime]]:
    """Adds a version for each response, in place of the `current` ones. Returns the records and the versions' times.

    An answer that is not archived, such as `noindex`, is a version only in the history of a page that has one.
    """
    holders = _claim_bodies(connection, outcomes)
    records, versions, times = [], [], {}
    for outcome in outcomes:
        target, capture, record, parsed = outcome.target, outcome.capture, outcome.record, outcome.parsed
        if capture is None and target.id not in current:
            continue
        times[target.id] = capture.at if capture else datetime.now(UTC)
        versions.append(_version(outcome, times[target.id]))
        if capture and record:
            if parsed and (body := holders[parsed.print.content_hash]).record != record.id:
                record = revisit_record(record.id, target.url, capture, body)
            records += [record, parsed.text_record] if parsed else [record]
            records += [outcome.dom_record] if outcome.dom_record else []
    if ended := [{"id": page, "since": current[page], "until": at} for page, at in times.items() if page in current]:
        connection.execute(_SUPERSEDE, {"ended": as_json(ended)})
    if versions:
        connection.execute(_ADD_VERSIONS, {"versions": as_json(versions)})
    return records, times


def confirm_versions(connection: Connection, outcomes: Sequence[Outcome]) -> list[Record]:
    """The revisit records for 304s to pages that keep their version."""
    answers = {o.target.id: (o.target.url, o.capture) for o in outcomes if o.status == 304 and o.capture}
    if not answers:
        return []
    records, rows = [], []
    for page, record_id, url, version_at in connection.execute(_CURRENT, {"ids": as_array(answers)}):
        asked, capture = answers[page]
        records.append(not_modified_record(asked, capture, record_id, url, version_at))
        rows.append({"url_id": page, "fetched_at": capture.at, "version_at": version_at, "record": records[-1].id})
    connection.execute(_CONFIRM, {"rows": as_json(rows)})
    return records


def _version(outcome: Outcome, at: datetime) -> dict[str, object]:
    capture, parsed = outcome.capture, outcome.parsed
    version: dict[str, object] = {
        "url_id": outcome.target.id,
        "url": outcome.target.url,
        "fetched_at": at,
        "status": outcome.status,
        "state": "stored" if outcome.state == "fetched" else outcome.state,
        "reason": outcome.reason,
        "location": outcome.location and url_id(outcome.location),
        "record": outcome.record and outcome.record.id,
        "seconds": capture.seconds if capture else 0,
        "notes": capture.notes if capture else (),
    }
    if outcome.rendering:
        version |= {"rendering": outcome.rendering, "dom_record": outcome.dom_record and outcome.dom_record.id}
    if parsed:
        version |= {name: getattr(parsed, name) for name in _DESCRIPTION} | {"text_record": parsed.text_record.id}
        version |= {"content_hash": as_bytea(parsed.print.content_hash), "text_hash": as_bytea(parsed.text_hash)}
        if parsed.media_type or parsed.fields:
            version |= {name: getattr(parsed, name) for name in _DESCRIPTION_BY_PLUGINS}
    return version


def _claim_bodies(connection: Connection, outcomes: Sequence[Outcome]) -> dict[bytes, Body]:
    """The record that holds each body: an earlier one, or else the first of these."""
    bodies: dict[bytes, Body] = {}
    for outcome in outcomes:
        if outcome.parsed and outcome.record and outcome.capture:
            body = Body(outcome.record.id, outcome.capture.at, outcome.target.url, outcome.record.payload_digest)
            bodies.setdefault(outcome.parsed.print.content_hash, body)
    unsettled = set(bodies)
    while unsettled:  # a body that was there at the claim may be removed before it is locked
        rows = [{"content_hash": as_bytea(digest)} | asdict(bodies[digest]) for digest in unsettled]
        unsettled -= set(connection.scalars(_CLAIM_BODIES, {"bodies": as_json(rows)}))
        if unsettled:
            stored = {digest: Body(*body) for digest, *body in connection.execute(_BODIES, {"hashes": list(unsettled)})}
            bodies |= stored
            unsettled -= stored.keys()
    return bodies


# ---- owners ----
EXPIRED_VERSION = "superseded_at < :cutoff"
# A 304 comes before its version's end, so it never outlasts the record that it refers to.
EXPIRED_CONFIRMATION = "fetched_at < :cutoff"
_PURGED = f"url_id BETWEEN :first AND :last AND {IS_UNFINISHED}"
# The condition is repeated, as a ctid is unique only within a partition. IS TRUE keeps the plan a scan by ctid.
_SOME = "ctid = ANY(ARRAY(SELECT ctid FROM {0} WHERE {1} LIMIT 1000)) AND ({1}) IS TRUE"
_REMOVE_VERSIONS = f"DELETE FROM versions WHERE {_SOME} RETURNING url_id, record, text_record, dom_record, content_hash"
_REMOVE_CONFIRMATIONS = f"DELETE FROM confirmations WHERE {_SOME} RETURNING record, url_id"
_REMOVE_EXPIRED = text(_REMOVE_VERSIONS.format("versions", EXPIRED_VERSION))
_REMOVE_PURGED = text(_REMOVE_VERSIONS.format("versions", _PURGED))
_REMOVE_EXPIRED_CONFIRMATIONS = text(_REMOVE_CONFIRMATIONS.format("confirmations", EXPIRED_CONFIRMATION))
_REMOVE_PURGED_CONFIRMATIONS = text(_REMOVE_CONFIRMATIONS.format("confirmations", _PURGED))
# No index leads from a record to its 304, so this reads them all.
_REMOVE_DAMAGED_CONFIRMATIONS = text("DELETE FROM confirmations USING bad_records bad WHERE record = bad.id")
_SUPERSEDE_STRAYS = text("""
    UPDATE versions v SET superseded_at = greatest(p.version_at, v.fetched_at)
    FROM json_to_recordset(:rows) AS r(url_id uuid, fetched_at timestamptz) JOIN pages p USING (url_id)
    WHERE (v.url_id, v.fetched_at) = (r.url_id, r.fetched_at) AND v.superseded_at IS NULL
      AND p.version_at <> v.fetched_at
""")
_LOCK_BODIES = text("""
    SELECT content_hash, record, url FROM bodies WHERE content_hash = ANY(:hashes) ORDER BY content_hash FOR UPDATE
""")
_REMOVE_UNUSED_BODIES = text("""
    DELETE FROM bodies b WHERE content_hash = ANY(:hashes)
      AND NOT EXISTS (SELECT FROM versions WHERE content_hash = b.content_hash) RETURNING content_hash
""")
_REMOVE_BODIES = text("DELETE FROM bodies WHERE content_hash = ANY(:hashes) AND record = ANY(CAST(:records AS uuid[]))")
_LEAVE_BODY = text("UPDATE bodies SET left_by = :url WHERE content_hash = :hash")
_LOCK_LEFT_BODY = text(f"""
    SELECT content_hash, record, left_by, {location_sql("b.record")} AS place FROM bodies b
    WHERE left_by BETWEEN :first AND :last LIMIT 1 FOR UPDATE OF b
""")
_MOVE_BODY = text("""
    UPDATE bodies SET record = :record, fetched_at = :fetched_at, url = :url, payload_digest = :payload_digest,
        left_by = NULL
    WHERE content_hash = :hash
""")


def remove_some(connection: Connection, which: Purge | datetime) -> Sequence[Row[Any]]:
    """Versions of a purge's URLs, or those superseded before a time. Gives each one's URL, records and hash."""
    if isinstance(which, Purge):
        return connection.execute(_REMOVE_PURGED, which._asdict()).all()
    return connection.execute(_REMOVE_EXPIRED, {"cutoff": which}).all()


def remove_some_confirmations(connection: Connection, which: Purge | datetime) -> Sequence[Row[Any]]:
    """The 304s of a purge's URLs, or those from before a time. Gives each one's record and URL."""
    if isinstance(which, Purge):
        return connection.execute(_REMOVE_PURGED_CONFIRMATIONS, which._asdict()).all()
    return connection.execute(_REMOVE_EXPIRED_CONFIRMATIONS, {"cutoff": which}).all()


def remove_damaged_confirmations(connection: Connection) -> None:
    """Those whose records are in the connection's temporary table `bad_records`."""
    connection.execute(_REMOVE_DAMAGED_CONFIRMATIONS)


def supersede_strays(connection: Connection, keys: Sequence[Mapping[str, Any]]) -> None:
    """Ends those of the versions, each a `url_id` and `fetched_at`, that claim to be current and are not."""
    connection.execute(_SUPERSEDE_STRAYS, {"rows": as_json(keys)})


def lock_bodies(connection: Connection, hashes: Collection[bytes]) -> dict[bytes, Row[Any]]:
    """Waits for the stores that are about to rely on these bodies, and gives each one's `record` and `url`."""
    return {body.content_hash: body for body in connection.execute(_LOCK_BODIES, {"hashes": list(hashes)})}


def remove_unused_bodies(connection: Connection, hashes: Collection[bytes]) -> set[bytes]:
    """Those of the locked bodies that no version has any more."""
    return set(connection.scalars(_REMOVE_UNUSED_BODIES, {"hashes": list(hashes)}))


def remove_bodies(connection: Connection, records: Mapping[bytes, str]) -> None:
    """By hash, if these records still hold them. The next response with such a body is stored whole."""
    connection.execute(_REMOVE_BODIES, {"hashes": list(records), "records": as_array(records.values())})


def leave_body(connection: Connection, content_hash: bytes, url_id: str) -> None:
    """Notes that the version whose record holds the body is gone, while others still rely on it."""
    connection.execute(_LEAVE_BODY, {"url": url_id, "hash": content_hash})


def lock_left_body(connection: Connection, purge: Purge) -> Row[Any] | None:
    """One that a purged URL left. The lock orders us with the stores that write a revisit record naming it."""
    return connection.execute(_LOCK_LEFT_BODY, purge._asdict()).first()


def move_body(connection: Connection, content_hash: bytes, body: Body) -> None:
    """Names the record that holds it from now on."""
    connection.execute(_MOVE_BODY, asdict(body) | {"hash": content_hash})
