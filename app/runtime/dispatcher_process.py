"""The dispatcher as a process of its own, for every batch."""

import logging
import time

from longline.runtime.dispatcher import Dispatcher
from longline.runtime.servers import Servers
from longline.state.connections import SERVER_ERRORS, server_trouble

log = logging.getLogger(__name__)

_IDLE_AFTER = 10.0
_IDLE_SLEEP_SECONDS = 0.3


def dispatch_forever(servers: Servers) -> None:
    """Waits out servers that are away. It may be killed at any moment."""
    dispatcher, trouble, sent_at = Dispatcher(servers), None, time.monotonic()
    while True:
        try:
            if dispatcher.dispatch(None):
                sent_at = time.monotonic()
            if time.monotonic() - sent_at > _IDLE_AFTER:
                dispatcher.nap(_IDLE_SLEEP_SECONDS)
            else:
                dispatcher.nap()
        except SERVER_ERRORS as error:
            if server_trouble(error) != trouble:
                log.warning("%s", trouble := server_trouble(error))
            time.sleep(0.5)
        else:
            if trouble:
                log.info("the servers are back")
            trouble = None
