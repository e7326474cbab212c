"""A fetch worker's heartbeat, and its subscriptions to the queues of its busy hosts."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from celery import bootsteps
from redis import RedisError

from longline.runtime.broker import HOST_QUEUE_PREFIX, direct_queue
from longline.runtime.roster import FetchWorker, Roster
from longline.tasks.application import fetching, is_fetch_worker

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_HEARD_AFTER = 1.5  # a new queue is heard only from the next poll, up to a second later
_IDLE_AFTER = 30.0  # without a backlog, a host goes back to the shared queue
_DRAINED_AFTER = 3.0  # by then, what was sent before the dispatcher knew has been taken


@dataclass(slots=True)
class _Subscription:
    since: float
    busy_at: float


class HostQueues(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.consumer.tasks:Tasks",)

    def include_if(self, consumer: Any) -> bool:
        return is_fetch_worker()

    def start(self, consumer: Any) -> None:
        """Runs again after each reconnection to Redis, with a new task consumer that has no host queues."""
        self._stopped = threading.Event()
        threading.Thread(target=_Heart(consumer).beat_until, args=[self._stopped], daemon=True).start()

    def stop(self, consumer: Any) -> None:
        if stopped := getattr(self, "_stopped", None):
            stopped.set()

    shutdown = stop


class _Heart:
    def __init__(self, consumer: Any) -> None:
        self._name = consumer.hostname
        self._capacity = consumer.controller.concurrency
        self._tasks = consumer.task_consumer
        self._servers = fetching().servers
        self._roster = Roster(self._servers.redis, self._servers.prefix)
        self._hosts: dict[str, _Subscription] = {}

    def beat_until(self, stopped: threading.Event) -> None:
        while not stopped.is_set() and not fetching().stopping.asked.is_set():
            try:
                self._beat()
            except Exception as error:  # a worker that falls silent gets no more work, so this must go on
                log.warning("cannot announce this worker: %s", error)
            stopped.wait(_BEAT_SECONDS)
        with suppress(RedisError):
            self._roster.withdraw(self._name)

    def _beat(self) -> None:
        now = time.monotonic()
        heard = frozenset(
            host
            for host, held in self._hosts.items()
            if now - held.since > _HEARD_AFTER and now - held.busy_at < _IDLE_AFTER
        )
        busy = self._roster.announce(FetchWorker(self._name, self._capacity, heard))
        for host, held in list(self._hosts.items()):
            if host in busy:
                held.busy_at = now
            elif now - held.busy_at > _IDLE_AFTER + _DRAINED_AFTER:
                self._tasks.cancel_by_queue(HOST_QUEUE_PREFIX + host)
                del self._hosts[host]
        room = self._servers.settings().max_host_queues - len(self._hosts)
        if added := sorted(busy - self._hosts.keys())[: max(room, 0)]:
            for host in added:
                self._tasks.add_queue(direct_queue(HOST_QUEUE_PREFIX + host))
                self._hosts[host] = _Subscription(since=now, busy_at=now)
            self._tasks.consume()
