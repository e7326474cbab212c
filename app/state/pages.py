"""Writes what a visit learnt about its URLs: each page's present state."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, TextClause, text

from longline.core.http.media_types import GENERIC_TYPES
from longline.core.outcomes import Fold, Outcome, Print, Record
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.urls.packed_links import pack_links
from longline.net.response import BROKE_OFF
from longline.pipeline.dedup import folding
from longline.state import purges
from longline.state.db.engine import as_array, as_bytea, as_json
from longline.state.versions import add_versions, confirm_versions

_says_outage = re.compile(
    r"(?:50[0234]\W*)?(?:service (?:temporarily )?unavailable|bad gateway|internal server error|database error"
    r"|(?:site )?(?:down for|under) maintenance|maintenance mode)\W*",
    re.IGNORECASE,
).fullmatch
_DOCUMENT_STATES = ("stored", "duplicate")


@dataclass(frozen=True, slots=True)
class Written:
    records: list[Record] = field(default_factory=list)  # for the WARC file
    folds: list[Fold] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # pages whose state may have changed for other batches too
    kept: list[str] = field(default_factory=list)  # pages whose stored copy stands, and with it its links


_BEFORE = text("""
    SELECT url_id, state, reason, version_at, misses, content_hash, text_hash, canonical,
           sketch IS NOT NULL AS has_sketch,
           (SELECT media_type FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at))
    FROM pages p WHERE url_id = ANY(CAST(:ids AS uuid[])) ORDER BY url_id FOR NO KEY UPDATE
""")
_COLUMNS = {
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
    "bands": "bigint[]",
    "sketch": "bytea",
    "links": "bytea",
    "nofollow": "bytea",
    "read_by": "text",
}
_ROWS = f"json_to_recordset(:pages) AS r({', '.join(f'{name} {kind}' for name, kind in _COLUMNS.items())})"
_REPLACE = text(f"""
    INSERT INTO pages (checked_at, {", ".join(_COLUMNS)}) SELECT now(), * FROM {_ROWS}
    ON CONFLICT (url_id) DO UPDATE SET checked_at = now(), misses = 0, original = NULL, similarity = NULL,
        {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)}
""")
# The same document in new bytes keeps its place among its copies.
_REFRESH = text(f"""
    UPDATE pages p SET checked_at = now(), misses = 0, detail = NULL, version_at = r.version_at, status = r.status,
        attempts = r.attempts, content_hash = r.content_hash, text_hash = r.text_hash, links = r.links,
        nofollow = r.nofollow, read_by = r.read_by
    FROM {_ROWS} WHERE p.url_id = r.url_id
""")
_KEEP = text("""
    UPDATE pages p SET checked_at = now(), misses = r.misses, detail = r.detail
    FROM json_to_recordset(:pages) AS r(id uuid, misses int, detail text) WHERE p.url_id = r.id
""")


def write_pages(
    connection: Connection, outcomes: Sequence[Outcome], proposals: Sequence[Fold], settings: Settings
) -> Written:
    requested = [outcome for outcome in outcomes if outcome.requested]
    if not requested:
        return Written()
    under_way = purges.purges_of_hosts(connection, [outcome.target.id for outcome in requested])
    before = {row.url_id: row for row in connection.execute(_BEFORE, {"ids": as_array(o.target.id for o in requested)})}
    barred = purges.keep_out(connection, [outcome.target.id for outcome in requested], before, under_way)
    requested = [outcome for outcome in requested if outcome.target.id not in barred]
    kept, same, replaced = [], [], []
    for outcome in requested:
        old = before.get(outcome.target.id)
        if old and (row := _keeps_good_copy(outcome, old)):
            kept.append(row)
        elif old and _is_same_document(outcome, old):
            same.append(outcome)
        else:
            replaced.append(_as_gone(outcome, old))

    current = {page: old.version_at for page, old in before.items() if old.version_at}
    records, times = add_versions(connection, same + replaced, current)
    kept_ids = {row["id"] for row in kept}
    records += confirm_versions(connection, [outcome for outcome in requested if outcome.target.id in kept_ids])
    replaced_ids = {outcome.target.id for outcome in replaced}
    _write(connection, _KEEP, kept)
    _write(connection, _REFRESH, [_row(outcome, times) for outcome in same])
    _, orphans = folding.dissolve(connection, replaced_ids & before.keys())
    _write(connection, _REPLACE, [_row(outcome, times) for outcome in replaced])

    prints: dict[str, Print] = {page.id: page for page in orphans if page.id not in replaced_ids}
    changed = [*prints, *before]
    # A page that is fetched again goes before its former copies, and so stays their original if it still fits.
    prints = {o.target.id: o.parsed.print for o in replaced if o.state == "fetched" and o.parsed} | prints
    folds = folding.fold(connection, list(prints.values()), proposals, settings)
    changed += folding.prefer_canonical(connection, folds, prints, settings)
    return Written(records, folds, changed, [*kept_ids, *barred])


def _write(connection: Connection, statement: TextClause, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(statement, {"pages": as_json(rows)})


def _keeps_good_copy(outcome: Outcome, old: Row[Any]) -> dict[str, Any] | None:
    """A 304, a failure that may pass, a first 404 or a body that broke off never replaces a document.

    Nor does a file whose handler is switched off.
    """
    if old.state not in _DOCUMENT_STATES or outcome.status == 410 or (outcome.status == 404 and old.misses):
        return None
    if outcome.status == 304:
        return {"id": outcome.target.id, "misses": 0, "detail": None}
    if outcome.state == "failed" or outcome.reason == "empty" or _lacks_its_handler(outcome, old):
        trouble = f"{outcome.reason}: {outcome.detail}"
    elif outcome.parsed and outcome.capture and outcome.capture.cut in BROKE_OFF:
        trouble = "the body broke off"
    elif outcome.parsed and outcome.parsed.text_hash != old.text_hash and _says_outage(outcome.parsed.title or ""):
        trouble = f"its title was {outcome.parsed.title!r}"
    else:
        return None
    misses = old.misses + (outcome.status == 404)
    return {"id": outcome.target.id, "misses": misses, "detail": f"the last visit failed ({trouble})"}


def _lacks_its_handler(outcome: Outcome, old: Row[Any]) -> bool:
    return bool(outcome.reason == "not_html" and old.media_type and outcome.detail in (old.media_type, *GENERIC_TYPES))


def _is_same_document(outcome: Outcome, old: Row[Any]) -> bool:
    if outcome.state != "fetched" or outcome.parsed is None or old.state not in _DOCUMENT_STATES:
        return False
    new = outcome.parsed
    if new.print.content_hash == old.content_hash:
        return True
    return bool(old.has_sketch and (new.text_hash, new.print.canonical) == (old.text_hash, old.canonical))


def _as_gone(outcome: Outcome, old: Row[Any] | None) -> Outcome:
    was_there = old is not None and old.state in (*_DOCUMENT_STATES, "gone")
    return replace(outcome, state="gone") if outcome.status == 410 or (outcome.status == 404 and was_there) else outcome


def _row(outcome: Outcome, version_times: dict[str, datetime]) -> dict[str, Any]:
    row = {
        "url_id": outcome.target.id,
        "version_at": version_times.get(outcome.target.id),
        "status": outcome.status,
        "attempts": outcome.target.tries + 1,
        "state": "stored" if outcome.state == "fetched" else outcome.state,
        "reason": outcome.reason,
        "detail": outcome.detail,
        "location": outcome.location and url_id(outcome.location),
        "links": pack_links(outcome.target.id, outcome.links),
        "nofollow": pack_links(outcome.target.id, outcome.nofollow) if outcome.nofollow else None,
    }
    if outcome.read_by:
        row["read_by"] = outcome.read_by
    if parsed := outcome.parsed:
        row["canonical"] = parsed.print.canonical
        row["content_hash"] = as_bytea(parsed.print.content_hash)
        row["text_hash"] = as_bytea(parsed.text_hash)
        row["bands"] = as_array(parsed.print.bands)
        row["sketch"] = as_bytea(parsed.print.sketch)
    return row


# ---- owners ----
_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_EMPTIED = """
    version_at status location canonical original similarity content_hash text_hash bands sketch links nofollow
"""
_MARK_PURGED = text(f"""
    INSERT INTO pages (url_id, checked_at, attempts, state, reason, detail)
    SELECT id, now(), 0, 'skipped', 'purged', 'it was erased on request'
    FROM unnest(CAST(:ids AS uuid[])) AS id ORDER BY id
    ON CONFLICT (url_id) DO UPDATE SET checked_at = now(), misses = 0,
        {", ".join(f"{name} = excluded.{name}" for name in ("state", "reason", "detail", *_EMPTIED.split()))}
""")
# What is no document is asked for without conditions, and is replaced by whatever the answer is.
_MARK_DAMAGED = text(f"""
    UPDATE pages p SET version_at = NULL WHERE {_OF_IDS}
      AND NOT EXISTS (SELECT FROM versions v WHERE (v.url_id, v.fetched_at) = (p.url_id, p.version_at));
    UPDATE pages SET state = 'failed', reason = 'damaged', detail = 'verify found its records damaged or missing',
        original = NULL, similarity = NULL, content_hash = NULL, bands = NULL, sketch = NULL
    WHERE {_OF_IDS} AND state IN ('stored', 'duplicate')
""")


def mark_purged(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_MARK_PURGED, {"ids": as_array(ids)})


def mark_damaged(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_MARK_DAMAGED, {"ids": as_array(ids)})
