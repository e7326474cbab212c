"""Lets small visits that end at about one time travel on as one. A chain and a commit cost as much as ten pages."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from longline.core.queue_names import SMALL_PAGES
from longline.pipeline.fetch.pacer import Pacer
from longline.pipeline.payload import Parcel

T = TypeVar("T")

_WAIT_SECONDS = 0.25
_BUSY_HOSTS = 5  # unless small visits to so many have ended in the last second, waiting would save little
_MOST_PAGES = 80
_MOST_VISITS = 50
_MOST_BYTES = 4_000_000


class Fetched(NamedTuple):
    pacer: Pacer  # which has yet to release its host
    parcel: Parcel  # which has yet to be closed
    pages: int


@dataclass
class _Convoy:
    members: dict[int, Fetched] = field(default_factory=dict)  # by host, by which `store` tells them apart
    full: threading.Event = field(default_factory=threading.Event)
    gone: threading.Event = field(default_factory=threading.Event)
    error: Exception | None = None


class Convoys(Generic[T]):
    """One a fetch worker. `send` ends the visits, in the name of the first."""

    def __init__(self, send: Callable[[Sequence[Fetched]], T | None]) -> None:
        self._send = send
        self._open: dict[tuple[int, str], _Convoy] = {}
        self._ended_at: dict[int, float] = {}

    def join(self, fetched: Fetched) -> T | None:
        """Returns once the visit has been sent: for the first of a convoy with what `send` gave, else with None."""
        visit = fetched.pacer.visit
        key = visit.batch_id, visit.kind
        convoy = self._open.get(key)
        if not self._is_worth_waiting(fetched) or (convoy and visit.host.id in convoy.members):
            return self._send([fetched])
        if convoy is None:
            return self._lead(key, fetched)
        convoy.members[visit.host.id] = fetched
        if _is_full(list(convoy.members.values())):
            del self._open[key]
            convoy.full.set()
        convoy.gone.wait()
        if convoy.error:
            raise convoy.error
        return None

    def _lead(self, key: tuple[int, str], first: Fetched) -> T | None:
        convoy = self._open[key] = _Convoy({first.pacer.visit.host.id: first})
        try:
            try:
                convoy.full.wait(_WAIT_SECONDS)
            finally:
                if self._open.get(key) is convoy:
                    del self._open[key]
            return self._send(list(convoy.members.values()))
        except Exception as error:
            convoy.error = error
            raise
        finally:
            convoy.gone.set()

    def _is_worth_waiting(self, fetched: Fetched) -> bool:
        """URLs whose visit was lost before travel alone, in case they caused that."""
        visit, now = fetched.pacer.visit, time.monotonic()
        if fetched.pages > SMALL_PAGES or fetched.pacer.bytes_received > _MOST_BYTES // 2:
            return False
        self._ended_at.pop(visit.host.id, None)
        self._ended_at[visit.host.id] = now
        if len(self._ended_at) <= _BUSY_HOSTS:
            return False
        busy = now - self._ended_at.pop(next(iter(self._ended_at))) < 1
        return busy and bool(visit.targets) and not any(target.lost for target in visit.targets)


def _is_full(members: Sequence[Fetched]) -> bool:
    pages, size = sum(one.pages for one in members), sum(one.pacer.bytes_received for one in members)
    return len(members) >= _MOST_VISITS or pages >= _MOST_PAGES or size >= _MOST_BYTES
