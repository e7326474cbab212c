"""requests-cache sessions, for robots.txt and feeds. A cache miss obeys the host's delay and the size limit."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import requests
from requests.adapters import BaseAdapter
from requests_cache import CachedSession
from requests_cache.backends.redis import RedisCache

# Given a URL, waits until its host may be asked, and holds the host while the request runs.
RateLimit = Callable[[str], AbstractContextManager[None]]


class _RateLimitedAdapter(BaseAdapter):
    """Sits below the cache, so that only a request that really goes out waits for the host's delay."""

    def __init__(self, inner: BaseAdapter, rate_limit: RateLimit) -> None:
        super().__init__()
        self._inner = inner
        self._rate_limit = rate_limit

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        with self._rate_limit(request.url or ""):
            return self._inner.send(request)

    def close(self) -> None:
        """Leaves the connection open: the visit's client owns it."""


def cached_session(
    cache: RedisCache,
    adapter: BaseAdapter,
    rate_limit: RateLimit,
    seconds: int,
    statuses: Collection[int],
    edition: str = "0",
) -> CachedSession:
    """`edition` is part of each cache key, so a new one invalidates all that was cached before."""
    session = CachedSession(
        backend=cache,
        expire_after=seconds,
        allowable_codes=statuses,
        # The default key normalises URLs, and so would merge some that servers tell apart.
        key_fn=lambda request, **_: f"{request.url}#{edition}",
        ignored_parameters=(),
    )
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, _RateLimitedAdapter(adapter, rate_limit))
    return session
