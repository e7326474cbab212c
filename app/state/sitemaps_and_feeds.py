"""Owns `listings`: each batch's sitemaps and feeds. Their ids are `feed_id`s, which differ from those of pages."""

from sqlalchemy import Connection, text

# Whether a row, as `l`, is a feed that its batch goes on reading.
FOLLOWED = """
    l.kind = 'feed' AND l.state IN ('queued', 'read', 'failed') AND l.due_at IS NOT NULL
    AND l.batch_id IN (SELECT id FROM batches WHERE NOT cancelled)
"""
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
_REMOVE_BETWEEN = text("""
    UPDATE listings SET state = 'removed', due_at = NULL WHERE url_id BETWEEN :first AND :last OR url_id = :also
""")


def set_polling_pace(connection: Connection, feed: str | None = None) -> None:
    """Tells one feed, or all, how long it is pushed. One that no longer is comes due as if it never had been."""
    connection.execute(_SET_PACE, {"feed": feed})


def remove_between(connection: Connection, first: str, last: str, also: str | None) -> None:
    connection.execute(_REMOVE_BETWEEN, {"first": first, "last": last, "also": also})


# ---- owners ----
_URL = text("SELECT url FROM listings WHERE url_id = :feed ORDER BY batch_id LIMIT 1")
_LOCK_FOLLOWERS = text(f"""
    SELECT batch_id, url, depth FROM listings l WHERE url_id = :feed AND {FOLLOWED} ORDER BY batch_id FOR UPDATE OF l
""")


def url_of(connection: Connection, feed: str) -> str | None:
    """As the oldest batch that has it spells it."""
    return connection.execute(_URL, {"feed": feed}).scalar_one_or_none()


def lock_followers(connection: Connection, feed: str) -> list[tuple[int, str, int]]:
    """Each batch that goes on reading the feed, with the feed's URL and depth there."""
    return [(batch, url, depth) for batch, url, depth in connection.execute(_LOCK_FOLLOWERS, {"feed": feed})]
