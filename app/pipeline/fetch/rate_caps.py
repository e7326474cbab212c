"""Caps the requests and the bytes a second, over all workers."""

import math
import threading
import time
from typing import cast

from redis import Redis

from longline.core.settings.model import Settings

_FIRST_GUESS = 50_000  # bytes of a response, until some have been seen
_MAX_SLEEP_SECONDS = 0.25

# Each request runs up a debt, which time pays off at the rate now in force; so a new cap holds at once. A request may
# start while the debt is under a twentieth of a second's worth. Its bytes are guessed, and put right afterwards.
_TAKE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local state = redis.call('HMGET', KEYS[1], 'at', 'pages', 'bytes', 'mean')
local passed, mean = math.max(0, now - (tonumber(state[1]) or now)), tonumber(state[4]) or tonumber(ARGV[3])
local wait, debts = 0, {}
for i = 1, 2 do
    local rate = tonumber(ARGV[i])
    debts[i] = rate > 0 and math.max(0, (tonumber(state[i + 1]) or 0) - passed * rate) or 0
    if rate > 0 then wait = math.max(wait, debts[i] / rate - 0.05) end
end
if wait > 0 then return {tostring(wait), 0} end
redis.call('HSET', KEYS[1], 'at', now, 'pages', debts[1] + 1, 'bytes', debts[2] + mean, 'mean', mean)
redis.call('EXPIRE', KEYS[1], 86400)
return {'0', math.floor(mean)}
"""
_SETTLE = """
if redis.call('EXISTS', KEYS[1]) == 0 then return end
redis.call('HINCRBYFLOAT', KEYS[1], 'bytes', ARGV[1] - ARGV[2])
redis.call('HSET', KEYS[1], 'mean', 0.8 * redis.call('HGET', KEYS[1], 'mean') + 0.2 * ARGV[1])
"""


def is_capped(settings: Settings) -> bool:
    return bool(settings.max_pages_per_second or settings.max_bytes_per_second)


class RateCaps:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._key = f"{prefix}caps"
        self._take = redis.register_script(_TAKE)
        self._settle = redis.register_script(_SETTLE)
        self._turn = threading.Semaphore()  # one greenlet asks Redis, the rest line up

    def take(self, settings: Settings) -> int | None:
        """The bytes that were charged for one request, or None after a moment in which its turn did not come."""
        if not self._turn.acquire(timeout=2 * _MAX_SLEEP_SECONDS):
            return None
        try:
            rates = [settings.max_pages_per_second or 0, settings.max_bytes_per_second or 0, _FIRST_GUESS]
            wait, charged = self._take([self._key], rates)
            if float(wait) == 0:
                return int(charged)
            time.sleep(min(float(wait), _MAX_SLEEP_SECONDS))
            return None
        finally:
            self._turn.release()

    def settle(self, charged: int, received: int) -> None:
        self._settle([self._key], [received, charged])

    def useful_visits(self, settings: Settings) -> float:
        """How many visits can keep the caps filled. More would only wait, and hold URLs that priority has overtaken."""
        most = settings.max_fetches * (2 + 10 * settings.delay) if settings.max_fetches else math.inf
        rate = settings.max_pages_per_second or math.inf
        if settings.max_bytes_per_second:
            mean = float(cast(bytes | None, self._redis.hget(self._key, "mean")) or _FIRST_GUESS)
            rate = min(rate, settings.max_bytes_per_second / max(mean, 1))
        return min(most, 2 + rate * (settings.delay + 2))
