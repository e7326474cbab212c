"""Gets what a browser asks for: from the cache, or from the fetch worker that owns the host."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from redis import RedisError

from longline.core.outcomes import Capture, Target
from longline.core.settings.model import LONGEST_URL
from longline.core.timer import Every
from longline.core.urls.domains import registered_domain
from longline.core.urls.resolve import host_of
from longline.net.address_guard import is_public
from longline.net.browser.browser_messages import Answer, Errand, Postponed, Wish
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.subresources.mailbox import Mailbox
from longline.pipeline.subresources.subresource_cache import REUSE_SECONDS, AnswerCache, is_current
from longline.state.connections import Connections
from longline.state.worker_registry import Roster, route_of

Send = Callable[[str, str, str], None]  # given a queue, the host, and the mailbox's number

_FIRST_NAP, _LONGEST_NAP = 0.004, 0.05


class Relay:
    """One a process."""

    def __init__(self, servers: Connections, send: Send) -> None:
        self._servers = servers
        self._send = send
        self._cache = AnswerCache(servers.redis, servers.prefix)
        self._roster = Roster(servers.redis, servers.prefix)

    async def load(self, batch_id: int, page: Target, capture: Capture, wish: Wish) -> Answer:
        if refusal := blocked(self._servers.settings(), wish.url):
            return Answer(refusal=f"{refusal.reason}: {refusal.rule}")
        if len(wish.url) > LONGEST_URL or len(wish.body or b"") > self._servers.settings().max_page_bytes:
            return Answer(refusal="the request is too long")
        # A recrawl is there to find changes, so it takes nothing on trust that is older than its own request.
        not_before = max(time.time() - REUSE_SECONDS, capture.at.timestamp() if page.prior else 0)
        errand = Errand(wish, is_same_site(wish.url, page.url), not is_public(capture.address), not_before, batch_id)
        cached = self._cache.get(errand)
        return cached if cached and is_current(cached, errand) else await self._have_fetched(errand)

    async def _have_fetched(self, errand: Errand) -> Answer:
        """Asks again if the errand is lost, or its worker is."""
        number, host = uuid.uuid4().hex, host_of(errand.wish.url)
        mailbox = Mailbox(self._servers.redis, self._servers.prefix, number)
        asked, each_second, nap = None, Every(1), _FIRST_NAP
        try:
            while (answer := mailbox.answer()) is None:
                if each_second():
                    settings, workers = self._servers.settings(), self._roster.live()
                    rule = settings.controls.of(host)
                    if rule.paused and (errand.own_site or settings.controls.paused):
                        raise Postponed
                    if rule.paused:
                        return Answer(refusal="its host is paused", transient=True)
                    route = route_of(host, rule.queue, workers, settings.queue_fallback)
                    if route and not (mailbox.keep() and asked in {worker.name for worker in workers}):
                        mailbox.post(errand)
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
