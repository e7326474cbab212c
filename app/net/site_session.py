"""What a client sends to one host and to no other: its cookies, and the user's credentials for it."""

import html
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote, quote_plus

from longline.net.address_guard import is_public
from longline.net.concealment import concealed, secrets_in
from longline.net.cookies import CookieJar
from longline.net.request_target import Target
from longline.net.response import Response


class SiteSession:
    """Without credentials it is only a jar. With them, it also minds plain http and conceals them in answers."""

    def __init__(self, host: str, jar: CookieJar, *, has_credentials: bool = False) -> None:
        self.host = host
        self.jar = jar
        self.has_credentials = has_credentials
        self.login_host = host  # it shares the jar, and gets none of the headers
        self.headers: Mapping[str, str] = {}
        self.allows_http: bool | None = None  # None leaves it open for a private address, until https has answered
        self._secrets: set[bytes] = set()

    def add_secrets(self, values: Iterable[str]) -> None:
        """In each spelling in which a page may repeat them."""
        for value in values:
            self._secrets.update(
                spelt.encode() for spelt in (value, html.escape(value), quote(value), quote_plus(value))
            )

    def covers(self, target: Target, address: Callable[[], str]) -> bool:
        """Whether a request gets what the session holds."""
        if target.name not in (self.host, self.login_host):
            return False
        if target.scheme == "https" or not self.has_credentials:
            return True
        return not is_public(address()) if self.allows_http is None else self.allows_http

    def with_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The user's win over those of a page's script, whose cookies join them."""
        theirs = next((value for name, value in headers.items() if name.lower() == "cookie"), None)
        ours = {
            name: f"{own}; {theirs}" if theirs and name.lower() == "cookie" else own
            for name, own in self.headers.items()
        }
        return {**headers, **ours}

    def receive(self, target: Target, response: Response, *, covered: bool) -> Response:
        if not self.has_credentials:
            if covered:
                self.jar.store(target, response.headers)
            return response
        former = secrets_in(self.jar)
        if covered:
            self.jar.store(target, response.headers)
            if target.scheme == "https" and self.allows_http is None:
                self.allows_http = False
        cookies = {value.encode("latin-1") for value in former | secrets_in(self.jar)}
        return concealed(response, self._secrets | cookies)
