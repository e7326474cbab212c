"""Caps the simultaneous requests to one address, over all its hosts and all workers."""

import random
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from redis import Redis

# A slot lapses by Redis's clock, so a dead worker's slots come free without anyone's help.
_TAKE = """
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
if redis.call('TTL', KEYS[1]) < tonumber(ARGV[3]) then redis.call('EXPIRE', KEYS[1], ARGV[3]) end
return 1
"""


class AddressSlots:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = f"{prefix}address:"
        self._take = redis.register_script(_TAKE)
        self._turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    def take(self, address: str, cap: int, hold_for: float, wait: float) -> Callable[[], None] | None:
        """A function that gives the slot back, or None if none came free in time."""
        deadline = time.monotonic() + wait
        key, holder = self._prefix + address, uuid.uuid4().hex
        turn = self._turns.setdefault(address, threading.Semaphore())  # one greenlet asks Redis, the rest line up
        if not turn.acquire(timeout=wait):
            return None
        try:
            while not self._take([key], [holder, cap, int(hold_for) + 2]):
                if time.monotonic() > deadline:
                    return None
                time.sleep(random.uniform(0.005, 0.02))
        finally:
            turn.release()

        def give_back() -> None:
            with suppress(Exception):  # it lapses anyway
                self._redis.zrem(key, holder)

        return give_back
