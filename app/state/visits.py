"""Owns `visits` and `claims`: the visits under way, and the URLs that each of them holds.

A visit's stage is `sent`, `fetching` or `fetched`. Once it is fetched, the column `parcel` has the token under which
its payload travels on. Coalesced visits share that of one of them.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, for_batch
from longline.core.settings.model import Settings
from longline.core.states import FEED_WORK, State, Work
from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of
from longline.core.visit import LeasedHost, Visit
from longline.state import hosts, pages
from longline.state.batches import SETTINGS, settings_of
from longline.state.claimed_urls import claimed_feeds, claimed_pages, claimed_requisites
from longline.state.db.engine import as_array, as_json
from longline.state.holders import this_process
from longline.state.host_gaps import gap_parameters, longest_delay
from longline.state.host_queues import HostQueue
from longline.state.hosts import LEASED_HOST, leased_host
from longline.state.incarnations import LAST_PROMOTION, LOST_LEASES_END
from longline.state.ready_queues import IN_POOL, Pool

_LEAST_WEIGHT = 3  # the pages that a visit counts for at least, against what a pool can hold
_CLAIMED = dict.fromkeys(FEED_WORK, claimed_feeds) | {Work.REQUISITE: claimed_requisites}

_LOAD = text(f"""
    SELECT count(*) FILTER (WHERE stage <> 'fetched'), coalesce(sum(greatest(size, {_LEAST_WEIGHT})), 0) FROM visits v
    WHERE :for_all OR (SELECT {IN_POOL} FROM hosts h WHERE h.id = v.host_id)
""")
_OPEN = text("""
    WITH planned AS (
        SELECT * FROM json_to_recordset(:visits)
            AS v(token uuid, host bigint, batch int, kind text, urls uuid[], rank float8)
    ), claimed AS (
        INSERT INTO claims SELECT unnest(urls), token FROM planned ON CONFLICT DO NOTHING
    )
    INSERT INTO visits (token, host_id, batch_id, kind, size, rank, expires_at)
    SELECT token, host, batch, kind, cardinality(urls), rank, now() + make_interval(secs => :lease) FROM planned
""")
_OPEN_EMPTY = text(f"""
    INSERT INTO visits (token, host_id, batch_id, kind, size, stage, holder, expires_at)
    VALUES (:token, :host, :batch, 'page', 0, 'fetching', :holder, now() + make_interval(secs => :lease))
    RETURNING (SELECT coalesce(h.delay, {longest_delay(":batch")}) FROM hosts h WHERE id = :host)
""")
_FETCHING_LEASE = "coalesce(CAST(b.settings ->> 'fetch_deadline' AS float8), :deadline) + :lease"
# Compare-and-set: a message that is delivered twice, or too late, ends here.
_START = text(f"""
    UPDATE visits v SET stage = 'fetching', holder = :holder,
        expires_at = now() + make_interval(secs => {_FETCHING_LEASE})
    FROM hosts h, batches b WHERE v.token = ANY(CAST(:tokens AS uuid[])) AND v.stage = 'sent'
      AND h.id = v.host_id AND h.lease = v.token AND b.id = v.batch_id AND coalesce({LOST_LEASES_END} <= now(), true)
    RETURNING v.token, v.batch_id, v.kind, b.name, b.expires_at IS NOT NULL, {SETTINGS},
              coalesce(h.delay, {longest_delay("v.batch_id")}, 0),
              {_FETCHING_LEASE}, {LEASED_HOST}
""")
# One that had expired by a failover may have been taken back in a commit that is lost.
_RENEW = text(f"""
    UPDATE visits SET expires_at = now() + make_interval(secs => :lease)
    WHERE token = :token AND coalesce(expires_at > {LAST_PROMOTION}, true)
""")
_CLAIM_URL = text("""
    INSERT INTO claims SELECT :url, token FROM visits WHERE token = :token FOR KEY SHARE ON CONFLICT DO NOTHING
""")
_UNCLAIM_URL = text("DELETE FROM claims WHERE url_id = :url AND visit = :token")
_END_FETCHES = text("""
    WITH ended AS (DELETE FROM visits WHERE token = ANY(CAST(:empty AS uuid[])))
    UPDATE visits SET stage = 'fetched', parcel = :payload, expires_at = now() + make_interval(secs => :lease)
    WHERE token = ANY(CAST(:tokens AS uuid[])) RETURNING token
""")
# Deleting the row is the check of the token: only one transaction can, and only while nobody has reclaimed it.
_END = text("""
    WITH ended AS (DELETE FROM visits WHERE parcel = ANY(CAST(:tokens AS uuid[])) RETURNING *),
    freed AS (DELETE FROM claims WHERE visit = ANY(ARRAY(SELECT token FROM ended)))
    SELECT parcel, host_id, batch_id, kind FROM ended
""")
_EXPIRING = text("""
    SELECT coalesce(parcel, token) AS token, stage, expires_at < now() AS expired FROM visits
    WHERE expires_at < now() + make_interval(secs => :within)
""")
_EXTEND = text("""
    UPDATE visits SET expires_at = now() + make_interval(secs => :lease)
    WHERE token IN (SELECT token FROM visits WHERE parcel = ANY(CAST(:tokens AS uuid[])) FOR UPDATE SKIP LOCKED)
""")
_TAKE_BACK = text("""
    WITH ended AS (
        DELETE FROM visits WHERE token IN (
            SELECT token FROM visits
            WHERE (token = ANY(CAST(:tokens AS uuid[])) OR parcel = ANY(CAST(:tokens AS uuid[])))
              AND (expires_at < now() OR :early) FOR UPDATE SKIP LOCKED)
        RETURNING *
    ), freed AS (
        DELETE FROM claims c USING ended WHERE c.visit = ended.token RETURNING c.visit, c.url_id
    )
    SELECT token, host_id, batch_id, kind, stage, coalesce(urls, '{}')
    FROM ended LEFT JOIN (SELECT visit, array_agg(url_id) AS urls FROM freed GROUP BY 1) held ON visit = token
""")
_OF_BATCH = text("SELECT token, stage FROM visits WHERE batch_id = :batch")
_HOLDERS = text("SELECT DISTINCT holder FROM visits WHERE stage = 'fetching' AND holder IS NOT NULL")
_HELD_BY = text("SELECT token FROM visits WHERE stage = 'fetching' AND holder = :holder FOR UPDATE SKIP LOCKED")
_ALL = text("SELECT token FROM visits")
_UNSTARTED = text("SELECT token FROM visits WHERE stage = 'sent' FOR UPDATE SKIP LOCKED")
_BATCH = text(f"SELECT b.id, {SETTINGS} FROM visits JOIN batches b ON b.id = batch_id WHERE parcel = :token LIMIT 1")
_OTHERS_UNDER_WAY = text(
    "SELECT EXISTS (SELECT FROM visits WHERE coalesce(parcel, token) <> ALL(CAST(:held AS uuid[])))"
)


class VisitStage(StrEnum):
    SENT = "sent"
    FETCHING = "fetching"
    FETCHED = "fetched"


class PlannedVisit(Struct, frozen=True):
    token: str
    host: int
    batch: int
    kind: Work
    urls: list[str]
    rank: float  # of its best URL


class LostVisit(NamedTuple):
    token: str
    queue: HostQueue
    stage: VisitStage
    urls: list[str]


def load(connection: Connection, pool: Pool) -> tuple[int, int]:
    """The pool's visits that are being fetched, and its pages that are leased and not yet stored."""
    fetching, pages = connection.execute(_LOAD, pool.choice | {"for_all": pool.served == []}).one()
    return fetching, pages


def open_visits(connection: Connection, planned: Sequence[PlannedVisit], lease: float) -> None:
    if planned:
        connection.execute(_OPEN, {"visits": as_json(planned), "lease": lease})
        hosts.lease(connection, ((visit.host, visit.token, visit.batch) for visit in planned))


def borrow_host(connection: Connection, url: str, batch: int, settings: Settings) -> Visit | float:
    """A visit without URLs to the host of `url`, or the seconds after which to ask again."""
    token, host = uuid.uuid4().hex, host_id(host_of(url))
    hosts.add(connection, {host: url})
    leased = hosts.borrow(connection, host, token, batch, settings)
    if not isinstance(leased, LeasedHost):
        return leased
    own = settings_of(connection, [batch]).get(batch, NO_SETTINGS)
    lease = for_batch(settings, own).fetch_deadline + settings.lease_seconds
    row = {"token": token, "host": host, "batch": batch, "lease": lease, "holder": this_process()}
    shared = connection.scalar(_OPEN_EMPTY, row | gap_parameters(settings))
    return Visit(token, batch, leased, [], settings=own, shared_delay=shared or 0.0, leased_for=lease)


def start_visits(connection: Connection, tokens: Sequence[str], settings: Settings) -> list[Visit]:
    """Those that are still to be made."""
    lease = {"deadline": settings.fetch_deadline, "lease": settings.lease_seconds, "holder": this_process()}
    started = connection.execute(_START, {"tokens": as_array(tokens)} | lease | gap_parameters(settings))
    visits = {
        token: Visit(token, batch, leased_host(host), [], Work(kind), name, urgent, BatchSettings(own, by), gap, length)
        for token, batch, kind, name, urgent, own, by, gap, length, *host in started
    }
    alike = defaultdict(list)
    for visit in visits.values():
        alike[visit.batch_id, _CLAIMED.get(visit.kind, claimed_pages)].append(visit.token)
    for (batch, claimed), own in alike.items():
        for token, target in claimed(connection, batch, own):
            visits[token].targets.append(target)
    return list(visits.values())


def renew(connection: Connection, token: str, lease: float) -> bool:
    return connection.execute(_RENEW, {"token": token, "lease": lease}).rowcount == 1


def claim_hop(connection: Connection, token: str, url_id: str, again: bool) -> Literal["claimed", "redirects", "taken"]:
    """Adds the target of a redirect to a visit, unless it was fetched before or another visit holds it.

    `again` takes one that redirected before, as it may answer differently now that there are cookies.
    """
    key = {"token": token, "url": url_id}
    claimed = connection.execute(_CLAIM_URL, key).rowcount == 1
    state = pages.state_of(connection, url_id)
    if claimed and (state is None or (again and state is State.REDIRECTED)):
        return "claimed"
    if claimed:
        connection.execute(_UNCLAIM_URL, key)
    return "redirects" if state is State.REDIRECTED else "taken"


def end_fetches(connection: Connection, tokens: Sequence[str], empty: Collection[str], lease: float) -> set[str]:
    """Returns the visits that had not been taken back.

    Their URLs stay claimed until they are stored, together, under the first token. The `empty` ones end here.
    """
    kept = as_array(token for token in tokens if token not in empty)
    values = {"tokens": kept, "empty": as_array(empty), "payload": tokens[0], "lease": lease}
    return set(connection.scalars(_END_FETCHES, values))


def end(connection: Connection, tokens: Iterable[str]) -> dict[str, set[HostQueue]]:
    """Ends the visits whose payloads have these tokens, and gives the queues of each that had not ended before."""
    queues = defaultdict(set)
    for token, host, batch, kind in connection.execute(_END, {"tokens": as_array(tokens)}):
        queues[token].add(HostQueue(host, batch, Work(kind)))
    return queues


def expiring_visits(connection: Connection, within: float) -> tuple[set[str], set[str]]:
    """The fetched visits that expire within this time, and those of any stage that have expired, by their payloads."""
    rows = connection.execute(_EXPIRING, {"within": within}).all()
    return {row.token for row in rows if row.stage == VisitStage.FETCHED}, {row.token for row in rows if row.expired}


def extend(connection: Connection, tokens: Collection[str], lease: float) -> None:
    connection.execute(_EXTEND, {"tokens": as_array(tokens), "lease": lease})


def take_back(connection: Connection, tokens: Collection[str], *, early: bool) -> list[LostVisit]:
    """Ends those that have expired, or with `early` all. It passes over a visit that is being stored."""
    rows = connection.execute(_TAKE_BACK, {"tokens": as_array(tokens), "early": early})
    return [
        LostVisit(token, HostQueue(host, batch, Work(kind)), VisitStage(stage), urls)
        for token, host, batch, kind, stage, urls in rows
    ]


def of_batch(connection: Connection, batch: int) -> dict[str, VisitStage]:
    return {token: VisitStage(stage) for token, stage in connection.execute(_OF_BATCH, {"batch": batch})}


def holders(connection: Connection) -> Sequence[str]:
    """The processes that are fetching."""
    return connection.scalars(_HOLDERS).all()


def lock_held_by(connection: Connection, holder: str) -> Sequence[str]:
    return connection.scalars(_HELD_BY, {"holder": holder}).all()


def all_tokens(connection: Connection) -> Sequence[str]:
    return connection.scalars(_ALL).all()


def lock_all(connection: Connection) -> Sequence[str]:
    """Waits for every transaction that is ending a visit, and gives the tokens that are left."""
    connection.execute(text("LOCK visits IN EXCLUSIVE MODE"))
    return all_tokens(connection)


def lock_unstarted(connection: Connection) -> Sequence[str]:
    return connection.scalars(_UNSTARTED).all()


def batch_of(connection: Connection, token: str) -> tuple[int, BatchSettings] | None:
    """Of fetched visits, unless they have ended."""
    row = connection.execute(_BATCH, {"token": token}).first()
    return (row[0], BatchSettings(*row[1:])) if row else None


def any_besides(connection: Connection, tokens: Iterable[str]) -> bool:
    return bool(connection.scalar(_OTHERS_UNDER_WAY, {"held": as_array(tokens)}))
