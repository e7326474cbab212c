"""One request and its response at a time, on a connection that is kept for the next."""

import math
import re
import time
from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec import Struct

from longline.core.http.content_encoding import ACCEPT_ENCODING
from longline.core.http.headers import Headers
from longline.core.http.media_types import Wanted
from longline.net.cookies import CookieJar
from longline.net.dialer import Dialer, network_error
from longline.net.download import download
from longline.net.fetch_error import FetchError
from longline.net.framing import Meter, ResponseReader
from longline.net.http_options import HttpOptions, check_fields
from longline.net.request_target import Target
from longline.net.response import Response
from longline.net.site_session import SiteSession
from longline.net.stream import Stream

MAX_IDLE_SECONDS = 30.0  # NAT routers drop an idle connection without telling either end
_CLOSING_MARGIN = 0.5  # seconds before the server's keep-alive timeout, so that a request does not race its close
_ACCEPT_HTML = "text/html,application/xhtml+xml,*/*;q=0.8"
_COOKIE_NAME = re.compile(r"(?:^[^:]*:|;) *([^=;]*)=")
_KEEP_ALIVE_TIMEOUT = re.compile(r"timeout\s*=\s*([0-9]{1,6})", re.IGNORECASE)


class _IdleConnection(Struct, frozen=True):
    stream: Stream
    origin: str
    address: str
    usable_until: float


# Called after each request with its method, URL, status (or the error's reason) and the number of bytes received.
Observer = Callable[[str, str, int | str, int], None]


class Transport:
    """For one greenlet or thread. A request is never sent twice: a retry here would bypass the host's delay."""

    def __init__(self, options: HttpOptions, dialer: Dialer) -> None:
        self._options = options
        self._dialer = dialer
        self._idle: _IdleConnection | None = None
        self._keep_alive = True
        self.observe: Observer = lambda *_: None
        self.session: SiteSession | None = None
        self.meter: Meter | None = None
        self.last_request = b""

    def address_of(self, url: str) -> str:
        return self._dialer.addresses(_target(url), time.monotonic() + self._options.deadline)[0]

    def has_session_for(self, url: str) -> bool:
        return self.session is not None and self.session.covers(_target(url), lambda: self.address_of(url))

    def user_headers(self, url: str) -> dict[str, str]:
        target, session = _target(url), self.session
        of_site = session.headers if session and target.name == session.host else {}
        given = ({"User-Agent": self._options.user_agent}, self._options.headers_for(target))
        layers = (*given, of_site) if of_site and self.has_session_for(url) else given
        return {name.lower(): value for fields in layers for name, value in fields.items()}

    def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        max_bytes: int,
        body: bytes | None = None,
        html_only: bool | Wanted = False,
        cookies: CookieJar | None = None,
        whole: bool = False,
    ) -> Response:
        """`cookies` stands in for the session's jar."""
        target, session, covered = _target(url), self.session, self.has_session_for(url)
        jar = session.jar if session and covered and cookies is None else cookies
        if session and covered and session.headers and target.name == session.host:
            headers = session.with_headers(headers)
        if body is not None:
            headers = {**headers, "Content-Length": str(len(body))}
        try:
            request = self._request_head(target, headers, bool(html_only), jar, method) + (body or b"")
            self.last_request = request
            response = self._round_trip(method, target, request, max_bytes, html_only, whole)
        except Exception as error:
            self.observe(method, target.url, error.reason if isinstance(error, FetchError) else "broken off", 0)
            raise
        self.observe(method, target.url, response.status, len(response.head) + len(response.raw_body))
        if cookies is not None:
            cookies.store(target, response.headers)
        return session.receive(target, response, covered=covered and cookies is None) if session else response

    def _round_trip(
        self, method: str, target: Target, request: bytes, max_bytes: int, html_only: bool | Wanted, whole: bool
    ) -> Response:
        deadline = time.monotonic() + self._options.deadline
        idle = self._take_idle(target)
        stream = idle.stream if idle else self._dialer.open(target, deadline)
        try:
            address = idle.address if idle else self._dialer.addresses(target, deadline)[0]
            reader = ResponseReader(stream, deadline, allow_http09=idle is None)
            reader.expects_no_body = method == "HEAD"
            reader.meter = self.meter
            try:
                stream.send(request, deadline)
                head = reader.head()
            except (OSError, FetchError) as error:
                raise self._error_before_head(error, target, reused=idle is not None) from None
            if head.status == 407 and self._forwarding_proxy(target):
                raise FetchError("proxy", "the proxy answered 407: it wants a user and a password, or other ones")
            response = download(reader, head, target.url, address, max_bytes, html_only, whole)
            if self._keep_alive and reader.leaves_stream_reusable(head):
                usable_until = time.monotonic() + _idle_seconds(head.headers)
                self._idle = _IdleConnection(stream, target.origin, address, usable_until)
        finally:
            if self._idle is None:
                stream.close()
        return response

    def close(self) -> None:
        if self._idle is not None:
            self._idle.stream.close()
            self._idle = None

    def _error_before_head(self, error: OSError | FetchError, target: Target, reused: bool) -> FetchError:
        if isinstance(error, OSError):
            error = network_error(error, f"while waiting for {target.authority}")
        if not reused or error.reason == "timeout":
            return error
        # The server may mishandle keep-alive, and every second request would then fail.
        self._keep_alive = False
        return FetchError(error.reason, f"{error.detail}, on a reused connection", transient=True)

    def _take_idle(self, target: Target) -> _IdleConnection | None:
        idle = self._idle
        if idle and idle.origin == target.origin and time.monotonic() < idle.usable_until and idle.stream.is_reusable():
            self._idle = None
            return idle
        self.close()
        return None

    def _forwarding_proxy(self, target: Target) -> Target | None:
        """The proxy, if it reads this request rather than tunnelling it."""
        return self._dialer.proxy if target.scheme == "http" else None

    def _request_head(
        self, target: Target, headers: Mapping[str, str], html_only: bool, cookies: CookieJar | None, method: str
    ) -> bytes:
        check_fields(headers)
        proxy = self._forwarding_proxy(target)
        defaults = {
            "Host": target.authority,
            "User-Agent": self._options.user_agent,
            "Accept": _ACCEPT_HTML if html_only else "*/*",
            "Accept-Encoding": ACCEPT_ENCODING,
            "Connection": "keep-alive",
            "Authorization": target.authorization,
            "Proxy-Authorization": proxy.authorization if proxy else None,
        }
        lines = {
            name.lower(): _encode(f"{name}: {value}")
            for fields in (defaults, self._options.headers_for(target), headers)
            for name, value in fields.items()
            if value is not None
        }
        given = _COOKIE_NAME.findall(lines["cookie"].decode("latin-1")) if "cookie" in lines else ()
        if cookies is not None and (pairs := cookies.header_for(target, without=given)):
            lines["cookie"] = (lines["cookie"] + b"; " if "cookie" in lines else b"Cookie: ") + _encode(pairs)
        request_line = f"{method} {target.url if proxy else target.path} HTTP/1.1".encode()
        return b"\r\n".join([request_line, *lines.values(), b"", b""])


@lru_cache(maxsize=64)  # `address_of` and `exchange` parse the same URL in turn
def _target(url: str) -> Target:
    try:
        return Target.parse(url)
    except ValueError as error:
        raise FetchError("address", str(error)) from None


def _encode(text: str) -> bytes:
    """Latin-1 gives a server its own bytes back, in an ETag or a cookie."""
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def _idle_seconds(headers: Headers) -> float:
    announced = _KEEP_ALIVE_TIMEOUT.search(headers.get("keep-alive") or "")
    return min(MAX_IDLE_SECONDS, int(announced[1]) - _CLOSING_MARGIN if announced else math.inf)
