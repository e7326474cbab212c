"""What beat does for WebSub each second."""

import math
import time

from longline.pipeline.websub.delivery import poll_pinged_feeds
from longline.pipeline.websub.hub_requests import hosts_with_requests
from longline.pipeline.websub.reconcile import survey
from longline.state.connections import Connections
from longline.state.db.engine import transact

_REST_FACTOR = 10  # a survey reads every feed that has a hub


def tick(servers: Connections) -> list[str]:
    """Returns the hosts of the hubs at which requests are due."""
    settings, resting = servers.settings(), f"{servers.prefix}websub:surveyed"
    if not servers.redis.exists(resting):
        began = time.monotonic()
        transact(servers.engine, lambda db: survey(db, settings.callback_url))
        servers.redis.set(resting, "", px=math.ceil(1000 * _REST_FACTOR * (time.monotonic() - began)))
    transact(servers.engine, poll_pinged_feeds)
    if settings.callback_url is None:
        return []
    return transact(servers.engine, lambda db: hosts_with_requests(db, settings.delay))
