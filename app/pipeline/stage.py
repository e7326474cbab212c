"""What every stage of a chain can do: find its visit's data, report trouble, and give the visit up."""

import logging
import time
from contextlib import suppress

from redis import RedisError

from longline.core.errors import LonglineError
from longline.core.queue_names import Ticket
from longline.pipeline.frontier import recovery
from longline.pipeline.payload import Parcel, trouble_key
from longline.state.connections import SERVER_ERRORS, Connections
from longline.state.db.engine import cause_of, transact

log = logging.getLogger(__name__)

# Faults of the machine or the set-up. They pass, or the operator mends them; no URL is to blame.
OUTAGES = (OSError, LonglineError, *SERVER_ERRORS)
_TROUBLE_SECONDS = 5


class Stages:
    """One a worker process."""

    def __init__(self, servers: Connections) -> None:
        self.servers = servers

    def parcel(self, ticket: Ticket) -> Parcel:
        return Parcel(self.servers.redis, self.servers.prefix, ticket["visit"])

    def report(self, trouble: str, ticket: Ticket | None = None) -> None:
        """To the log, and to whoever is watching the crawl."""
        log.warning("%s", trouble, extra=ticket)
        with suppress(RedisError):
            self.servers.redis.set(trouble_key(self.servers.prefix), trouble, ex=_TROUBLE_SECONDS)

    def abandon(self, ticket: Ticket, error: Exception) -> None:
        """After a stage has raised: frees the visit before its expiry."""
        self.report(f"a visit to {ticket['host']} failed: {type(error).__name__}: {cause_of(error)}", ticket)
        count = not isinstance(error, OUTAGES)
        if not count:
            time.sleep(1)  # the next visit would only meet the same fault
        with suppress(*OUTAGES):
            transact(self.servers.engine, lambda db: recovery.reclaim(db, [ticket["visit"]], early=True, count=count))
            self.parcel(ticket).discard()
