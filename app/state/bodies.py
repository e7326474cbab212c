"""Owns `bodies`: for a body that versions share, the one record that holds it.

Most bodies belong to one version, which says by its `payload_digest` that its own record holds it. Such a body has a
row only within the transaction that stores it, so that another store of it waits.
"""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, Row, TextClause, text

from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.purges import Purge
from longline.state.warc.record_format import Body
from longline.state.warc.record_reader import location_sql


def has_body(version: str, content_hash: str) -> str:
    """A condition that the index of versions by body serves, which keeps only the start of each hash."""
    own = f"{version}.content_hash"
    return f"substr({own}, 1, 7) = substr({content_hash}, 1, 7) AND {own} = {content_hash}"


_HASHES = "ARRAY(SELECT decode(unnest(CAST(:hashes AS text[])), 'hex'))"  # unlike a list of bytes, it can be prepared
_CLAIM_BODIES = text("""
    INSERT INTO bodies SELECT * FROM json_populate_recordset(CAST(NULL AS bodies), :bodies)
    ORDER BY content_hash ON CONFLICT DO NOTHING RETURNING content_hash
""")
# Only a statement after the claim sees the store that it waited for. The lock keeps the version from being removed.
_FIND_HOLDERS = text(f"""
    UPDATE bodies b SET (record, fetched_at, url, payload_digest) = (v.record, v.fetched_at, v.url, v.payload_digest)
    FROM unnest({_HASHES}) AS hash, LATERAL (
        SELECT record, fetched_at, url, payload_digest FROM versions v
        WHERE {has_body("v", "hash")} AND payload_digest IS NOT NULL
          AND (SELECT true FROM records WHERE id = v.record) LIMIT 1 FOR KEY SHARE) v
    WHERE b.content_hash = hash RETURNING b.content_hash, b.record, b.fetched_at, b.url, b.payload_digest
""")
_DROP_UNSHARED = text(f"""
    DELETE FROM bodies b WHERE content_hash = ANY({_HASHES}) AND imported_as IS NULL AND (
        SELECT count(*) = 1 AND bool_and(record = b.record AND payload_digest IS NOT NULL) FROM (
            SELECT record, payload_digest FROM versions v WHERE {has_body("v", "b.content_hash")} LIMIT 2) users)
""")
# The lock keeps retention and purges off a body until the version that relies on it is committed.
_BODIES = text(f"""
    SELECT content_hash, record, fetched_at, url, payload_digest FROM bodies WHERE content_hash = ANY({_HASHES})
    ORDER BY content_hash FOR SHARE
""")
_NOTE_DIGESTS = text("""
    UPDATE bodies b SET imported_as = (n.digests || b.imported_as)[1:16]
    FROM json_to_recordset(:rows) AS n(hash bytea, digests text[])
    WHERE b.content_hash = n.hash AND (b.imported_as @> n.digests) IS NOT TRUE
""")
_LOCK_BODIES = text("""
    SELECT content_hash, record, url FROM bodies WHERE content_hash = ANY(:hashes) ORDER BY content_hash FOR UPDATE
""")
_LOCK_FREE_BODIES = text("SELECT content_hash FROM bodies WHERE content_hash = ANY(:hashes) FOR UPDATE SKIP LOCKED")
_REMOVE_UNUSED_BODIES = text(f"""
    DELETE FROM bodies b WHERE content_hash = ANY(:hashes)
      AND NOT EXISTS (SELECT FROM versions v WHERE {has_body("v", "b.content_hash")}) RETURNING content_hash
""")
_REMOVE_BODIES = text("DELETE FROM bodies WHERE content_hash = ANY(:hashes) AND record = ANY(CAST(:records AS uuid[]))")
_LEAVE_BODY = text("UPDATE bodies SET left_by = :url WHERE content_hash = :hash")
_LOCK_LEFT_BODY = f"""
    SELECT content_hash, record, left_by, {location_sql("b.record")} AS place FROM bodies b
    WHERE {{}} LIMIT 1 FOR UPDATE OF b
"""
_MOVE_BODY = text("""
    UPDATE bodies SET record = :record, fetched_at = :fetched_at, url = :url, payload_digest = :payload_digest,
        left_by = NULL
    WHERE content_hash = :hash
""")


def claim_bodies(connection: Connection, offered: Mapping[bytes, Body]) -> dict[bytes, Body]:
    """By content hash, the record that holds each body: an earlier one, or else the one offered."""
    bodies, unsettled = dict(offered), set(offered)
    while unsettled:  # a body that was there at the claim may be removed before it is locked
        rows = [{"content_hash": as_bytea(digest)} | asdict(bodies[digest]) for digest in unsettled]
        claimed = set(connection.scalars(_CLAIM_BODIES, {"bodies": as_json(rows)}))
        stored = _read(connection, _FIND_HOLDERS, claimed) | _read(connection, _BODIES, unsettled - claimed)
        bodies |= stored
        unsettled -= claimed | stored.keys()
    return bodies


def _read(connection: Connection, statement: TextClause, hashes: Collection[bytes]) -> dict[bytes, Body]:
    rows = connection.execute(statement, {"hashes": as_array(map(bytes.hex, hashes))}) if hashes else ()
    return {content_hash: Body(*body) for content_hash, *body in rows}


def drop_unshared(connection: Connection, hashes: Collection[bytes]) -> None:
    """Of bodies whose rows this transaction added or locked, once all its versions are written."""
    if hashes:
        connection.execute(_DROP_UNSHARED, {"hashes": as_array(map(bytes.hex, hashes))})


def repack(connection: Connection, hashes: Collection[bytes]) -> None:
    """A row that is locked is about to be shared or removed."""
    drop_unshared(connection, connection.scalars(_LOCK_FREE_BODIES, {"hashes": list(hashes)}).all())


def note_imported_digests(connection: Connection, digests: Mapping[bytes, Collection[str]]) -> None:
    """By hash, what other archives call each body. A revisit in a later import may name it so."""
    if rows := [{"hash": as_bytea(content_hash), "digests": sorted(own)} for content_hash, own in digests.items()]:
        connection.execute(_NOTE_DIGESTS, {"rows": as_json(rows)})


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
    return connection.execute(text(_LOCK_LEFT_BODY.format(purge.covers("left_by"))), purge.parameters).first()


def move_body(connection: Connection, content_hash: bytes, body: Body) -> None:
    """Names the record that holds it from now on."""
    connection.execute(_MOVE_BODY, asdict(body) | {"hash": content_hash})
