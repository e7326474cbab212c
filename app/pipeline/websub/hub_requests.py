"""The requests that are due at hubs: which comes next, and what follows from its answer."""

from dataclasses import dataclass

from sqlalchemy import Connection

from longline.core.urls.keys import host_id
from longline.pipeline.websub.subscription import retry_wait
from longline.state import host_queues, subscriptions
from longline.state.subscriptions import Subscription
from longline.state.subscriptions import begin_request as begin_request

# Longer than the time between beats, so that a request goes out when it is due and not at the next beat.
LOOK_AHEAD = 2.0


@dataclass(frozen=True, slots=True)
class Result:
    """What came of one request."""

    trouble: str | None  # stands until the hub verifies
    least_wait: float = 0.0
    may_verify: bool = False  # the hub has, or may have, taken the request
    location: str | None = None
    permanent: bool = False


def next_request(connection: Connection, host: str) -> tuple[float, Subscription] | None:
    """With the seconds until it is due."""
    return subscriptions.next_due(connection, host, LOOK_AHEAD)


def has_pages_waiting(connection: Connection, host: str) -> bool:
    return host_queues.has_work_within(connection, host_id(host), LOOK_AHEAD)


def end_request(connection: Connection, asked: Subscription, result: Result) -> None:
    moved = result.location if result.permanent and asked.endpoint == asked.home else None
    home = moved or asked.home
    endpoint, hops = (result.location, asked.hops + 1) if result.location else (home, 0)
    now = subscriptions.route(connection, asked.id, home, endpoint, hops)
    if now is None or not now.pending or now.mode != asked.mode:
        return  # meanwhile the hub has verified or denied it, or we have changed our mind
    wait = 0.0 if result.location else retry_wait(asked.tries, result.least_wait, now.lease_left)
    subscriptions.retry(connection, asked.id, wait, result.trouble, pending=result.may_verify)
