"""Reads `database_url` as libpq does. No message quotes any of it that could be part of a password."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

# For libpq, the user and password end at the first @, unless a / comes sooner.
_URL = re.compile(r"(postgres|postgresql|postgresql\+psycopg2)://([^@/]*@)?([^?]*)(.*)", re.DOTALL)
_UNREADABLE = "it cannot be read: in a password or a name, write % @ / & = and a space as %25 %40 %2F %26 %3D %20"


@dataclass(frozen=True, eq=False)
class DatabaseAddress:
    label: str  # the URL without its user, password and options
    parameters: Mapping[str, str] = field(repr=False)  # by libpq's names

    @property
    def has_several_hosts(self) -> bool:
        return any("," in self.parameters.get(name, "") for name in ("host", "hostaddr"))


@cache
def database_address(url: str) -> DatabaseAddress:
    """Raises ValueError, which says what to change."""
    from psycopg2 import ProgrammingError, extensions  # a plug-in's process reads settings too, and needs no driver

    if not (found := _URL.fullmatch(url)):
        raise ValueError("expected a URL that starts with postgresql://")
    scheme, user, place, query = found.groups("")
    if "@" in place:
        raise ValueError(_UNREADABLE)
    try:
        parameters = extensions.parse_dsn(f"postgresql://{user}{place}{query}")
    except (ProgrammingError, UnicodeError) as error:
        unknown = re.search(r'invalid URI query parameter: ("\w+")', str(error))
        may_quote = unknown and "@" not in query and "password=" not in query
        raise ValueError(f"it has the unknown option {unknown[1]}" if unknown and may_quote else _UNREADABLE) from None
    if not re.fullmatch(r"[0-9,]*", parameters.get("port", "")):
        raise ValueError(_UNREADABLE)
    return DatabaseAddress(f"{scheme}://{place}", parameters)
