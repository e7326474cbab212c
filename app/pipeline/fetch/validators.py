"""ETag and Last-Modified: how a recrawl asks whether a page has changed."""

import re

from longline.core.http.headers import Headers
from longline.core.outcomes import Target

_is_usable = re.compile(r"[ -~]{1,500}").fullmatch


def validators_of(headers: Headers) -> tuple[str | None, str | None]:
    """A Last-Modified in the very second of the answer is left out: it would hide a change later in that second."""
    etag, modified = (
        value if value and _is_usable(value) else None for value in map(headers.get, ("etag", "last-modified"))
    )
    return etag, None if modified == headers.get("date") else modified


def conditions_for(target: Target) -> dict[str, str]:
    """None unless there is a copy to keep. A focused batch that is new to a page needs its links' text."""
    prior = target.prior
    if prior is None or not prior.is_document or (target.topic and not target.recrawl):
        return {}
    fields = {"If-None-Match": prior.etag, "If-Modified-Since": prior.last_modified}
    return {name: value for name, value in fields.items() if value}


def shows_no_change(conditions: dict[str, str], headers: Headers) -> bool:
    """Whether the answer to HEAD repeats the validators, of which an ETag has the last word."""
    etag, modified = validators_of(headers)
    if etag and "If-None-Match" in conditions:
        return etag == conditions["If-None-Match"]
    return modified is not None and modified == conditions.get("If-Modified-Since")
