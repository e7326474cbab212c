"""One host's cookies, by RFC 6265.

`http.cookiejar`, on which requests' jar is built, predates RFC 6265 in ways that no policy object mends. It drops a
cookie for one bad attribute (`Max-Age=3600.0`), drops all of a response's cookies for one bad month in `Expires`,
strips the byte 0xA0 from a value's end, and keeps a cookie that the same response deletes.
"""

import re
import time
from collections.abc import Callable, Container, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from longline.core.http.headers import Headers
from longline.core.urls.domains import registered_domain
from longline.core.urls.keys import key_hash
from longline.net.request_target import Target
from longline.net.response import http_date

MAX_COOKIES = 50
MAX_COOKIE_BYTES = 4096
MAX_JAR_BYTES = 8000  # nginx and Apache refuse a longer header, and would go on refusing for as long as the jar lasts
MAX_PINNED_BYTES = 16_384  # a site whose session needs more than that must accept it
LONGEST_LIFE = 400 * 86_400.0  # as in browsers

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_INTEGER = re.compile(r"-?[0-9]+")
_MAX_PATH = 1024


class Cookie(Struct, frozen=True, omit_defaults=True):
    """Its name and value are bytes, read as Latin-1."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    secure: bool = False
    http_only: bool = False
    expires: float | None = None  # seconds since 1970
    set_by: str | None = None  # a hash of the URL that first set it; None if a user gave it
    pinned: bool = False  # a login may rest on it, so others do not crowd it out

    def __repr__(self) -> str:
        return f"Cookie({self.name!r})"

    @property
    def pair(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def is_for(self, host: str) -> bool:
        return host == self.domain or (self.subdomains and host.endswith("." + self.domain))

    def matches(self, target: Target) -> bool:
        path = target.path.partition("?")[0]
        return (
            self.is_for(target.name)
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (target.scheme == "https" or not self.secure)
            and not self.expired
        )


class CookieJar:
    """Bounded: the oldest go first. One that has expired is not sent, but stays to tell where a new one is had."""

    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._cookies = {(cookie.domain, cookie.path, cookie.name): cookie for cookie in cookies}
        self.received = 0  # cookies that answers have set
        self.changes = 0  # those of them that were new, or had a new value

    def __iter__(self) -> Iterator[Cookie]:
        return iter(self._cookies.values())

    def store(self, target: Target, headers: Headers) -> None:
        for line in headers.get_all("set-cookie"):
            if cookie := _parse(line, target):
                self.received += 1
                self.add(cookie)

    def add(self, cookie: Cookie) -> None:
        key = cookie.domain, cookie.path, cookie.name
        old = self._cookies.pop(key, None)
        if cookie.expired:
            return
        self.changes += old is None or old.expired or old.value != cookie.value
        self._cookies[key] = replace(cookie, set_by=old.set_by, pinned=old.pinned) if old else cookie
        while surplus := self._surplus():
            del self._cookies[surplus.domain, surplus.path, surplus.name]

    def pin_all(self) -> None:
        self._cookies = {key: replace(one, pinned=True) for key, one in self._cookies.items() if not one.expired}

    def keep_only(self, wanted: Callable[[Cookie], bool]) -> None:
        self._cookies = {key: cookie for key, cookie in self._cookies.items() if wanted(cookie)}

    def has_one_from(self, url: str) -> bool:
        source = key_hash(url)
        return any(cookie.set_by == source for cookie in self)

    def header_for(self, target: Target, without: Container[str] = ()) -> str | None:
        matching = [cookie for cookie in self if cookie.matches(target) and cookie.name not in without]
        return "; ".join(cookie.pair for cookie in sorted(matching, key=lambda cookie: -len(cookie.path))) or None

    def _surplus(self) -> Cookie | None:
        size = sum(len(cookie.name) + len(cookie.value) + len("=; ") for cookie in self)
        if len(self._cookies) <= MAX_COOKIES and size <= MAX_JAR_BYTES:
            return None
        first = min(self, key=lambda cookie: (cookie.pinned, not cookie.expired))
        return None if first.pinned and len(self._cookies) <= MAX_COOKIES and size <= MAX_PINNED_BYTES else first


def _parse(line: str, target: Target) -> Cookie | None:
    if len(line) > 2 * MAX_COOKIE_BYTES or CONTROL.search(line):
        return None
    first, *rest = line.split(";")
    name, value = _split(first) if "=" in first else ("", first.strip(" \t"))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES:
        return None
    attributes = {key.lower(): text for key, text in map(_split, rest)}
    domain = attributes.get("domain", "").lower().removeprefix(".")
    if domain not in ("", target.name) and not _may_set_for(target.name, domain):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = target.path.partition("?")[0].rpartition("/")[0] or "/"
    if len(path) > _MAX_PATH:
        return None
    flags = bool(domain), "secure" in attributes, "httponly" in attributes
    return Cookie(name, value, domain or target.name, path, *flags, _expiry(attributes), key_hash(target.url))


def _split(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(" \t"), value.strip(" \t")


def _expiry(attributes: dict[str, str]) -> float | None:
    if _INTEGER.fullmatch(max_age := attributes.get("max-age", "")):
        return time.time() + min(float(max_age), LONGEST_LIFE) if float(max_age) > 0 else 0.0
    return http_date(attributes["expires"]) if "expires" in attributes else None


def _may_set_for(host: str, domain: str) -> bool:
    """A host may set a cookie for a domain above it, but not for a public suffix or a piece of an IP address."""
    return host.endswith("." + domain) and len(domain) >= len(registered_domain(host))
