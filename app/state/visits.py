"""A visit's life in the database while it is being fetched."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Row, text

from longline.core.outcomes import Merit, Prior, Target
from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of
from longline.pipeline.frontier.admission import add_hosts
from longline.state.db.engine import as_array, as_json
from longline.state.host_queues import HOST_READY_AT, LISTING_KINDS


@dataclass(frozen=True, slots=True)
class Host:
    """A host's row, as the holder of its lease found it."""

    id: int
    name: str
    seeded: bool
    crawl_delay: float
    idle_for: float | None  # seconds since its last request ended
    failures: int
    trouble: str | None
    trouble_detail: str | None
    answering_origin: str | None
    mirror_of: str | None
    head_first: bool
    yields: str | None  # of its URL shapes


@dataclass(frozen=True, slots=True)
class Visit:
    token: str
    batch_id: int
    host: Host
    targets: list[Target]
    kind: str = "page"


@dataclass(frozen=True, slots=True)
class HostReport:
    """What the holder of a lease learnt about the host."""

    token: str
    host: int
    borrowed: bool  # the visit has no URLs, and so ends here
    idle_for: float | None
    pause: float
    failures: int
    trouble: str | None
    trouble_detail: str | None
    answering_origin: str | None


_HOST = """h.id, h.name, h.seeded, h.crawl_delay, date_part('epoch', now() - h.last_request_at),
           h.failures, h.trouble, h.trouble_detail, h.answering_origin,
           (SELECT origin FROM mirrors WHERE host_id = h.id AND marked), h.head_first,
           (SELECT shapes FROM host_yields WHERE host_id = h.id)"""
# Compare-and-set: a message that is delivered twice, or too late, ends here.
_START = text(f"""
    UPDATE visits v SET stage = 'fetching', expires_at = now() + make_interval(secs => :lease)
    FROM hosts h WHERE v.token = ANY(CAST(:tokens AS uuid[])) AND v.stage = 'sent'
      AND h.id = v.host_id AND h.lease = v.token
    RETURNING v.token, v.batch_id, v.kind, {_HOST}
""")
# A page is known, and not fetched, if that was done recently enough: for a recrawl, since it came due.
_TARGETS = text("""
    SELECT c.visit, c.url_id, (SELECT url FROM urls WHERE id = c.url_id), m.depth, m.parent, f.hops, f.tries, f.lost,
           CASE WHEN p.state IS NULL THEN false
                WHEN p.reason = 'purged' AND NOT EXISTS (SELECT FROM seeds WHERE (batch_id, key) = (:batch, c.url_id))
                THEN true
                WHEN f.kind = 'recrawl' THEN p.checked_at > f.due_at
                ELSE p.checked_at > coalesce(b.stale_before, '-infinity')
           END, f.kind = 'recrawl', f.merit, b.topic, m.period,
           CASE WHEN p.state IS NOT NULL THEN (
               SELECT json_build_array(
                   date_part('epoch', now() - p.checked_at), p.state IN ('stored', 'duplicate'), p.status,
                   encode(p.text_hash, 'base64'), coalesce(k.history, '{}'), k.etag, k.last_modified,
                   (SELECT pagerank * ranked_pages FROM ranks WHERE url_id = c.url_id),
                   (SELECT rendering FROM versions WHERE (url_id, fetched_at) = (c.url_id, p.version_at)),
                   p.read_by, CASE WHEN p.reason = 'not_html' THEN p.detail END,
                   (SELECT media_type FROM versions WHERE (url_id, fetched_at) = (c.url_id, p.version_at)))
               FROM corpus LEFT JOIN checks k ON k.url_id = c.url_id) END
    FROM claims c JOIN batches b ON b.id = :batch
    CROSS JOIN LATERAL (SELECT * FROM frontier WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) f
    CROSS JOIN LATERAL (SELECT * FROM members WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) m
    LEFT JOIN LATERAL (SELECT * FROM pages WHERE url_id = c.url_id OFFSET 0) p ON true
    WHERE c.visit = ANY(CAST(:tokens AS uuid[])) ORDER BY f.rank, f.position
""")
_LISTINGS = text("""
    SELECT c.visit, l.url_id, l.url, l.depth, l.hops, f.tries, f.lost, coalesce(l.kind, 'unknown') AS kind,
           date_part('epoch', now() - l.checked_at) AS age, l.digest, l.etag, l.last_modified
    FROM claims c
    CROSS JOIN LATERAL (SELECT * FROM frontier WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) f
    CROSS JOIN LATERAL (SELECT * FROM listings WHERE url_id = c.url_id AND batch_id = :batch OFFSET 0) l
    WHERE c.visit = ANY(CAST(:tokens AS uuid[])) ORDER BY f.rank, f.position
""")
_RENEW = text("UPDATE visits SET expires_at = now() + make_interval(secs => :lease) WHERE token = :token")
_CLAIM_URL = text("""
    INSERT INTO claims SELECT :url, token FROM visits WHERE token = :token FOR KEY SHARE ON CONFLICT DO NOTHING
""")
_PAGE_STATE = text("SELECT state FROM pages WHERE url_id = :url")
_UNCLAIM_URL = text("DELETE FROM claims WHERE url_id = :url AND visit = :token")
_SET_CRAWL_DELAY = text("UPDATE hosts SET crawl_delay = :seconds WHERE id = :host")
_END_FETCHES = text("""
    WITH reports AS (
        SELECT * FROM json_to_recordset(:reports) AS r(
            token uuid, host bigint, borrowed bool, idle_for float8, pause float8, failures int, trouble text,
            trouble_detail text, answering_origin text)
    ), fetched AS (
        UPDATE visits SET stage = 'fetched', parcel = :parcel, expires_at = now() + make_interval(secs => :lease)
        WHERE token = ANY(ARRAY(SELECT token FROM reports WHERE NOT borrowed)) RETURNING token
    ), ended AS (
        DELETE FROM visits WHERE token = ANY(ARRAY(SELECT token FROM reports WHERE borrowed))
    ), released AS (
        UPDATE hosts h SET lease = NULL, last_request_at = now() - make_interval(secs => r.idle_for),
            next_at = CASE WHEN r.pause > 0 THEN now() + make_interval(secs => r.pause) END, failures = r.failures,
            failing_since = CASE WHEN r.failures > 0 THEN coalesce(h.failing_since, now()) END,
            trouble = r.trouble, trouble_detail = r.trouble_detail, answering_origin = r.answering_origin
        FROM reports r WHERE h.id = ANY(ARRAY(SELECT host FROM reports)) AND h.id = r.host AND h.lease = r.token
    )
    SELECT token FROM fetched
""")
# Takes a host that is free now. It never waits, as the borrower holds a lease already.
_BORROW = text(f"""
    WITH taken AS (
        UPDATE hosts h SET lease = :token, wanted_until = NULL
        WHERE id = :host AND lease IS NULL AND NOT paused AND coalesce({HOST_READY_AT}, now()) <= now()
        RETURNING {_HOST}
    ), opened AS (
        INSERT INTO visits (token, host_id, batch_id, kind, size, stage, expires_at)
        SELECT :token, id, :batch, 'page', 0, 'fetching', now() + make_interval(secs => :lease) FROM taken
    )
    SELECT * FROM taken
""")
# Keeps the dispatcher off a busy host for long enough that the borrower finds it free when it comes back.
_ASK_FOR = text(f"""
    UPDATE hosts h SET wanted_until = greatest(now(), {HOST_READY_AT}) + make_interval(secs => 3 + random())
    WHERE id = :host
    RETURNING greatest(date_part('epoch', greatest(now(), {HOST_READY_AT}) - now()), CASE WHEN paused THEN 2 END)
""")


def start_visits(connection: Connection, tokens: Sequence[str], lease: float) -> list[Visit]:
    """Those that are still to be made."""
    started = connection.execute(_START, {"tokens": as_array(tokens), "lease": lease})
    visits = {row.token: Visit(row.token, row.batch_id, Host(*row[3:]), [], row.kind) for row in started}
    alike = defaultdict(list)
    for visit in visits.values():
        alike[visit.batch_id, visit.kind in LISTING_KINDS].append(visit.token)
    for (batch, of_listings), own in alike.items():
        query, read = (_LISTINGS, _listing) if of_listings else (_TARGETS, _page)
        for row in connection.execute(query, {"tokens": as_array(own), "batch": batch}).all():
            visits[row[0]].targets.append(read(row))
    return list(visits.values())


def _page(row: Row[Any]) -> Target:
    _, *plain, merit, topic, period, prior = tuple(row)
    if prior:
        prior = msgspec.convert(dict(zip(Prior.__struct_fields__, prior, strict=True)), Prior)
    return replace(Target(*plain), merit=Merit(*merit), topic=topic, period=period, prior=prior)


def _listing(row: Row[Any]) -> Target:
    prior = Prior(row.age, True, None, row.digest, [], row.etag, row.last_modified) if row.digest else None
    return Target(row.url_id, row.url, row.depth, None, row.hops, row.tries, row.lost, prior=prior, listing=row.kind)


def renew(connection: Connection, token: str, lease: float) -> bool:
    return connection.execute(_RENEW, {"token": token, "lease": lease}).rowcount == 1


def claim_hop(connection: Connection, token: str, url_id: str, again: bool) -> Literal["claimed", "redirects", "taken"]:
    """Adds the target of a redirect to a visit, unless it was fetched before or another visit holds it.

    `again` takes one that redirected before, as it may answer differently now that there are cookies.
    """
    key = {"token": token, "url": url_id}
    claimed = connection.execute(_CLAIM_URL, key).rowcount == 1
    state = connection.scalar(_PAGE_STATE, key)
    if claimed and (state is None or (again and state == "redirected")):
        return "claimed"
    if claimed:
        connection.execute(_UNCLAIM_URL, key)
    return "redirects" if state == "redirected" else "taken"


def url_of(connection: Connection, url_id: str | None) -> str | None:
    url: str | None = connection.scalar(text("SELECT url FROM urls WHERE id = :id"), {"id": url_id})
    return url


def set_crawl_delay(connection: Connection, host: int, seconds: float) -> None:
    connection.execute(_SET_CRAWL_DELAY, {"host": host, "seconds": seconds})


def end_fetches(connection: Connection, reports: Sequence[HostReport], lease: float) -> set[str]:
    """Frees the hosts, and returns the visits that had not been taken away.

    Their URLs stay leased until they are stored, together, under the first one's token.
    """
    values = {"reports": as_json(reports), "parcel": reports[0].token, "lease": lease}
    return set(connection.scalars(_END_FETCHES, values))


def borrow_host(connection: Connection, url: str, batch_id: int, delay: float, lease: float) -> Visit | float:
    """A visit without URLs to the host of `url`, or the seconds after which to ask again."""
    token, host = uuid.uuid4().hex, host_id(host_of(url))
    add_hosts(connection, [(host, url)])
    key = {"token": token, "host": host, "batch": batch_id, "delay": delay, "lease": lease}
    row = connection.execute(_BORROW, key).first()
    return Visit(token, batch_id, Host(*row), []) if row else float(connection.scalar(_ASK_FOR, key))
