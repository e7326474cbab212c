"""What a worker has just reported, kept in Redis for a few seconds for whoever watches the crawl."""

from typing import cast

from redis import Redis

_SECONDS = 5


def trouble_key(prefix: str) -> str:
    return f"{prefix}trouble"


def report_trouble(redis: Redis, prefix: str, message: str, *, storage: bool = False, seconds: int = _SECONDS) -> None:
    """`storage` says that pages cannot be stored."""
    with redis.pipeline() as pipe:
        pipe.set(trouble_key(prefix), message, ex=seconds)
        pipe.set(f"{trouble_key(prefix)}:storage", int(storage), ex=seconds)
        pipe.execute()


def read_trouble(redis: Redis, prefix: str) -> str | None:
    reported = cast(bytes | None, redis.get(trouble_key(prefix)))
    return reported.decode(errors="replace") if reported else None


def is_storage_trouble(redis: Redis, prefix: str) -> bool:
    return redis.get(f"{trouble_key(prefix)}:storage") == b"1"
