"""The answers to the browsers' requests, shared through Redis. The least recently used go first."""

import re
import time
from typing import cast

import msgspec
from redis import Redis

from longline.net.browser.browser_messages import Answer, Subresource

REUSE_SECONDS = 600.0  # whatever the server says: a crawl would otherwise ask for the same bundle on every page
_TROUBLE_SECONDS = 60.0
_LONGEST_FRESHNESS = 3600
_IDLE_SECONDS = 86_400  # after which an unused cache goes as a whole
_LARGEST_SHARE = 4  # an answer may take a quarter of the cache
_MAX_AGE = re.compile(r"(?<![\w-])max-age=(\d{1,10})")

# The total lies in the hash with the answers, so the two cannot part if Redis evicts a key.
_PUT = """
if redis.call('EXISTS', KEYS[1], KEYS[2]) < 2 then redis.call('DEL', KEYS[1], KEYS[2]) end
local total = redis.call('HINCRBY', KEYS[1], 'bytes', #ARGV[2] - redis.call('HSTRLEN', KEYS[1], ARGV[1]))
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
while total > tonumber(ARGV[4]) do
    local oldest = redis.call('ZPOPMIN', KEYS[2])[1]
    total = redis.call('HINCRBY', KEYS[1], 'bytes', -redis.call('HSTRLEN', KEYS[1], oldest))
    redis.call('HDEL', KEYS[1], oldest)
end
redis.call('EXPIRE', KEYS[1], ARGV[5])
redis.call('EXPIRE', KEYS[2], ARGV[5])
"""

_decode = msgspec.msgpack.Decoder(Answer).decode


class AnswerCache:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._answers, self._used = f"{prefix}render:answers", f"{prefix}render:used"
        self._put = redis.register_script(_PUT)

    def get(self, subresource: Subresource) -> Answer | None:
        """Even one that is too old, as its validators may save the body."""
        key = subresource.key
        with self._redis.pipeline(transaction=False) as pipe:
            pipe.hget(self._answers, key)
            pipe.zadd(self._used, {key: time.time()}, xx=True)
            packed = cast(bytes | None, pipe.execute()[0])
        return _decode(packed) if packed else None

    def put(self, subresource: Subresource, answer: Answer, most_bytes: int) -> None:
        if not subresource.request.static and "no-store" in _cache_control(answer):
            return
        packed = msgspec.msgpack.encode(msgspec.structs.replace(answer, seconds=0.0))
        if len(packed) * _LARGEST_SHARE <= most_bytes:
            self._put([self._answers, self._used], [subresource.key, packed, time.time(), most_bytes, _IDLE_SECONDS])


def is_current(answer: Answer, subresource: Subresource) -> bool:
    age, control = time.time() - answer.at, _cache_control(answer)
    if answer.refusal or answer.transient:
        return answer.at >= subresource.not_before and age < _TROUBLE_SECONDS
    if answer.at >= subresource.not_before:
        return True
    promised = _MAX_AGE.search(control) if subresource.request.static and "no-cache" not in control else None
    return promised is not None and age < min(int(promised[1]), _LONGEST_FRESHNESS)


def _cache_control(answer: Answer) -> str:
    return (answer.header("cache-control") or "").lower()
