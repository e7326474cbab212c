"""Which page a user means by a URL as they type it."""

import re

from sqlalchemy import Connection, text

from longline.content.seeds.seed_arguments import given_url
from longline.core.errors import UsageError
from longline.core.urls.keys import url_id

URL_OF_ID = text("SELECT url FROM urls WHERE id = :url")

_has_scheme = re.compile(r"[^/?#]*://").match


def meant_urls(typed: str) -> list[str]:
    """Without a scheme it is meant on both, HTTPS first."""
    if not isinstance(typed, str):
        raise UsageError(f"a URL must be given as text, not as {type(typed).__name__}")
    url = given_url(typed)
    rest = url.partition("://")[2]
    return [url] if _has_scheme(typed) else [given_url(f"https://{rest}"), given_url(f"http://{rest}")]


def known_url(connection: Connection, typed: str) -> str:
    """The first of those that the corpus knows, or else what it would be as a seed."""
    known = (connection.scalar(URL_OF_ID, {"url": url_id(url)}) for url in meant_urls(typed))
    return next(filter(None, known), None) or given_url(typed)
