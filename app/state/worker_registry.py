"""The live workers, as they announce themselves in Redis, and which fetch worker serves a host."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple, cast

import msgspec
from redis import Redis

from longline.core.queue_names import HOST_QUEUE_PREFIX, PINNED_QUEUE_PREFIX, shared_queue_of

_PRESENCE_SECONDS = 8
_AT_REST = b"at rest"


@dataclass(frozen=True, slots=True)
class FetchWorker:
    name: str
    capacity: int  # visits at once
    heard: frozenset[str] = frozenset()  # the queues of hosts and pins that it is sure to be consuming
    queue: str | None = None  # it serves only the hosts that are pinned to this


class Route(NamedTuple):
    queue: str  # the Celery queue for a visit now
    owner: str  # the worker that should listen to `wanted`
    wanted: str


def owner_of(host: str, workers: Sequence[FetchWorker]) -> FetchWorker:
    """Rendezvous hashing: a worker that joins or leaves moves only its own share of the hosts."""
    return max(workers, key=lambda worker: blake2b(f"{worker.name} {host}".encode(), digest_size=8).digest())


def route_of(host: str, pin: str | None, workers: Sequence[FetchWorker], fallback: bool = True) -> Route | None:
    """None if no worker may serve the host. With `fallback`, a pinned queue that has no worker gets an ordinary one."""
    wanted = PINNED_QUEUE_PREFIX + pin if pin else HOST_QUEUE_PREFIX + host
    if pin and (own := [worker for worker in workers if worker.queue == pin]):
        return Route(wanted, owner_of(host, own).name, wanted)
    ordinary = [worker for worker in workers if worker.queue is None]
    if not ordinary or (pin and not fallback):
        return None
    owner = owner_of(pin or host, ordinary)
    return Route(wanted if wanted in owner.heard else shared_queue_of(owner.name), owner.name, wanted)


class WorkerRegistry:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = prefix
        self._names = f"{prefix}workers"

    def announce(self, worker: FetchWorker) -> set[str]:
        """Says that the worker lives, and returns the queues that it has been asked to listen to since."""
        with self._redis.pipeline() as pipe:
            pipe.set(self._key(worker.name), msgspec.json.encode(worker), ex=_PRESENCE_SECONDS)
            pipe.sadd(self._names, worker.name)
            pipe.smembers(self._backlog_key(worker.name))
            pipe.delete(self._backlog_key(worker.name))
            return {queue.decode() for queue in pipe.execute()[2]}

    def report_backlog(self, worker: str, queues: Collection[str]) -> None:
        with self._redis.pipeline() as pipe:
            pipe.sadd(self._backlog_key(worker), *queues)
            pipe.expire(self._backlog_key(worker), _PRESENCE_SECONDS)
            pipe.execute()

    def withdraw(self, name: str) -> None:
        queue = self._prefix + shared_queue_of(name)
        self._redis.delete(self._key(name), self._backlog_key(name), queue)
        self._redis.srem(self._names, name)

    def live(self) -> list[FetchWorker]:
        names = sorted(name.decode() for name in cast(set[bytes], self._redis.smembers(self._names)))
        entries = cast(list[bytes | None], self._redis.mget(map(self._key, names))) if names else []
        for name, entry in zip(names, entries, strict=True):
            if entry is None:
                self.withdraw(name)
        return [msgspec.json.decode(entry, type=FetchWorker) for entry in entries if entry]

    def announce_dispatcher(self, *, at_rest: bool) -> None:
        self._redis.set(f"{self._prefix}dispatcher", _AT_REST * at_rest, ex=_PRESENCE_SECONDS)

    def is_at_rest(self) -> bool:
        """Whether a dispatcher has just found that nothing is due, and that nothing has been written of late."""
        return self._redis.get(f"{self._prefix}dispatcher") == _AT_REST

    def dispatching(self) -> bool:
        """Whether a dispatcher has been at work in the last few seconds."""
        return bool(self._redis.exists(f"{self._prefix}dispatcher"))

    def _key(self, name: str) -> str:
        return f"{self._prefix}worker:{name}"

    def _backlog_key(self, name: str) -> str:
        return f"{self._prefix}backlog:{name}"


class Presence:
    """The workers of the stages after fetch: a sorted set of "STAGE WORKER", scored by Redis's time of last contact."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._key = f"{prefix}processing"

    def announce(self, worker: str, stages: Iterable[str]) -> None:
        now = self._now()
        with self._redis.pipeline(transaction=False) as pipe:
            pipe.zremrangebyscore(self._key, 0, now - _PRESENCE_SECONDS)
            for stage in stages:
                pipe.zadd(self._key, {f"{stage} {worker}": now})
            pipe.expire(self._key, _PRESENCE_SECONDS)
            pipe.execute()

    def withdraw(self, worker: str, stages: Iterable[str]) -> None:
        for stage in stages:
            self._redis.zrem(self._key, f"{stage} {worker}")

    def by_stage(self) -> Counter[str]:
        return Counter(stage for stage, _, _ in self._live())

    def names(self) -> set[str]:
        return {name for _, _, name in self._live()}

    def _live(self) -> list[tuple[str, str, str]]:
        entries = cast(list[bytes], self._redis.zrangebyscore(self._key, self._now() - _PRESENCE_SECONDS, "+inf"))
        return [entry.decode().partition(" ") for entry in entries]

    def _now(self) -> int:
        return int(self._redis.time()[0])
