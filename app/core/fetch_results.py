"""What the fetch stage hands on: one of these for each URL that it dealt with."""

from datetime import datetime

from msgspec import Struct

from longline.core.reasons import Reason
from longline.core.states import State
from longline.core.visit import Validators, VisitUrl

# The note of a version whose body is not whole. The values are stored.
CUTS = {
    "length": "the body was cut at max_page_bytes",
    "time": "the body was cut at fetch_deadline",
    "disconnect": "the body broke off",
}


class Capture(Struct, frozen=True, omit_defaults=True):
    """A response as it came. The parse stage moves its body into a WARC record."""

    head: bytes
    raw_body: bytes
    address: str
    at: datetime
    seconds: float
    cut: str | None  # why the body is not whole
    notes: tuple[str, ...]
    media_type: str | None = None  # unless it is HTML
    request: bytes = b""  # its head, without credentials, if the batch archives
    role: str | None = None  # if it is of a requisite


class UrlResult(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    target: VisitUrl
    robots_sitemaps: tuple[str, ...] = ()  # those that its host's robots.txt names travel with a visit's first result


class Downloaded(UrlResult, frozen=True):
    """A body to read."""

    status: int
    capture: Capture
    validators: Validators = Validators()


class NotModified(UrlResult, frozen=True):
    """A 304, or without a capture an answer to HEAD that repeats the validators."""

    capture: Capture | None = None


class Redirected(UrlResult, frozen=True):
    status: int
    capture: Capture
    location: str | None  # None at the end of a chain that is too long to follow


class Unusable(UrlResult, frozen=True):
    """It was requested, and gave nothing to read. That holds for every batch."""

    reason: Reason
    detail: str
    status: int | None = None
    capture: Capture | None = None
    state: State = State.FAILED


class Deferred(UrlResult, frozen=True):
    """A try has failed, and the URL stays in the frontier for another."""

    reason: Reason
    detail: str
    wait: float
    status: int | None = None


class NotRequested(UrlResult, frozen=True):
    """It was passed over for a reason that may pass, so only its batch is told, and it gets no page."""

    reason: Reason
    detail: str | None = None
    state: State = State.SKIPPED
    subject: str | None = None  # what the reason rests on: a trap's shape, or the page's URL on a mirror's original


class AlreadyFetched(UrlResult, frozen=True):
    """Its stored links are followed. If its batch scores links, the parse stage adds what that needs."""

    anchors: dict[str, str] = {}
    topic_score: float | None = None


FetchResult = Downloaded | NotModified | Redirected | Unusable | Deferred | NotRequested | AlreadyFetched
