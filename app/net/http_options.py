"""What the operator can set about a request."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ada_url import idna_to_ascii

from longline.core.errors import UsageError
from longline.core.http.headers import TOKEN
from longline.net.request_target import Target

_FIELD_NAME = re.compile(TOKEN)
_LINE_BREAK = re.compile(r"[\r\n\0]")


@dataclass(frozen=True)
class HttpOptions:
    user_agent: str
    deadline: float = 30
    max_bytes: int = 10_000_000
    ca_file: str | None = None
    # These two may hold secrets.
    proxy: str | None = field(default=None, repr=False)
    host_headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not (self.deadline > 0 and self.max_bytes > 0):
            raise UsageError("the fetch deadline and the size limit must be above zero")
        if self.proxy and not _is_proxy_url(self.proxy):
            raise UsageError("the proxy must be a URL such as http://user:password@host:3128, with / ? # escaped")
        check_fields({"User-Agent": self.user_agent})
        for fields in self.host_headers.values():
            check_fields(fields)
        by_ascii_host = {_ascii(host): fields for host, fields in self.host_headers.items()}
        object.__setattr__(self, "host_headers", by_ascii_host)

    def headers_for(self, target: Target) -> dict[str, str]:
        """The extra headers for exactly this host, overridden by those for `host:port`."""
        return {**self.host_headers.get(target.name, {}), **self.host_headers.get(f"{target.host}:{target.port}", {})}


def check_fields(fields: Mapping[str, str]) -> None:
    """Refuse what would allow header injection. The message quotes nothing that may be a secret."""
    for name, value in fields.items():
        if not _FIELD_NAME.fullmatch(name):
            raise UsageError("a header's name may hold only letters, digits and signs such as - and _")
        if _LINE_BREAK.search(value):
            raise UsageError(f"the value of the header {name} holds a line break or a NUL")


def _is_proxy_url(text: str) -> bool:
    """A path means that a password was left unescaped, and part of it would be taken for the host."""
    try:
        return Target.parse(text).path == "/" and "#" not in text
    except ValueError:
        return False


def _ascii(host: str) -> str:
    return host.lower() if host.isascii() else idna_to_ascii(host).decode()
