"""Spreads a command's errands over the parse workers, and sends again those that are lost."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic

from longline.core.queue_names import PARSE_QUEUE, Ticket
from longline.core.timer import Every
from longline.pipeline.errand import Errand, Order, Report
from longline.pipeline.stage import OUTAGES
from longline.runtime.cores import usable_cores
from longline.runtime.sender import Sender
from longline.runtime.servers import Servers
from longline.state.connections import REDIS_ERRORS
from longline.state.worker_registry import Presence

_NAP_SECONDS = 0.02
_WORKERLESS_SECONDS = 15.0
_MAX_OUTAGE_SECONDS = 60.0


class Errands(Generic[Order, Report]):
    """Those under way. To carry one out twice must cost only time."""

    def __init__(self, servers: Servers, kind: type[Errand[Order, Report]], tend: Callable[[], object]) -> None:
        """`tend` keeps the workers running."""
        self._servers, self._kind, self._tend = servers, kind, tend
        self._sender = Sender(servers)
        self._presence, self._each_second = Presence(servers.redis, servers.prefix), Every(1)
        self._workers, self._served_at = 0, time.monotonic()
        self._failing_since: float | None = None
        self._orders: dict[str, tuple[Order, int]] = {}  # by token, with its pages
        self._seen_at: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._orders)

    @property
    def processes(self) -> int:
        """About how many can be carried out at once."""
        return max(self._workers, 1) * (self._servers.settings().parse_processes or usable_cores())

    @property
    def trouble(self) -> str | None:
        unserved = time.monotonic() - self._served_at > _WORKERLESS_SECONDS
        return "no parse worker is running: `longline up` starts the workers" if unserved else None

    def send(self, order: Order, pages: int) -> None:
        token = uuid.uuid4().hex
        self._orders[token] = order, pages
        with self._outlasting_outage():
            self._send(token)

    def take_reports(self) -> list[Report]:
        """After a moment's wait."""
        time.sleep(_NAP_SECONDS)
        reports = []
        with self._outlasting_outage():
            self._tend()
            for token in list(self._orders):
                if report := self._errand(token).report():
                    del self._orders[token], self._seen_at[token]
                    reports.append(report)
                    self._errand(token).discard()
            if self._each_second():
                self._workers = self._presence.by_stage()["parse"]
                self._served_at = time.monotonic() if self._workers else self._served_at
                self._resend_lost()
        return reports

    def close(self) -> None:
        with suppress(*OUTAGES):
            for token in self._orders:
                self._errand(token).discard()
        self._sender.close()

    @contextmanager
    def _outlasting_outage(self) -> Iterator[None]:
        """Such as a failover of Redis. What that loses is sent again."""
        try:
            yield
            self._failing_since = None
        except REDIS_ERRORS:
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() - self._failing_since > _MAX_OUTAGE_SECONDS:
                raise

    def _send(self, token: str) -> None:
        order, pages = self._orders[token]
        self._seen_at[token] = time.monotonic()
        self._errand(token).put_order(order)
        self._sender.errand(self._kind.task, Ticket(host="", pages=pages, visit=token))

    def _resend_lost(self) -> None:
        waiting, now = self._sender.waiting_visits([PARSE_QUEUE]), time.monotonic()
        for token in self._orders:
            if token in waiting or self._errand(token).is_working():
                self._seen_at[token] = now
            elif now - self._seen_at[token] > self._servers.settings().lease_seconds:
                self._send(token)

    def _errand(self, token: str) -> Errand[Order, Report]:
        return self._kind(self._servers.redis, self._servers.prefix, token)
