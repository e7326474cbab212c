"""The live fetch workers, as they announce themselves in Redis, and which of them owns a host."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import cast

import msgspec
from redis import Redis

from longline.runtime.broker import HOST_QUEUE_PREFIX, shared_queue_of

_PRESENCE_SECONDS = 8


@dataclass(frozen=True, slots=True)
class FetchWorker:
    name: str
    capacity: int  # visits at once
    hosts: frozenset[str] = frozenset()  # those whose own queues it is sure to hear

    def queue_for(self, host: str) -> str:
        return HOST_QUEUE_PREFIX + host if host in self.hosts else shared_queue_of(self.name)


def owner_of(host: str, workers: Sequence[FetchWorker]) -> FetchWorker:
    """Rendezvous hashing: a worker that joins or leaves moves only its own share of the hosts."""
    return max(workers, key=lambda worker: blake2b(f"{worker.name} {host}".encode(), digest_size=8).digest())


class Roster:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = prefix
        self._names = f"{prefix}workers"

    def announce(self, worker: FetchWorker) -> set[str]:
        """Says that the worker lives, and returns the hosts of its that were found to have a backlog since."""
        with self._redis.pipeline() as pipe:
            pipe.set(self._key(worker.name), msgspec.json.encode(worker), ex=_PRESENCE_SECONDS)
            pipe.sadd(self._names, worker.name)
            pipe.smembers(self._busy(worker.name))
            pipe.delete(self._busy(worker.name))
            return {host.decode() for host in pipe.execute()[2]}

    def report_backlog(self, worker: str, hosts: Collection[str]) -> None:
        with self._redis.pipeline() as pipe:
            pipe.sadd(self._busy(worker), *hosts)
            pipe.expire(self._busy(worker), _PRESENCE_SECONDS)
            pipe.execute()

    def withdraw(self, name: str) -> None:
        queue = self._prefix + shared_queue_of(name)
        self._redis.delete(self._key(name), self._busy(name), queue)
        self._redis.srem(self._names, name)

    def live(self) -> list[FetchWorker]:
        names = sorted(name.decode() for name in cast(set[bytes], self._redis.smembers(self._names)))
        entries = cast(list[bytes | None], self._redis.mget(map(self._key, names))) if names else []
        for name, entry in zip(names, entries, strict=True):
            if entry is None:
                self.withdraw(name)
        return [msgspec.json.decode(entry, type=FetchWorker) for entry in entries if entry]

    def _key(self, name: str) -> str:
        return f"{self._prefix}worker:{name}"

    def _busy(self, name: str) -> str:
        return f"{self._prefix}backlog:{name}"
