"""Takes back the visits that will never end, and keeps the frontier's small tables small."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array
from longline.state.host_queues import wake

_EXPIRING = text("""
    SELECT coalesce(parcel, token) AS token, stage, expires_at < now() AS expired FROM visits
    WHERE expires_at < now() + make_interval(secs => :within)
""")
_ALL = text("SELECT token FROM visits")
_UNSTARTED = text("SELECT token FROM visits WHERE stage = 'sent' FOR UPDATE SKIP LOCKED")
_EXTEND = text("""
    UPDATE visits SET expires_at = now() + make_interval(secs => :lease)
    WHERE token IN (SELECT token FROM visits WHERE parcel = ANY(CAST(:tokens AS uuid[])) FOR UPDATE SKIP LOCKED)
""")
# The holder may have sent a request until a moment ago, so the host's gap counts from now.
_RECLAIM = text("""
    WITH ended AS (
        DELETE FROM visits WHERE token IN (
            SELECT token FROM visits
            WHERE (token = ANY(CAST(:tokens AS uuid[])) OR parcel = ANY(CAST(:tokens AS uuid[])))
              AND (expires_at < now() OR :early) FOR UPDATE SKIP LOCKED)
        RETURNING *
    ), freed AS (
        DELETE FROM claims c USING ended WHERE c.visit = ended.token RETURNING c.url_id, ended.batch_id, ended.stage
    ), counted AS (
        UPDATE frontier f SET lost = lost + 1 FROM freed
        WHERE :count AND freed.stage <> 'sent' AND (f.url_id, f.batch_id) = (freed.url_id, freed.batch_id)
    ), released AS (
        UPDATE hosts h SET lease = NULL,
            last_request_at = CASE WHEN stage = 'fetching' THEN clock_timestamp() ELSE last_request_at END
        FROM ended WHERE h.id = ended.host_id AND h.lease = ended.token
    )
    SELECT DISTINCT host_id, batch_id, kind FROM ended
""")
_SUM_TALLIES = text("""
    WITH steps AS (
        DELETE FROM tallies WHERE ctid = ANY(ARRAY(SELECT ctid FROM tallies FOR UPDATE SKIP LOCKED)) RETURNING *
    )
    INSERT INTO tallies SELECT batch_id, state, reason, sum(count) FROM steps GROUP BY 1, 2, 3 HAVING sum(count) <> 0
""")
# A host that has failed for longer than our patience takes its queued URLs with it, and then starts afresh.
_GIVE_UP = text("""
    WITH dead AS (
        SELECT id, trouble, trouble_detail FROM hosts
        WHERE failing_since < last_request_at - make_interval(secs => :patience) AND lease IS NULL AND next_at > now()
        LIMIT 20 FOR NO KEY UPDATE SKIP LOCKED
    ), dropped AS (
        DELETE FROM frontier f USING dead WHERE f.host_id = dead.id
          AND NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)
        RETURNING f.url_id, f.batch_id, dead.trouble, dead.trouble_detail
    ), failed AS (
        UPDATE members m SET state = 'failed', reason = 'dead_host', detail = concat_ws(': ', trouble, trouble_detail)
        FROM dropped WHERE (m.url_id, m.batch_id) = (dropped.url_id, dropped.batch_id) AND NOT m.reached
    )
    UPDATE hosts SET failures = 0, failing_since = NULL WHERE id IN (SELECT id FROM dead)
""")


def expiring_visits(connection: Connection, within: float) -> tuple[set[str], set[str]]:
    """The fetched visits that expire within this time, and those of any stage that have expired, by their parcels."""
    rows = connection.execute(_EXPIRING, {"within": within}).all()
    return {row.token for row in rows if row.stage == "fetched"}, {row.token for row in rows if row.expired}


def extend(connection: Connection, tokens: Collection[str], lease: float) -> None:
    connection.execute(_EXTEND, {"tokens": as_array(tokens), "lease": lease})


def reclaim(connection: Connection, tokens: Collection[str], *, early: bool = False, count: bool = True) -> None:
    """Returns the visits' URLs to the frontier.

    `early` does not wait for the expiry, and is safe only once the holder is known to have stopped. `count` holds
    the loss against the URLs, in case one of them caused it.
    """
    lanes = connection.execute(_RECLAIM, {"tokens": as_array(tokens), "early": early, "count": count})
    wake(connection, [(host, batch, kind, 0) for host, batch, kind in lanes])


def reclaim_all(connection: Connection, *, count: bool) -> None:
    """For when no worker at all is alive."""
    # A dead worker's last transaction may still be ending; this waits for it, where `reclaim` would pass it by.
    connection.execute(text("LOCK visits IN EXCLUSIVE MODE"))
    reclaim(connection, connection.scalars(_ALL).all(), early=True, count=count)


def recall_unstarted(connection: Connection) -> int:
    """Takes back the visits that no worker has begun, and says how many others are under way."""
    reclaim(connection, connection.scalars(_UNSTARTED).all(), early=True, count=False)
    return len(connection.scalars(_ALL).all())


def sum_tallies(connection: Connection) -> None:
    connection.execute(_SUM_TALLIES)


def give_up_dead_hosts(connection: Connection, patience: float) -> None:
    connection.execute(_GIVE_UP, {"patience": patience})
