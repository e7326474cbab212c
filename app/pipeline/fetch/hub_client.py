"""Sends the requests that are due at one hub's host. Runs in a fetch worker, as politely as any visit."""

import logging
import time
from dataclasses import replace
from functools import partial

from longline.core.settings.model import Settings
from longline.core.urls.resolve import BadUrl, host_of, resolve_location
from longline.net.fetch_error import FetchError
from longline.net.response import Response, is_transient
from longline.pipeline.fetch.host_health import LONGEST_PAUSE
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.websub.hub_requests import LOOK_AHEAD, Result, end_request, has_pages_waiting, next_request
from longline.pipeline.websub.subscription import LONGEST_LEASE
from longline.state.db.engine import transact
from longline.state.subscriptions import Subscription, begin_request

log = logging.getLogger(__name__)

_REDIRECTS = (301, 302, 307, 308)
_ANSWER_BYTES = 4096
_VERIFICATION_SECONDS = 30.0  # that a hub gets before it is asked again
_REFUSAL_SECONDS = 3600.0  # before trying again what is unlikely to pass
_TASK_SECONDS = 60.0  # the next beat carries on
_DISPATCH_SECONDS = 0.5  # within which the dispatcher takes a host that has come free
_BUSY_SLEEP_SECONDS, _MAX_SLEEP_SECONDS = 0.1, 0.5


class Hubs:
    """One a worker."""

    def __init__(self, tools: FetchTools) -> None:
        self._tools = tools
        self._in_progress: set[str] = set()
        self._pages_first_until: dict[str, float] = {}

    def send_due(self, host: str) -> None:
        if host in self._in_progress:  # only to save work: the host's lease is what keeps workers apart
            return
        self._in_progress.add(host)
        try:
            ends_at, wait = time.monotonic() + _TASK_SECONDS, 0.0
            while wait <= LOOK_AHEAD and not self._tools.stopping.asked.wait(min(wait, _MAX_SLEEP_SECONDS)):
                found = transact(self._tools.engine, lambda db: next_request(db, host))
                settings = self._tools.settings()
                if found is None or time.monotonic() > ends_at or not settings.callback_url or settings.controls.paused:
                    return
                wait = found[0] if found[0] > 0 else self._visit(found[1])
        finally:
            self._in_progress.discard(host)

    def _visit(self, due: Subscription) -> float:
        """Returns the seconds to wait if the host is not free."""
        engine, asked_at, host = self._tools.engine, time.monotonic(), host_of(due.endpoint)
        # A site may be its own hub. Short leases, or many, must not take every turn from its pages.
        self._pages_first_until = {name: end for name, end in self._pages_first_until.items() if end > asked_at}
        if host in self._pages_first_until and transact(engine, lambda db: has_pages_waiting(db, host)):
            return _BUSY_SLEEP_SECONDS
        pacer = Pacer.borrow(self._tools, due.endpoint, due.batch_id)
        if not isinstance(pacer, Pacer):
            return max(pacer, _BUSY_SLEEP_SECONDS)
        lease = pacer.visit.leased_for
        try:
            if asked := transact(engine, lambda db: begin_request(db, due, lease)):
                result = _ask(asked, pacer, pacer.settings())
                if result.trouble:
                    result = replace(result, trouble=asked.quotable(result.trouble))
                    log.warning("cannot %s %s at %s: %s", asked.mode, asked.topic, host, result.trouble)
                transact(engine, partial(end_request, asked=asked, result=result))
        finally:
            pacer.release()
        self._pages_first_until[host] = time.monotonic() + pacer.wait_needed() + _DISPATCH_SECONDS
        return 0.0


def _ask(asked: Subscription, pacer: Pacer, settings: Settings) -> Result:
    if refusal := blocked(settings, asked.endpoint):
        return Result(f"{refusal.reason}: {refusal.rule}", _REFUSAL_SECONDS)
    form = {"hub.mode": asked.mode, "hub.topic": asked.topic, "hub.callback": asked.callback}
    if asked.mode == "subscribe":
        lease = max(round(min(settings.websub_lease, LONGEST_LEASE)), 1)
        form |= {"hub.secret": asked.secret, "hub.lease_seconds": str(lease)}
    try:
        with VisitClient(settings) as client:
            client.meet(pacer.visit.host)
            with pacer.turn(client, asked.endpoint):
                response = client.post(asked.endpoint, form, _ANSWER_BYTES)
        if response.status in (429, 503):
            pacer.health.pause = min(response.retry_after() or 0.0, LONGEST_PAUSE)
        return _read(response, asked, settings)
    except Interrupted:
        return Result(None, may_verify=True)
    except FetchError as error:
        if error.reason == "address":
            return Result(str(error), _REFUSAL_SECONDS)
        # A malformed answer is quoted in part, and may be our own request sent back.
        trouble = "the answer is not sound HTTP" if error.reason == "bad_response" else str(error)
        return Result(trouble, may_verify=error.reason in ("timeout", "connection", "bad_response"))


def _read(response: Response, asked: Subscription, settings: Settings) -> Result:
    status = response.status
    if 200 <= status < 300:
        return Result(None, _VERIFICATION_SECONDS, may_verify=True)
    if status not in _REDIRECTS or not (location := response.location()):
        passing = is_transient(status)
        return Result(f"HTTP {status}", 0.0 if passing else _REFUSAL_SECONDS, may_verify=status >= 500)
    try:
        url = resolve_location(location, asked.endpoint)
    except BadUrl:
        return Result("it redirects to something that is no HTTP URL", _REFUSAL_SECONDS)
    if asked.hops >= settings.max_redirects:
        return Result(f"more than {settings.max_redirects} redirects", _REFUSAL_SECONDS)
    if asked.endpoint.startswith("https:") and not url.startswith("https:"):
        return Result("it redirects from HTTPS to HTTP, which would lay the secret open", _REFUSAL_SECONDS)
    return Result(None, location=url, permanent=status in (301, 308))
