"""Reads where a capture from another time falls among the answers that its page has had."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.settings.batch_settings import BatchSettings
from longline.core.stored_values import StoredPage
from longline.state.db.engine import as_array, as_json
from longline.state.page_readers import READER, READERS_SETTINGS
from longline.state.warc.record_reader import Location, location_sql

# A failure that left no version says nothing of the page. Where a check came long after the last answer that is kept,
# it was a HEAD that found no change, or a 304 that has expired.
_PRESENT = text(f"""
    SELECT p.url_id, p.state IN ('stored', 'duplicate'), p.checked_at, p.version_at, greatest(
               (SELECT max(fetched_at) FROM versions WHERE url_id = p.url_id),
               (SELECT max(fetched_at) FROM confirmations WHERE url_id = p.url_id AND version_at IS NOT NULL),
               CASE WHEN p.failing OR p.state = 'failed' OR p.reason IN ('wall', 'empty') THEN NULL
                    WHEN p.version_at IS NULL THEN p.checked_at ELSE p.checked_at - interval '5 minutes' END),
           p.text_hash, p.content_hash, p.read_by, v.recipe, v.rendering,
           (SELECT history FROM checks WHERE url_id = p.url_id), {READERS_SETTINGS}
    FROM pages p {READER} LEFT JOIN LATERAL (
        SELECT * FROM versions WHERE (url_id, fetched_at) = (p.url_id, p.version_at) OFFSET 0) v ON true
    WHERE p.url_id = ANY(CAST(:ids AS uuid[]))
""")
_SPANS = "json_to_recordset(:spans) AS s(id uuid, since timestamptz, until timestamptz)"
_WITHIN = "url_id = s.id AND fetched_at >= s.since AND fetched_at < s.until"
_ANSWERS = text(f"""
    SELECT s.id, a.* FROM {_SPANS}, LATERAL (
        SELECT fetched_at, record, false, status, content_hash, location, rendering FROM versions WHERE {_WITHIN}
        UNION ALL SELECT fetched_at, record, version_at IS NOT NULL, NULL, NULL, NULL, NULL
        FROM confirmations WHERE {_WITHIN} OFFSET 0) a
    ORDER BY 1, 2
""")
# The version that was last seen, itself or by a 304, before a time. `s.until` may name another.
_IN_FORCE = text(f"""
    SELECT s.id, v.state, v.reason, v.fetched_at, CAST(EXISTS (
               SELECT FROM confirmations WHERE url_id = s.id AND fetched_at > seen.at AND fetched_at < s.since) AS int),
           v.content_hash, v.text_hash, v.media_type, v.recipe, v.title, v.record, v.url, {location_sql("v.record")}
    FROM {_SPANS}, LATERAL (
        (SELECT fetched_at AS at, fetched_at AS version_at FROM versions WHERE url_id = s.id AND fetched_at < s.since
         ORDER BY fetched_at DESC LIMIT 1)
        UNION ALL (SELECT fetched_at, version_at FROM confirmations
                   WHERE url_id = s.id AND fetched_at < s.since AND version_at IS NOT NULL
                   ORDER BY fetched_at DESC LIMIT 1)
        ORDER BY at DESC LIMIT 1) seen, LATERAL (
        SELECT * FROM versions WHERE (url_id, fetched_at) = (s.id, coalesce(s.until, seen.version_at)) OFFSET 0) v
    WHERE coalesce(v.superseded_at, 'infinity') > s.since
""")
_NEXT_SEEN = text(f"""
    SELECT s.id, least(
        (SELECT min(fetched_at) FROM versions WHERE url_id = s.id AND fetched_at > s.since),
        (SELECT min(fetched_at) FROM confirmations WHERE url_id = s.id AND fetched_at > s.since
           AND version_at IS NOT NULL))
    FROM {_SPANS}
""")
_BODY_AT = location_sql("coalesce(b.record, v.record)")
_PAYLOAD_BY_DIGEST = text(f"""
    SELECT {location_sql("b.record")} FROM bodies b WHERE imported_as @> ARRAY[CAST(:digest AS text)]
      AND imported_as IS NOT NULL
""")
_PAYLOAD_BY_URL = text(f"""
    SELECT {_BODY_AT} FROM versions v LEFT JOIN LATERAL (
        SELECT * FROM bodies WHERE content_hash = v.content_hash OFFSET 0) b ON true,
        coalesce(b.payload_digest, v.payload_digest) AS digest
    WHERE v.url_id = ANY(CAST(:ids AS uuid[])) AND v.record IS NOT NULL
      AND (digest = :digest OR (v.fetched_at >= :since AND v.fetched_at < :until))
    ORDER BY digest = :digest DESC NULLS LAST, v.fetched_at LIMIT 1
""")
_EXPIRED = text("""
    SELECT count(*) FROM versions v WHERE superseded_at < now() - make_interval(secs => :retention)
      AND (SELECT reached FROM members WHERE (url_id, batch_id) = (v.url_id, :batch))
""")


class Present(NamedTuple):
    is_document: bool
    checked_at: datetime
    version_at: datetime | None
    known_at: datetime | None  # when it was last seen to be as it is stored; only a later capture replaces it
    text_hash: bytes | None
    content_hash: bytes | None
    read_by: str | None
    recipe: str | None
    rendering: str | None
    history: list[float] | None
    reader: BatchSettings


class Answer(NamedTuple):
    """A version, a 304, or an answer that was held back."""

    at: datetime
    record: str | None
    confirms: bool
    status: int | None
    content_hash: bytes | None
    location: str | None
    rendering: str | None


class Earlier(NamedTuple):
    page: StoredPage  # as it stood then
    record: str | None
    url: str
    place: Location | None


def present_of(connection: Connection, ids: Collection[str]) -> dict[str, Present]:
    rows = connection.execute(_PRESENT, {"ids": as_array(ids)})
    return {page: Present._make((*facts, BatchSettings(own, command))) for page, *facts, own, command in rows}


def answers_within(connection: Connection, spans: Mapping[str, tuple[datetime, datetime]]) -> dict[str, list[Answer]]:
    """By page, the oldest first."""
    found = defaultdict(list)
    for page, *answer in connection.execute(_ANSWERS, _spans(spans)):
        found[page].append(Answer(*answer))
    return found


def in_force(connection: Connection, moments: Mapping[str, tuple[datetime, datetime | None]]) -> dict[str, Earlier]:
    """By page, its version just before a time. With a second time, the version of then, if it had not ended."""
    found = {}
    for page, *row, record, url, place in connection.execute(_IN_FORCE, _spans(moments)) if moments else ():
        state, reason, at, misses, content_hash, text_hash, media_type, recipe, title = row
        facts = content_hash, text_hash, None, False, media_type, recipe, title, 0
        found[page] = Earlier(StoredPage(page, state, reason, at, misses, *facts), record, url, _place(place))
    return found


def next_seen(connection: Connection, moments: Mapping[str, datetime]) -> dict[str, datetime | None]:
    """By page, the time of its first version or 304 after a time."""
    spans = _spans({page: (at, None) for page, at in moments.items()})
    return dict(connection.execute(_NEXT_SEEN, spans).all()) if moments else {}


def find_payload(
    connection: Connection, digest: str, ids: Collection[str], span: tuple[datetime, datetime] | None
) -> Location | None:
    """The response that holds a payload: one that was imported with this digest, or one of these URLs'."""
    since, until = span or (None, None)
    choice = {"digest": digest, "ids": as_array(ids), "since": since, "until": until}
    return _place(
        connection.scalar(_PAYLOAD_BY_DIGEST, {"digest": digest}) or connection.scalar(_PAYLOAD_BY_URL, choice)
    )


def count_expired(connection: Connection, batch: int, retention: float) -> int:
    """The versions of a batch's pages that the next run of retention will remove."""
    return int(connection.scalar(_EXPIRED, {"batch": batch, "retention": retention}))


def _spans(spans: Mapping[str, tuple[datetime, datetime | None]]) -> dict[str, str]:
    return {"spans": as_json([{"id": page, "since": at, "until": until} for page, (at, until) in spans.items()])}


def _place(row: list[object] | None) -> Location | None:
    return Location(*row) if row else None  # type: ignore[arg-type]
