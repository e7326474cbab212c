"""A fetch worker's heartbeat, and its subscriptions to the queues of busy hosts and of pins without a worker."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from celery import bootsteps
from redis import RedisError

from longline.core.queue_names import PINNED_QUEUE_PREFIX
from longline.runtime.celery_config import direct_queue
from longline.state.db.engine import cause_of
from longline.state.worker_registry import FetchWorker, WorkerRegistry
from longline.tasks.application import fetching, is_fetch_worker
from longline.tasks.pool_size import follow_settings

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_POLLED_AFTER = 1.5  # a new queue is read only from the next poll, up to a second later
_IDLE_AFTER = 30.0  # without a backlog, a host goes back to the shared queue
_DRAINED_AFTER = 3.0  # by then, what was sent before the dispatcher knew has been taken


@dataclass(slots=True)
class _Subscription:
    since: float
    busy_at: float


def pinned_queue(app: Any) -> str | None:
    """The name of the pin that this worker was started for."""
    names = [name for name in app.amqp.queues.consume_from if name.startswith(PINNED_QUEUE_PREFIX)]
    return str(names[0]).removeprefix(PINNED_QUEUE_PREFIX) if names else None


class HostQueues(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.consumer.tasks:Tasks",)

    def include_if(self, consumer: Any) -> bool:
        return is_fetch_worker()

    def start(self, consumer: Any) -> None:
        """Runs again after each reconnection to Redis, with a new task consumer that has no host queues."""
        self._stopped = threading.Event()
        threading.Thread(target=_Heartbeat(consumer).beat_until, args=[self._stopped], daemon=True).start()

    def stop(self, consumer: Any) -> None:
        if stopped := getattr(self, "_stopped", None):
            stopped.set()

    shutdown = stop


class _Heartbeat:
    def __init__(self, consumer: Any) -> None:
        self._name = consumer.hostname
        self._consumer = consumer
        self._pin = pinned_queue(consumer.app)
        self._tasks = consumer.task_consumer
        self._servers = fetching().servers
        self._registry = WorkerRegistry(self._servers.redis, self._servers.prefix)
        self._queues: dict[str, _Subscription] = {}

    def beat_until(self, stopped: threading.Event) -> None:
        last_error = None
        while not stopped.is_set() and not fetching().stopping.asked.is_set():
            try:
                self._beat()
            except Exception as error:  # a worker that stops announcing itself gets no more work, so this must go on
                if cause_of(error) != last_error:
                    log.warning("cannot announce this worker: %s", last_error := cause_of(error))
            else:
                last_error = None
            stopped.wait(_BEAT_SECONDS)
        with suppress(RedisError):
            self._registry.withdraw(self._name)

    def _beat(self) -> None:
        now, settings = time.monotonic(), self._servers.settings()
        fetching().capacity = capacity = follow_settings(self._consumer, settings)
        heard = frozenset(
            queue
            for queue, subscription in self._queues.items()
            if now - subscription.since > _POLLED_AFTER and now - subscription.busy_at < _IDLE_AFTER
        )
        busy = self._registry.announce(FetchWorker(self._name, capacity, heard, self._pin))
        if self._pin:
            return
        given_up = self._pins_to_give_up(busy, settings.queue_fallback)
        for queue, subscription in list(self._queues.items()):
            if queue in given_up or (queue not in busy and now - subscription.busy_at > _IDLE_AFTER + _DRAINED_AFTER):
                self._tasks.cancel_by_queue(queue)
                del self._queues[queue]
            elif queue in busy:
                subscription.busy_at = now
        room = settings.max_host_queues - len(self._queues)
        new = sorted(busy - self._queues.keys() - given_up, key=lambda queue: not queue.startswith(PINNED_QUEUE_PREFIX))
        if added := new[: max(room, 0)]:
            for queue in added:
                self._tasks.add_queue(direct_queue(queue))
                self._queues[queue] = _Subscription(since=now, busy_at=now)
            self._tasks.consume()

    def _pins_to_give_up(self, busy: set[str], fallback: bool) -> set[str]:
        """Those that have found a worker of their own."""
        pins = {queue for queue in busy | self._queues.keys() if queue.startswith(PINNED_QUEUE_PREFIX)}
        if not (pins and fallback):
            return pins
        return pins & {PINNED_QUEUE_PREFIX + worker.queue for worker in self._registry.live() if worker.queue}
