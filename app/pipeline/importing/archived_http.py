"""Reads the HTTP message in a record with the code, and the limits, of one that comes over the network."""

import io
import math

from msgspec.structs import replace

from longline.core.http.headers import Headers, rename_fields
from longline.core.http.media_types import HTML_TYPES, declared_type
from longline.net.download import download
from longline.net.fetch_error import FetchError
from longline.net.framing import Head, ResponseReader
from longline.net.response import Response

_STRAY_LINE_ENDS = 4


class Unreadable(Exception):
    """The message says why."""


class _Block(io.BytesIO):
    def receive(self, deadline: float) -> bytes:
        return self.read(65_536)


class _BlockReader(ResponseReader):
    def __init__(self, block: bytes) -> None:
        self._block, self._size = _Block(block), len(block)
        super().__init__(self._block, math.inf, allow_http09=True)

    def _content_length(self, headers: Headers) -> int | None:
        """Tools that record in a browser keep the header of a compressed body with the bytes unpacked."""
        declared, left = super()._content_length(headers), self._size - self._block.tell() + len(self._buffer)
        return declared if declared is None or left <= declared + _STRAY_LINE_ENDS else None


def read_head(block: bytes) -> Head:
    try:
        return _BlockReader(block).head()
    except (FetchError, ConnectionError) as error:
        raise _unreadable(error) from None


def read_response(url: str, block: bytes, cut: str | None, most_bytes: int) -> Response:
    """`cut` is what the record says of itself."""
    reader = _BlockReader(block)
    try:
        head = reader.head()
    except (FetchError, ConnectionError) as error:
        raise _unreadable(error) from None
    try:
        response = download(reader, head, url, "", most_bytes, False)
    except FetchError as error:
        if "content-encoding" not in head.headers or declared_type(head.headers) in (None, *HTML_TYPES):
            raise _unreadable(error) from None
        # The same tools leave Content-Encoding too. Only text shows by itself that it was unpacked.
        plain = block.replace(head.raw, rename_fields(head.raw, ["Content-Encoding"]), 1)
        return read_response(url, plain, cut, most_bytes)
    if cut and response.cut != "length":
        return replace(response, cut=cut, notes=(*response.notes, "the archive holds only a part of the body"))
    return response


def _unreadable(error: Exception) -> Unreadable:
    return Unreadable(error.detail if isinstance(error, FetchError) else "it has no whole HTTP head")
