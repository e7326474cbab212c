"""The test web: any number of sites, served by one thread."""

import asyncio
import errno
import ipaddress
import itertools
import ssl
import threading
from collections.abc import Iterable
from types import TracebackType
from typing import Self

from longline.core.errors import LonglineError, UsageError
from longline.core.urls.resolve import is_ip_address
from longline.testweb.connection import Connection, Listener
from longline.testweb.log import peak_concurrency
from longline.testweb.site import Site

LOCALHOST = "127.0.0.1"


class TestWeb:
    """A context manager. An exception in a route's function gives a 500, and is raised again on leaving."""

    __test__ = False  # pytest would collect it by its name

    def __init__(self, *, idle_timeout: float | None = None) -> None:
        self._idle_timeout = idle_timeout
        self.sites: list[Site] = []
        self._listeners: dict[tuple[str, int], Listener] = {}
        self._servers: list[asyncio.Server] = []
        self._errors: list[Exception] = []
        self._taken = {LOCALHOST}
        self._addresses = (f"127.0.{high}.{low}" for high, low in itertools.product(range(256), range(1, 255)))
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="longline-testweb", daemon=True)
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            asyncio.run_coroutine_threadsafe(self._close(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()
        if self._errors and error is None:
            raise self._errors[0]

    def site(
        self,
        host: str | None = None,
        *,
        address: str | None = None,
        latency: float = 0.0,
        tls: ssl.SSLContext | None = None,
        port: int = 0,
    ) -> Site:
        """Start a site, by default on a loopback address of its own and any free port.

        A `localhost` name gets 127.0.0.1. Sites given the same address and port share a socket.
        """
        if self._loop is None:
            raise UsageError("the test web is not running: use it in a `with` statement")
        address = address or self._address_for(host)
        if not (is_ip_address(address) and ipaddress.ip_address(address).is_loopback):
            raise UsageError(f"the test web listens on loopback addresses only, not on {address}")
        self._taken.add(address)
        site = Site(host or address, address, port, "https" if tls else "http", latency)
        asyncio.run_coroutine_threadsafe(self._listen(site, tls), self._loop).result()
        self.sites.append(site)
        return site

    def peak_concurrency(self, sites: Iterable[Site] | None = None) -> int:
        """The most requests that these sites (by default, all) had open at one moment."""
        return peak_concurrency(entry for site in (self.sites if sites is None else sites) for entry in site.log)

    def _address_for(self, host: str | None) -> str:
        if host and is_ip_address(host):
            return host
        if host and host.lower().rpartition(".")[2] == "localhost":
            return LOCALHOST
        return next(address for address in self._addresses if address not in self._taken)

    async def _listen(self, site: Site, tls: ssl.SSLContext | None) -> None:
        listener = self._listeners.get((site.address, site.port))
        if listener is None:
            listener = Listener(tls is not None, self._errors, self._idle_timeout)
            site.port = await self._bind(listener, site, tls)
            self._listeners[site.address, site.port] = listener
        elif listener.secure != (tls is not None) or site.host.lower() in listener.sites:
            raise UsageError(f"{site.url()} cannot share its port: the name is taken, or only one site has TLS")
        listener.sites[site.host.lower()] = site

    async def _bind(self, listener: Listener, site: Site, tls: ssl.SSLContext | None) -> int:
        try:
            server = await asyncio.get_running_loop().create_server(
                lambda: Connection(listener), site.address, site.port, ssl=tls
            )
        except OSError as error:
            hint = ""
            if error.errno == errno.EADDRNOTAVAIL:
                hint = f" (macOS needs `sudo ifconfig lo0 alias {site.address}`)"
            raise LonglineError(f"the test web cannot listen on {site.address}:{site.port}: {error}{hint}") from error
        self._servers.append(server)
        return int(server.sockets[0].getsockname()[1])

    async def _close(self) -> None:
        for server in self._servers:
            server.close()
        for listener in self._listeners.values():
            for connection in list(listener.connections):
                connection.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # aborted transports close their sockets on the next turn
