"""Lets small visits that end at about one time travel on as one. A chain and a commit cost as much as ten pages."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from longline.core.queue_names import SMALL_PAGES
from longline.pipeline.fetch.pacer import Pacer
from longline.pipeline.fetch.visit_report import VisitReport
from longline.pipeline.payload import Payload

T = TypeVar("T")

_WAIT_SECONDS = 0.25
_BUSY_HOSTS = 5  # unless small visits to so many have ended in the last second, waiting would save little
_MAX_PAGES = 80
_MAX_VISITS = 50
_MAX_BYTES = 4_000_000


class FetchedVisit(NamedTuple):
    pacer: Pacer  # which has yet to release its host
    payload: Payload  # which has yet to be closed
    pages: int
    report: VisitReport


@dataclass
class _Group:
    visits: dict[int, FetchedVisit] = field(default_factory=dict)  # by host, by which `store` tells them apart
    full: threading.Event = field(default_factory=threading.Event)
    sent: threading.Event = field(default_factory=threading.Event)
    error: Exception | None = None


class Coalescer(Generic[T]):
    """One a fetch worker. `send` ends the visits, in the name of the first."""

    def __init__(self, send: Callable[[Sequence[FetchedVisit]], T | None]) -> None:
        self._send = send
        self._open: dict[tuple[int, str], _Group] = {}
        self._ended_at: dict[int, float] = {}

    def join(self, fetched: FetchedVisit) -> T | None:
        """Returns once the visit has been sent: for the first of a group with what `send` gave, else with None."""
        visit = fetched.pacer.visit
        key = visit.batch_id, visit.kind
        group = self._open.get(key)
        if not self._is_worth_waiting(fetched) or (group and visit.host.id in group.visits):
            return self._send([fetched])
        if group is None:
            return self._lead(key, fetched)
        group.visits[visit.host.id] = fetched
        if _is_full(list(group.visits.values())):
            del self._open[key]
            group.full.set()
        group.sent.wait()
        if group.error:
            raise group.error
        return None

    def _lead(self, key: tuple[int, str], first: FetchedVisit) -> T | None:
        group = self._open[key] = _Group({first.pacer.visit.host.id: first})
        try:
            try:
                group.full.wait(_WAIT_SECONDS)
            finally:
                if self._open.get(key) is group:
                    del self._open[key]
            return self._send(list(group.visits.values()))
        except Exception as error:
            group.error = error
            raise
        finally:
            group.sent.set()

    def _is_worth_waiting(self, fetched: FetchedVisit) -> bool:
        """URLs whose visit was lost before travel alone, in case they caused that."""
        visit, now = fetched.pacer.visit, time.monotonic()
        if fetched.pages > SMALL_PAGES or fetched.pacer.bytes_received > _MAX_BYTES // 2 or fetched.report.stands_out:
            return False
        self._ended_at.pop(visit.host.id, None)
        self._ended_at[visit.host.id] = now
        if len(self._ended_at) <= _BUSY_HOSTS:
            return False
        busy = now - self._ended_at.pop(next(iter(self._ended_at))) < 1
        return busy and bool(visit.targets) and not any(target.lost for target in visit.targets)


def _is_full(visits: Sequence[FetchedVisit]) -> bool:
    pages, size = sum(one.pages for one in visits), sum(one.pacer.bytes_received for one in visits)
    return len(visits) >= _MAX_VISITS or pages >= _MAX_PAGES or size >= _MAX_BYTES
