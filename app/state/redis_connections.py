"""Connections to Redis that follow its primary, behind one name or by Sentinel. Kombu and Flower use them too."""

import os
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from redis import BlockingConnectionPool, Redis, exceptions
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, Connection, SSLConnection, UnixDomainSocketConnection
from redis.retry import Retry

from longline.core.settings.redis_address import RedisAddress, redis_address
from longline.state.sockets import break_off

_DEFAULTS = {"max_connections": 100, "timeout": 20, "socket_timeout": 20, "socket_connect_timeout": 5}
_SENTINEL_SECONDS = 2.0
_WATCH_SECONDS = 3.0
# How a replica refuses a write, and how it ends a wait that began while it was the primary.
_SIGNS_OF_A_REPLICA = ("against a read only replica", "instance state changed", "Link with MASTER is down")
_IS_REPLICA = "the server is a replica: redis_url must lead to the primary"


def open_redis(url: str, seconds: float | None = None) -> Redis:
    """It connects on first use. `seconds` is the longest wait, whatever the URL says."""
    address = redis_address(url)
    options: dict[str, Any] = _DEFAULTS | {"retry": Retry(NoBackoff(), 1), **address.options}
    if seconds:
        options |= {"socket_timeout": seconds, "socket_connect_timeout": seconds}
    # The usual pool raises an error when a worker's greenlets want more connections than it has.
    pool = BlockingConnectionPool(connection_class=connection_class(address), **options)  # type: ignore[no-untyped-call]
    return Redis.from_pool(pool)


@cache
def connection_class(address: RedisAddress) -> type[AbstractConnection]:
    """It knows its host, and takes the address's options."""
    plain: Any = UnixDomainSocketConnection if not address.hosts else SSLConnection if address.tls else Connection
    place = dict(zip(("host", "port"), address.hosts[0], strict=True)) if address.hosts else {}

    class ToPrimary(plain):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            if not place:  # a Unix socket has none, and redis-py would refuse the option
                options.pop("socket_keepalive", None)
            super().__init__(**options | place)

        def _connect(self) -> Any:
            if not address.service:
                return super()._connect()
            sentinels = _sentinels_of(address, plain, os.getpid())
            self.host, self.port = sentinels.primary()
            try:
                opened = super()._connect()
            except OSError:
                sentinels.doubt()
                raise
            sentinels.watch(opened, (self.host, self.port))
            return opened

        def read_response(self, *arguments: Any, **options: Any) -> Any:
            """A failover behind one name leaves open connections with the old primary, which would keep them."""
            try:
                return super().read_response(*arguments, **options)
            except exceptions.ResponseError as error:
                if not any(sign in str(error) for sign in _SIGNS_OF_A_REPLICA):
                    raise
                self.disconnect()
                if address.service:
                    _sentinels_of(address, plain, os.getpid()).doubt()
                raise exceptions.ConnectionError(_IS_REPLICA) from error

    return ToPrimary


class _Sentinels:
    """redis-py's own class needs a pool of its own kind, and can forget a Sentinel when two threads ask at once."""

    def __init__(self, address: RedisAddress, plain: type[Connection]) -> None:
        self._address = address
        self._plain = plain
        self._first = 0  # the last that answered, so that one which is away costs its timeout only once
        self._opened: WeakKeyDictionary[socket.socket, tuple[str, int]] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._is_watching = False

    def primary(self) -> tuple[str, int]:
        hosts, first, troubles = self._address.hosts, self._first, []
        for number in (*range(first, len(hosts)), *range(first)):
            host, port = hosts[number]
            try:
                if found := self._ask(host, port):
                    self._first = number
                    return found[0].decode(), int(found[1])
                trouble = "does not know that name"
            except exceptions.AuthenticationError:
                trouble = "refuses us: check sentinel_password and sentinel_username"
            except (exceptions.ConnectionError, exceptions.TimeoutError):
                trouble = "does not answer"
            except exceptions.ResponseError:
                trouble = "does not take SENTINEL GET-MASTER-ADDR-BY-NAME from us"
            troubles.append(f"{host}:{port} {trouble}")
        names = "; ".join(sorted(troubles))
        raise exceptions.ConnectionError(f"no Sentinel names the primary of {self._address.service!r}: {names}")

    def doubt(self) -> None:
        """What was named is no primary. That Sentinel may be cut off from the others, so the next is asked first."""
        self._first = (self._first + 1) % len(self._address.hosts)

    def watch(self, opened: socket.socket, server: tuple[str, int]) -> None:
        """Ends the connection once another primary is named. One that is cut off or frozen cannot say so itself."""
        with self._lock:
            self._opened[opened] = server
            was_watching, self._is_watching = self._is_watching, True
        if not was_watching:
            threading.Thread(target=self._watch, name="longline-sentinels", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if not any(opened.fileno() >= 0 for opened in self._opened):
                    self._is_watching = False
                    return
            with suppress(exceptions.RedisError):
                self._leave_old_primaries()

    def _leave_old_primaries(self) -> None:
        with self._lock:  # before asking, as a later connection may know better than the answer
            connections = list(self._opened.items())
        primary = self.primary()
        for opened, server in connections:
            if server != primary:
                break_off(opened.fileno())

    def _ask(self, host: str, port: int) -> Any:
        options = {name: value for name, value in self._address.options.items() if name.startswith("ssl_")}
        options |= {"socket_timeout": _SENTINEL_SECONDS, "socket_connect_timeout": _SENTINEL_SECONDS, "protocol": 2}
        sentinel: Any = self._plain(host=host, port=port, **options, **self._address.sentinel_access)
        try:
            sentinel.send_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.service)
            return sentinel.read_response()
        finally:
            sentinel.disconnect()


@cache
def _sentinels_of(address: RedisAddress, plain: type[Connection], _process: int) -> _Sentinels:
    return _Sentinels(address, plain)
