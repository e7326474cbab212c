"""Brings the subscriptions into line with the feeds, and the feeds' polling into line with the leases."""

from sqlalchemy import Connection, text

from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of
from longline.state.db.engine import as_json

# Whether a listing, as `l`, is a feed that its batch goes on reading.
FOLLOWED = """
    l.kind = 'feed' AND l.state IN ('queued', 'read', 'failed') AND l.due_at IS NOT NULL
    AND l.batch_id IN (SELECT id FROM batches WHERE NOT cancelled)
"""
# Batches read a feed at different times, and the latest read counts. A password in its URL is not for the hub.
_WANTED = f"""
    SELECT DISTINCT ON (l.url_id) l.url_id, l.batch_id, l.hub,
           regexp_replace(coalesce(l.topic_url, l.url), '^(https?://)[^/]*@', '\\1') AS topic
    FROM listings l WHERE l.hub IS NOT NULL AND {FOLLOWED}
    ORDER BY l.url_id, l.state = 'read' DESC, l.checked_at DESC
"""
_LEAVE = text(f"""
    WITH wanted AS MATERIALIZED ({_WANTED})
    UPDATE subscriptions s SET mode = 'unsubscribe', pending = false, pinged = false, tries = 0, due_at = now(),
        lease_until = CASE WHEN pending THEN greatest(lease_until, now() + interval '1 day') ELSE lease_until END
    WHERE mode = 'subscribe' AND NOT EXISTS (
        SELECT FROM wanted w WHERE (w.url_id, w.hub, w.topic) = (s.url_id, s.hub, s.topic) AND s.base = :base)
""")
_MOST_FAREWELLS = 8  # after these, the lease is left to run out
_FORGET = text(f"""
    DELETE FROM subscriptions WHERE mode = 'unsubscribe' AND due_at <= now()
      AND (tries >= {_MOST_FAREWELLS} OR coalesce(lease_until, now()) <= now())
""")
_MISSING = text(f"""
    SELECT * FROM ({_WANTED}) w
    WHERE NOT EXISTS (SELECT FROM subscriptions s WHERE s.url_id = w.url_id AND mode = 'subscribe') LIMIT 10000
""")
_ADD = text("""
    INSERT INTO subscriptions (url_id, batch_id, hub, home, endpoint, host_id, topic, base)
    SELECT url_id, batch_id, hub, hub, hub, host, topic, :base
    FROM json_to_recordset(:rows) AS r(url_id uuid, batch_id int, hub text, host bigint, topic text)
    ORDER BY url_id ON CONFLICT DO NOTHING
""")
# Hubs drop a callback that does not answer, so each subscription is asked for anew once there is one again.
_SUSPEND = text("""
    UPDATE subscriptions SET lease_until = NULL, pending = false, due_at = now()
    WHERE lease_until IS NOT NULL OR pending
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


def survey(connection: Connection, callback_url: str | None) -> None:
    """Safe to repeat, to miss, and to run twice at once."""
    if callback_url is None:
        connection.execute(_SUSPEND)
    else:
        connection.execute(_LEAVE, {"base": callback_url})
        rows = [row._asdict() | {"host": host_id(host_of(row.hub))} for row in connection.execute(_MISSING)]
        if rows:
            connection.execute(_ADD, {"base": callback_url, "rows": as_json(rows)})
    connection.execute(_FORGET)
    set_polling_pace(connection)


def set_polling_pace(connection: Connection, feed: str | None = None) -> None:
    """Tells one feed, or all, how long it is pushed. One that no longer is comes due as if it never had been."""
    connection.execute(_SET_PACE, {"feed": feed})
