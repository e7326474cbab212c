"""What the stages of a chain hand on through Redis. Any of it may vanish: a URL without a result is fetched again."""

from collections.abc import Collection, Iterable, Sequence
from typing import cast

import msgspec
from redis import Redis
from redis.client import Pipeline

from longline.core.fetch_results import Downloaded, FetchResult, Redirected, Unusable
from longline.core.http.decompress import zstd
from longline.core.parse_results import Fold, PageResult, ParseResult, Signature
from longline.core.queue_names import HOST_QUEUE_PREFIX, PINNED_QUEUE_PREFIX
from longline.core.states import State

LIFETIME = 3600
_ZSTD_LEVEL = -1  # it costs about as much CPU as it saves in carrying
_CHUNK_BYTES = 500_000  # a visit holds no more than this, and one page, in the fetch worker's memory
# Earlier releases kept other records under other names, so a worker never reads what an older one left.
_FETCHED, PARSED = "packed-results", "parse-results"
_PARTS = (_FETCHED, PARSED, "signatures", "folds", "deliveries", "strikes", "working", "renders")

_TAKE_IN = """
for i = 2, #KEYS do
    while redis.call('LLEN', KEYS[i]) > 0 do redis.call('LMOVE', KEYS[i], KEYS[1], 'LEFT', 'RIGHT') end
end
"""

_encode = msgspec.msgpack.Encoder().encode
_fetched = msgspec.msgpack.Decoder(list[FetchResult]).decode
_parsed = msgspec.msgpack.Decoder(list[ParseResult]).decode
_signatures = msgspec.msgpack.Decoder(list[Signature]).decode
_folds = msgspec.msgpack.Decoder(list[Fold]).decode
_NOTHING = _encode([])


def wake_channel(prefix: str) -> str:
    return f"{prefix}wake"


def discard_messages(redis: Redis, prefix: str) -> None:
    """For when every visit has been taken back: frees their data, and the address slots of dead workers."""
    for pattern in ("visit:*", "address:*", f"{HOST_QUEUE_PREFIX}*", f"{PINNED_QUEUE_PREFIX}*"):
        for key in redis.scan_iter(prefix + pattern, count=1000):
            redis.delete(key)


def unstored(redis: Redis, prefix: str, tokens: Collection[str]) -> list[str]:
    """The payloads whose pages are still in Redis."""
    with redis.pipeline(transaction=False) as pipe:
        for token in tokens:
            pipe.exists(*(f"{prefix}visit:{token}:{part}" for part in (_FETCHED, PARSED)))
        return [token for token, found in zip(tokens, pipe.execute(), strict=True) if found]


class Payload:
    """One visit's data."""

    def __init__(self, redis: Redis, prefix: str, token: str) -> None:
        self._redis = redis
        self._prefix = prefix
        self._key = f"{prefix}visit:{token}:"
        self._unsent: list[FetchResult] = []
        self._begun = False  # some of what was fetched is in Redis

    def put_fetched(self, results: Iterable[FetchResult]) -> int:
        """The last of them wait for `close`."""
        count = size = 0
        for result in results:
            self._unsent.append(result)
            count += 1
            if isinstance(result, Downloaded | Redirected | Unusable) and result.capture:
                size += len(result.capture.raw_body)
            if size > _CHUNK_BYTES:
                with self._redis.pipeline(transaction=False) as pipe:
                    self._push(pipe, self._unsent)
                    self._unsent, self._begun, size = [], True, 0
                    pipe.execute()
        return count

    def close(self, others: Sequence["Payload"]) -> None:
        """Adds what the others have fetched. Their hosts are free by now, so this wakes the dispatcher too."""
        with self._redis.pipeline(transaction=False) as pipe:
            if begun := [other._key + _FETCHED for other in others if other._begun]:
                pipe.eval(_TAKE_IN, 1 + len(begun), self._key + _FETCHED, *begun)
            self._push(pipe, [result for payload in (self, *others) for result in payload._unsent])
            pipe.publish(wake_channel(self._prefix), "")
            pipe.execute()

    def fetched(self) -> list[FetchResult]:
        chunks = cast(list[bytes], self._redis.lrange(self._key + _FETCHED, 0, -1))
        return [result for chunk in chunks for result in _fetched(zstd.decompress(chunk))]

    def put_parsed(self, results: Sequence[ParseResult]) -> None:
        documents = (one for one in results if isinstance(one, PageResult) and one.state is State.STORED)
        signatures = [page.extracted.signature for page in documents if page.extracted]
        with self._redis.pipeline() as pipe:
            pipe.set(self._key + PARSED, _encode(results), ex=LIFETIME)
            pipe.set(self._key + "signatures", _encode(signatures), ex=LIFETIME)
            pipe.delete(self._key + _FETCHED)
            pipe.execute()

    def signatures(self) -> list[Signature]:
        return _signatures(cast(bytes, self._redis.get(self._key + "signatures") or _NOTHING))

    def put_folds(self, folds: Sequence[Fold]) -> None:
        if folds:
            self._redis.set(self._key + "folds", _encode(folds), ex=LIFETIME)

    def parsed_and_folds(self) -> tuple[list[ParseResult], list[Fold]]:
        parsed, folds = cast(list[bytes], self._redis.mget(self._key + PARSED, self._key + "folds"))
        return _parsed(parsed or _NOTHING), _folds(folds or _NOTHING)

    def discard(self) -> None:
        """The visit has ended, so there may be new work: this wakes the dispatcher too."""
        with self._redis.pipeline(transaction=False) as pipe:
            pipe.delete(*(self._key + part for part in _PARTS))
            pipe.publish(wake_channel(self._prefix), "")
            pipe.execute()

    def mark_working(self, seconds: float) -> None:
        """Tells the dispatcher that the visit is in good hands for this long."""
        self._redis.set(self._key + "working", "", px=int(seconds * 1000))

    def is_working(self) -> bool:
        return bool(self._redis.exists(self._key + "working"))

    def count_delivery(self) -> "ParserStrikes":
        with self._redis.pipeline(transaction=False) as pipe:
            pipe.incr(self._key + "deliveries")
            pipe.expire(self._key + "deliveries", LIFETIME)
            pipe.hgetall(self._key + "strikes")
            deliveries, _, strikes = pipe.execute()
        counts = {page.decode(): int(count) for page, count in strikes.items()}
        return ParserStrikes(self._redis, self._key + "strikes", deliveries, counts)

    def _push(self, pipe: Pipeline, chunk: list[FetchResult]) -> None:
        pipe.rpush(self._key + _FETCHED, zstd.compress(_encode(chunk), _ZSTD_LEVEL))
        pipe.expire(self._key + _FETCHED, LIFETIME)


class ParserStrikes:
    """Which pages a parser died on. Only a visit that comes back pays for keeping track."""

    def __init__(self, redis: Redis, key: str, deliveries: int, counts: dict[str, int]) -> None:
        self._redis = redis
        self._key = key
        self._deliveries = deliveries
        self._counts = counts

    @property
    def hopeless(self) -> bool:
        """Whether workers keep dying on the visit, and not on any one page's parser."""
        return self._deliveries > sum(self._counts.values()) + 4

    def count(self, page_id: str) -> int:
        return self._counts.get(page_id, 0)

    def on_trial(self, page_id: str, strikes: int) -> None:
        if self._deliveries > 1:
            self._redis.hset(self._key, page_id, str(strikes))
            self._redis.expire(self._key, LIFETIME)
