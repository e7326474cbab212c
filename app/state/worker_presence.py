"""The live workers of the stages after fetch, as they announce themselves in Redis."""

from collections import Counter
from collections.abc import Iterable
from typing import cast

from redis import Redis

_PRESENCE_SECONDS = 8


class Presence:
    """One sorted set of "STAGE WORKER", scored by when each was last heard, on Redis's clock."""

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
