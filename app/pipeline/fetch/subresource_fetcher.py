"""Makes the browsers' requests. Runs in a fetch worker, by the rules of any visit but for scope."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import astuple, replace
from redis import Redis

from longline.core.errors import UsageError
from longline.core.http.headers import Headers
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.batch_settings import NO_SETTINGS, for_batch
from longline.core.settings.model import Settings
from longline.core.urls.resolve import host_of, origin_of
from longline.core.urls.session_links import is_logout
from longline.net.browser.browser_messages import Answer, Subresource
from longline.net.cookies import CookieJar
from longline.net.fetch_error import FetchError
from longline.net.http_options import HttpOptions
from longline.net.request_target import Target
from longline.net.response import Response, is_transient
from longline.pipeline.fetch.host_health import HostHealth
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.robots_cache import Robots, RobotsUnavailable
from longline.pipeline.fetch.session_keeper import LoginFailed, NoAnswer, SessionKeeper
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.fetch.validators import validators_of
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.subresources.mailbox import Mailbox
from longline.pipeline.subresources.subresource_cache import AnswerCache, is_current
from longline.state.batches import settings_of
from longline.state.connections import SERVER_ERRORS

# Each look renews the host's `wanted_until`, which keeps the dispatcher from taking the turn that we wait for.
_BUSY_NAP, _LONGEST_NAP = 0.02, 1.0
_CUTS = {"length": "larger than max_page_bytes", "time": "timeout: within the body", "disconnect": "the body broke off"}


@dataclass
class _Line:
    """The subresources of one host. They go in the order in which they came, and share connections."""

    turn: threading.Semaphore = field(default_factory=threading.Semaphore)
    length: int = 0
    clients: dict[tuple[int, bool, bool], VisitClient] = field(default_factory=dict)


class SubresourceFetcher:
    """One a worker."""

    def __init__(self, tools: FetchTools, robots: Robots, redis: Redis, prefix: str) -> None:
        self._tools = tools
        self._robots = robots
        self._redis = redis
        self._prefix = prefix
        self._cache = AnswerCache(redis, prefix)
        self._lines: dict[str, _Line] = {}

    def run(self, number: str) -> None:
        mailbox = Mailbox(self._redis, self._prefix, number)
        if (subresource := mailbox.subresource()) is None:
            return
        try:
            with self._in_line(host_of(subresource.request.url)) as line:
                answer = self._answer(subresource, mailbox, line)
        except UsageError as error:  # such as a header that cannot be sent
            answer = Answer(refusal=str(error))
        except SERVER_ERRORS:
            mailbox.clear()  # the browser's side asks again
            raise
        except Exception as error:
            mailbox.reply(Answer(refusal=one_line(f"the fetch worker raised {type(error).__name__}: {error}", 200)))
            raise
        if answer:
            mailbox.reply(answer)

    @contextmanager
    def _in_line(self, host: str) -> Iterator[_Line]:
        """Only for fairness and to save requests: the host's lease is what keeps them apart."""
        line = self._lines.setdefault(host, _Line())
        line.length += 1
        try:
            with line.turn:
                yield line
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[host]
                for client in line.clients.values():
                    client.close()

    def _answer(self, subresource: Subresource, mailbox: Mailbox, line: _Line) -> Answer | None:
        """None if nobody waits for it any more, or this worker is stopping."""
        cached = self._cache.get(subresource)
        if cached and is_current(cached, subresource):  # another page has had it fetched meanwhile
            return cached
        with self._tools.engine.connect() as connection:
            own = settings_of(connection, [subresource.batch_id]).get(subresource.batch_id, NO_SETTINGS)
        wait, tries = 0.0, 0
        while not self._tools.stopping.asked.wait(min(wait, _LONGEST_NAP)) and mailbox.is_awaited():
            settings = for_batch(self._tools.settings(), own)
            if refusal := blocked(settings, subresource.request.url):
                return Answer(refusal=f"{refusal.reason}: {refusal.rule}")
            answer = self._visit(subresource, cached, line, settings)
            if not isinstance(answer, Answer):
                if (wait := max(answer, _BUSY_NAP)) > settings.render_patience:
                    return Answer(refusal=f"the host may not be asked for {wait:,.0f} s", transient=True)
                continue
            wait, tries = 0.0, tries + 1
            if tries >= settings.max_tries or not _is_worth_another_try(subresource, answer):
                answer = replace(answer, at=time.time())
                self._cache.put(subresource, answer, settings.render_cache_bytes)
                return answer
        return None

    def _visit(
        self, subresource: Subresource, cached: Answer | None, line: _Line, settings: Settings
    ) -> Answer | float:
        """The seconds to wait, if the host is not free."""
        url = subresource.request.url
        pacer = Pacer.borrow(self._tools, url, subresource.batch_id)
        if not isinstance(pacer, Pacer):
            return pacer or 5 * _BUSY_NAP
        began = time.monotonic()
        try:
            rights = (subresource.batch_id, subresource.own_site, subresource.private)
            client = line.clients[rights] = line.clients.get(rights) or _client_for(subresource, settings)
            if subresource.private:
                client.meet(pacer.visit.host)
            keeper = SessionKeeper(self._tools, pacer, client) if subresource.own_site else None
            if keeper and pacer.session.access and is_logout(url):
                return Answer(refusal=f"{Reason.LOGOUT}: it would end the session")
            if keeper:
                keeper.require_credentials()
            rules = self._robots.rules(origin_of(url), client, pacer)
            pacer.obey_crawl_delay(rules.crawl_delay or 0.0)
            if rule := rules.refusal(url):
                return Answer(refusal=f"robots: {one_line(rule, 100)}")
            if pacer.wait_needed() > settings.visit_seconds:
                return 0.0
            request, headers = subresource.request, _headers(subresource, cached, settings)

            def send() -> Response:
                nonlocal began
                with pacer.turn(client, url):
                    began = time.monotonic()
                    fields = (
                        _without_cookies_of(pacer.session.site.jar, headers)
                        if keeper and pacer.session.access
                        else headers
                    )
                    return client.send(request.method, url, fields, request.body, settings.max_page_bytes)

            response = keeper.fetch(url, send, is_page=False) if keeper else send()
            return replace(_read(response, cached, pacer.health), seconds=time.monotonic() - began)
        except LoginFailed:
            return Answer(refusal=f"{Reason.LOGIN}: {pacer.session.trouble}", transient=True)
        except NoAnswer as error:
            return Answer(refusal=f"{error.reason}: {error}", transient=error.undecided)
        except Interrupted as interruption:
            return max(interruption.pause, 0.25)
        except RobotsUnavailable as error:
            _heed(error.status, error.retry_after, pacer.health)
            return Answer(refusal=f"robots_unavailable: HTTP {error.status}", transient=True)
        except FetchError as error:
            seconds, slow = time.monotonic() - began, error.reason is Reason.TIMEOUT
            return Answer(refusal=str(error), transient=error.transient, timed_out=slow, seconds=seconds)
        finally:
            pacer.release()


def _client_for(subresource: Subresource, settings: Settings) -> VisitClient:
    """A stranger's script gets neither the operator's credentials nor a way into the operator's network."""
    return VisitClient(
        replace(
            settings,
            host_headers=settings.host_headers if subresource.own_site else {},
            allow_networks=settings.allow_networks if subresource.private else (),
            fetch_deadline=min(settings.fetch_deadline, settings.render_deadline / 2),
        )
    )


def _headers(subresource: Subresource, cached: Answer | None, settings: Settings) -> dict[str, str]:
    headers = dict(subresource.request.headers)
    if subresource.own_site and settings.host_headers:
        options = HttpOptions(settings.agent, host_headers=settings.host_headers)
        for name, value in options.headers_for(Target.parse(subresource.request.url)).items():
            theirs = headers.pop(name.lower(), None)
            if theirs and name.lower() == "cookie":
                headers["cookie"] = f"{value}; {theirs}"
    if cached and cached.status == 200 and subresource.request.method == "GET":
        conditions = zip(
            ("if-none-match", "if-modified-since"), astuple(validators_of(Headers(cached.headers))), strict=True
        )
        headers |= {name: value for name, value in conditions if value}
    return headers


def _without_cookies_of(jar: CookieJar, headers: dict[str, str]) -> dict[str, str]:
    """The browser's copies may date from before a new login."""
    names, others = {cookie.name for cookie in jar}, {name: own for name, own in headers.items() if name != "cookie"}
    pairs = [pair for pair in headers.get("cookie", "").split("; ") if pair and pair.partition("=")[0] not in names]
    return others | {"cookie": "; ".join(pairs)} if pairs else others


def _read(response: Response, cached: Answer | None, health: HostHealth) -> Answer:
    status = response.status
    _heed(status, response.retry_after(), health)
    transient = is_transient(status)
    if not transient:
        health.answered(origin_of(response.url))
    if status == 304 and cached:
        return cached
    if response.cut and status < 300:
        return Answer(refusal=_CUTS[response.cut], transient=response.cut != "length", timed_out=response.cut == "time")
    return Answer(status, list(response.headers), response.body, transient=transient)


def _heed(status: int, retry_after: float | None, health: HostHealth) -> None:
    """Other failures are not held against the host: a page's broken script must not park its site."""
    if status in (429, 503) and retry_after is not None:
        health.asked_to_wait(retry_after, f"HTTP {status} with Retry-After")
    elif status == 429:
        health.overloaded(429)


def _is_worth_another_try(subresource: Subresource, answer: Answer) -> bool:
    """Only on the page's own site, where its content is likely to be, and never what may have taken effect."""
    if answer.status == 429:
        return subresource.own_site
    return answer.transient and subresource.own_site and subresource.request.method != "POST" and not answer.timed_out
