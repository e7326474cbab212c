"""Which page a user means by a URL as they type it."""

import re

from sqlalchemy import Connection, text

from longline.content.seeds.seed_arguments import given_url
from longline.core.errors import UsageError
from longline.core.urls.keys import url_id
from longline.core.urls.routes import route_in

URL_OF_ID = text("SELECT url FROM urls WHERE id = :url")
_KNOWN = text("SELECT url FROM urls WHERE id = :url UNION ALL SELECT url FROM requisites WHERE page_id = :url LIMIT 1")

_has_scheme = re.compile(r"[^/?#]*://").match


def meant_urls(connection: Connection, typed: str) -> list[str]:
    """Without a scheme it is meant on both, HTTPS first. A hash route counts if the corpus knows that view."""
    if not isinstance(typed, str):
        raise UsageError(f"a URL must be given as text, not as {type(typed).__name__}")
    url = given_url(typed)
    rest = url.partition("://")[2]
    pages = [url] if _has_scheme(typed) else [given_url(f"https://{rest}"), given_url(f"http://{rest}")]
    views = [page + route for page in pages] if (route := route_in(typed)) else []
    return views if any(connection.scalar(URL_OF_ID, {"url": url_id(view)}) for view in views) else pages


def known_url(connection: Connection, typed: str) -> str:
    """The first of those that the corpus knows, or else what it would be as a seed."""
    known = (connection.scalar(_KNOWN, {"url": url_id(url)}) for url in meant_urls(connection, typed))
    return next(filter(None, known), None) or given_url(typed)
