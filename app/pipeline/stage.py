"""What every stage of a chain can do: find its visit's data, report trouble, and give the visit up."""

import logging
import time
from contextlib import suppress

from redis import RedisError

from longline.core.errors import LonglineError
from longline.core.queue_names import Ticket
from longline.core.settings.batch_settings import NO_SETTINGS, for_batch
from longline.core.settings.model import Settings
from longline.pipeline.frontier import recovery
from longline.pipeline.frontier.batch_plugins import pause_users_of
from longline.pipeline.payload import Payload
from longline.plugins.runner import NotLoadable
from longline.state import visits
from longline.state.connections import SERVER_ERRORS, Connections
from longline.state.db.engine import cause_of, transact
from longline.state.worker_trouble import report_trouble

log = logging.getLogger(__name__)

# Faults of the machine or the set-up. They pass, or the operator mends them; no URL is to blame.
OUTAGES = (OSError, LonglineError, *SERVER_ERRORS)


class Stages:
    """One a worker process."""

    def __init__(self, servers: Connections) -> None:
        self.servers = servers

    def payload(self, ticket: Ticket) -> Payload:
        return Payload(self.servers.redis, self.servers.prefix, ticket["visit"])

    def settings_for(self, ticket: Ticket) -> Settings:
        """Those of a fetched visit's batch. A visit that was taken back will store nothing, so any will do."""
        with self.servers.engine.connect() as connection:
            batch = visits.batch_of(connection, ticket["visit"])
        return for_batch(self.servers.settings(), batch[1] if batch else NO_SETTINGS)

    def report(self, trouble: str, ticket: Ticket | None = None, *, storage: bool = False) -> None:
        """To the log, and to whoever is watching the crawl."""
        log.warning("%s", trouble, extra=ticket)
        with suppress(RedisError):
            report_trouble(self.servers.redis, self.servers.prefix, trouble, storage=storage)

    def report_storage_trouble(self, error: Exception) -> None:
        self.report(f"cannot store pages, and trying again: {cause_of(error)}", storage=True)

    def abandon(self, ticket: Ticket, error: Exception) -> None:
        """After a stage has raised: frees the visit before its expiry."""
        self.report(f"a visit to {ticket['host']} failed: {type(error).__name__}: {cause_of(error)}", ticket)
        count = not isinstance(error, OUTAGES)
        if not count:
            time.sleep(1)  # the next visit would only meet the same fault
        with suppress(*OUTAGES):
            if isinstance(error, NotLoadable):
                pause_users_of(self.servers.engine, self.servers.settings(), error)
            transact(self.servers.engine, lambda db: recovery.reclaim(db, [ticket["visit"]], early=True, count=count))
            self.payload(ticket).discard()
