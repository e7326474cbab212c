"""Lets several visits share an S3 object: they wait in Redis, parsed and still leased, until one process stores them.

Nothing rests on the waiting list. If it or its taker is lost, the visits' leases run out and they are fetched again.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import msgspec

from longline.core.queue_names import Ticket
from longline.core.timer import Every
from longline.pipeline.stage import OUTAGES, Stages
from longline.pipeline.store.commit import Store
from longline.pipeline.store.ended_visit import Arrival
from longline.state import visits
from longline.state.warc.bucket import Bucket
from longline.state.warc.object_writer import sweep_orphans

log = logging.getLogger(__name__)

_MOST_VISITS = 200  # to a transaction
_LIFETIME = 3600
_LOOK_SECONDS = 0.1


class _Held(msgspec.Struct, frozen=True, array_like=True):
    ticket: Ticket
    size: int


_decode = msgspec.json.Decoder(_Held).decode


class WriteBuffer:
    """One a process. Its threads run only once a bucket is in use."""

    def __init__(self, stages: Stages, store: Store) -> None:
        self._turn = threading.Lock()
        self._stages = stages
        self._servers = stages.servers
        self._store = store
        self._key = f"{stages.servers.prefix}visit:held"
        self._taken: list[Ticket] = []
        self._uploader: threading.Thread | None = None
        self._stopping = threading.Event()
        self._arrived = threading.Event()

    @contextmanager
    def turn(self, ticket: Ticket) -> Iterator[None]:
        """Keeps uploads out: a transaction that shared the interpreter with the parser would hold its locks long."""
        while not self._turn.acquire(timeout=0.5):
            self._stages.payload(ticket).mark_working(self._servers.settings().lease_seconds)
        try:
            yield
        finally:
            self._turn.release()

    def hold(self, ticket: Ticket, size: int) -> None:
        """A second delivery changes nothing."""
        redis = self._servers.redis
        self._stages.payload(ticket).mark_working(self._servers.settings().lease_seconds)
        with redis.pipeline(transaction=False) as pipe:
            pipe.zadd(self._key, {msgspec.json.encode(_Held(ticket, size), order="sorted"): self._now()}, nx=True)
            pipe.expire(self._key, _LIFETIME)
            pipe.execute()
        self.start()
        self._arrived.set()

    def start(self) -> None:
        if self._uploader is None:
            self._uploader = threading.Thread(target=self._upload_when_due, daemon=True)
            self._uploader.start()
            threading.Thread(target=self._keep_leases, daemon=True).start()

    def stop(self, seconds: float) -> None:
        """Stores what waits, or leaves it to other processes if that fails."""
        self._stopping.set()
        self._arrived.set()
        if self._uploader:
            self._uploader.join(seconds)

    def _upload_when_due(self) -> None:
        sweep_due, waiting = Every(30), False
        while True:
            self._arrived.wait(_LOOK_SECONDS if waiting else 1)
            self._arrived.clear()
            last = self._stopping.is_set()
            try:
                if sweep_due() and not last:
                    with suppress(*OUTAGES):  # the next upload meets the same fault, and reports it
                        sweep_orphans(self._servers.engine, self._servers.settings().storage)
                waiting = self._upload_what_is_due(last)
            except Exception as error:  # this thread must outlive any fault
                self._stages.report_storage_trouble(error)
                self._await_bucket()
                sweep_due = Every(30)
            if last:
                return

    def _upload_what_is_due(self, at_once: bool) -> bool:
        """True if visits are left waiting."""
        while entries := self._waiting(_MOST_VISITS):
            settings, group, size = self._servers.settings(), {}, 0
            for entry, since in entries:
                if size < settings.s3_object_bytes:
                    group[entry], size = since, size + _decode(entry).size
            full = size >= settings.s3_object_bytes or len(group) == _MOST_VISITS
            old = self._now() - entries[0][1] >= settings.s3_wait
            if not (at_once or full or old or self._nothing_else_comes(list(group))):
                return True
            with self._turn:
                self._take_and_store(group)
        return False

    def _take_and_store(self, group: dict[bytes, float]) -> None:
        redis = self._servers.redis
        with redis.pipeline() as pipe:  # in one step, so that of two takers one gets all
            for entry in group:
                pipe.zrem(self._key, entry)
            won = {entry: group[entry] for entry, removed in zip(group, pipe.execute(), strict=True) if removed}
        self._taken = [_decode(entry).ticket for entry in won]
        try:
            self._commit(self._taken)
        except OUTAGES:
            if won:
                redis.zadd(self._key, cast(dict[Any, float], won), nx=True)
                redis.expire(self._key, _LIFETIME)
            raise
        finally:
            self._taken = []

    def _commit(self, tickets: Sequence[Ticket]) -> None:
        """A visit that cannot be stored costs only itself."""
        try:
            payloads = [self._stages.payload(ticket) for ticket in tickets]
            arrivals = [Arrival(t["visit"], *p.parsed_and_folds()) for t, p in zip(tickets, payloads, strict=True)]
            self._store.commit(arrivals, self._servers.settings())
        except Exception as error:
            if _is_outage(error):
                raise
            if len(tickets) == 1:
                log.exception("cannot store a visit")
                self._stages.abandon(tickets[0], error)
            else:
                self._commit(tickets[: len(tickets) // 2])
                self._commit(tickets[len(tickets) // 2 :])
        else:
            for payload in payloads:
                payload.discard()

    def _await_bucket(self) -> None:
        """Each upload that fails leaves a name to sweep, so small probes find out when to try again."""
        while not self._stopping.wait(1):
            try:
                place = self._servers.settings().storage.bucket
                if place:
                    Bucket(place).require_writable()
                return
            except Exception as error:
                self._stages.report_storage_trouble(error)

    def _keep_leases(self) -> None:
        """A thread of its own, as an upload may hang for longer than a lease."""
        while True:
            lease = 3.0
            with suppress(Exception):  # the uploader reports what is wrong
                lease = self._servers.settings().lease_seconds
                for ticket in [*self._taken, *(_decode(entry).ticket for entry, _ in self._waiting(0))]:
                    self._stages.payload(ticket).mark_working(lease)
            time.sleep(lease / 4)

    def _nothing_else_comes(self, group: Sequence[bytes]) -> bool:
        """Then waiting would only hold up the links of these visits, and the end of a small crawl."""
        with self._servers.engine.connect() as connection:
            return not visits.any_besides(connection, (_decode(entry).ticket["visit"] for entry in group))

    def _waiting(self, most: int) -> list[tuple[bytes, float]]:
        """The oldest first, each with the time since when. 0 gives all."""
        return cast(list[tuple[bytes, float]], self._servers.redis.zrange(self._key, 0, most - 1, withscores=True))

    def _now(self) -> float:
        """On Redis's clock, which all machines share."""
        seconds, microseconds = self._servers.redis.time()
        return seconds + microseconds / 1e6


def _is_outage(error: Exception) -> bool:
    """A value too large for PostgreSQL (class 54) looks like one, but would hold up every visit behind it for good."""
    return isinstance(error, OUTAGES) and not str(getattr(getattr(error, "orig", None), "pgcode", "")).startswith("54")
