"""Owns `listings`: each batch's sitemaps and feeds. Their ids are `feed_id`s, which differ from those of pages."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, text

from longline.core.batch import FeedLink
from longline.core.parse_results import FeedRead
from longline.core.reasons import Reason
from longline.core.states import FeedState, Work
from longline.core.stored_values import StoredFeed
from longline.core.urls.keys import id_range
from longline.core.urls.refusals import Refusal
from longline.state.batches import batch_filter
from longline.state.db.engine import as_array, as_json
from longline.state.frontier import UnrankedWork
from longline.state.purges import Purge

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
# Whether a row, as `l`, is a feed that its batch goes on reading.
FOLLOWED = """
    l.kind = 'feed' AND l.state IN ('queued', 'read', 'failed') AND l.due_at IS NOT NULL
    AND l.batch_id IN (SELECT id FROM batches WHERE NOT cancelled)
"""
# Feeds go first, and then sitemaps by how deeply they are nested. One that was refused unread is not to be read.
_TO_READ = """
    SELECT url_id, batch_id, {work}, depth, CASE kind WHEN 'feed' THEN -1 ELSE hops END
    FROM chosen WHERE state <> 'skipped' OR checked_at IS NOT NULL
"""

_KNOWN = text(f"SELECT url_id FROM listings WHERE batch_id = :batch AND {_OF_IDS}")
_COUNT_OF_HOST = text("""
    SELECT count(*) FROM listings WHERE batch_id = :batch AND (kind = 'feed' OR NOT :only_feeds)
      AND url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid) AND hops BETWEEN :least_hops AND :most_hops
""")
# A feed is worth its one request even when the batch's limits are spent: they may renew.
_ADD = text(f"""
    WITH chosen AS (
        INSERT INTO listings AS l (url_id, batch_id, url, kind, given, found_on, depth, hops, state, reason, detail)
        SELECT id, :batch, url, kind, found_on IS NULL, found_on, depth, hops,
               CASE WHEN reason IS NULL THEN 'queued' ELSE 'skipped' END, reason, detail
        FROM json_to_recordset(:rows)
            AS r(id uuid, url text, kind text, found_on text, depth int, hops int, reason text, detail text)
        ORDER BY id ON CONFLICT (url_id, batch_id) DO UPDATE SET
            given = excluded.given, found_on = excluded.found_on, depth = excluded.depth, digest = NULL,
            state = excluded.state, reason = excluded.reason, detail = excluded.detail
        WHERE (excluded.given AND (NOT l.given OR l.state = 'removed'))
           OR (l.state = 'skipped' AND l.checked_at IS NULL)
        RETURNING *
    )
    {_TO_READ.format(work="CASE kind WHEN 'feed' THEN 'poll' ELSE 'listing' END")}
""")
_SKIPPED = text("""
    SELECT url, kind, depth, found_on, hops FROM listings
    WHERE batch_id + 0 = :batch AND state = 'skipped' AND checked_at IS NULL
      AND (CAST(:first AS uuid) IS NULL OR url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid))
""")
# The read will set the true time. This one stands if the read is never made.
_POLL = """
    WITH chosen AS (
        UPDATE listings SET due_at = CASE WHEN due_at IS NOT NULL THEN now() + interval '1 day' END
        WHERE ctid = ANY(ARRAY(SELECT l.ctid FROM listings l JOIN batches b ON b.id = l.batch_id
                               WHERE NOT b.cancelled AND l.state <> 'removed' AND {condition}
                               FOR UPDATE OF l SKIP LOCKED))
        RETURNING *
    )
"""
_AS_POLLS = _TO_READ.format(work="'poll'")
_POLL_DUE = text(_POLL.format(condition="l.batch_id + 0 = :batch AND l.due_at <= now()") + _AS_POLLS)
_POLL_CHOSEN = text(
    _POLL.format(
        condition="""(:all OR l.batch_id + 0 = ANY(:batches)) AND l.checked_at <= now() - make_interval(secs => :age)
                     AND (CAST(:ids AS uuid[]) IS NULL OR l.url_id = ANY(CAST(:ids AS uuid[])))"""
    )
    + _AS_POLLS
)
_LOCK = text(f"""
    SELECT url_id, url, kind, given, depth, hops, state, detail, digest, checked_at, seconds, pushed_until > now()
    FROM listings WHERE {_OF_IDS} AND batch_id = :batch AND state <> 'removed' ORDER BY url_id FOR UPDATE
""")
_CHECKED = text("""
    UPDATE listings l SET state = c.state, reason = c.reason, detail = c.detail, checked_at = now(),
        seconds = c.seconds, due_at = now() + make_interval(secs => c.wait)
    FROM json_to_recordset(:checks) AS c(id uuid, state text, reason text, detail text, seconds float8, wait float8)
    WHERE l.url_id = ANY(CAST(:ids AS uuid[])) AND l.url_id = c.id AND l.batch_id = :batch
""")
_READ = text("""
    UPDATE listings SET kind = :kind, entries = :entries, digest = :digest, etag = :etag,
        last_modified = :last_modified, hub = :hub, topic_url = :topic_url
    WHERE url_id = :id AND batch_id = :batch
""")
_PLAN = text("""
    UPDATE listings SET due_at = coalesce(CAST(:at AS timestamptz), checked_at + make_interval(secs => :seconds))
    WHERE batch_id + 0 = :batch AND checked_at IS NOT NULL AND state <> 'removed'
""")
_HURRY_FEEDS = text("""
    UPDATE listings SET due_at = least(due_at, now())
    WHERE batch_id + 0 = :batch AND due_at IS NOT NULL AND kind = 'feed'
""")
_SET_PACE = text(f"""
    WITH changed AS (
        SELECT l.url_id, l.batch_id, s.lease_until FROM listings l
        LEFT JOIN subscriptions s
            ON s.url_id = l.url_id AND s.mode = 'subscribe' AND s.lease_until > now() AND {FOLLOWED}
        WHERE (l.hub IS NOT NULL OR l.pushed_until IS NOT NULL) AND l.pushed_until IS DISTINCT FROM s.lease_until
          AND (CAST(:feed AS uuid) IS NULL OR l.url_id = :feed)
        FOR UPDATE OF l SKIP LOCKED
    )
    UPDATE listings l SET pushed_until = c.lease_until,
        due_at = CASE WHEN c.lease_until IS NULL AND l.due_at IS NOT NULL
                      THEN least(l.due_at, l.checked_at + make_interval(secs => l.seconds)) ELSE l.due_at END
    FROM changed c WHERE (l.url_id, l.batch_id) = (c.url_id, c.batch_id)
""")
# The row stays, so that a page that names the feed does not bring it back.
_REMOVE = text("""
    UPDATE listings SET state = 'removed', due_at = NULL WHERE url_id = :id AND state <> 'removed'
    RETURNING CASE WHEN reason = 'redirect' THEN detail END
""")
_REMOVE_PURGED = "UPDATE listings SET state = 'removed', due_at = NULL WHERE {} OR url_id = ANY(CAST(:feeds AS uuid[]))"
_REMOVE_BATCH = text("DELETE FROM listings WHERE batch_id + 0 = :batch RETURNING url_id")
_URL = text("SELECT url FROM listings WHERE url_id = :feed ORDER BY batch_id LIMIT 1")
_LOCK_FOLLOWERS = text(f"""
    SELECT batch_id, url, depth FROM listings l WHERE url_id = :feed AND {FOLLOWED} ORDER BY batch_id FOR UPDATE OF l
""")


class FeedGroup(NamedTuple):
    """Some of a host's sitemaps and feeds, for counting."""

    only_feeds: bool = False
    least_hops: int = 0
    most_hops: int = 1000


class FeedCheck(Struct, frozen=True):
    id: str
    state: FeedState
    reason: Reason | None
    detail: str | None
    seconds: float  # between reads, as its own changes suggest
    wait: float | None  # until its next read, if there is any


def known(connection: Connection, batch: int, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(_KNOWN, {"batch": batch, "ids": as_array(ids)}))


def count_of_host(connection: Connection, batch: int, host: int, group: FeedGroup) -> int:
    first, last = id_range(host)
    return int(connection.scalar(_COUNT_OF_HOST, {"batch": batch, "first": first, "last": last} | group._asdict()))


def add(
    connection: Connection, batch: int, links: Mapping[str, FeedLink], refused: Mapping[str, Refusal]
) -> list[UnrankedWork]:
    """By id. Gives those that the caller must put into the frontier."""
    verdicts = {key: {"reason": refusal.reason, "detail": refusal.rule} for key, refusal in refused.items()}
    rows = [link._asdict() | {"id": key} | verdicts.get(key, {}) for key, link in links.items()]
    return _to_read(connection.execute(_ADD, {"batch": batch, "rows": as_json(rows)}))


def refused_unread(connection: Connection, batch: int, host: int | None) -> list[FeedLink]:
    """Of one host, or of all."""
    first, last = (None, None) if host is None else id_range(host)
    return [FeedLink(*row) for row in connection.execute(_SKIPPED, {"batch": batch, "first": first, "last": last})]


def take_due(connection: Connection, batch: int) -> list[UnrankedWork]:
    return _to_read(connection.execute(_POLL_DUE, {"batch": batch}))


def take_chosen(
    connection: Connection, batches: Sequence[int] | None, ids: Collection[str] | None, older_than: float
) -> list[UnrankedWork]:
    choice = batch_filter(batches) | {"ids": None if ids is None else as_array(ids), "age": older_than}
    return _to_read(connection.execute(_POLL_CHOSEN, choice))


def _to_read(rows: Iterable[Sequence[Any]]) -> list[UnrankedWork]:
    return [UnrankedWork(key, batch, Work(work), depth, rank) for key, batch, work, depth, rank in rows]


def lock(connection: Connection, batch: int, ids: Collection[str]) -> dict[str, StoredFeed]:
    return {row[0]: StoredFeed(*row) for row in connection.execute(_LOCK, {"ids": as_array(ids), "batch": batch})}


def note_read(connection: Connection, batch: int, read: FeedRead) -> None:
    entries = read.entries
    facts = {name: getattr(entries, name) for name in ("kind", "digest", "hub", "topic_url")} | asdict(read.validators)
    count = len(entries.links) + len(entries.nested)
    connection.execute(_READ, facts | {"id": read.target.id, "batch": batch, "entries": count})


def note_checks(connection: Connection, batch: int, checks: Sequence[FeedCheck]) -> None:
    connection.execute(_CHECKED, {"ids": as_array(one.id for one in checks), "batch": batch, "checks": as_json(checks)})


def plan_polls(connection: Connection, batch: int, at: datetime | None, seconds: float | None) -> None:
    """Makes each one due `at` a time, or so many `seconds` after its last read, or with neither never."""
    connection.execute(_PLAN, {"batch": batch, "at": at, "seconds": seconds})


def hurry_feeds(connection: Connection, batch: int) -> None:
    connection.execute(_HURRY_FEEDS, {"batch": batch})


def set_polling_pace(connection: Connection, feed: str | None = None) -> None:
    """Tells one feed, or all, how long it is pushed. One that no longer is comes due as if it never had been."""
    connection.execute(_SET_PACE, {"feed": feed})


def remove(connection: Connection, feed: str) -> Sequence[str | None]:
    """From every batch. Gives for each where it redirected, if it did."""
    return connection.scalars(_REMOVE, {"id": feed}).all()


def remove_purged(connection: Connection, purge: Purge, feeds: Collection[str]) -> None:
    """`feeds` are the ids that its URLs have as sitemaps or feeds."""
    connection.execute(
        text(_REMOVE_PURGED.format(purge.covers("url_id"))), purge.parameters | {"feeds": as_array(feeds)}
    )


def remove_batch(connection: Connection, batch: int) -> Sequence[str]:
    return connection.scalars(_REMOVE_BATCH, {"batch": batch}).all()


def url_of(connection: Connection, feed: str) -> str | None:
    """As the oldest batch that has it spells it."""
    return connection.execute(_URL, {"feed": feed}).scalar_one_or_none()


def lock_followers(connection: Connection, feed: str) -> list[tuple[int, str, int]]:
    """Each batch that goes on reading the feed, with the feed's URL and depth there."""
    return [(batch, url, depth) for batch, url, depth in connection.execute(_LOCK_FOLLOWERS, {"feed": feed})]
