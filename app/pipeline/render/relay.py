"""Gets what a browser asks for: from the cache, or from the fetch worker that owns the host."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from redis import RedisError

from longline.core.fetch_results import Capture
from longline.core.settings.model import LONGEST_URL
from longline.core.timer import Every
from longline.core.urls.domains import registered_domain
from longline.core.urls.resolve import host_of
from longline.core.visit import VisitUrl
from longline.net.address_guard import is_public
from longline.net.browser.browser_messages import Answer, BrowserRequest, Postponed, Subresource
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.subresources.mailbox import Mailbox
from longline.pipeline.subresources.subresource_cache import REUSE_SECONDS, AnswerCache, is_current
from longline.state.connections import Connections
from longline.state.worker_registry import WorkerRegistry, route_of

Send = Callable[[str, str, str], None]  # given a queue, the host, and the mailbox's number

_FIRST_NAP, _LONGEST_NAP = 0.004, 0.05


class Relay:
    """One a process."""

    def __init__(self, servers: Connections, send: Send) -> None:
        self._servers = servers
        self._send = send
        self._cache = AnswerCache(servers.redis, servers.prefix)
        self._registry = WorkerRegistry(servers.redis, servers.prefix)

    async def load(self, batch_id: int, page: VisitUrl, capture: Capture, request: BrowserRequest) -> Answer:
        if refusal := blocked(self._servers.settings(), request.url):
            return Answer(refusal=f"{refusal.reason}: {refusal.rule}")
        if len(request.url) > LONGEST_URL or len(request.body or b"") > self._servers.settings().max_page_bytes:
            return Answer(refusal="the request is too long")
        # A recrawl is there to find changes, so it takes nothing on trust that is older than its own request.
        not_before = max(time.time() - REUSE_SECONDS, capture.at.timestamp() if page.previous else 0)
        subresource = Subresource(
            request, is_same_site(request.url, page.url), not is_public(capture.address), not_before, batch_id
        )
        cached = self._cache.get(subresource)
        return cached if cached and is_current(cached, subresource) else await self._have_fetched(subresource)

    async def _have_fetched(self, subresource: Subresource) -> Answer:
        """Asks again if the subresource is lost, or its worker is."""
        number, host = uuid.uuid4().hex, host_of(subresource.request.url)
        mailbox = Mailbox(self._servers.redis, self._servers.prefix, number)
        asked, each_second, nap = None, Every(1), _FIRST_NAP
        try:
            while (answer := mailbox.answer()) is None:
                if each_second():
                    settings, workers = self._servers.settings(), self._registry.live()
                    rule = settings.controls.of(host)
                    if rule.paused and (subresource.own_site or settings.controls.paused):
                        raise Postponed
                    if rule.paused:
                        return Answer(refusal="its host is paused", transient=True)
                    route = route_of(host, rule.queue, workers, settings.queue_fallback)
                    if route and not (mailbox.keep() and asked in {worker.name for worker in workers}):
                        mailbox.post(subresource)
                        self._send(route.queue, host, number)
                        asked = route.owner
                await asyncio.sleep(nap)
                nap = min(nap * 1.2, _LONGEST_NAP)
            return answer
        finally:
            with suppress(RedisError):
                mailbox.clear()


def is_same_site(url: str, other: str) -> bool:
    return registered_domain(host_of(url)) == registered_domain(host_of(other))
