"""What an answer, or the lack of one, means for the URL and for its host."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from msgspec.structs import replace

from longline.core.outcomes import Capture, Outcome, Target
from longline.core.plain_text import one_line
from longline.core.urls.resolve import BadUrl, origin_of, resolve_location
from longline.net.fetch_error import FetchError
from longline.net.response import Response
from longline.pipeline.fetch.host_health import Health
from longline.pipeline.fetch.robots_cache import REDIRECTS
from longline.pipeline.fetch.validators import validators_of

_OVERLOADED = (429, 502, 503, 504)
_WORTH_ANOTHER_TRY = frozenset({408, 425, 429, *range(500, 600)}) - {501, 505}
_THROTTLED_TRIES = 3  # being told to wait is no fault of the URL, so it gets this many times the tries


def judge_response(target: Target, response: Response, seconds: float, health: Health, max_tries: int) -> Outcome:
    status = response.status
    outcome = Outcome(target, "failed", f"http_{status}", describe_status(status), requested=True, status=status)
    if status in _WORTH_ANOTHER_TRY:
        wait = response.retry_after() if status in (429, 503) else None
        if wait is not None:
            health.asked_to_wait(wait, f"HTTP {status} with Retry-After")
        elif status == 429 or (status in _OVERLOADED and target.tries == 0):
            health.failed("overloaded", f"HTTP {status}", at_once=status == 429)
        throttled = wait is not None or status == 429
        return retry_or(outcome, max_tries * (_THROTTLED_TRIES if throttled else 1), wait=not throttled)

    health.answered(origin_of(target.url))
    began = datetime.now(UTC) - timedelta(seconds=seconds)
    capture = Capture(response.head, response.raw_body, response.address, began, seconds, response.cut, response.notes)
    if status in REDIRECTS:
        return _judge_redirect(replace(outcome, capture=capture), response)
    if not 200 <= status < 300:
        return replace(outcome, capture=capture)
    if response.dropped:
        return replace(outcome, state="skipped", reason="not_html", detail=one_line(response.dropped, 100))
    if response.cut == "disconnect" or (response.cut and not response.body):
        reason = "timeout" if response.cut == "time" else "connection"
        broken = retry_or(replace(outcome, reason=reason, detail="the body broke off"), max_tries)
        if broken.state == "retry" or not response.body:
            return broken
    if not response.body and "refresh" not in response.headers:
        return replace(outcome, state="skipped", reason="empty", detail="the response has no body")
    etag, modified = validators_of(response.headers)
    if response.media_type:
        capture = replace(capture, media_type=response.media_type)
    return replace(
        outcome, state="fetched", reason=None, detail=None, capture=capture, etag=etag, last_modified=modified
    )


def _judge_redirect(outcome: Outcome, response: Response) -> Outcome:
    try:
        raw = response.location()
        if raw is None:
            raise BadUrl("there is no Location header")
        location = resolve_location(raw, outcome.target.url)
    except (FetchError, BadUrl) as error:
        return replace(
            outcome, reason="bad_redirect", detail=one_line(getattr(error, "detail", str(error))), capture=None
        )
    return replace(outcome, state="redirected", reason="redirect", detail=None, location=location)


def judge_error(target: Target, error: FetchError, health: Health, max_tries: int) -> Outcome:
    if error.reason == "address":
        return Outcome(target, "skipped", "address", error.detail)
    outcome = Outcome(target, "failed", error.reason, error.detail, requested=True)
    if not error.transient:
        return outcome
    health.failed(error.reason, error.detail)
    return retry_or(outcome, max_tries)


def retry_or(failure: Outcome, max_tries: int, *, wait: bool = True) -> Outcome:
    tries = failure.target.tries
    if tries + 1 >= max_tries:
        return failure
    return replace(failure, state="retry", requested=False, retry_in=min(4.0 ** min(tries, 6), 3600) if wait else 0)


def describe_status(status: int) -> str:
    try:
        return f"HTTP {status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"HTTP {status}"
