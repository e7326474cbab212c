"""What the operator can set about a request."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from longline.errors import UsageError
from longline.fetch.headers import TOKEN
from longline.fetch.target import Target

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
        if self.proxy:
            try:
                Target.parse(self.proxy)
            except ValueError:
                raise UsageError("the proxy must be a URL such as http://user:password@host:3128") from None
        check_fields({"User-Agent": self.user_agent})
        for fields in self.host_headers.values():
            check_fields(fields)
        object.__setattr__(self, "host_headers", {host.lower(): fields for host, fields in self.host_headers.items()})

    def headers_for(self, target: Target) -> dict[str, str]:
        """The extra headers for exactly this host, and over them those for `host:port`."""
        return {**self.host_headers.get(target.host, {}), **self.host_headers.get(f"{target.host}:{target.port}", {})}


def check_fields(fields: Mapping[str, str]) -> None:
    """Refuse what would break out of a header line. The message quotes nothing that may be a secret."""
    for name, value in fields.items():
        if not _FIELD_NAME.fullmatch(name):
            raise UsageError("a header's name may hold only letters, digits and signs such as - and _")
        if _LINE_BREAK.search(value):
            raise UsageError(f"the value of the header {name} holds a line break or a NUL")
