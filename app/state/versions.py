"""Owns `versions` and `confirmations`: each response that a page has had."""

from collections.abc import Collection, Container, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, Row, text

from longline.core.parse_results import Extracted, PageResult, RequisiteResult
from longline.core.reasons import Reason
from longline.core.requisites import REQUISITE_STATE
from longline.core.states import SHELL_NOTE, Rendering, State
from longline.core.urls.keys import url_id
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.purges import IS_UNFINISHED, Purge

_DESCRIPTION = ("size", "charset", "title", "description", "language", "published_at", "canonical_url", "recipe")
_SELDOM_SET = ("media_type", "fields", "plugin_faults", "fallback_parser", "unmatched")

_ADD_VERSIONS = text("INSERT INTO versions SELECT * FROM json_populate_recordset(CAST(NULL AS versions), :versions)")
_SUPERSEDE = text("""
    UPDATE versions v SET superseded_at = e.until
    FROM json_to_recordset(:ended) AS e(id uuid, since timestamptz, until timestamptz)
    WHERE (v.url_id, v.fetched_at) = (e.id, e.since)
""")
_CURRENT = text("""
    SELECT p.url_id, v.record, v.url, v.fetched_at
    FROM (SELECT url_id, version_at FROM pages UNION ALL SELECT url_id, version_at FROM requisites) p
    JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at) WHERE p.url_id = ANY(CAST(:ids AS uuid[]))
""")
# Of the new versions and the one before each. A style sheet may have one for every page of an imported site.
_SUPERSEDE_IN_ORDER = text("""
    UPDATE versions v
    SET superseded_at = (SELECT min(fetched_at) FROM versions WHERE url_id = v.url_id AND fetched_at > v.fetched_at)
    FROM json_to_recordset(:versions) AS n(url_id uuid, fetched_at timestamptz), unnest(ARRAY[n.fetched_at, (
        SELECT max(fetched_at) FROM versions WHERE url_id = n.url_id AND fetched_at < n.fetched_at)]) AS at
    WHERE (v.url_id, v.fetched_at) = (n.url_id, at)
      AND EXISTS (SELECT FROM versions WHERE url_id = n.url_id AND fetched_at > at OFFSET 0)
""")
# Whether a version, as `v`, says something else than the one before it, as `o`. Release 1 kept no outline.
DIFFERS = """((v.state, v.reason, v.location, v.text_hash, v.title)
              IS DISTINCT FROM (o.state, o.reason, o.location, o.text_hash, o.title)
              OR (v.outline_hash <> o.outline_hash) IS TRUE)"""
CHANGED = f"""coalesce(v.was_changed, (
    SELECT {DIFFERS} FROM versions o WHERE o.url_id = v.url_id AND o.fetched_at < v.fetched_at
    ORDER BY o.fetched_at DESC LIMIT 1), true)"""
_READ_ANEW = (*_DESCRIPTION, *_SELDOM_SET, "content_hash", "text_hash", "outline_hash")
_REPLACE_READINGS = text(f"""
    UPDATE versions v SET was_changed = {CHANGED},
        {", ".join(f"{name} = r.{name}" for name in (*_READ_ANEW, "state", "reason", "text_record", "notes"))}
    FROM json_populate_recordset(CAST(NULL AS versions), :rows) r
    WHERE (v.url_id, v.fetched_at) = (r.url_id, r.fetched_at)
""")
# A version that a later 304 confirmed is not ended by what came in between. Whether the next was a change is seen anew.
_MAKE_ROOM = text("""
    UPDATE versions v SET superseded_at = n.at
    FROM json_to_recordset(:rows) AS n(id uuid, at timestamptz, before timestamptz)
    WHERE (v.url_id, v.fetched_at) = (n.id, n.before) AND v.superseded_at > n.at AND NOT EXISTS (
        SELECT FROM confirmations WHERE url_id = n.id AND fetched_at > n.at AND fetched_at < v.superseded_at
          AND version_at = n.before);
    UPDATE versions v SET was_changed = NULL FROM json_to_recordset(:rows) AS n(id uuid, until timestamptz)
    WHERE (v.url_id, v.fetched_at) = (n.id, n.until) AND was_changed IS NOT NULL
""")
_CAPTURED = text("""
    SELECT * FROM json_to_recordset(:keys) AS k(url_id uuid, at timestamptz)
    WHERE EXISTS (SELECT FROM versions WHERE (url_id, fetched_at) = (k.url_id, k.at))
       OR EXISTS (SELECT FROM confirmations WHERE (url_id, fetched_at) = (k.url_id, k.at))
""")
_AT = text("""
    SELECT record, url, fetched_at FROM versions WHERE url_id = :id AND fetched_at <= :at AND record IS NOT NULL
    ORDER BY fetched_at DESC LIMIT 1
""")
_CONFIRM = text("INSERT INTO confirmations SELECT * FROM json_populate_recordset(CAST(NULL AS confirmations), :rows)")
EXPIRED_VERSION = "superseded_at < :cutoff"
# A 304 comes before its version's end, so it never outlasts the record that it refers to.
EXPIRED_CONFIRMATION = "fetched_at < :cutoff"
# The condition is repeated, as a ctid is unique only within a partition. IS TRUE keeps the plan a scan by ctid.
_SOME = "ctid = ANY(ARRAY(SELECT ctid FROM {0} WHERE {1} LIMIT 1000)) AND ({1}) IS TRUE"
_REMOVE_VERSIONS = f"""
    DELETE FROM versions WHERE {_SOME} RETURNING url_id, record, text_record, dom_record, request_record, content_hash
"""
_REMOVE_CONFIRMATIONS = f"DELETE FROM confirmations WHERE {_SOME} RETURNING record, request_record, url_id"
_REMOVE_EXPIRED = text(_REMOVE_VERSIONS.format("versions", EXPIRED_VERSION))
_REMOVE_EXPIRED_CONFIRMATIONS = text(_REMOVE_CONFIRMATIONS.format("confirmations", EXPIRED_CONFIRMATION))
# No index leads from a record to its 304, so this reads them all.
_REMOVE_DAMAGED_CONFIRMATIONS = text("""
    WITH removed AS (
        DELETE FROM confirmations
        WHERE record IN (SELECT id FROM bad_records) OR request_record IN (SELECT id FROM bad_records)
        RETURNING record, request_record
    )
    INSERT INTO bad_records SELECT id FROM removed, unnest(ARRAY[record, request_record]) AS id WHERE id IS NOT NULL
    ON CONFLICT DO NOTHING
""")
_SUPERSEDE_STRAYS = text("""
    UPDATE versions v SET superseded_at = greatest(p.version_at, v.fetched_at)
    FROM json_to_recordset(:rows) AS r(url_id uuid, fetched_at timestamptz) JOIN pages p USING (url_id)
    WHERE (v.url_id, v.fetched_at) = (r.url_id, r.fetched_at) AND v.superseded_at IS NULL
      AND p.version_at <> v.fetched_at
""")

# The lock waits for a store that is about to rely on the body.
_DISOWN_DAMAGED_BODIES = text("""
    UPDATE versions SET payload_digest = NULL WHERE (url_id, fetched_at) IN (
        SELECT url_id, fetched_at FROM damaged_versions JOIN versions v USING (url_id, fetched_at)
        WHERE payload_digest IS NOT NULL AND record IN (SELECT id FROM bad_records) FOR UPDATE OF v)
""")
_REPACK = text("""
    UPDATE versions v SET notes = nullif(notes, '{}'), payload_digest = (
        SELECT b.payload_digest FROM bodies b
        WHERE (b.content_hash, b.record) = (v.content_hash, v.record) AND imported_as IS NULL)
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND payload_digest IS NULL RETURNING content_hash
""")


class CurrentVersion(NamedTuple):
    record: str
    url: str
    fetched_at: datetime


class Confirmation(Struct, frozen=True):
    """An answer that is no version itself: a 304, which confirms one, or what a wall answered."""

    url_id: str
    fetched_at: datetime
    version_at: datetime | None
    record: str
    request_record: str | None = None


class OlderVersion(NamedTuple):
    result: PageResult
    at: datetime
    until: datetime
    before: datetime | None  # the version that stood until it came


class NewReading(NamedTuple):
    url_id: str
    fetched_at: datetime
    state: State
    reason: Reason | None
    text_record: str
    notes: list[str]
    extracted: Extracted


def add(
    connection: Connection, results: Sequence[PageResult], current: Mapping[str, datetime], whole: Container[str]
) -> dict[str, datetime]:
    """Adds a version for each result, in place of the `current` ones, and gives their times.

    `whole` has the ids of the records that hold their bodies.
    An answer that is not archived, such as `noindex`, is a version only in the history of a page that has one.
    """
    added = [result for result in results if result.archived or result.captured_at or result.target.id in current]
    now = datetime.now(UTC)
    times = {one.target.id: one.archived.capture.at if one.archived else one.captured_at or now for one in added}
    if ended := [{"id": page, "since": current[page], "until": at} for page, at in times.items() if page in current]:
        connection.execute(_SUPERSEDE, {"ended": as_json(ended)})
    if rows := [_row(one, times[one.target.id], whole) for one in added]:
        connection.execute(_ADD_VERSIONS, {"versions": as_json(rows)})
    return times


def add_older(connection: Connection, older: Sequence[OlderVersion]) -> None:
    """Into their pages' history."""
    if rows := [_row(one.result, one.at) | {"superseded_at": one.until} for one in older]:
        places = [{"id": one.result.target.id, "at": one.at, "until": one.until, "before": one.before} for one in older]
        connection.execute(_MAKE_ROOM, {"rows": as_json(places)})
        connection.execute(_ADD_VERSIONS, {"versions": as_json(rows)})


def _row(result: PageResult, at: datetime, whole: Container[str] = ()) -> dict[str, object]:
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
        "notes": (archived and archived.capture.notes) or None,
    }
    if archived and archived.record.id in whole:
        row["payload_digest"] = archived.record.payload_digest
    if archived and archived.request:
        row["request_record"] = archived.request.id
    if read := result.extracted:
        row |= _reading(read) | {"text_record": read.text_record.id, "rendering": read.rendering}
        if archived and read.rendering is Rendering.SHELL:
            row["notes"] = (*archived.capture.notes, SHELL_NOTE)
        if read.dom_record:
            row["dom_record"] = read.dom_record.id
    return row


def add_requisites(connection: Connection, results: Sequence[RequisiteResult]) -> None:
    """In any order of time."""
    rows = [
        {name: getattr(one, name) for name in ("status", "reason", "size", "media_type")}
        | {"url_id": one.target.id, "url": one.target.url, "state": REQUISITE_STATE}
        | {"fetched_at": own.capture.at, "seconds": own.capture.seconds, "notes": own.capture.notes or None}
        | {"record": own.record.id, "request_record": own.request and own.request.id}
        | {"content_hash": as_bytea(one.content_hash)}
        for one in results
        if (own := one.archived)
    ]
    if rows:
        connection.execute(_ADD_VERSIONS, {"versions": as_json(rows)})
        connection.execute(_SUPERSEDE_IN_ORDER, {"versions": as_json(rows)})


def _reading(read: Extracted) -> dict[str, object]:
    hashes = {
        "content_hash": read.signature.content_hash,
        "text_hash": read.text_hash,
        "outline_hash": read.outline_hash,
    }
    row = {name: getattr(read, name) for name in _DESCRIPTION} | {name: as_bytea(hashes[name]) for name in hashes}
    return row | {name: value for name in _SELDOM_SET if (value := getattr(read, name))}


def replace_readings(connection: Connection, readings: Sequence[NewReading]) -> None:
    """Each version keeps its time and its response, and whether it was a change."""
    rows = [one._asdict() | {"extracted": None} | _reading(one.extracted) for one in readings]
    connection.execute(_REPLACE_READINGS, {"rows": as_json(rows)})


def current_of(connection: Connection, ids: Collection[str]) -> dict[str, CurrentVersion]:
    return {page: CurrentVersion(*rest) for page, *rest in connection.execute(_CURRENT, {"ids": as_array(ids)})}


def captured(connection: Connection, keys: Collection[tuple[str, datetime]]) -> set[tuple[str, datetime]]:
    """Those of the ids and times that have a version or a 304."""
    rows = as_json([{"url_id": key, "at": at} for key, at in keys])
    return {(key, at) for key, at in connection.execute(_CAPTURED, {"keys": rows})}


def at(connection: Connection, url_id: str, moment: datetime) -> CurrentVersion | None:
    row = connection.execute(_AT, {"id": url_id, "at": moment}).first()
    return CurrentVersion(*row) if row else None


def confirm(connection: Connection, confirmations: Sequence[Confirmation]) -> None:
    if confirmations:
        connection.execute(_CONFIRM, {"rows": as_json(confirmations)})


def remove_some(connection: Connection, which: Purge | datetime) -> Sequence[Row[Any]]:
    """Versions of a purge's URLs, or those superseded before a time. Gives each one's URL, records and hash."""
    if isinstance(which, Purge):
        return connection.execute(text(_REMOVE_VERSIONS.format("versions", _purged(which))), which.parameters).all()
    return connection.execute(_REMOVE_EXPIRED, {"cutoff": which}).all()


def remove_some_confirmations(connection: Connection, which: Purge | datetime) -> Sequence[Row[Any]]:
    """The 304s of a purge's URLs, or those from before a time. Gives each one's record and URL."""
    if isinstance(which, Purge):
        statement = text(_REMOVE_CONFIRMATIONS.format("confirmations", _purged(which)))
        return connection.execute(statement, which.parameters).all()
    return connection.execute(_REMOVE_EXPIRED_CONFIRMATIONS, {"cutoff": which}).all()


def _purged(purge: Purge) -> str:
    return f"{purge.covers('url_id')} AND {IS_UNFINISHED}"


def remove_damaged_confirmations(connection: Connection) -> None:
    """Those whose records are in the connection's temporary table `bad_records`."""
    connection.execute(_REMOVE_DAMAGED_CONFIRMATIONS)


def disown_damaged_bodies(connection: Connection) -> None:
    """Of the temporary table `damaged_versions`. The next response with such a body is stored whole."""
    connection.execute(_DISOWN_DAMAGED_BODIES)


def repack(connection: Connection, ids: Collection[str]) -> set[bytes]:
    """Each version of these pages comes to say whether its record holds its body. Gives their content hashes."""
    return set(filter(None, connection.scalars(_REPACK, {"ids": as_array(ids)})))


def supersede_strays(connection: Connection, keys: Sequence[Mapping[str, Any]]) -> None:
    """Ends those of the versions, each a `url_id` and `fetched_at`, that claim to be current and are not."""
    connection.execute(_SUPERSEDE_STRAYS, {"rows": as_json(keys)})
