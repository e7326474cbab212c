"""Caps the simultaneous requests to one address, over all its hosts and all workers."""

import random
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from redis import Redis, RedisError

from longline.state.holders import this_process

# For each address, its holders with the new one, or 0 if it is full.
# A slot lapses by Redis's clock, so a dead worker's slots come free without anyone's help.
_TAKE = """
local now, holders = tonumber(redis.call('TIME')[1]), {}
for i, key in ipairs(KEYS) do
    local holder, cap, seconds = ARGV[3 * i - 2], tonumber(ARGV[3 * i - 1]), tonumber(ARGV[3 * i])
    redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
    holders[i] = redis.call('ZCARD', key) + 1
    if holders[i] > cap then holders[i] = 0 else
        redis.call('ZADD', key, now + seconds, holder)
        if redis.call('TTL', key) < seconds then redis.call('EXPIRE', key, seconds) end
    end
end
return holders
"""
_GIVE_BACK = "for i, key in ipairs(KEYS) do redis.call('ZREM', key, ARGV[i]) end"
_CAP_WITH_A_SPARE = 4


class Slot(NamedTuple):
    key: str
    holder: str
    spare: bool  # nobody else was using the address, and there are enough: it may be kept between requests


@dataclass
class _SharedCall:
    """One call to Redis for all the greenlets that are ready at one moment."""

    keys: list[str] = field(default_factory=list)
    values: list[str | int] = field(default_factory=list)
    answered: threading.Event = field(default_factory=threading.Event)
    holders: list[int] | None = None


class AddressSlots:
    """For the greenlets of one thread."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis, self._prefix = redis, f"{prefix}address:"
        self._take, self._give_back = redis.register_script(_TAKE), redis.register_script(_GIVE_BACK)
        self._waiters: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._next_call: _SharedCall | None = None

    def take(self, address: str, cap: int, hold_for: float, wait: float) -> Slot | None:
        """None if none came free in time."""
        deadline = time.monotonic() + wait
        key, holder = self._prefix + address, f"{this_process()} {uuid.uuid4().hex}"
        turn = self._waiters.setdefault(address, threading.Semaphore())  # one greenlet asks Redis, the rest line up
        if not turn.acquire(timeout=wait):
            return None
        try:
            while not (holders := self._try_take(key, holder, cap, int(hold_for) + 2)):
                if time.monotonic() > deadline:
                    return None
                time.sleep(random.uniform(0.005, 0.02))
        finally:
            turn.release()
        return Slot(key, holder, holders == 1 and cap >= _CAP_WITH_A_SPARE)

    def give_back(self, *slots: Slot) -> None:
        if slots:
            with suppress(RedisError):  # they lapse anyway
                self._give_back([slot.key for slot in slots], [slot.holder for slot in slots])

    def free_those_of(self, process: str) -> None:
        for key in self._redis.scan_iter(f"{self._prefix}*", count=1000):
            holders = (holder.decode() for holder, _ in self._redis.zscan_iter(key))
            self.give_back(*(Slot(key.decode(), one, False) for one in holders if one.startswith(f"{process} ")))

    def _try_take(self, key: str, *values: str | int) -> int:
        call = self._next_call = self._next_call or _SharedCall()
        place = len(call.keys)
        call.keys.append(key)
        call.values += values
        if place:
            call.answered.wait()
        else:
            try:
                time.sleep(0)
                self._next_call = None
                call.holders = self._take(call.keys, call.values)
            finally:
                if self._next_call is call:
                    self._next_call = None
                call.answered.set()
        if call.holders is None:
            raise RedisError("it did not answer for an address's slots")
        return call.holders[place]
