"""Beat's scheduler, and the sweep of Redis. Between them, no queue that lacks a worker grows or stays for good."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from celery import beat
from redis import RedisError

from longline.core.queue_names import HOST_QUEUE_PREFIX, PERIODIC_QUEUE, PINNED_QUEUE_PREFIX, shared_queue_of
from longline.core.timer import Every
from longline.state.lull import RESTING_SECONDS
from longline.state.worker_registry import WorkerRegistry
from longline.tasks.application import app, servers

_MAX_PERIODIC_BACKLOG = 1000  # some minutes' worth, and most expire in ten seconds
_FETCH_QUEUES = (shared_queue_of(""), HOST_QUEUE_PREFIX, PINNED_QUEUE_PREFIX)


class Scheduler(beat.Scheduler):  # type: ignore[misc]
    """It needs no file: what is due stands in the database."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._due_at_rest: dict[str, Every] = defaultdict(lambda: Every(RESTING_SECONDS))

    def adjust(self, n: float, drift: float = 0.0) -> float:
        """Celery would wake 10 ms before each task is due, and spin until it is."""
        return n

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        with suppress(RedisError):
            if WorkerRegistry(servers().redis, servers().prefix).is_at_rest() and not self._due_at_rest[entry.name]():
                return
        super().apply_entry(entry, producer)
        with suppress(RedisError):  # only a worker would drop a message that has expired
            servers().redis.ltrim(servers().prefix + PERIODIC_QUEUE, 0, _MAX_PERIODIC_BACKLOG - 1)


def _sweep() -> None:
    """Celery puts a killed worker's messages back an hour later, into queues that nobody may ever consume again.

    A queue in use loses its TTL as soon as it is empty, and a message that outlasts the lease is of no use.
    """
    redis, prefix, lease = servers().redis, servers().prefix, servers().settings().lease_seconds
    for key in redis.scan_iter(f"{prefix}longline.*", count=5000):
        if key.decode().removeprefix(prefix).startswith(_FETCH_QUEUES) and redis.ttl(key) < 0:
            redis.expire(key, int(lease) + 600)


sweep = app.task(_sweep, name="longline.sweep", queue=PERIODIC_QUEUE, acks_late=False, shared=False, send_events=False)
