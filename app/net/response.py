"""An HTTP response, as the client returns it."""

import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal

from msgspec import Struct

from longline.core.http.headers import Headers
from longline.net.fetch_error import FetchError

REDIRECTS = (301, 302, 303, 307, 308)
MAX_RETRY_AFTER = 365 * 86_400.0  # so that date arithmetic cannot overflow

Cut = Literal["length", "time", "disconnect"]  # why a body is truncated, in the words of WARC-Truncated
BROKE_OFF = ("time", "disconnect")  # the truncations that a retry may avoid

_SECONDS = re.compile(r"[0-9]+(?:\.[0-9]+)?(?=\s*(?:$|[,;]|s))")


class Response(Struct, frozen=True):
    url: str  # without user, password and fragment
    status: int
    head: bytes  # as received, but fields that would mislead a reader of `raw_body` are renamed
    headers: Headers  # as received
    raw_body: bytes  # de-chunked, with its content coding
    body: bytes
    address: str
    cut: Cut | None = None  # why the body is truncated
    dropped: str | None = None  # the media type of a body that was left out for not being HTML
    notes: tuple[str, ...] = ()  # what was repaired in a malformed response
    media_type: str | None = None  # of a body that was kept for a handler

    def __repr__(self) -> str:
        return f"Response({self.url!r}, {self.status})"

    def location(self) -> bytes | None:
        """The Location header's own bytes. Raises FetchError if it came twice with different values."""
        values = set(self.headers.get_all("location")) - {""}
        if len(values) > 1:
            raise FetchError("bad_response", "the Location headers differ")
        return values.pop().encode("latin-1") if values else None

    def retry_after(self) -> float | None:
        """How many seconds the server asks us to wait. A date is compared with the server's `Date`, not our clock."""
        waits = [wait for value in self.headers.get_all("retry-after") if (wait := self._wait(value)) is not None]
        return min(max(0.0, *waits), MAX_RETRY_AFTER) if waits else None

    def _wait(self, value: str) -> float | None:
        if seconds := _SECONDS.match(value):
            return float(seconds[0])
        until = http_date(value)
        if until is None:
            return None
        sent = http_date(next(iter(self.headers.get_all("date")), ""))
        return until - (time.time() if sent is None else sent)


def http_date(text: str) -> float | None:
    """A date in any of HTTP's three forms, as seconds since 1970."""
    try:
        moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None


def is_transient(status: int) -> bool:
    """Whether the status is a transient error, which is worth a retry."""
    return status >= 500 or status in (408, 429)
