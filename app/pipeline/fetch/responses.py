"""What an answer, or the lack of one, means for the URL and for its host."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from longline.core.fetch_results import (
    Capture,
    Deferred,
    Downloaded,
    FetchResult,
    NotModified,
    NotRequested,
    Redirected,
    Unusable,
)
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.states import State
from longline.core.urls.resolve import BadUrl, origin_of, resolve_location
from longline.core.visit import VisitUrl
from longline.net.fetch_error import FetchError
from longline.net.response import REDIRECTS, Response
from longline.pipeline.fetch.host_health import HostHealth
from longline.pipeline.fetch.validators import validators_of

_OVERLOADED = (429, 502, 503, 504)
WORTH_ANOTHER_TRY = frozenset({408, 425, 429, *range(500, 600)}) - {501, 505}
_THROTTLED_TRIES = 3  # being told to wait is no fault of the URL, so it gets this many times the tries


def judge_response(
    target: VisitUrl, response: Response, seconds: float, health: HostHealth, max_tries: int, request: bytes = b""
) -> FetchResult:
    status = response.status
    if status in WORTH_ANOTHER_TRY:
        wait = response.retry_after() if status in (429, 503) else None
        if wait is not None:
            health.asked_to_wait(wait, f"HTTP {status} with Retry-After")
        elif status == 429 or (status in _OVERLOADED and target.tries == 0):
            health.overloaded(status)
        throttled = wait is not None or status == 429
        failure = Unusable(Reason.of_status(status), describe_status(status), status, target=target)
        return retry_or(failure, max_tries * (_THROTTLED_TRIES if throttled else 1), wait=not throttled)

    health.answered(origin_of(target.url))
    began = datetime.now(UTC) - timedelta(seconds=seconds)
    capture = Capture(
        response.head, response.raw_body, response.address, began, seconds, response.cut, response.notes, None, request
    )
    return judge_capture(target, response, capture, max_tries)


def judge_capture(target: VisitUrl, response: Response, capture: Capture, max_tries: int) -> FetchResult:
    """For an answer that is not worth another try, whoever asked for it."""
    status = response.status
    if status == 304:
        return NotModified(capture, target=target)
    if status in REDIRECTS:
        return _judge_redirect(target, response, capture)
    if not 200 <= status < 300:
        return Unusable(Reason.of_status(status), describe_status(status), status, capture, target=target)
    if response.dropped:
        return Unusable(Reason.NOT_HTML, one_line(response.dropped, 100), status, state=State.SKIPPED, target=target)
    if response.cut == "disconnect" or (response.cut and (target.role or not response.body)):
        reason = Reason.TIMEOUT if response.cut == "time" else Reason.CONNECTION
        broken = retry_or(Unusable(reason, "the body broke off", status, target=target), max_tries)
        if isinstance(broken, Deferred) or target.role or not response.body:  # half a picture or script is of no use
            return broken
    if not (response.body or target.role or "refresh" in response.headers):
        return Unusable(Reason.EMPTY, "the response has no body", status, state=State.SKIPPED, target=target)
    capture = replace(capture, media_type=response.media_type) if response.media_type else capture
    return Downloaded(status, capture, validators_of(response.headers), target=target)


def _judge_redirect(target: VisitUrl, response: Response, capture: Capture) -> Redirected | Unusable:
    try:
        if (raw := response.location()) is None:
            raise BadUrl("there is no Location header")
        return Redirected(response.status, capture, resolve_location(raw, target.url), target=target)
    except (FetchError, BadUrl) as error:
        detail = one_line(getattr(error, "detail", str(error)))
        return Unusable(Reason.BAD_REDIRECT, detail, response.status, target=target)


def judge_error(target: VisitUrl, error: FetchError, health: HostHealth, max_tries: int) -> FetchResult:
    reason = error.reason
    if reason is Reason.ADDRESS:
        return NotRequested(reason, error.detail, target=target)
    if error.transient:
        health.failed(reason, error.detail)
    return retry_or(Unusable(reason, error.detail, target=target), max_tries if error.transient else 1)


def retry_or(failure: Unusable | NotRequested, max_tries: int, *, wait: bool = True) -> FetchResult:
    tries = failure.target.tries
    if tries + 1 >= max_tries:
        return failure
    seconds = min(4.0 ** min(tries, 6), 3600) if wait else 0
    status = failure.status if isinstance(failure, Unusable) else None
    return Deferred(failure.reason, failure.detail or "", seconds, status, target=failure.target)


def describe_status(status: int) -> str:
    return f"HTTP {status} {Reason.of_status(status).meaning}".rstrip()
