"""Sessions whose answers are kept by requests-cache, above the pacing and the size cap."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import requests
from requests.adapters import BaseAdapter
from requests_cache import CachedSession
from requests_cache.backends.redis import RedisCache

Turn = Callable[[str], AbstractContextManager[None]]


class _PacedAdapter(BaseAdapter):
    """Lies beneath the cache, so that only a request that really goes out waits for its turn."""

    def __init__(self, inner: BaseAdapter, turn: Turn) -> None:
        super().__init__()
        self._inner = inner
        self._turn = turn

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        with self._turn(request.url or ""):
            return self._inner.send(request)

    def close(self) -> None:
        """The connection belongs to the visit."""


def cached_session(
    cache: RedisCache, adapter: BaseAdapter, turn: Turn, seconds: int, statuses: Collection[int], edition: int = 0
) -> CachedSession:
    """What was cached under another `edition` is not seen."""
    session = CachedSession(
        backend=cache,
        expire_after=seconds,
        allowable_codes=statuses,
        key_fn=lambda request, **_: (
            f"{request.url}#{edition}"
        ),  # the default key would fold URLs that servers tell apart
        ignored_parameters=(),
    )
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, _PacedAdapter(adapter, turn))
    return session
