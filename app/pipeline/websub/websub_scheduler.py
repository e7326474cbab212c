"""What beat does for WebSub each second."""

import math
import time

from sqlalchemy import Connection

from longline.pipeline.websub.delivery import poll_pinged_feeds
from longline.pipeline.websub.hub_requests import LOOK_AHEAD
from longline.state import sitemaps_and_feeds, subscriptions
from longline.state.connections import Connections
from longline.state.db.engine import transact

_REST_FACTOR = 10  # a survey reads every feed that has a hub


def tick(servers: Connections) -> list[str]:
    """Returns the hosts of the hubs at which requests are due."""
    settings, resting = servers.settings(), f"{servers.prefix}websub:surveyed"
    if not servers.redis.exists(resting):
        began = time.monotonic()
        transact(servers.engine, lambda db: _survey(db, settings.callback_url))
        servers.redis.set(resting, "", px=math.ceil(1000 * _REST_FACTOR * (time.monotonic() - began)))
    transact(servers.engine, poll_pinged_feeds)
    if settings.callback_url is None:
        return []
    return transact(servers.engine, lambda db: subscriptions.due_hosts(db, LOOK_AHEAD, settings))


def _survey(connection: Connection, callback_url: str | None) -> None:
    """Fits the subscriptions to the feeds, and the polling to the leases. Safe to miss, or to run twice at once."""
    if callback_url is None:
        subscriptions.suspend_all(connection)
    else:
        subscriptions.match_feeds(connection, callback_url)
    subscriptions.remove_lapsed(connection)
    sitemaps_and_feeds.set_polling_pace(connection)
