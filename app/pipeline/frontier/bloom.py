"""A Bloom filter of the URLs that each batch has, shared through plain Redis.

It is a split-block filter: a URL sets one bit in each 32-bit word of one block. That takes more memory than bits all
over the filter would, but one Redis call for a URL and not one for each bit.

Each shard is one string, which begins with its own count and state. So whatever Redis loses, the rest is still true.
What PostgreSQL loses would make it untrue, so each incarnation of the database has a filter of its own.

Redis's own BF commands need a module that conda-forge's Redis 8, which a data folder downloads, does not have. The
libraries for plain Redis (pottery, walrus) keep a filter in one string, so at most 512 MB, set one bit at a time, and
cannot tell that Redis has lost it; pottery also fails on a Unix socket.
"""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from redis import Redis, RedisError
from sqlalchemy import Engine

from longline.core.errors import UsageError
from longline.core.timer import Every
from longline.state.bloom_refill import seen_urls, try_refill_lock

log = logging.getLogger(__name__)

Words = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

_SHARD_BYTES = 32 << 20  # Redis serves nobody while it allocates one
_LARGEST_CAPACITY = 10**11
_HEADER = 8  # bytes: four count the URLs, and the fifth is the state
_WHOLE = b"w"  # or "f" while it is being refilled
_WARN_EVERY = 600.0  # seconds
_BITS = np.array([1 << bit for bit in range(32)], np.uint32)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# In every script KEYS[1] is the set of all shards' names, and KEYS[n] after it is a shard, with its input in ARGV[n-1].
# TOTAL and SIZE are the bytes of the filter and of a shard, LIMIT is a shard's capacity, and WORDS a block's length.
_HELPERS = """
local call, pack, unpack, bor = redis.call, struct.pack, struct.unpack, bit.bor
local BLOCK = 4 * WORDS
local function count_of(key)
    local head = call('GETRANGE', key, 0, 3)
    return #head == 4 and unpack('<I4', head)
end
local function create(key)
    local info = tostring(redis.pcall('INFO', 'memory'))
    local room = tonumber(info:match('\\nmaxmemory:([1-9]%d*)') or info:match('total_system_memory:([1-9]%d*)'))
    if room and TOTAL > room / 2 then
        error({err = "ERR the filter needs " .. TOTAL .. " bytes, over half of Redis's memory: lower bloom_capacity"})
    end
    call('SETRANGE', key, SIZE - 1, '\\0')
    call('SADD', KEYS[1], key)
    return 0
end
local answers = {}
"""
# For each shard: the blocks that were asked for, 0 if it is lost, or 1 if it is past its capacity.
_READ = """
for n = 2, #KEYS do
    local key, starts, blocks = KEYS[n], ARGV[n - 1], {}
    local count = count_of(key)
    if count and count <= LIMIT then
        for place = 1, #starts / 4 do
            local start = unpack('<I4', starts, 4 * place - 3)
            blocks[place] = call('GETRANGE', key, start, start + BLOCK - 1)
        end
        answers[n - 1] = table.concat(blocks)
    else
        answers[n - 1] = count and 1 or 0
    end
end
return answers
"""
# Only a URL that sets a bit is counted, so adding one again costs no capacity. Answers 1 for a shard that is past it.
_ADD = """
for n = 2, #KEYS do
    local key, entries = KEYS[n], ARGV[n - 1]
    local count = count_of(key) or create(key)
    for place = 1, #entries, 4 + BLOCK do
        if count > LIMIT then break end
        local start, {masks} = unpack('<i{format}', entries, place)
        local old = call('GETRANGE', key, start, start + BLOCK - 1)
        local {words} = unpack('<{format}', old)
        local new = pack('<{format}', {merged})
        if new ~= old then
            call('SETRANGE', key, start, new)
            count = count + 1
        end
    end
    call('SETRANGE', key, 0, pack('<I4', count))
    answers[n - 1] = count > LIMIT and 1 or 0
end
return answers
"""
_BEGIN_REFILL = """
if not count_of(KEYS[2]) then create(KEYS[2]) end
if call('GETRANGE', KEYS[2], 4, 4) ~= 'w' then call('SETRANGE', KEYS[2], 4, 'f') end
"""
# A shard that was lost again meanwhile has lost its mark too, and so is not called whole.
_END_REFILL = "if call('GETRANGE', KEYS[2], 4, 4) == 'f' then call('SETRANGE', KEYS[2], 4, 'w') end"


class BloomFilter:
    """All batches share the capacity. While Redis fails, `contains` says no and `add` does nothing."""

    def __init__(self, redis: Redis, prefix: str, capacity: int, error_rate: float, incarnation: int = 0) -> None:
        if not 1 <= capacity <= _LARGEST_CAPACITY:
            raise UsageError(f"bloom_capacity must be from 1 to {_LARGEST_CAPACITY:,}, not {capacity!r}")
        if not 1e-9 <= error_rate <= 0.1:
            raise UsageError(f"bloom_error_rate must be from 1e-9 to 0.1, not {error_rate!r}")
        self._redis, self._capacity = redis, capacity
        self._words, urls_per_block = _best_block(error_rate)
        blocks = math.ceil(capacity / urls_per_block)
        shards = math.ceil(blocks * 4 * self._words / _SHARD_BYTES)
        self._shard_blocks = math.ceil(blocks / shards)
        shard_bytes = _HEADER + self._shard_blocks * 4 * self._words
        self.size = shards * shard_bytes  # in bytes

        self._key_prefix = f"{prefix}bloom:"
        self._index = f"{self._key_prefix}shards"
        name = f"{self._key_prefix}{incarnation}:{capacity}:{self._words}x{self._shard_blocks}"
        self._keys = [f"{name}:{n}" for n in range(shards)]
        self._warning_due: dict[str, Every] = defaultdict(lambda: Every(_WARN_EVERY))
        limit = math.ceil(capacity / shards)
        constants = f"local TOTAL, SIZE, LIMIT, WORDS = {self.size}, {shard_bytes}, {limit}, {self._words}"
        scripts = (_READ, _add_script(self._words), _BEGIN_REFILL, _END_REFILL)
        self._read, self._add, self._begin_refill, self._end_refill = (
            redis.register_script(constants + _HELPERS + body) for body in scripts
        )

    def contains(self, batch_id: int, url_ids: Sequence[str]) -> list[bool]:
        """A yes is wrong for about `error_rate` of new URLs at most. A no proves nothing: ask the database."""
        if not url_ids:
            return []
        shards, starts, masks = self._locate(batch_id, url_ids)
        groups = self._by_shard(shards)
        found = np.zeros(len(url_ids), bool)
        try:
            answers = self._read([self._index, *groups], [starts[places].tobytes() for places in groups.values()])
        except RedisError as error:
            self._warn("the Bloom filter cannot be read, so PostgreSQL checks every URL: %s", error)
            return [False] * len(url_ids)
        for places, answer in zip(groups.values(), answers, strict=True):
            if isinstance(answer, bytes):
                wanted = masks[places]
                found[places] = (np.frombuffer(answer, "<u4").reshape(wanted.shape) & wanted).all(axis=1)
        self._warn_if_full(answers)
        seen: list[bool] = found.tolist()
        return seen

    def add(self, batch_id: int, url_ids: Sequence[str]) -> None:
        """For URLs whose admission is committed, and whose refusal, if any, no better link can lift."""
        try:
            if url_ids:
                self._put(batch_id, url_ids)
        except RedisError as error:
            self._warn("the Bloom filter cannot be written, so PostgreSQL checks more URLs: %s", error)

    def rebuild_if_lost(self, engine: Engine) -> bool:
        """Refills the filter unless it is whole or another process is refilling it, and says whether it did."""
        self._remove_old_filters(self._redis.sscan_iter(self._index, count=1000))
        if self._is_whole():
            return False
        with engine.begin() as connection:
            if not try_refill_lock(connection) or self._is_whole():
                return False
            pattern = re.sub(r"(\W)", r"\\\1", self._key_prefix) + "*"  # the index may have been lost too
            self._remove_old_filters(self._redis.scan_iter(pattern, count=1000))
            # Marked before the snapshot is taken: a URL that it lacks is added later, by whoever commits it.
            for key in self._keys:
                self._begin_refill([self._index, key])
            for batch_ids, url_ids in seen_urls(connection):
                self._put(batch_ids, url_ids)
            for key in self._keys:
                self._end_refill([self._index, key])
        return True

    def _put(self, batches: int | Sequence[int], url_ids: Sequence[str]) -> None:
        shards, starts, masks = self._locate(batches, url_ids)
        entries = np.column_stack([starts, masks]).astype("<u4")
        groups = self._by_shard(shards)
        self._warn_if_full(self._add([self._index, *groups], [entries[places].tobytes() for places in groups.values()]))

    def _locate(self, batches: int | Sequence[int], url_ids: Sequence[str]) -> tuple[Hashes, Words, Words]:
        """Each URL's shard, the first byte of its block there, and its bit in each of the block's words."""
        digits = "".join(url_ids)
        if len(digits) != 32 * len(url_ids):
            raise ValueError("a URL's id must be 32 hex digits")
        hosts, own = np.frombuffer(bytes.fromhex(digits), ">u8").astype(np.uint64).reshape(-1, 2).T
        hashes = _mix(own ^ _mix(hosts + np.array(batches, np.uint64, ndmin=1) * _GOLDEN))
        shards, blocks = np.divmod(hashes % (len(self._keys) * self._shard_blocks), self._shard_blocks)
        # Each further hash gives a byte to each of eight words.
        further = _mix(hashes[:, None] + np.arange(1, math.ceil(self._words / 8) + 1, dtype=np.uint64) * _GOLDEN)
        bits = further.astype("<u8").view(np.uint8)[:, : self._words] & 31
        return shards, (_HEADER + blocks * 4 * self._words).astype("<u4"), _BITS[bits]

    def _by_shard(self, shards: Hashes) -> dict[str, NDArray[np.intp] | slice]:
        if len(self._keys) == 1:
            return {self._keys[0]: slice(None)}
        order = shards.argsort()
        groups = np.split(order, np.flatnonzero(np.diff(shards[order])) + 1)
        return {self._keys[shards[places[0]]]: places for places in groups}

    def _is_whole(self) -> bool:
        states = self._redis.pipeline(transaction=False)
        for key in self._keys:
            states.getrange(key, 4, 4)
        return all(state == _WHOLE for state in states.execute())

    def _remove_old_filters(self, keys: Iterator[bytes]) -> None:
        if others := {key.decode() for key in keys} - {self._index, *self._keys}:
            together = self._redis.pipeline()
            together.unlink(*others)
            together.srem(self._index, *others)
            together.execute()

    def _warn_if_full(self, answers: list[Any]) -> None:
        if 1 in answers:
            self._warn(
                "the Bloom filter is past its capacity of %s URLs, so PostgreSQL checks them: raise bloom_capacity",
                f"{self._capacity:,}",
            )

    def _warn(self, message: str, detail: object) -> None:
        if self._warning_due[message]():
            log.warning(message, detail)


def _add_script(words: int) -> str:
    """Gives each of a block's words a variable: a Lua table and a loop make adding a quarter slower."""
    lists = {"masks": "m{0}", "words": "w{0}", "merged": "bor(w{0}, m{0})"}
    unrolled = {name: ", ".join(map(item.format, range(words))) for name, item in lists.items()}
    return _ADD.format(format="i" * words, **unrolled)


@cache
def _best_block(error_rate: float) -> tuple[int, float]:
    """How many words a block should have at this error rate, and how many URLs it may then average."""
    words = np.arange(1, 33)[:, None]
    held = np.arange(1, 200)
    errors = (1 - (31 / 32) ** held) ** words  # of a block that holds just so many
    low, high = np.zeros(words.shape), np.full(words.shape, 64.0)
    for _ in range(30):
        mean = (low + high) / 2
        poisson = np.exp(np.log(mean / held).cumsum(axis=1) - mean)
        fits = (poisson * errors).sum(axis=1, keepdims=True) <= error_rate
        low, high = np.where(fits, mean, low), np.where(fits, high, mean)
    density = low / words
    best = int((density >= 0.87 * density.max()).argmax())  # each word costs Redis time: fewer are worth some memory
    return best + 1, float(low[best, 0])


def _mix(values: Hashes) -> Hashes:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
