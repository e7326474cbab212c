"""Gets an origin's robots.txt as RFC 9309 says: politely, through redirects, and at most once a day."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from cachetools import TTLCache
from redis import Redis
from requests_cache.backends.redis import RedisCache

from longline.core.reasons import Reason
from longline.core.settings.model import robots_token
from longline.core.urls.resolve import BadUrl, host_of, resolve_location
from longline.net.adapter import exact_request, from_session
from longline.net.cached_session import cached_session
from longline.net.fetch_error import FetchError
from longline.net.response import REDIRECTS, Response
from longline.net.robots_txt import MAX_ROBOTS_BYTES, RobotsRules
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.policies.block_lists import blocked

_MAX_HOPS = 10
_CACHE_SECONDS = 86_400 - 600  # with the time in memory, a day
_MEMORY_SECONDS = 600
_MEMORY_BYTES = 20_000_000
_ENTRY_BYTES = 1000
# Every status that is final. 429 and 5xx only say that the rules cannot be had for now.
_FINAL_STATUSES = frozenset(range(200, 500)) - {408, 429}


class RobotsUnavailable(Exception):
    """The server answered that it cannot give its robots.txt now."""

    def __init__(self, response: Response) -> None:
        self.status = response.status
        self.retry_after = response.retry_after()


class Robots:
    """One a worker: responses are shared through Redis, and parsed rules are kept in memory for a while."""

    def __init__(self, tools: FetchTools, redis: Redis, prefix: str) -> None:
        self._tools = tools
        self._cache = RedisCache(f"{prefix}robots", connection=redis, serializer="json", ttl_offset=0)
        # Each entry holds the rules and about how many bytes they take.
        self._parsed: TTLCache[tuple[str, str], tuple[RobotsRules, int]] = TTLCache(
            _MEMORY_BYTES, _MEMORY_SECONDS, getsizeof=lambda entry: entry[1]
        )

    def rules(self, origin: str, client: VisitClient, pacer: Pacer, *, fresh: bool = False) -> RobotsRules:
        """Raises FetchError or RobotsUnavailable if they cannot be had, and then nothing may be fetched."""
        settings = self._tools.settings()
        rule = settings.controls.of(host_of(f"{origin}/"))
        if "robots" not in rule.ignored:
            return self._rules(origin, client, pacer, fresh, rule.robots_edition)
        try:
            return RobotsRules(sitemaps=self._rules(origin, client, pacer, fresh, rule.robots_edition).sitemaps)
        except RobotsUnavailable as error:
            if error.retry_after is not None or error.status == 429:
                raise
            return RobotsRules()

    def _rules(self, origin: str, client: VisitClient, pacer: Pacer, fresh: bool, edition: int) -> RobotsRules:
        """A server may answer each agent, or whoever lacks a key, with other rules. So no two share them."""
        headers = client.user_headers(f"{origin}/")
        variant = f"{edition}-{hashlib.sha256(repr(sorted(headers.items())).encode()).hexdigest()[:16]}"
        if not fresh and (entry := self._parsed.get((origin, variant))):
            return entry[0]
        body = self._read(origin, client, pacer, fresh, variant)
        rules = RobotsRules.parse(body, robots_token(headers["user-agent"]))
        self._parsed[origin, variant] = rules, len(body) + _ENTRY_BYTES
        return rules

    def _read(self, origin: str, client: VisitClient, pacer: Pacer, fresh: bool, edition: str) -> bytes:
        adapter, turn = client.adapter_for(MAX_ROBOTS_BYTES + 1), partial(self.turn, client=client, own=pacer)
        session = cached_session(self._cache, adapter, turn, _CACHE_SECONDS, _FINAL_STATUSES, edition)
        url = f"{origin}/robots.txt"
        for hop in range(_MAX_HOPS + 1):
            response = from_session(
                session.send(exact_request(url), allow_redirects=False, force_refresh=fresh and hop == 0)
            )
            if response.status not in _FINAL_STATUSES:
                raise RobotsUnavailable(response)
            if response.status < 300:
                return response.body
            if response.status not in REDIRECTS or not (location := response.location()):
                break
            try:
                url = resolve_location(location, url)
            except BadUrl:
                break
            if refusal := blocked(self._tools.settings(), url):  # there are rules, and we may not learn them
                raise FetchError("blocked", f"its robots.txt redirects to {host_of(url)}: {refusal.rule}")
        return b""  # there is no file to be had, and so no rules

    @contextmanager
    def turn(self, url: str, client: VisitClient, own: Pacer) -> Iterator[None]:
        """A hop to another host takes that host's lease if it is free. If not, this visit comes back later."""
        settings = self._tools.settings()
        if host_of(url) == own.visit.host.name:
            if own.wait_needed() > settings.visit_seconds:
                raise Interrupted  # the hops so far are cached
            with own.turn(client, url):
                yield
            return
        own.free_slot()
        other = Pacer.borrow(self._tools, url, own.visit.batch_id)
        if not isinstance(other, Pacer):
            if settings.controls.of(host_of(url)).paused:
                own.health.trouble, own.health.detail = Reason.PAUSED, f"its robots.txt redirects to {host_of(url)}"
            raise Interrupted(pause=max(other, 0.25))
        client.meet(other.visit.host)
        try:
            own.hold_lease(client.deadline + settings.lease_seconds)
            with other.turn(client, url):
                yield
        finally:
            other.release()
