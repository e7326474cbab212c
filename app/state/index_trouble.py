"""Why beat's last turn at the search index failed, and for how long the workers leave it alone. It is kept in Redis."""

from typing import cast

from redis import Redis

_TOLD_SECONDS = 60  # beyond the rest, by when the next turn has succeeded or failed anew


def report_index_trouble(redis: Redis, prefix: str, message: str, rest: float) -> None:
    with redis.pipeline() as pipe:
        pipe.set(f"{prefix}index:trouble", message, ex=int(rest) + _TOLD_SECONDS)
        pipe.set(f"{prefix}index:resting", 1, px=int(1000 * rest) + 1)
        pipe.execute()


def clear_index_trouble(redis: Redis, prefix: str) -> None:
    redis.delete(f"{prefix}index:trouble")


def read_index_trouble(redis: Redis, prefix: str) -> str | None:
    reported = cast(bytes | None, redis.get(f"{prefix}index:trouble"))
    return reported.decode(errors="replace") if reported else None


def is_index_resting(redis: Redis, prefix: str) -> bool:
    return bool(redis.exists(f"{prefix}index:resting"))
