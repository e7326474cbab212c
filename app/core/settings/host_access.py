"""What a user gives Longline to get into a host: a login, headers, or a browser's cookies."""

import os

from msgspec import Struct

from longline.core.errors import LonglineError

IGNORABLE = ("nofollow", "noindex", "robots")
FROM_ENVIRONMENT = "env:"


class HostAccess(Struct, frozen=True, omit_defaults=True):
    login: str | None = None  # the URL of the page with the form
    fields: dict[str, str] = {}
    headers: dict[str, str] = {}
    cookies: int = 0  # how many were given; they are in the host's jar
    scheme: str | None = None  # if the user wrote the host with one

    def __repr__(self) -> str:
        return f"HostAccess({self.as_options()})"

    def __bool__(self) -> bool:
        return bool(self.login or self.headers or self.cookies)

    def as_options(self) -> list[tuple[str, str]]:
        """As `hosts set` takes them, but without their values."""
        return [
            *[("--login", self.login or "")] * bool(self.login),
            *(("--login-field", f"{name}={shown(value)}") for name, value in self.fields.items()),
            *(("--header", f"{name}: {shown(value)}") for name, value in self.headers.items()),
            *[("--cookies", "***")] * bool(self.cookies),
        ]


NO_ACCESS = HostAccess()


class UnsetVariable(LonglineError):
    pass


def shown(value: str) -> str:
    return value if value.startswith(FROM_ENVIRONMENT) else "***"


def with_environment(given: dict[str, str]) -> dict[str, str]:
    """Raises UnsetVariable. A secret that was put there from a file often ends in its line break."""
    values = dict(given)
    for name, value in given.items():
        if value.startswith(FROM_ENVIRONMENT):
            variable = value.removeprefix(FROM_ENVIRONMENT)
            values[name] = os.environ.get(variable, "").rstrip("\r\n")
            if not values[name]:
                raise UnsetVariable(f"{variable}, the value of {name}, is not set in the workers' environment")
            if not values[name].isprintable():
                raise UnsetVariable(f"{variable}, the value of {name}, holds a line break or bytes that are no text")
    return values
