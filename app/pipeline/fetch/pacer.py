"""Keeps the promise of politeness for one leased host: every request goes through `Pacer.turn`."""

import ipaddress
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from redis import RedisError
from requests_cache.backends.redis import RedisCache
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.visit import LeasedHost, Visit
from longline.net.address_guard import permitted
from longline.net.client import Client
from longline.net.framing import Meter
from longline.net.http_options import HttpOptions
from longline.net.issuers import MissingIssuer
from longline.net.resolver import Resolver
from longline.net.transport import Observer
from longline.pipeline.fetch.address_slots import AddressSlots, Slot
from longline.pipeline.fetch.byte_budget import ByteBudget
from longline.pipeline.fetch.host_health import LONGEST_PAUSE, HostHealth
from longline.pipeline.fetch.host_session import HostSession
from longline.pipeline.fetch.rate_caps import RateCaps, is_capped
from longline.pipeline.fetch.shutdown import Interrupted, Stopping
from longline.pipeline.policies.block_lists import blocked
from longline.state import host_queues, host_sessions, hosts, visits
from longline.state.db.engine import transact
from longline.state.hosts import HostReport
from longline.state.request_log import LoggedRequest, log_requests

_SLOT_SECONDS = 2.0  # requests that follow each other without a gap keep their address slot for this long
_SPARE_SLOT_SECONDS = 6.0  # and a spare one through their gaps, as asking Redis costs more than a request
_ALL_ADDRESSES = "*"
_LOOK_SECONDS = 0.5  # a visit that waits looks at the settings this often


@dataclass(frozen=True)
class FetchTools:
    """What the visits of one worker share."""

    engine: Engine
    settings: Callable[[], Settings]
    slots: AddressSlots
    stopping: Stopping
    feeds: RedisCache
    caps: RateCaps
    crowded: Callable[[], bool]  # whether the worker has more visits than it now may
    budget: ByteBudget
    fetch_issuer: "Callable[[MissingIssuer, Pacer], None] | None" = None


@lru_cache(maxsize=1)
def _resolver(servers: tuple[str, ...], cache_size: int, hosts_file: str) -> Resolver:
    return Resolver(servers, cache_size, Path(hosts_file))


class VisitClient(Client):
    """A client with the settings as they were when the visit began, and the address guard."""

    seeks_issuers = True

    def __init__(self, settings: Settings) -> None:
        self.deadline = settings.fetch_deadline
        networks = [ipaddress.ip_network(network, strict=False) for network in settings.allow_networks]
        self._seeded = seeded = set[str]()  # a guard that held `self` would keep each visit alive in a cycle
        options = HttpOptions(
            settings.agent,
            self.deadline,
            settings.max_page_bytes,
            settings.ca_file,
            settings.proxy,
            settings.host_headers,
        )
        resolver = _resolver(settings.dns_servers, settings.dns_cache_size, settings.hosts_file)
        super().__init__(options, resolver, lambda host, ip: host in seeded or permitted(ip, networks))

    def meet(self, host: LeasedHost) -> None:
        if host.seeded:
            self._seeded.update((host.name, host.name.strip("[]")))

    def report_to(self, observer: Observer) -> None:
        self._transport.observe = observer

    def meter_with(self, meter: Meter | None) -> None:
        self._transport.meter = meter


class Pacer:
    def __init__(self, tools: FetchTools, visit: Visit, asked_at: float) -> None:
        """`asked_at` is a monotonic time from before the lease was asked for."""
        self.visit = visit
        self.health = HostHealth.of(visit.host)
        self.session = HostSession(visit)
        self._tools = tools
        self._leased_until = asked_at + visit.leased_for
        self._crawl_delay = visit.host.crawl_delay
        self._last_ended = None if visit.host.idle_for is None else time.monotonic() - visit.host.idle_for
        self._slot: Slot | None = None
        self._slot_address, self._slot_until = "", 0.0
        self._rule = tools.settings().controls.of(visit.host.name)
        self._requests: list[LoggedRequest] = []
        self._began = 0.0

    @classmethod
    def borrow(cls, tools: FetchTools, url: str, batch: int) -> "Pacer | float":
        """For a host that no visit was sent to. If that is not free, the seconds after which to ask again."""
        asked_at, settings = time.monotonic(), tools.settings()
        visit = transact(tools.engine, lambda db: visits.borrow_host(db, url, batch, settings))
        return cls(tools, visit, asked_at) if isinstance(visit, Visit) else visit

    def settings(self) -> Settings:
        """Those of its batch, as they are now."""
        return for_batch(self._tools.settings(), self.visit.settings)

    def wait_needed(self) -> float:
        if self._last_ended is None:
            return 0.0
        settings = self.settings()
        delay = max(settings.delay, self.visit.shared_delay) if self._rule.delay is None else self._rule.delay
        return self._last_ended + max(delay, settings.min_delay, self._crawl_delay) - time.monotonic()

    def obey_crawl_delay(self, seconds: float) -> None:
        """Stored at once, so that it holds even if this worker dies."""
        seconds = min(seconds, LONGEST_PAUSE)
        if seconds != self._crawl_delay:
            self._crawl_delay = seconds
            transact(self._tools.engine, lambda db: hosts.set_crawl_delay(db, self.visit.host.id, seconds))

    @contextmanager
    def turn(self, client: VisitClient, url: str) -> Iterator[None]:
        """Waits until one request may be sent, and starts the gap when it has ended."""
        try:
            yield from self._turn(client, url)
        except MissingIssuer as missing:
            if not (self._tools.fetch_issuer and client.seeks_issuers):
                raise
            self._tools.fetch_issuer(missing, self)
            raise Interrupted from None  # the URL stays queued at no cost, and the next visit has the certificate

    def _turn(self, client: VisitClient, url: str) -> Iterator[None]:
        self._wait_out_gap(url)
        address = client.address_of(url)
        charged = self._wait_for_caps(url)
        with self._among_fetches(client.deadline, url):
            self._hold_slot(address, client.deadline, url)
            self._require_wanted(url)
            self.hold_lease(client.deadline)
            client.report_to(self._note)
            self._began, earlier = time.time(), len(self._requests)
            try:
                with self._tools.stopping.cuts_short():
                    yield
            finally:
                self._last_ended = time.monotonic()
                if charged is not None:
                    with suppress(RedisError):
                        self._tools.caps.settle(charged, sum(request.bytes for request in self._requests[earlier:]))

    def release(self, *others: "Pacer") -> set[str]:
        """Ends the leases of the hosts, which must differ. Returns the tokens of the visits that are still ours."""
        pacers = (self, *others)
        self._tools.slots.give_back(*(pacer._slot for pacer in pacers if pacer._slot))

        sessions = [session for pacer in pacers if (session := pacer.session.to_save())]

        def end(connection: Connection, lease: float) -> set[str]:
            empty = {pacer.visit.token for pacer in pacers if not pacer.visit.targets}
            held = visits.end_fetches(connection, [pacer.visit.token for pacer in pacers], empty, lease)
            outdated = host_sessions.save(connection, sessions)
            hosts.release(connection, [pacer._report() for pacer in pacers])
            if outdated:  # a user gave new credentials during the visit, so the old ones' failure must not park it
                host_queues.wake_hosts(connection, hosts.forget_login_trouble(connection, outdated))
            log_requests(connection, {pacer.visit.host.id: pacer._requests for pacer in pacers})
            return held

        while True:  # a restart of PostgreSQL need not cost the pages, nor keep the host waiting for the expiry
            try:
                return transact(self._tools.engine, partial(end, lease=self._tools.settings().lease_seconds))
            except OperationalError:
                if time.monotonic() > self._leased_until or self._tools.stopping.asked.wait(_LOOK_SECONDS):
                    raise

    @property
    def bytes_received(self) -> int:
        return sum(request.bytes for request in self._requests)

    @property
    def request_seconds(self) -> list[float]:
        return [request.seconds for request in self._requests]

    def free_slot(self, *, unless_spare: bool = False) -> None:
        if self._slot and not (unless_spare and self._slot.spare and time.monotonic() < self._slot_until):
            self._tools.slots.give_back(self._slot)
            self._slot = None

    def _report(self) -> HostReport:
        visit, health = self.visit, self.health
        idle_for = None if self._last_ended is None else time.monotonic() - self._last_ended
        state = (health.pause, health.failures, health.trouble, health.detail, health.status, health.answering_origin)
        return HostReport(visit.token, visit.host.id, idle_for, *state)

    def _note(self, method: str, url: str, answer: int | str, received: int) -> None:
        seconds = round(time.time() - self._began, 3)
        self._requests.append(LoggedRequest(round(self._began, 3), seconds, method, url, answer, received))

    def _require_wanted(self, url: str) -> None:
        """Ends a visit that the operator has overruled since it began. The next one goes by the new rules."""
        settings = self._tools.settings()
        rule = settings.controls.of(self.visit.host.name)
        if self._tools.stopping.asked.is_set() or rule.paused or rule.blocked or rule != self._rule:
            raise Interrupted
        if self.visit.targets and (self.visit.batch_id in settings.controls.halted or self._tools.crowded()):
            raise Interrupted
        if self._requests and self.visit.host.id in settings.controls.awaited and not self.visit.urgent:
            raise Interrupted
        # A pattern that happens to match robots.txt must not keep us from the rules.
        if settings.block_lists and not url.endswith("/robots.txt") and blocked(settings, url):
            raise Interrupted

    def keep_waiting(self, url: str, seconds: float = 0.0) -> None:
        """`seconds` of a request are still to come."""
        self._require_wanted(url)
        self.hold_lease(seconds + 2 * _LOOK_SECONDS)

    def _wait_out_gap(self, url: str) -> None:
        while (wait := self.wait_needed()) > 0:
            self.free_slot(unless_spare=True)
            self.keep_waiting(url)
            time.sleep(min(wait, _LOOK_SECONDS))

    def _wait_for_caps(self, url: str) -> int | None:
        while is_capped(settings := self._tools.settings()):
            self.free_slot()
            self.keep_waiting(url)
            if (charged := self._tools.caps.take(settings)) is not None:
                return charged
        return None

    @contextmanager
    def _among_fetches(self, deadline: float, url: str) -> Iterator[None]:
        """Holds one of the cluster's `max_fetches`."""
        slot = None
        while not slot and (cap := self._tools.settings().max_fetches):
            self.free_slot()
            self.keep_waiting(url)
            slot = self._tools.slots.take(_ALL_ADDRESSES, cap, deadline + _SLOT_SECONDS, _LOOK_SECONDS)
        try:
            yield
        finally:
            if slot:
                self._tools.slots.give_back(slot)

    def _hold_slot(self, address: str, deadline: float, url: str) -> None:
        if self._slot and address == self._slot_address and time.monotonic() < self._slot_until:
            return
        self.free_slot()
        self._require_wanted(url)
        settings = self._tools.settings()
        slots, wait = self._tools.slots, min(settings.visit_seconds, settings.lease_seconds / 2)
        self._slot = slots.take(address, settings.max_per_address, deadline + _SPARE_SLOT_SECONDS, wait)
        if self._slot is None:
            raise Interrupted
        self._slot_address = address
        self._slot_until = time.monotonic() + (_SPARE_SLOT_SECONDS if self._slot.spare else _SLOT_SECONDS)

    def hold_lease(self, seconds: float) -> None:
        """Makes sure that the lease outlasts the next `seconds`, with time to spare for handing it back."""
        settings = self.settings()
        while (now := time.monotonic()) + seconds + settings.lease_seconds / 2 > self._leased_until:
            length = max(seconds, settings.fetch_deadline) + settings.lease_seconds
            if not self._renew(length):
                raise Interrupted
            self._leased_until = now + length

    def _renew(self, length: float) -> bool:
        return transact(self._tools.engine, lambda db: visits.renew(db, self.visit.token, length))
