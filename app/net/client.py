"""The HTTP client of one visit."""

from collections.abc import Callable, Mapping
from typing import Self
from urllib.parse import urlencode

from longline.core.http.media_types import Wanted
from longline.net.adapter import Adapter
from longline.net.cookies import CookieJar
from longline.net.dialer import Dialer
from longline.net.fetch_error import FetchError
from longline.net.http_options import HttpOptions
from longline.net.resolver import Resolver
from longline.net.response import Response
from longline.net.site_session import SiteSession
from longline.net.transport import Transport

__all__ = ["Client", "FetchError", "HttpOptions", "Response"]

_HARMLESS = b"host user-agent accept accept-encoding accept-language connection if-none-match if-modified-since".split()


class Client:
    """Keeps one connection alive until it is closed. `permits(host, ip)` is the address guard."""

    def __init__(self, options: HttpOptions, resolver: Resolver, permits: Callable[[str, str], bool]) -> None:
        self._transport = Transport(options, Dialer(options, resolver, permits))
        self.adapter = self.adapter_for(options.max_bytes)

    def adapter_for(self, max_bytes: int) -> Adapter:
        """The adapter with another size limit, on the same connection."""
        return Adapter(self._transport, max_bytes)

    def address_of(self, url: str) -> str:
        """The permitted address that a request for this URL will try first. Raises FetchError."""
        return self._transport.address_of(url)

    def use(self, session: SiteSession | None) -> None:
        """Every request to the session's host then carries its cookies and headers, whichever way it is made."""
        self._transport.session = session

    def has_session_for(self, url: str) -> bool:
        return self._transport.has_session_for(url)

    def user_headers(self, url: str) -> dict[str, str]:
        """The user agent and the other headers that users chose, as a request for this URL sends them. Lower case."""
        return self._transport.user_headers(url)

    def get(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        html_only: bool | Wanted = True,
        max_bytes: int | None = None,
        cookies: CookieJar | None = None,
    ) -> Response:
        """Send exactly one request, within the deadline. Raises FetchError if no response comes of it.

        `html_only` drops a body that is not HTML. Pass a `Wanted` there to keep the media types that it names too.
        """
        adapter = self.adapter if max_bytes is None else self.adapter_for(max_bytes)
        return adapter.fetch(url, headers, html_only, cookies)

    def get_whole(self, url: str, headers: Mapping[str, str], max_bytes: int) -> Response:
        """For a body of any type that is useless if it is cut. One that is announced as too long is not read."""
        return self._transport.exchange("GET", url, headers, max_bytes, whole=True)

    def last_request(self) -> bytes:
        """Its head, with only the fields that can hold no secret."""
        line, *fields = self._transport.last_request.partition(b"\r\n\r\n")[0].split(b"\r\n")
        return b"\r\n".join([line, *(one for one in fields if one.partition(b":")[0].lower() in _HARMLESS), b"", b""])

    def head(self, url: str) -> Response:
        return self.send("HEAD", url, {}, None, max_bytes=1)

    def post(self, url: str, form: Mapping[str, str], max_bytes: int) -> Response:
        """Send a form, once, and follow no redirect."""
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send("POST", url, headers, urlencode(form).encode(), max_bytes)

    def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, max_bytes: int) -> Response:
        """Any one request, for a body of any type."""
        return self._transport.exchange(method, url, headers, max_bytes, body)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
