"""The requests that are due at hubs: which comes next, and what follows from its answer."""

from dataclasses import dataclass

from sqlalchemy import Connection, text

from longline.core.urls.keys import host_id
from longline.core.urls.resolve import host_of
from longline.pipeline.websub.subscription import COLUMNS, Subscription, retry_wait
from longline.state.host_queues import HAS_ROOM
from longline.state.hosts import HOST_READY_AT

# Longer than the time between beats, so that a request goes out when it is due and not at the next beat.
LOOK_AHEAD = 2.0
_SOON = f"now() + interval '{LOOK_AHEAD} seconds'"


@dataclass(frozen=True, slots=True)
class Result:
    """What came of one request."""

    trouble: str | None  # stands until the hub verifies
    least_wait: float = 0.0
    may_verify: bool = False  # the hub has, or may have, taken the request
    location: str | None = None
    permanent: bool = False


_HOSTS = text(f"""
    SELECT DISTINCT ON (s.host_id) s.endpoint FROM subscriptions s LEFT JOIN hosts h ON h.id = s.host_id
    WHERE s.due_at <= {_SOON} AND coalesce({HOST_READY_AT}, now()) <= {_SOON}
""")
# Leases that are about to lapse go before new subscriptions.
_NEXT = text(f"""
    SELECT date_part('epoch', due_at - now()), {COLUMNS} FROM subscriptions WHERE host_id = :host AND due_at <= {_SOON}
    ORDER BY greatest(due_at, now()), CASE WHEN mode = 'subscribe' AND lease_until > now() THEN lease_until END, due_at
    LIMIT 1
""")
_HAS_PAGES = text(f"""
    SELECT EXISTS (SELECT FROM lanes l JOIN batches b ON b.id = l.batch_id
                   WHERE l.host_id = :host AND l.ready_at <= {_SOON} AND {HAS_ROOM})
""")
# Committed before the request, as a hub may verify before it answers. The time stands if the worker dies.
_BEGIN = text(f"""
    UPDATE subscriptions SET pending = true, tries = tries + CAST(hops = 0 AS int),
        due_at = now() + make_interval(secs => :hold)
    WHERE id = :id AND endpoint = :endpoint AND due_at <= now() RETURNING {COLUMNS}
""")
_ROUTE = text("""
    UPDATE subscriptions SET home = :home, endpoint = :endpoint, host_id = :host, hops = :hops WHERE id = :id
    RETURNING pending, mode, date_part('epoch', lease_until - now()) AS lease_left
""")
_END = text("""
    UPDATE subscriptions SET pending = :pending, trouble = :trouble, due_at = now() + make_interval(secs => :wait)
    WHERE id = :id
""")


def hosts_with_requests(connection: Connection, delay: float) -> list[str]:
    return [host_of(url) for url in connection.scalars(_HOSTS, {"delay": delay})]


def next_request(connection: Connection, host: str) -> tuple[float, Subscription] | None:
    """With the seconds until it is due."""
    row = connection.execute(_NEXT, {"host": host_id(host)}).first()
    return (row[0], Subscription(*row[1:])) if row else None


def has_pages_waiting(connection: Connection, host: str) -> bool:
    return bool(connection.scalar(_HAS_PAGES, {"host": host_id(host)}))


def begin_request(connection: Connection, subscription: Subscription, hold: float) -> Subscription | None:
    """The subscription as it is now, or None if its request is no longer due."""
    row = connection.execute(_BEGIN, {"id": subscription.id, "endpoint": subscription.endpoint, "hold": hold}).first()
    return Subscription(*row) if row else None


def end_request(connection: Connection, asked: Subscription, result: Result) -> None:
    moved = result.location if result.permanent and asked.endpoint == asked.home else None
    home = moved or asked.home
    endpoint, hops = (result.location, asked.hops + 1) if result.location else (home, 0)
    route = {"id": asked.id, "home": home, "endpoint": endpoint, "host": host_id(host_of(endpoint)), "hops": hops}
    now = connection.execute(_ROUTE, route).first()
    if now is None or not now.pending or now.mode != asked.mode:
        return  # meanwhile the hub has verified or denied it, or we have changed our mind
    wait = 0.0 if result.location else retry_wait(asked.tries, result.least_wait, now.lease_left)
    connection.execute(_END, {"id": asked.id, "pending": result.may_verify, "trouble": result.trouble, "wait": wait})
