"""Runs the application on uvicorn."""

import asyncio
import logging
import socket

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from longline.runtime.servers import Servers
from longline.web.application import create_application
from longline.web.limits import MOST_HEAD_BYTES

_SILENCE_SECONDS = 30.0
_STOP_SECONDS = 3


class _Impatient(H11Protocol):
    """uvicorn would keep a connection for good whose client falls silent before its request is whole."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio leaves this out if the listener names no protocol, and each body then waits 40 ms behind its head.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._restart_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.conn.their_state in (h11.IDLE, h11.SEND_BODY):
            self._timer = self.loop.call_later(_SILENCE_SECONDS, self.transport.close)


def serve(servers: Servers, listener: socket.socket) -> None:
    """Until Ctrl-C."""
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    config = uvicorn.Config(
        create_application(servers),
        http=_Impatient,
        ws="none",
        loop="asyncio",
        log_config=None,
        access_log=False,  # the link that signs in, and a hub's callback, are secrets
        server_header=False,
        h11_max_incomplete_event_size=MOST_HEAD_BYTES,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    uvicorn.Server(config).run([listener])
