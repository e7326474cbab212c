"""Every reason that a URL can be given. The values are stored, and users see them."""

from http import HTTPStatus
from typing import Self

from longline.core.described_enum import DescribedEnum

_PHRASES = {f"http_{status.value}": status.phrase for status in HTTPStatus}


class Reason(DescribedEnum):
    EXACT_DUPLICATE = "exact_duplicate", "the same bytes as another page"
    NEAR_DUPLICATE = "near_duplicate", "nearly the same text as another page"
    REDIRECT = "redirect", "an HTTP redirect"
    REFRESH = "refresh", "a page that only sends the reader on"
    SCRIPT = "script", "an empty page whose script only sends the reader on"
    SCOPE = "scope", "outside the batch's scope"
    INCLUDE = "include", "matches no --include"
    EXCLUDE = "exclude", "matches an --exclude"
    DEPTH = "depth", "beyond --max-depth"
    BUDGET = "budget", "beyond --max-pages or --max-pages-per-host"
    CANCELLED = "cancelled", "its batch was cancelled"
    ROBOTS = "robots", "robots.txt forbids it"
    NOFOLLOW = "nofollow", "every link to it says nofollow"
    NOINDEX = "noindex", "the page asks not to be indexed"
    LOGOUT = "logout", "it would end the session of a host that has credentials"
    BLOCKED = "blocked", "blocked, or on a block list"
    FILTER = "filter", "a URL filter refused it"
    EXTENSION = "extension", "its file extension is not that of a page"
    TOO_LONG = "too_long", "longer than max_url_length"
    TRAP = "trap", "its path repeats itself, or URLs of its shape yield nothing new"
    OFF_TOPIC = "off_topic", "more than topic_detour off-topic pages lead to it"
    IMPORTED = "imported", "only imported pages link to it, and an import follows no link"
    PURGED = "purged", "erased on request"
    ADDRESS = "address", "its address is not public; see allow_networks"
    MIRROR = "mirror", "its host mirrors a site that has this page"
    NOT_HTML = "not_html", "not an HTML page"
    LISTING = "listing", "a sitemap or feed, read for its links"
    REQUISITE = "requisite", "kept for the pages that need it, and no document"
    TOO_LARGE = "too_large", "a requisite of more than max_requisite_bytes"
    TOO_MANY = "too_many", "its page needs more than max_requisites"
    NOT_A_LISTING = "not_a_listing", "named as a sitemap or feed, but neither"
    EMPTY = "empty", "the response has no body"
    SOFT_404 = "soft_404", 'a "not found" page with status 200'
    WALL = "wall", "a login page, a challenge or a notice came in its place"
    BAD_URL = "bad_url", "a seed that is no URL"
    DNS = "dns", "its host name does not resolve"
    CONNECTION = "connection", "the connection failed or broke off"
    TIMEOUT = "timeout", "no answer within fetch_deadline"
    TLS = "tls", "the certificate or the TLS handshake is bad"
    PROXY = "proxy", "the proxy refused"
    BAD_RESPONSE = "bad_response", "the answer is not HTTP"
    BAD_REDIRECT = "bad_redirect", "a redirect to no usable URL"
    TOO_MANY_REDIRECTS = "too_many_redirects", "more than max_redirects, or a loop within a host"
    ROBOTS_UNAVAILABLE = "robots_unavailable", "its robots.txt gives a server error"
    DEAD_HOST = "dead_host", "its host failed for longer than host_patience"
    LOGIN = "login", "its host's login fails, or the site shows the account only its login page"
    RENDER = "render", "its scripts could not be run, so its rendered copy stands"
    PARSE = "parse", "no parser could read it"
    HANDLER = "handler", "its content handler could not read it"
    DAMAGED = "damaged", "its stored bytes were damaged, and it has not been fetched since"
    CRASH = "crash", "workers died each time they held it"
    DOMAIN_BUDGET = "domain_budget", "it waits until more trusted domains are done"
    PAUSED = "paused", "its host, its batch or the whole crawl is paused"
    RETRY = "retry", "a try failed, and another will follow"
    RETRY_AFTER = "retry_after", "its host asked for a pause"
    OVERLOADED = "overloaded", "its host seems overloaded"

    @classmethod
    def of_status(cls, status: int) -> "Reason":
        return Reason(f"http_{status}")

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """A server may send any status, so the reasons `http_NNN` are made as they are met."""
        if not (isinstance(value, str) and value.startswith("http_") and value[5:].isdigit()):
            return None
        reason = str.__new__(cls, value)
        reason._name_, reason._value_, reason.meaning = value.upper(), value, _PHRASES.get(value, "")
        return reason


MEANINGS: dict[str, str] = {reason.value: reason.meaning for reason in Reason}


def meaning_of(reason: str) -> str:
    return MEANINGS.get(reason) or _PHRASES.get(reason, "")
