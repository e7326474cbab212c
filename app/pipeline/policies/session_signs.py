"""What an answer says of a login's session."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum
from urllib.parse import parse_qsl

from longline.content.html.login_form import FormPage
from longline.core.http.media_types import HTML_TYPES
from longline.core.urls.keys import canonical
from longline.core.urls.resolve import BadUrl, host_of, resolve_location, target_of
from longline.core.urls.session_links import is_login_link, is_logout
from longline.net.fetch_error import FetchError
from longline.net.response import Response

_has_password_field = re.compile(rb"type\s*=\s*[\"']?password", re.IGNORECASE).search
_MOVES_ON = re.compile(
    rb"""(?:\burl\s*=|\blocation(?:\.href)?\s*=|\blocation\.(?:replace|assign)\()\s*["']?([^"'>\s]+)""", re.IGNORECASE
)
_serves_any_page = re.compile(r"[^/]*|.*/(?:index|default)\.\w+").fullmatch  # by its query
_says_where_to = re.compile(r"next|return|redirect|continue|dest|token|sectok", re.IGNORECASE).search
_LONGEST_STUB = 2000  # bytes, of a page that only sends the reader on
TEMPORARY_REDIRECTS = (302, 303, 307)


class Sign(Enum):
    """That the session may have ended. Each may also be the URL's true answer."""

    SENT_TO_LOGIN = "redirects to the login page"
    FORM = "shows the login form"
    FORBIDDEN = "is forbidden"
    ELSEWHERE = "redirects elsewhere"
    MISSING = "is not found"
    LOGIN_LINK = "offers a login, and no logout"
    COOKIE_TAKEN = "takes a session cookie away"

    @property
    def names_the_login(self) -> bool:
        return self in (Sign.SENT_TO_LOGIN, Sign.FORM)


def sign_in(response: Response, login_urls: Collection[str], fields: Collection[str], title: str | None) -> Sign | None:
    """`fields` and `title` are those of the login's form and page."""
    status, to = response.status, location_of(response)
    if to and is_login_page(to, login_urls) and not is_login_page(response.url, login_urls):
        return Sign.SENT_TO_LOGIN
    if status in (401, 403, 419, 440):  # the last two are Laravel's and IIS's own
        return Sign.FORBIDDEN
    if status in TEMPORARY_REDIRECTS:
        return Sign.ELSEWHERE
    if status == 404:
        return Sign.MISSING
    return Sign.FORM if status == 200 and shows_form(response, fields, title) else None


def shows_form(response: Response, fields: Collection[str], title: str | None) -> bool:
    """A page for someone who is logged in may have such a form too, as an example or in its side bar."""
    if not _has_password_field(response.body):
        return False
    page = page_of(response)
    form = page.login_form(fields)
    if form is None or not form.names >= {*fields} or len(form.passwords) > 1:
        return False
    return page.title == title or not page.offers_logout


def offers_login(response: Response, login_urls: Collection[str]) -> bool:
    """As does a notice in a page's place, or a page that shows strangers less."""
    if response.status != 200 or response.headers.media_type() not in HTML_TYPES:
        return False
    links = list(page_of(response).links())
    if any(is_logout(url, text) for url, text in links):
        return False
    return any(is_login_link(url, text) or is_login_page(url, login_urls) for url, text in links)


def page_of(response: Response) -> FormPage:
    return FormPage(response.body, response.headers.content_type(), response.url)


def location_of(response: Response) -> str | None:
    """Where it redirects, or where a stub sends a browser."""
    with suppress(FetchError, BadUrl):
        if 300 <= response.status < 400 and (raw := response.location()):
            return resolve_location(raw, response.url)
        if response.status == 200 and len(response.body) < _LONGEST_STUB and not _has_password_field(response.body):
            found = _MOVES_ON.search((response.headers.get("refresh") or "").encode("latin-1") + response.body)
            return found and resolve_location(found[1].replace(b"&amp;", b"&"), response.url)
    return None


def is_login_page(url: str, login_urls: Iterable[str]) -> bool:
    """Whatever it is told to return to."""
    place, parameters = _parts(url)
    return any(
        place == own and (wanted <= parameters if wanted or not _serves_any_page(own) else not parameters)
        for own, wanted in map(_parts, login_urls)
    )


def _parts(url: str) -> tuple[str, set[tuple[str, str]]]:
    """A query may be what names the page, as in `index.php?do=login`."""
    path, _, query = target_of(canonical(url)).partition("?")
    kept = {(name, value) for name, value in parse_qsl(query) if "/" not in value and not _says_where_to(name)}
    return host_of(url) + path.rstrip("/"), kept
