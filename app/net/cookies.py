"""Cookies for the length of one redirect chain: many sites set one and redirect to see it come back.

`http.cookiejar`, on which requests' jar is built, predates RFC 6265 in ways that no policy object mends. It drops a
cookie for one bad attribute (`Max-Age=3600.0`), drops all of a response's cookies for one bad month in `Expires`,
strips the byte 0xA0 from a value's end, and keeps a cookie that the same response deletes.
"""

import re
import time
from dataclasses import dataclass, field

from longline.core.http.headers import Headers
from longline.core.urls.domains import registered_domain
from longline.net.request_target import Target
from longline.net.response import http_date

MAX_COOKIES = 50
MAX_COOKIE_BYTES = 4096
MAX_JAR_BYTES = 16_384  # servers refuse a much longer header

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_INTEGER = re.compile(r"-?[0-9]+")


@dataclass(frozen=True, slots=True)
class _Cookie:
    name: str
    pair: str = field(repr=False)
    domain: str
    subdomains: bool
    path: str
    secure: bool
    expired: bool

    def matches(self, target: Target) -> bool:
        path = target.path.partition("?")[0]
        return (
            (target.host == self.domain or (self.subdomains and target.host.endswith("." + self.domain)))
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (target.scheme == "https" or not self.secure)
        )


class ChainCookies:
    """A bounded RFC 6265 jar. A chain lasts seconds, so expiry is checked only when a cookie is set."""

    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str, str], _Cookie] = {}

    def store(self, target: Target, headers: Headers) -> None:
        for line in headers.get_all("set-cookie"):
            cookie = _parse(line, target)
            if cookie is None:
                continue
            key = cookie.domain, cookie.path, cookie.name
            self._cookies[key] = cookie
            if cookie.expired:
                del self._cookies[key]
            while len(self._cookies) > MAX_COOKIES or self._size() > MAX_JAR_BYTES:
                del self._cookies[next(iter(self._cookies))]

    def header_for(self, target: Target) -> str | None:
        matching = [cookie for cookie in self._cookies.values() if cookie.matches(target)]
        return "; ".join(cookie.pair for cookie in sorted(matching, key=lambda cookie: -len(cookie.path))) or None

    def _size(self) -> int:
        return sum(len(cookie.pair) for cookie in self._cookies.values())


def _parse(line: str, target: Target) -> _Cookie | None:
    if len(line) > 2 * MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    first, *rest = line.split(";")
    name, value = _split(first) if "=" in first else ("", first.strip(" \t"))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES:
        return None
    attributes = {key.lower(): text for key, text in map(_split, rest)}
    domain = attributes.get("domain", "").lower().removeprefix(".")
    if domain not in ("", target.host) and not _may_set_for(target.host, domain):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = target.path.partition("?")[0].rpartition("/")[0] or "/"
    pair = f"{name}={value}" if name else value
    return _Cookie(name, pair, domain or target.host, bool(domain), path, "secure" in attributes, _expired(attributes))


def _split(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(" \t"), value.strip(" \t")


def _expired(attributes: dict[str, str]) -> bool:
    if _INTEGER.fullmatch(max_age := attributes.get("max-age", "")):
        return float(max_age) <= 0
    expiry = http_date(attributes.get("expires", ""))
    return expiry is not None and expiry <= time.time()


def _may_set_for(host: str, domain: str) -> bool:
    """A host may set a cookie for a domain above it, but not for a public suffix or a piece of an IP address."""
    return host.endswith("." + domain) and len(domain) >= len(registered_domain(host))
