"""Kombu's Redis transport, on our connections. Kombu never reads `redis_url`, as it would read it differently."""

from typing import Any

from kombu.transport import redis as kombu_redis
from kombu.transport import virtual
from redis import ConnectionError as RedisConnectionError

from longline.core.settings.redis_address import RedisAddress
from longline.state.redis_connections import connection_class

_FROM_KOMBU = (
    "connection_class",
    "max_connections",
    "socket_timeout",
    "socket_connect_timeout",
    "health_check_interval",
)
# Kombu sizes its own pools, and a message that is sent again could arrive twice.
_NOT_FOR_KOMBU = ("max_connections", "timeout", "retry_on_timeout", "retry_on_error")


class _QoS(kombu_redis.QoS):  # type: ignore[misc]
    """A message whose acknowledgement fails would keep its place, and a worker with no place left reads no more.

    That it is delivered again does no harm.
    """

    def ack(self, delivery_tag: str) -> None:
        try:
            super().ack(delivery_tag)
        finally:
            virtual.QoS.ack(self, delivery_tag)

    def reject(self, delivery_tag: str, requeue: bool = False) -> None:
        try:
            super().reject(delivery_tag, requeue)
        finally:
            virtual.QoS.ack(self, delivery_tag)


class _Channel(kombu_redis.Channel):  # type: ignore[misc]
    QoS = _QoS

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        # Kombu 5.7 exits with an AttributeError if Redis restarts while a message is unacknowledged.
        if self.connection is None or self.connection.client is None:
            raise RedisConnectionError("the channel belongs to a closed connection")
        address: RedisAddress = self.connection.client.transport_options["address"]
        self.connection_class = connection_class(address)
        usual = super()._connparams(asynchronous=asynchronous)
        given = {name: value for name, value in address.options.items() if name not in _NOT_FOR_KOMBU}
        return {name: usual[name] for name in _FROM_KOMBU if name in usual} | given


class Transport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = _Channel
    can_parse_url = True  # the URL is only for show

    def as_uri(self, uri: str, include_password: bool = False, mask: str = "") -> str:
        return str(self.client.transport_options["address"].label)
