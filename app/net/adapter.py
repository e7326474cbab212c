"""The `requests` adapter over our own transport, which lets requests-cache sit on top of it."""

import io
from collections.abc import Mapping
from typing import Any, cast
from urllib.parse import urlsplit

import requests
from requests.adapters import BaseAdapter
from requests.structures import CaseInsensitiveDict
from urllib3 import HTTPResponse

from longline.core.errors import UsageError
from longline.core.http.headers import Headers
from longline.core.http.media_types import Wanted
from longline.net.cookies import CookieJar
from longline.net.fetch_error import FetchError
from longline.net.response import Cut, Response
from longline.net.transport import Transport

# A `requests.Response` has no attributes for these. As headers they also survive the cache.
CUT_HEADER = "X-Crawler-Cut"
ADDRESS_HEADER = "X-Crawler-Address"
LOCATION_HEADER = "X-Crawler-Location"  # requests-cache rewrites Location itself, and raises on some values

# Dropped from a session's request: it adds these by itself, Authorization from .netrc among them.
_NOT_FROM_SESSIONS = frozenset({"user-agent", "accept-encoding", "connection", "authorization", "proxy-authorization"})
# Dropped from the response that a session gets, whose body is decoded.
# Vary is dropped since our requests never vary, and `Vary: *` would defeat the cache.
_NOT_FOR_SESSIONS = ("content-encoding", "content-length", "transfer-encoding", "vary", "x-crawler-")


class _UnfollowedResponse(requests.Response):
    @property
    def is_redirect(self) -> bool:
        """A session must not follow Location, which would bypass robots.txt and the host's delay, nor parse it."""
        return False


class Adapter(BaseAdapter):
    """Applies the deadline, the address guard, our headers, decoding and a size limit. Raises FetchError."""

    def __init__(self, transport: Transport, max_bytes: int) -> None:
        super().__init__()
        self._transport = transport
        self._max_bytes = max_bytes

    def fetch(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        html_only: bool | Wanted = False,
        cookies: CookieJar | None = None,
    ) -> Response:
        """One GET, without the cost of requests' own request and response objects."""
        return self._transport.exchange("GET", url, headers or {}, self._max_bytes, None, html_only, cookies)

    def send(self, request: requests.PreparedRequest, *ignored: Any, **also_ignored: Any) -> requests.Response:
        """One GET for a session, whose own timeout, proxies and TLS settings are ignored."""
        if request.method != "GET":
            raise UsageError(f"Longline sends only GET requests, not {request.method}")
        headers = {
            name: value.decode("latin-1") if isinstance(value, bytes) else value
            for name, value in request.headers.items()
            if name.lower() not in _NOT_FROM_SESSIONS
        }
        response = self.fetch(request.url or "", headers)
        # A cache would keep half a robots.txt for a day.
        if response.status < 300 and response.cut == "time":
            raise FetchError("timeout", "time ran out within the body", transient=True)
        if response.status < 300 and response.cut == "disconnect":
            raise FetchError("connection", "the body broke off", transient=True)
        if 300 <= response.status < 400:
            response.location()  # raises if its copies differ, which cannot be seen once they are joined
        return _to_session(response, request)

    def close(self) -> None:
        self._transport.close()


def exact_request(url: str, headers: Mapping[str, str] | None = None) -> requests.PreparedRequest:
    """A GET for `Session.send` that keeps the URL as it is: `Session.get` rewrites escapes."""
    request = requests.PreparedRequest()
    request.prepare_method("GET")
    request.prepare_headers(headers)
    request.url = url
    request.prepare_cookies({})
    return request


def from_session(response: requests.Response) -> Response:
    """Converts a session's response, fresh or cached. Its head is rebuilt and its raw body is the decoded one."""
    fields = CaseInsensitiveDict(response.headers)
    cut, address = fields.pop(CUT_HEADER, None), fields.pop(ADDRESS_HEADER, "")
    if LOCATION_HEADER in fields:
        fields["Location"] = fields.pop(LOCATION_HEADER)
    lines = [f"HTTP/1.1 {response.status_code} ", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    head, body = "\r\n".join(lines).encode("latin-1"), response.content or b""
    headers = Headers(fields.items())
    return Response(response.url, response.status_code, head, headers, body, body, address, cast(Cut | None, cut))


def _to_session(response: Response, request: requests.PreparedRequest) -> requests.Response:
    names = {name.lower(): name for name, _ in response.headers if not name.lower().startswith(_NOT_FOR_SESSIONS)}
    fields = {name: response.headers.get(name) or "" for name in names.values()}
    if "location" in names:
        fields[LOCATION_HEADER] = location = fields[names["location"]]
        try:
            urlsplit(location)
        except ValueError:
            del fields[names["location"]]
    fields[ADDRESS_HEADER] = response.address
    if response.cut:
        fields[CUT_HEADER] = response.cut
    result = _UnfollowedResponse()
    result.status_code = response.status
    result.reason = ""
    result.url = response.url
    result.request = request
    result.headers = CaseInsensitiveDict(fields)
    result.raw = HTTPResponse(io.BytesIO(response.body), fields, response.status, preload_content=False)
    return result
