"""A URL split into what a request needs, with nothing rewritten."""

import base64
import re
from urllib.parse import quote, unquote_to_bytes

from msgspec import Struct

_URL = re.compile(
    r"(?P<scheme>https?)://(?:(?P<userinfo>[^/?#]*)@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[^\x00-\x20\x7f-\U0010ffff/?#:@\[\]\\]+)(?::(?P<port>[0-9]{0,5}))?"
    r"(?P<path>[/?][^#]*)?(?:#.*)?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_UNSENDABLE = re.compile(r"[^!-~]+")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Target(Struct, frozen=True):
    scheme: str
    host: str  # as in the URL: an IPv6 literal keeps its brackets
    port: int
    path: str  # with the query
    authorization: str | None = None  # from the URL's user and password

    def __repr__(self) -> str:
        return f"Target({self.url!r})"

    @classmethod
    def parse(cls, url: str) -> "Target":
        """Raises ValueError, whose message leaves the URL out: it may hold a password."""
        match = _URL.fullmatch(url)
        if match is None:
            raise ValueError("not an http or https URL with an ASCII host")
        scheme = match["scheme"].lower()
        port = int(match["port"] or _DEFAULT_PORTS[scheme])
        if not 0 < port < 65536:
            raise ValueError(f"{port} is not a port")
        # A serialised URL has nothing to escape. In any other, a space or line break would end the request line.
        path = _UNSENDABLE.sub(_escaped, match["path"] or "")
        path = path if path.startswith("/") else "/" + path
        return cls(scheme, match["host"].lower(), port, path, _basic_authorization(match["userinfo"]))

    @property
    def name(self) -> str:
        """The host without an IPv6 address's brackets or a name's final dot."""
        return self.host.strip("[]").removesuffix(".")

    @property
    def authority(self) -> str:
        return self.host if self.port == _DEFAULT_PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def url(self) -> str:
        """The URL without user, password and fragment."""
        return self.origin + self.path


def _escaped(run: re.Match[str]) -> str:
    return quote(run[0], errors="replace")


def _basic_authorization(userinfo: str | None) -> str | None:
    if not userinfo:
        return None
    pair = userinfo if ":" in userinfo else userinfo + ":"
    return "Basic " + base64.b64encode(unquote_to_bytes(pair)).decode()
