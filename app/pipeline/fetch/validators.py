"""ETag and Last-Modified: how a recrawl asks whether a page has changed."""

import re

from longline.core.http.headers import Headers
from longline.core.visit import Validators, VisitUrl

_is_usable = re.compile(r"[ -~]{1,500}").fullmatch


def validators_of(headers: Headers) -> Validators:
    """A Last-Modified in the very second of the answer is left out: it would hide a change later in that second."""
    etag, modified = (
        value if value and _is_usable(value) else None for value in map(headers.get, ("etag", "last-modified"))
    )
    return Validators(etag, None if modified == headers.get("date") else modified)


def conditions_for(target: VisitUrl) -> dict[str, str]:
    """None unless there is a copy to keep. A focused batch that is new to a page needs its links' text."""
    previous = target.previous
    if previous is None or not previous.is_document or (target.topic and not target.recrawl):
        return {}
    fields = {"If-None-Match": previous.validators.etag, "If-Modified-Since": previous.validators.last_modified}
    return {name: value for name, value in fields.items() if value}


def shows_no_change(conditions: dict[str, str], headers: Headers) -> bool:
    """Whether the answer to HEAD repeats the validators, of which an ETag has the last word."""
    given = validators_of(headers)
    if given.etag and "If-None-Match" in conditions:
        return given.etag == conditions["If-None-Match"]
    return given.last_modified is not None and given.last_modified == conditions.get("If-Modified-Since")
