"""The server's side of one keep-alive HTTP/1.1 connection."""

import asyncio
import itertools
import re
import select
import socket
import struct
import time
from dataclasses import dataclass, field
from typing import cast

from longline.testweb.log import LogEntry
from longline.testweb.messages import Reply, Request, RequestHeaders
from longline.testweb.site import Site

MAX_HEAD_BYTES = 1 << 20
HANG_TICK = 0.02  # how closely a hung request's `ended` follows the client's giving up

_REQUEST_LINE = re.compile(r"([A-Z]+) (.+) HTTP/1\.([01])", re.DOTALL)
_CONTENT_LENGTH = re.compile(r"^content-length:[ \t]*([0-9]{1,18})", re.IGNORECASE | re.MULTILINE)
_CLOSE = re.compile(r"^connection:.*\bclose\b", re.IGNORECASE | re.MULTILINE)
_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? +(\d{3})")
_numbers = itertools.count(1)


@dataclass
class Listener:
    """One listening socket. Sites that share it are told apart by the Host header."""

    secure: bool
    errors: list[Exception]
    idle_timeout: float | None
    sites: dict[str, Site] = field(default_factory=dict)
    connections: set["Connection"] = field(default_factory=set)

    def site_for(self, request: Request) -> Site | None:
        if len(self.sites) == 1:
            return next(iter(self.sites.values()))
        return self.sites.get(re.sub(r":\d+$", "", request.headers.get("Host", "")).strip("[]").lower())


class Connection(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._number = next(_numbers)
        self._buffer = b""
        self._writable = asyncio.Event()
        self._writable.set()
        self._task: asyncio.Task[None] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._awaited: LogEntry | None = None  # the request whose client is known to want more

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")
        self._input = select.poll()
        self._input.register(self._socket.fileno(), select.POLLIN)
        self._listener.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.connections.discard(self)
        if self._task:
            self._task.cancel()

    def eof_received(self) -> None:
        self._awaited = None
        self._transport.abort()  # a plain close would wait to flush a body that nobody reads

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def abort(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._idle:
            self._idle.cancel()
        self._buffer += data
        if self._task is None:
            self._take_request()

    def _take_request(self) -> None:
        head, complete, rest = self._buffer.partition(b"\r\n\r\n")
        if not complete:
            # A TLS hello on a plain port never completes a head, so refuse it at its first byte.
            if len(head) > MAX_HEAD_BYTES or (head and not head[:1].isalpha()):
                self._refuse(400)
            return
        first_line, _, header_lines = head.decode("latin-1").partition("\r\n")
        line = _REQUEST_LINE.fullmatch(first_line)
        if line is None:
            self._refuse(400)
            return
        length = int(declared[1]) if (declared := _CONTENT_LENGTH.search(header_lines)) else 0
        if len(rest) < length:
            return
        request = Request(line[1], line[2], RequestHeaders(header_lines), rest[:length])
        self._buffer = rest[length:]
        site = self._listener.site_for(request)
        if site is None:
            self._refuse(421)
            return
        now = time.monotonic()
        entry = LogEntry(request.method, request.target, request.headers, self._number, now, now)
        for other in self._listener.connections:
            other._note_waiting()  # so that an overlap shows at once, however short
        site.log.append(entry)
        self._awaited = entry
        last = line[3] == "0" or _CLOSE.search(header_lines) is not None
        self._task = asyncio.create_task(self._answer(site, request, entry, last))
        self._task.add_done_callback(lambda _: self._finish(entry))

    def _refuse(self, status: int) -> None:
        self._transport.writelines(Reply(status=status, headers=[("Connection", "close")]).wire("GET"))
        self._transport.close()

    def _note_waiting(self) -> None:
        """Move the open request's end up to now, unless its client has left.

        The loop may not have noticed a close yet, so ask the socket, and read the clock before asking.
        """
        if self._awaited is not None:
            now = time.monotonic()
            if not self._transport.is_closing() and not self._input.poll(0):
                self._awaited.ended = now

    async def _answer(self, site: Site, request: Request, entry: LogEntry, last: bool) -> None:
        try:
            reply = site.reply_to(request)
            if wait := site.latency + reply.delay:
                await asyncio.sleep(wait)
            await self._send(reply, entry)
        except Exception as error:
            self._listener.errors.append(error)
            self._awaited = None
            if not entry.sent:
                entry.status = 500
                self._refuse(500)
            self._transport.close()
            return
        while reply.then == "hang":
            await asyncio.sleep(HANG_TICK)
            self._note_waiting()
        self._awaited = None
        if reply.then == "reset":
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._transport.abort()
        elif last or reply.then == "close" or (reply.header("Connection") or "").lower() == "close":
            self._transport.close()

    async def _send(self, reply: Reply, entry: LogEntry) -> None:
        for index, piece in enumerate(reply.wire(entry.method)):
            if index:
                await asyncio.sleep(reply.pause)  # even at 0, so that an endless body lets the other sites run
                await self._writable.wait()
            elif status_line := _STATUS_LINE.match(piece):
                entry.status = int(status_line[1])
            if self._transport.is_closing():
                return
            if piece or not index:
                self._note_waiting()
                entry.sent += len(piece)
                self._transport.write(piece)

    def _finish(self, entry: LogEntry) -> None:
        entry.done = True
        self._task = self._awaited = None
        if self._transport.is_closing():
            return
        if self._buffer:
            self._take_request()
        elif self._listener.idle_timeout is not None:
            self._idle = asyncio.get_running_loop().call_later(self._listener.idle_timeout, self._transport.close)
