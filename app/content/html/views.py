"""The links of a rendered page to the other views of its application."""

from collections.abc import Sequence
from itertools import islice

from longline.content.html.links import Element, PageLinks
from longline.content.html.markup import TokenKind, attributes, tokens
from longline.content.html.tree import MAX_TAGS
from longline.core.urls.routes import route_in, route_parameters


def read_views(found: PageLinks, elements: Sequence[tuple[str, Element]], html: str, url: str) -> None:
    links = [(href, one) for tag, one in elements if tag in ("a", "area") and "#" in (href := one.attr("href") or "")]
    section_names = _section_names([href for href, _ in links], html, url)
    for href, element in links:
        if route := route_in(href, section_names):
            found.add_view(href, route, element)


def _section_names(hrefs: Sequence[str], html: str, url: str) -> set[str]:
    """The parameters that only scroll, as `id` does in docsify's `#/guide?id=setup`. Elsewhere it may name a record.

    They show in a view's links to itself, with the id of one of its headings.
    """
    own, given = (route_in(url) or "").partition("?")[0], set[tuple[str, str]]()
    for href in hrefs:
        if (parameters := route_parameters(href)) and route_in(href, dict(parameters)) == own:
            given.update(parameters)
    given -= set(route_parameters(url))
    if not given:
        return set()
    starts = ((name, source) for kind, name, source in islice(tokens(html), MAX_TAGS) if kind is TokenKind.START)
    ids = {attributes(source).get("id") for name, source in starts if name in ("h1", "h2", "h3", "h4", "h5", "h6")}
    return {name for name, value in given if value in ids}
