"""The dispatcher's care of the visits that are with the render workers."""

import time
from collections.abc import Callable, Collection

import msgspec
from redis import Redis

from longline.core.queue_names import Ticket
from longline.pipeline.payload import LIFETIME
from longline.pipeline.render.render_job import keys_of, presence_key
from longline.state.worker_trouble import report_trouble

_WORKERLESS_SECONDS = 20.0
_TROUBLE_SECONDS = 10


class RenderMonitor:
    def __init__(self, redis: Redis, prefix: str, send: Callable[[Ticket], object]) -> None:
        self._redis = redis
        self._prefix = prefix
        self._send = send
        self._unserved_since: float | None = None

    def tend(self, tokens: Collection[str], queued: Collection[str]) -> set[str]:
        """Those of the fetched visits that await rendering. None is lost: one that nobody has is sent again."""
        with self._redis.pipeline(transaction=False) as pipe:
            for token in tokens:
                renders, lock, parsed = keys_of(self._prefix, token)
                pipe.hget(renders, "ticket")
                pipe.exists(lock)
                pipe.expire(renders, LIFETIME)
                pipe.expire(parsed, LIFETIME)
            pipe.exists(presence_key(self._prefix))
            *replies, served = pipe.execute()
        found = set()
        for token, ticket, held in zip(tokens, replies[::4], replies[1::4], strict=True):
            if ticket:
                found.add(token)
                if not (held or token in queued):
                    self._send(msgspec.json.decode(ticket, type=Ticket))
        self._look_for_workers(bool(found) and not served)
        return found

    def _look_for_workers(self, unserved: bool) -> None:
        self._unserved_since = (self._unserved_since or time.monotonic()) if unserved else None
        if self._unserved_since and time.monotonic() - self._unserved_since > _WORKERLESS_SECONDS:
            trouble = "pages wait for a browser: `longline worker render` starts one"
            report_trouble(self._redis, self._prefix, trouble, seconds=_TROUBLE_SECONDS)
