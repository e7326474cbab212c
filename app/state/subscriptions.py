"""Owns `subscriptions`: for each feed that has a WebSub hub, what we have asked of the hub and what it has granted."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import Connection, Row, text

from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of
from longline.state.db.engine import as_json
from longline.state.host_gaps import HOST_READY_AT, gap_parameters
from longline.state.sitemaps_and_feeds import FOLLOWED

PATH = "/websub"
_MOST_UNSUBSCRIBES = 8  # after these, the lease is left to run out


@dataclass(frozen=True, slots=True)
class Subscription:
    id: int
    url_id: str
    batch_id: int
    topic: str
    base: str
    mode: str
    pending: bool
    home: str
    endpoint: str
    hops: int
    tries: int
    token: str = field(repr=False)
    secret: str = field(repr=False)

    @property
    def callback(self) -> str:
        return f"{self.base.rstrip('/')}{PATH}/{self.id}/{self.token}"

    def quotable(self, words: str) -> str:
        """A hub's words, which may repeat what we sent it, made fit for a log."""
        return one_line(words.replace(self.token, "…").replace(self.secret, "…"), 300)


_COLUMNS = ", ".join(column.name for column in fields(Subscription))
_AFTER_WAIT = "now() + make_interval(secs => :wait)"
# Batches read a feed at different times, and the latest read counts. A password in its URL is not for the hub.
_WANTED = f"""
    SELECT DISTINCT ON (l.url_id) l.url_id, l.batch_id, l.hub,
           regexp_replace(coalesce(l.topic_url, l.url), '^(https?://)[^/]*@', '\\1') AS topic
    FROM listings l WHERE l.hub IS NOT NULL AND {FOLLOWED}
    ORDER BY l.url_id, l.state = 'read' DESC, l.checked_at DESC
"""

_UNSUBSCRIBE_UNWANTED = text(f"""
    WITH wanted AS MATERIALIZED ({_WANTED})
    UPDATE subscriptions s SET mode = 'unsubscribe', pending = false, pinged = false, tries = 0, due_at = now(),
        lease_until = CASE WHEN pending THEN greatest(lease_until, now() + interval '1 day') ELSE lease_until END
    WHERE mode = 'subscribe' AND NOT EXISTS (
        SELECT FROM wanted w WHERE (w.url_id, w.hub, w.topic) = (s.url_id, s.hub, s.topic) AND s.base = :base)
""")
_REMOVE_LAPSED = text(f"""
    DELETE FROM subscriptions WHERE mode = 'unsubscribe' AND due_at <= now()
      AND (tries >= {_MOST_UNSUBSCRIBES} OR coalesce(lease_until, now()) <= now())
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
_SUSPEND = text("""
    UPDATE subscriptions SET lease_until = NULL, pending = false, due_at = now()
    WHERE lease_until IS NOT NULL OR pending
""")
_FIND = f"SELECT {_COLUMNS} FROM subscriptions WHERE id = :id"
_DUE_ENDPOINTS = text(f"""
    SELECT DISTINCT ON (s.host_id) s.endpoint FROM subscriptions s LEFT JOIN hosts h ON h.id = s.host_id
    WHERE s.due_at <= {_AFTER_WAIT} AND coalesce({HOST_READY_AT}, now()) <= {_AFTER_WAIT}
""")
_NEXT_DUE = text(f"""
    SELECT date_part('epoch', due_at - now()), {_COLUMNS} FROM subscriptions
    WHERE host_id = :host AND due_at <= {_AFTER_WAIT}
    ORDER BY greatest(due_at, now()), CASE WHEN mode = 'subscribe' AND lease_until > now() THEN lease_until END, due_at
    LIMIT 1
""")
_BEGIN_REQUEST = text(f"""
    UPDATE subscriptions SET pending = true, tries = tries + CAST(hops = 0 AS int), due_at = {_AFTER_WAIT}
    WHERE id = :id AND endpoint = :endpoint AND due_at <= now() RETURNING {_COLUMNS}
""")
_ROUTE = text("""
    UPDATE subscriptions SET home = :home, endpoint = :endpoint, host_id = :host, hops = :hops WHERE id = :id
    RETURNING pending, mode, date_part('epoch', lease_until - now()) AS lease_left
""")
_RETRY = text(f"UPDATE subscriptions SET pending = :pending, trouble = :trouble, due_at = {_AFTER_WAIT} WHERE id = :id")
_GRANT = text(f"""
    UPDATE subscriptions SET pending = false, tries = 0, trouble = NULL,
        lease_until = now() + make_interval(secs => :lease), due_at = {_AFTER_WAIT}
    WHERE id = :id
""")
_DENY = text(f"""
    UPDATE subscriptions SET pending = false, lease_until = NULL, trouble = :trouble, due_at = {_AFTER_WAIT}
    WHERE id = :id
""")
_REMOVE = text("DELETE FROM subscriptions WHERE id = :id")
_PING = text("UPDATE subscriptions SET pinged = true WHERE id = :id")
_TAKE_PINGS = text("""
    UPDATE subscriptions SET pinged = false WHERE id IN (
        SELECT id FROM subscriptions s WHERE pinged AND NOT EXISTS (SELECT FROM claims WHERE url_id = s.url_id)
        LIMIT 100 FOR UPDATE SKIP LOCKED)
    RETURNING url_id
""")


def match_feeds(connection: Connection, callback_url: str) -> None:
    """Unsubscribes where the feed, its hub or our address has changed or gone, and subscribes to the new feeds."""
    connection.execute(_UNSUBSCRIBE_UNWANTED, {"base": callback_url})
    if rows := [row._asdict() | {"host": host_id(host_of(row.hub))} for row in connection.execute(_MISSING)]:
        connection.execute(_ADD, {"base": callback_url, "rows": as_json(rows)})


def suspend_all(connection: Connection) -> None:
    """Hubs drop a callback that does not answer, so each subscription is asked for anew once there is one again."""
    connection.execute(_SUSPEND)


def remove_lapsed(connection: Connection) -> None:
    """Those that we no longer want, and whose hubs need not be told, or will not hear."""
    connection.execute(_REMOVE_LAPSED)


def find(connection: Connection, number: int, token: str, *, lock: bool = False) -> Subscription | None:
    """The subscription that a callback names."""
    row = connection.execute(text(_FIND + " FOR UPDATE" * lock), {"id": number}).first()
    return Subscription(*row) if row and hmac.compare_digest(row.token.encode(), token.encode()) else None


def due_hosts(connection: Connection, within: float, settings: Settings) -> list[str]:
    """Of the hubs at which a request is due, and may politely be made, `within` so many seconds."""
    return [host_of(url) for url in connection.scalars(_DUE_ENDPOINTS, {"wait": within} | gap_parameters(settings))]


def next_due(connection: Connection, host: str, within: float) -> tuple[float, Subscription] | None:
    """With the seconds until it is due. Leases that are about to lapse go before new subscriptions."""
    row = connection.execute(_NEXT_DUE, {"host": host_id(host), "wait": within}).first()
    return (row[0], Subscription(*row[1:])) if row else None


def begin_request(connection: Connection, due: Subscription, hold: float) -> Subscription | None:
    """The subscription as it is now, or None if its request is no longer due.

    Commit before the request, as a hub may verify before it answers. If the worker dies it is due after `hold`.
    """
    row = connection.execute(_BEGIN_REQUEST, {"id": due.id, "endpoint": due.endpoint, "wait": hold}).first()
    return Subscription(*row) if row else None


def route(connection: Connection, number: int, home: str, endpoint: str, hops: int) -> Row[Any] | None:
    """Says where the next request goes. Gives the present `pending`, `mode` and `lease_left`."""
    values = {"id": number, "home": home, "endpoint": endpoint, "host": host_id(host_of(endpoint)), "hops": hops}
    return connection.execute(_ROUTE, values).first()


def retry(connection: Connection, number: int, wait: float, trouble: str | None, *, pending: bool) -> None:
    """Has the request made again after `wait`, unless the hub verifies it first."""
    connection.execute(_RETRY, {"id": number, "pending": pending, "trouble": trouble, "wait": wait})


def grant(connection: Connection, number: int, lease: float, wait: float) -> None:
    """Notes the hub's lease, which is renewed after `wait`."""
    connection.execute(_GRANT, {"id": number, "lease": lease, "wait": wait})


def deny(connection: Connection, number: int, trouble: str, wait: float) -> None:
    """Notes that there is no lease, and asks again after `wait`."""
    connection.execute(_DENY, {"id": number, "trouble": trouble, "wait": wait})


def remove(connection: Connection, number: int) -> None:
    """Once the hub has verified that we leave."""
    connection.execute(_REMOVE, {"id": number})


def ping(connection: Connection, number: int) -> None:
    """Notes that the hub has news which it did not deliver."""
    connection.execute(_PING, {"id": number})


def take_pings(connection: Connection) -> Sequence[str]:
    """Gives their feeds. A poll that is under way may have read the feed before the news, so that ping waits."""
    return connection.scalars(_TAKE_PINGS).all()
