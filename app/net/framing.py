"""HTTP/1.1 framing: where a response's head ends, and where its body does."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from msgspec import Struct

from longline.core.http.headers import Headers, parse_head_with_notes
from longline.core.http.media_types import looks_like_html
from longline.net.fetch_error import FetchError

MAX_HEAD_BYTES = 262_144
MAX_INTERIM_RESPONSES = 32
MAX_CHUNKS = 250_000  # bounds CPU time, as a chunk costs the same however little it holds
TRAILER_SECONDS = 1.0
_MAX_LINE_BYTES = 4096
_MAX_TRAILERS = 64
_MAX_JUNK_BYTES = 64  # before the status line

_STATUS_START = re.compile(rb"HTTP(?:/| +[0-9])", re.IGNORECASE)
_HEAD_END = re.compile(rb"\n\r{0,2}\n")
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;[^\n]*|\r*)\n")
_LENGTH = re.compile(r"\+?[0-9]{1,18}")


# Is told the size of each read before the next. It may hold that up, and gives the seconds to add to the deadline.
Meter = Callable[[int], float]


class BrokenBody(ConnectionError):
    """The body stopped, or its framing did, before its end."""


class TooManyChunks(Exception):
    pass


class Sender(Protocol):
    """A connection, or a record of what came over one."""

    def receive(self, deadline: float) -> bytes: ...


class Head(Struct, frozen=True):
    raw: bytes
    status: int
    headers: Headers


class ResponseReader:
    """Reads one response from a stream. Network errors pass through as OSError.

    `allow_http09` accepts HTML without a head. It is for a new connection only: on a reused one, such HTML is the late
    end of the previous response.
    """

    def __init__(self, stream: Sender, deadline: float, allow_http09: bool = False) -> None:
        self.deadline = deadline
        self.expects_no_body = False  # set for a response to HEAD
        self.meter: Meter | None = None
        self.notes: list[str] = []
        self._last_read = 0
        self._stream = stream
        self._buffer = bytearray()
        self._allow_http09 = allow_http09
        self._at_message_end = False

    def head(self) -> Head:
        """The final response's head, past any 1xx."""
        for _ in range(MAX_INTERIM_RESPONSES + 1):
            raw = self._head_bytes()
            try:
                status, headers, notes = parse_head_with_notes(raw)
            except ValueError as error:
                raise FetchError("bad_response", str(error)) from None
            if status == 101:
                raise FetchError("bad_response", "the server switched to another protocol")
            if status >= 200:
                self.notes += notes
                return Head(raw, status, headers)
        raise FetchError("bad_response", f"more than {MAX_INTERIM_RESPONSES} interim responses")

    def body(self, head: Head) -> Iterator[bytes | bytearray]:
        """The body in pieces as they arrive, without chunk framing."""
        if self.expects_no_body or head.status in (204, 304):
            return self._sized_body(0)
        if "chunked" in head.headers.tokens("transfer-encoding"):
            return self._chunked_body()
        length = self._content_length(head.headers)
        return self._body_until_close() if length is None else self._sized_body(length)

    def leaves_stream_reusable(self, head: Head) -> bool:
        if not self._at_message_end or self._buffer:
            return False
        options = head.headers.tokens("connection")
        return "close" not in options and ("keep-alive" in options or head.raw.startswith(b"HTTP/1.1"))

    def _head_bytes(self) -> bytes:
        if not self._skip_to_status_line():
            self.notes.append("no status line or headers")
            return b"HTTP/1.0 200 OK\r\n\r\n"
        searched = 0
        while not (end := _HEAD_END.search(self._buffer, searched, MAX_HEAD_BYTES)):
            if len(self._buffer) >= MAX_HEAD_BYTES:
                raise FetchError("bad_response", f"the headers are longer than {MAX_HEAD_BYTES} bytes")
            searched = max(0, len(self._buffer) - 3)
            if not self._fill():
                # Some servers omit the empty line after a redirect or error. A 200 that ends here has lost its body.
                if not (self._buffer.endswith(b"\n") and re.match(rb"\S+ +[345]", self._buffer)):
                    raise ConnectionError("the server closed the connection within the headers")
                self.notes.append("headers end without an empty line")
                self._buffer += b"\r\n"
        return bytes(self._take(end.end()))

    def _skip_to_status_line(self) -> bool:
        """False if there is none because the server began with its page, as in HTTP/0.9."""
        while not (start := _STATUS_START.search(self._buffer, 0, _MAX_JUNK_BYTES)):
            if len(self._buffer) >= _MAX_JUNK_BYTES or not self._fill():
                break
        before = bytes(self._buffer[: start.start() if start else _MAX_JUNK_BYTES])
        if self._allow_http09 and looks_like_html(before):
            return False
        if start is None:
            if b"HTTP".startswith(before.strip()) and len(before) < _MAX_JUNK_BYTES:
                raise ConnectionError("the server closed the connection without an answer")
            raise FetchError("bad_response", f"the answer is not HTTP: {before[:40]!r}")
        if self._take(start.start()):
            self.notes.append("bytes before the status line")
        return True

    def _content_length(self, headers: Headers) -> int | None:
        values = headers.tokens("content-length")
        lengths = {int(value) for value in values if _LENGTH.fullmatch(value)}
        if len(lengths) > 1:
            raise FetchError("bad_response", "the Content-Length headers differ")
        if values and not lengths:
            self.notes.append("invalid Content-Length")
        return lengths.pop() if lengths else None

    def _sized_body(self, length: int) -> Iterator[bytearray]:
        yield from self._read_exactly(length)
        self._at_message_end = True
        if self._buffer:
            self.notes.append("bytes after the end of the body")

    def _body_until_close(self) -> Iterator[bytearray]:
        while self._buffer or self._fill():
            yield self._take(len(self._buffer))

    def _chunked_body(self) -> Iterator[bytes | bytearray]:
        for count in range(MAX_CHUNKS):
            line = self._read_line()
            if count and line in (b"\r\n", b"\n"):  # the end of the chunk before
                line = self._read_line()
            match = _CHUNK_SIZE.fullmatch(line)
            if match is None and count == 0 and line.strip(b"0123456789abcdefABCDEF\r"):
                self.notes.append("body is not chunked as declared")
                yield line
                yield from self._body_until_close()
                return
            if match is None and line.strip() == b"0":  # the last chunk, and the server closed at once
                return
            if match is None:
                raise BrokenBody
            if not (size := int(match[1], 16)):
                self._skip_trailers()
                return
            yield from self._read_exactly(size)
        raise TooManyChunks

    def _skip_trailers(self) -> None:
        """The body is complete by now, so an error here only keeps the connection from being reused."""
        self.deadline = min(self.deadline, time.monotonic() + TRAILER_SECONDS)
        try:
            self._at_message_end = any(self._read_line() in (b"\r\n", b"\n") for _ in range(_MAX_TRAILERS))
        except OSError:
            return

    def _read_exactly(self, length: int) -> Iterator[bytearray]:
        while length:
            if not self._buffer and not self._fill():
                raise BrokenBody
            piece = self._take(length)
            length -= len(piece)
            yield piece

    def _read_line(self) -> bytes:
        """The next line with its end; without one if the stream ends first or the line is too long."""
        while (end := self._buffer.find(b"\n", 0, _MAX_LINE_BYTES)) < 0:
            if len(self._buffer) >= _MAX_LINE_BYTES or not self._fill():
                return bytes(self._take(_MAX_LINE_BYTES))
        return bytes(self._take(end + 1))

    def _take(self, most: int) -> bytearray:
        piece = self._buffer[:most]
        del self._buffer[:most]
        return piece

    def _fill(self) -> bool:
        if self.meter and self._last_read:
            self.deadline += self.meter(self._last_read)
        data = self._stream.receive(self.deadline)
        self._last_read = len(data)
        self._buffer += data
        return bool(data)
