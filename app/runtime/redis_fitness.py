"""Whether a Redis can carry a crawl. It is asked in ways that change nothing."""

from contextlib import suppress
from typing import Any

from redis import Redis, exceptions

from longline.core.errors import LonglineError
from longline.core.settings.redis_address import redis_address
from longline.pipeline.payload import wake_channel
from longline.runtime.celery_config import CONTROL_EXCHANGE
from longline.runtime.private_servers.binaries import OLDEST_REDIS

_ACL = "give its user `~longline:* &* +@all -@dangerous`"
_CLUSTER = "it runs in cluster mode, and Longline's commands span slots: use a Redis without it, or Sentinel"
# One or more of each kind that Longline and Kombu send. K and L stand for keys, and W and C for channels.
_COMMANDS = (
    *("GET K", "SET K 1", "MGET K L", "DEL K", "EXPIRE K 1", "SCAN 0", "TIME", "EVAL return 1 K", "EVALSHA 0 1 K"),
    *("LPUSH K 1", "BRPOP K L 1", "HSET K 1 1", "SADD K 1", "ZADD K 1 1", "PUBLISH W 1", "SUBSCRIBE W"),
    "PSUBSCRIBE C",  # an ACL allows a pattern only by those very letters, so `&longline:*` does not
)


def require_fit(redis: Redis, url: str, prefix: str) -> None:
    """Raises a line that says what to change."""
    address = redis_address(url)
    control = f"{prefix}/{address.options['db']}.{CONTROL_EXCHANGE}.pidbox"
    names = {"K": f"{prefix}a", "L": f"{prefix}b", "W": wake_channel(prefix), "C": control}
    try:
        trouble = _wrong_kind(greeting_of(redis)) or _first_refusal(redis, names)
    except exceptions.RedisError as error:
        trouble = str(error)
    if trouble:
        raise LonglineError(f"cannot use Redis at {address.label}: {trouble}")


def greeting_of(redis: Redis) -> dict[str, str]:
    """Its version and mode, which unlike INFO no ACL hides. Empty from a proxy that does not know the command."""
    with suppress(exceptions.ResponseError):
        answer: Any = redis.execute_command("HELLO")  # type: ignore[no-untyped-call]
        pairs = answer.items() if isinstance(answer, dict) else zip(answer[::2], answer[1::2], strict=True)
        return {name.decode(): value.decode() for name, value in pairs if isinstance(value, bytes)}
    return {}


def _wrong_kind(greeting: dict[str, str]) -> str | None:
    if greeting.get("mode") == "cluster":
        return _CLUSTER
    if greeting.get("mode") == "sentinel":
        return "it is a Sentinel: name it as in redis+sentinel://HOST:PORT/NAME"
    version = tuple(int(part) for part in greeting.get("version", "").split(".")[:2] if part.isdigit())
    if version and version < OLDEST_REDIS:
        return f"it has version {greeting['version']}: upgrade it to {'.'.join(map(str, OLDEST_REDIS))} or newer"
    return None


def _first_refusal(redis: Redis, names: dict[str, str]) -> str | None:
    """Redis checks a command as it is queued in a transaction, which here is never run."""
    connection: Any = redis.connection_pool.get_connection()
    try:
        for command in ("MULTI", *_COMMANDS):
            words = [names.get(word, word) for word in command.split()]
            try:
                connection.send_command(*words, check_health=False)
                connection.read_response()
            except exceptions.NoPermissionError:
                return f"its ACL forbids `{' '.join(words[:2])}`: {_ACL}"
            except exceptions.OutOfMemoryError:
                return "it is full: raise its maxmemory, or make room"
            except (exceptions.ClusterCrossSlotError, exceptions.MovedError):
                return _CLUSTER
            except exceptions.ResponseError as error:
                if "SUBSCRIBE" not in command:  # some servers queue no subscriptions
                    return f"it refuses {words[0]}: {error}"
        return None
    finally:
        connection.disconnect()
        redis.connection_pool.release(connection)
