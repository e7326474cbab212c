"""Where a subresource waits for a fetch worker, and its answer for the browser. The task carries only its number."""

from typing import cast

import msgspec
from redis import Redis

from longline.net.browser.browser_messages import Answer, Subresource

_LIFETIME = 10  # so a request is not sent long after its page has ended


class Mailbox:
    def __init__(self, redis: Redis, prefix: str, number: str) -> None:
        self._redis = redis
        self._subresource, self._answer = (f"{prefix}render:{part}:{number}" for part in ("subresource", "answer"))

    def post(self, subresource: Subresource) -> None:
        self._redis.set(self._subresource, msgspec.msgpack.encode(subresource), ex=_LIFETIME)

    def keep(self) -> bool:
        """False if it is lost."""
        return bool(self._redis.expire(self._subresource, _LIFETIME))

    def subresource(self) -> Subresource | None:
        packed = cast(bytes | None, self._redis.get(self._subresource))
        return msgspec.msgpack.decode(packed, type=Subresource) if packed else None

    def is_awaited(self) -> bool:
        return self._redis.exists(self._subresource) == 1 and not self._redis.exists(self._answer)

    def reply(self, answer: Answer) -> None:
        self._redis.set(self._answer, msgspec.msgpack.encode(answer), ex=_LIFETIME * 3)

    def answer(self) -> Answer | None:
        packed = cast(bytes | None, self._redis.get(self._answer))
        return msgspec.msgpack.decode(packed, type=Answer) if packed else None

    def clear(self) -> None:
        self._redis.delete(self._subresource, self._answer)
