"""Owns `pages`: the present state of each URL that was requested. Triggers turn its changes into the change feed."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import Connection, text

from longline.core.parse_results import Fold, PageResult, Signature
from longline.core.states import State
from longline.core.stored_values import KeptCopy, Resemblance, StoredPage
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.link_lists import Lists
from longline.state.page_columns import COLUMNS, as_packed, as_readings, as_rows
from longline.state.page_links import FOLLOWED
from longline.state.signatures import SIGNATURE, signature_of

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"

_OF_VERSION = "(SELECT {} FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at))"
_LOCK_STORED = text(f"""
    SELECT url_id, state, reason, version_at, misses, content_hash, text_hash, canonical,
           sketch IS NOT NULL AS has_sketch, {", ".join(map(_OF_VERSION.format, ("media_type", "recipe", "title")))},
           coalesce(octet_length(packed), 0), failing, md5(CAST(packed AS text))
    FROM pages p, LATERAL (SELECT {FOLLOWED} AS packed OFFSET 0) l
    WHERE url_id = ANY(CAST(:ids AS uuid[])) ORDER BY url_id FOR NO KEY UPDATE OF p
""")
_LOCK = text(f"SELECT FROM pages WHERE {_OF_IDS} ORDER BY url_id FOR NO KEY UPDATE")
_ROWS = f"json_to_recordset(:pages) AS r(at timestamptz, {', '.join(map(' '.join, COLUMNS.items()))})"
_REPLACE = text(f"""
    INSERT INTO pages AS p (checked_at, reader, {", ".join(COLUMNS)})
    SELECT coalesce(at, now()), :batch, {", ".join(COLUMNS)} FROM {_ROWS}
    ON CONFLICT (url_id) DO UPDATE SET checked_at = excluded.checked_at, misses = 0, original = NULL, similarity = NULL,
        failing = false, reader = CASE WHEN p.state IN ('stored', 'duplicate') THEN p.reader ELSE :batch END,
        {", ".join(f"{name} = excluded.{name}" for name in COLUMNS)}
""")
# The same document in new bytes keeps its place among its copies.
_REFRESH = text(f"""
    UPDATE pages p SET checked_at = coalesce(r.at, now()), misses = 0, detail = NULL, version_at = r.version_at,
        status = r.status, plugin_faults = NULL, failing = false,
        attempts = r.attempts, content_hash = r.content_hash, text_hash = r.text_hash, links = r.links,
        nofollow = r.nofollow, read_by = r.read_by
    FROM {_ROWS} WHERE p.url_id = r.url_id
""")
_NOTE_READINGS = text(f"""
    UPDATE pages p SET text_hash = r.text_hash, plain_hash = r.plain_hash, read_by = r.read_by
    FROM {_ROWS} WHERE p.url_id = r.url_id
""")
_REPACK = text(f"""
    UPDATE pages p SET links = r.links, nofollow = r.nofollow, sketch = r.sketch FROM {_ROWS}
    WHERE p.url_id = r.url_id AND (p.links, p.nofollow, p.sketch) IS DISTINCT FROM (r.links, r.nofollow, r.sketch)
""")
# A document keeps what it says of its last visit.
_RESET_TO_READINGS = text(f"""
    UPDATE pages p SET state = r.state, reason = r.reason, original = NULL, similarity = NULL, plugin_faults = NULL,
        canonical = r.canonical, content_hash = r.content_hash, bands = r.bands, sketch = r.sketch,
        detail = CASE WHEN r.state = 'stored' AND p.state IN ('stored', 'duplicate') THEN p.detail ELSE r.detail END
    FROM {_ROWS} WHERE p.url_id = r.url_id
""")
_KEEP = text("""
    UPDATE pages p SET checked_at = coalesce(r.at, now()), misses = r.misses, detail = r.detail,
        plugin_faults = r.plugin_faults, failing = r.detail IS NOT NULL
    FROM json_to_recordset(:pages) AS r(id uuid, misses int, detail text, plugin_faults jsonb, at timestamptz)
    WHERE p.url_id = r.id
""")
# A fold holds only if its original is still an original, still the page that was compared, and not failing.
_FOLD = text("""
    UPDATE pages p SET state = 'duplicate', reason = f.reason, original = f.original, similarity = f.similarity
    FROM json_to_recordset(:folds) AS f(id uuid, original uuid, original_hash bytea, similarity real, reason text),
         LATERAL (SELECT o.text_hash FROM pages o WHERE o.url_id = f.original AND o.state = 'stored'
                  AND o.content_hash = f.original_hash AND NOT o.failing FOR SHARE) AS still
    WHERE p.url_id = f.id AND (NOT :only_same_text OR p.content_hash = f.original_hash OR p.text_hash = still.text_hash)
    RETURNING p.url_id
""")
_NOTE_RESEMBLANCES = text("""
    UPDATE pages p SET similar_to = first.url_id, similarity = first.similarity, stands_in_for = (
        SELECT url_id FROM pages WHERE url_id = r.stands_in_for AND state = 'stored' AND failing FOR SHARE)
    FROM json_to_recordset(:rows) AS r(id uuid, similar_to uuid, similarity real, stands_in_for uuid)
    LEFT JOIN LATERAL (
        SELECT o.url_id, r.similarity FROM pages o
        WHERE o.url_id = r.similar_to AND o.state = 'stored' AND o.similar_to IS NULL FOR SHARE) AS first ON true
    WHERE p.url_id = r.id
""")
_NOTE_COPY_KEYS = text("""
    UPDATE pages p SET copy_keys = r.keys
    FROM json_to_recordset(:rows) AS r(id uuid, keys bigint[]) WHERE p.url_id = r.id
""")
_LOCK_ORIGINALS = text(f"""
    SELECT {SIGNATURE} FROM (SELECT * FROM pages WHERE {_OF_IDS} AND state = 'stored' ORDER BY url_id FOR UPDATE) p
    ORDER BY p.similar_to IS NOT NULL, p.version_at
""")
_FREED = "state = 'stored', reason = NULL, original = NULL, similarity = NULL, similar_to = NULL, stands_in_for = NULL"
_UNFOLD = text(f"""
    WITH tied AS (
        SELECT url_id AS id, similar_to IS NOT NULL AS was_similar FROM pages
        WHERE original = ANY(CAST(:ids AS uuid[])) OR similar_to = ANY(CAST(:ids AS uuid[]))
           OR stands_in_for = ANY(CAST(:ids AS uuid[]))
           OR ({_OF_IDS} AND coalesce(similar_to, stands_in_for) IS NOT NULL)
        FOR NO KEY UPDATE
    ), freed AS (UPDATE pages SET {_FREED} FROM tied WHERE url_id = id RETURNING *)
    SELECT {SIGNATURE} FROM freed p ORDER BY p.failing, p.was_similar, p.version_at, p.url_id
""")
_LEAVE_FAILING = text(f"""
    WITH freed AS (
        UPDATE pages p SET {_FREED} WHERE {_OF_IDS} AND host_of(original) = host_of(url_id)
          AND (SELECT failing FROM pages WHERE url_id = p.original) RETURNING *
    )
    SELECT {SIGNATURE} FROM freed p ORDER BY p.version_at, p.url_id
""")
# The original that each of these documents is, or is folded into.
_ROOTS = text("""
    SELECT url_id, coalesce(original, url_id) FROM pages
    WHERE url_id = ANY(CAST(:ids AS uuid[])) AND state IN ('stored', 'duplicate')
""")
_STATE = text("SELECT state FROM pages WHERE url_id = :url")
_NOT_HTML = text(f"SELECT url_id FROM pages WHERE {_OF_IDS} AND reason = 'not_html'")
_MARK_STALE = text(f"UPDATE pages SET stale = true WHERE {_OF_IDS}")
_MARK_AS_FEED = text("UPDATE pages SET reason = 'listing', detail = NULL WHERE url_id = :id AND reason = 'not_html'")
_EMPTIED = """
    version_at status location canonical original similarity content_hash text_hash bands sketch links nofollow
    plugin_faults copy_keys plain_hash
"""
_MARK_PURGED = text(f"""
    INSERT INTO pages (url_id, checked_at, attempts, state, reason, detail)
    SELECT id, now(), 0, 'skipped', 'purged', 'it was erased on request'
    FROM unnest(CAST(:ids AS uuid[])) AS id ORDER BY id
    ON CONFLICT (url_id) DO UPDATE SET checked_at = now(), misses = 0,
        {", ".join(f"{name} = excluded.{name}" for name in ("state", "reason", "detail", *_EMPTIED.split()))}
""")
_FORGET = text(f"DELETE FROM pages WHERE {_OF_IDS} AND reason = 'purged'")
_MARK_WALLED = text(f"""
    UPDATE pages SET state = 'skipped', reason = 'wall', detail = :detail, location = NULL,
        original = NULL, similarity = NULL, content_hash = NULL, text_hash = NULL, bands = NULL, sketch = NULL
    WHERE {_OF_IDS}
""")
# What is no document is asked for without conditions, and is replaced by whatever the answer is.
_MARK_DAMAGED = text(f"""
    UPDATE pages p SET version_at = NULL WHERE {_OF_IDS}
      AND NOT EXISTS (SELECT FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at));
    UPDATE pages SET state = 'failed', reason = 'damaged', detail = 'verify found its records damaged or missing',
        plugin_faults = NULL,
        original = NULL, similarity = NULL, content_hash = NULL, bands = NULL, sketch = NULL
    WHERE {_OF_IDS} AND state IN ('stored', 'duplicate')
""")


def lock_stored(connection: Connection, ids: Collection[str]) -> dict[str, StoredPage]:
    return {row[0]: StoredPage(*row) for row in connection.execute(_LOCK_STORED, {"ids": as_array(ids)})}


def lock(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_LOCK, {"ids": as_array(ids)})


def keep(connection: Connection, kept: Sequence[KeptCopy]) -> None:
    if kept:
        connection.execute(_KEEP, {"pages": as_json(kept)})


def refresh(connection: Connection, results: Sequence[PageResult], version_times: Mapping[str, datetime]) -> None:
    if results:
        connection.execute(_REFRESH, {"pages": as_rows(connection, results, version_times)})


def put(
    connection: Connection, batch: int, results: Sequence[PageResult], version_times: Mapping[str, datetime]
) -> None:
    """Adds or replaces them. Each document is an original until it is folded."""
    if results:
        rows = as_rows(connection, results, version_times)
        connection.execute(_REPLACE, {"pages": rows, "batch": batch})


def note_readings(connection: Connection, results: Sequence[PageResult]) -> None:
    """For pages whose present version was read again. That is no visit."""
    connection.execute(_NOTE_READINGS, {"pages": as_readings(results)})


def reset_to_readings(connection: Connection, results: Sequence[PageResult]) -> None:
    """Gives such pages their new state and signature. Each document is an original until it is folded."""
    connection.execute(_RESET_TO_READINGS, {"pages": as_readings(results)})


def repack(connection: Connection, signatures: Sequence[Signature], links: Mapping[str, Lists]) -> None:
    """Writes what these locked pages have, in its shortest form."""
    connection.execute(_REPACK, {"pages": as_packed(signatures, links)})


def fold(connection: Connection, folds: Sequence[Fold], *, only_same_text: bool = False) -> list[Fold]:
    """Gives those that still held."""
    if not folds:
        return []
    rows = [asdict(one) | {"original_hash": as_bytea(one.original_hash)} for one in folds]
    made = set(connection.scalars(_FOLD, {"folds": as_json(rows), "only_same_text": only_same_text}))
    return [one for one in folds if one.id in made]


def note_resemblances(connection: Connection, found: Sequence[Resemblance]) -> None:
    if found:
        connection.execute(_NOTE_RESEMBLANCES, {"rows": as_json(found)})


def note_copy_keys(connection: Connection, keys: Mapping[str, Sequence[int]]) -> None:
    connection.execute(_NOTE_COPY_KEYS, {"rows": as_json([{"id": page, "keys": own} for page, own in keys.items()])})


def lock_originals(connection: Connection, ids: Collection[str]) -> list[Signature]:
    return [signature_of(row) for row in connection.execute(_LOCK_ORIGINALS, {"ids": as_array(ids)})]


def unfold(connection: Connection, originals: Collection[str]) -> list[Signature]:
    """Undoes every fold and resemblance that they have a part in. Gives the pages so freed, the best claim first."""
    return [signature_of(row) for row in connection.execute(_UNFOLD, {"ids": as_array(originals)})]


def leave_failing_originals(connection: Connection, ids: Collection[str]) -> list[Signature]:
    """Makes documents of those that are folded into a failing page of their own host."""
    return [signature_of(row) for row in connection.execute(_LEAVE_FAILING, {"ids": as_array(ids)})] if ids else []


def originals_of(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return dict(connection.execute(_ROOTS, {"ids": as_array(ids)}).all())


def state_of(connection: Connection, url_id: str) -> State | None:
    state = connection.scalar(_STATE, {"url": url_id})
    return State(state) if state else None


def not_html_among(connection: Connection, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(_NOT_HTML, {"ids": as_array(ids)}))


def mark_stale(connection: Connection, ids: Collection[str]) -> None:
    """When they were first fetched, they said nothing that their host had not said."""
    if ids:
        connection.execute(_MARK_STALE, {"ids": as_array(ids)})


def mark_as_feed(connection: Connection, url_id: str) -> None:
    connection.execute(_MARK_AS_FEED, {"id": url_id})


def mark_purged(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_MARK_PURGED, {"ids": as_array(ids)})


def forget_purged(connection: Connection, ids: Collection[str]) -> None:
    """They are then as if never fetched."""
    connection.execute(_FORGET, {"ids": as_array(ids)})


def mark_walled(connection: Connection, ids: Collection[str], detail: str) -> None:
    connection.execute(_MARK_WALLED, {"ids": as_array(ids), "detail": detail})


def mark_damaged(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_MARK_DAMAGED, {"ids": as_array(ids)})
