"""The stage that a gevent worker runs."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

import gevent
import gevent.socket
import psycopg2.extensions

from longline.core.queue_names import Ticket
from longline.pipeline.fetch.address_slots import AddressSlots
from longline.pipeline.fetch.byte_budget import ByteBudget
from longline.pipeline.fetch.coalescer import Coalescer, FetchedVisit
from longline.pipeline.fetch.hub_client import Hubs
from longline.pipeline.fetch.issuer_fetcher import fetch_issuer
from longline.pipeline.fetch.pacer import FetchTools, Pacer
from longline.pipeline.fetch.rate_caps import RateCaps
from longline.pipeline.fetch.requester import feed_cache
from longline.pipeline.fetch.robots_cache import Robots
from longline.pipeline.fetch.shutdown import Stopping
from longline.pipeline.fetch.subresource_fetcher import SubresourceFetcher
from longline.pipeline.fetch.visit_fetcher import fetch_visit, start_visits
from longline.pipeline.fetch.visit_report import VisitReport, described
from longline.pipeline.frontier import recovery
from longline.pipeline.payload import Payload, unstored
from longline.pipeline.policies.render_policy import mode_of
from longline.pipeline.stage import Stages
from longline.state import visits
from longline.state.connections import Connections
from longline.state.db.engine import cause_of, transact
from longline.state.holders import has_died

log = logging.getLogger(__name__)

_ROOM_SECONDS = 0.05


class FetchStage(Stages):
    def __init__(self, servers: Connections) -> None:
        super().__init__(servers)
        psycopg2.extensions.set_wait_callback(_wait_cooperatively)
        self.stopping = Stopping()
        self.capacity = servers.settings().fetch_concurrency  # visits at once
        self._visits = 0
        self._entrance = threading.Lock()
        self._coalescer = Coalescer(self._send_on)
        redis, prefix = servers.redis, servers.prefix
        self._budget = ByteBudget(lambda: servers.settings().max_bytes_in_flight, partial(unstored, redis, prefix))
        self._tools = FetchTools(
            servers.engine,
            servers.settings,
            AddressSlots(redis, prefix),
            self.stopping,
            feed_cache(redis, prefix),
            RateCaps(redis, prefix),
            crowded=lambda: self._visits > self.capacity,
            budget=self._budget,
            fetch_issuer=lambda missing, own: fetch_issuer(missing, own, self._robots.turn, own.settings()),
        )
        self._robots = Robots(self._tools, servers.redis, servers.prefix)
        self.hubs = Hubs(self._tools)
        self.subresources = SubresourceFetcher(self._tools, self._robots, redis, prefix)

    def fetch(self, ticket: Ticket, others: Sequence[str], branch: Callable[[Ticket], None]) -> Ticket | None:
        """Makes the ticket's visit and the others. `branch` starts the rest of a chain for those that end early.

        None ends the task's own chain: no visit was ours, or the last one's pages travel on with another's.
        """
        try:
            pacers = self._start([ticket["visit"], *others])
        except Exception as error:
            # They are left to expire: if this message came twice, another worker may be making them.
            self.report(f"a visit to {ticket['host']} cannot start: {type(error).__name__}: {cause_of(error)}", ticket)
            return None
        running = len(pacers)

        def visit(pacer: Pacer) -> Ticket | None:
            nonlocal running
            failed = Ticket(host=pacer.visit.host.name, pages=len(pacer.visit.targets), visit=pacer.visit.token)
            try:
                try:
                    fetched = self._visit(pacer)
                finally:
                    running -= 1
                if not (fetched and running):
                    return fetched
                branch(fetched)
            except Exception as error:
                log.exception("a visit has failed", extra=failed)
                self.abandon(failed, error)
            return None

        if not others:
            return self._visit(pacers[0]) if pacers else None
        greenlets = [gevent.spawn(visit, pacer) for pacer in pacers]
        gevent.joinall(greenlets)
        return next((one.value for one in greenlets if one.value), None)

    def reclaim_from_the_dead(self) -> None:
        """Frees the hosts and address slots of this machine's fetch workers that have died, ahead of their expiry."""
        for holder in filter(has_died, transact(self.servers.engine, visits.holders)):
            self._tools.slots.free_those_of(holder)
            transact(self.servers.engine, partial(recovery.reclaim_from, holder=holder))

    def _start(self, tokens: Sequence[str]) -> list[Pacer]:
        """Waits for room, as Celery's pool counts tasks and not their visits."""
        with self._entrance:
            while self._visits and self._visits + len(tokens) > self.capacity:
                time.sleep(_ROOM_SECONDS)
            self._visits += len(tokens)
        pacers: list[Pacer] = []
        try:
            pacers = start_visits(self._tools, tokens)
        finally:
            self._visits -= len(tokens) - len(pacers)
        return pacers

    def _visit(self, pacer: Pacer) -> Ticket | None:
        try:
            return self._fetch_and_send(pacer)
        finally:
            self._budget.forget(pacer.visit.token)

    def _fetch_and_send(self, pacer: Pacer) -> Ticket | None:
        try:
            payload = Payload(self.servers.redis, self.servers.prefix, pacer.visit.token)
            report = VisitReport(pacer)
            pages = fetch_visit(self._tools, self._robots, pacer, lambda got: payload.put_fetched(report.watching(got)))
            fetched = FetchedVisit(pacer, payload, pages, report)
        finally:
            self._visits -= 1
        # One browser takes a payload's pages in turn, gaps and all, and the other hosts' pages would wait for that.
        alone = pacer.visit.urgent or mode_of(pacer.settings(), pacer.visit.host.name) != "never"
        return self._send_on([fetched]) if alone else self._coalescer.join(fetched)

    def _send_on(self, members: Sequence[FetchedVisit]) -> Ticket | None:
        first, *others = (member.pacer for member in members)
        held = first.release(*others)
        kept = [member for member in members if member.pacer.visit.token in held]
        if not kept:
            return None
        visit, pages = first.visit, sum(one.pages for one in kept)
        ticket = Ticket(batch=visit.batch_name, host=visit.host.name, pages=pages, visit=visit.token)
        if others:
            ticket["hosts"] = len(kept)
        members[0].payload.close([member.payload for member in members[1:]])
        self._budget.hand_on((member.pacer.visit.token for member in members), visit.token)
        return described(ticket, (one.report for one in kept))


def _wait_cooperatively(connection: psycopg2.extensions.connection) -> None:
    """Lets other greenlets run while psycopg2 waits for the server."""
    while (state := connection.poll()) != psycopg2.extensions.POLL_OK:
        wait = gevent.socket.wait_read if state == psycopg2.extensions.POLL_READ else gevent.socket.wait_write
        wait(connection.fileno())
