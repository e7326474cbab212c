"""Hash routes: fragments such as `#/agenda` that name a view of an application, and not a place in a page."""

import re
from collections.abc import Container
from urllib.parse import quote, unquote

_ROUTE = re.compile(r"#((?:!/?|/)[^#?]*)(?:\?([^#]*))?")
_UNESCAPED = "!$%&'()*+,/:;=?@[]~"


def route_in(href: str, section_names: Container[str] = ()) -> str | None:
    """The route of a link with its `#`, "" for the first view, or None if it has none.

    What only leads to a section of the view is left out: a second fragment, and the parameters in `section_names`.
    """
    if (found := _match(href)) is None:
        return None
    query = "&".join(pair for pair in (found[2] or "").split("&") if pair.partition("=")[0] not in section_names)
    if not query and not found[1].strip("!/"):
        return ""
    return "#" + quote(found[1] + (query and f"?{query}"), _UNESCAPED, errors="replace")


def route_parameters(href: str) -> list[tuple[str, str]]:
    """The names, as written, and the values in its route's query."""
    pairs = (found[2] or "").split("&") if (found := _match(href)) else []
    return [(name, unquote(value)) for name, _, value in (pair.partition("=") for pair in pairs) if value]


def without_route(url: str) -> str:
    """What is requested for a view."""
    return url.partition("#")[0]


def _match(href: str) -> re.Match[str] | None:
    return _ROUTE.match(href.rstrip(), href.find("#")) if "#" in href else None
