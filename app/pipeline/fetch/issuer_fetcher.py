"""Fetches the intermediate certificate that a server left out, as politely and as guardedly as any other URL."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from cachetools import TTLCache

from longline.core.settings.model import Settings
from longline.core.urls.resolve import BadUrl, host_of, resolve_location
from longline.net.fetch_error import FetchError
from longline.net.issuers import MAX_ISSUER_BYTES, MissingIssuer, learn_issuer
from longline.net.response import REDIRECTS
from longline.pipeline.fetch.pacer import Pacer, VisitClient
from longline.pipeline.policies.block_lists import blocked

_MAX_HOPS = 3
# A hop may have to wait for its host's gap, and the next visit must then go on from there.
_redirects: TTLCache[str, str] = TTLCache(500, 3600)

Turn = Callable[[str, VisitClient, Pacer], AbstractContextManager[None]]  # holds another host for one request


def fetch_issuer(missing: MissingIssuer, own: Pacer, borrow: Turn, settings: Settings) -> None:
    """Raises FetchError if none is to be had, and Interrupted if the authority's host is busy."""

    def download(url: str) -> bytes:
        for _ in range(_MAX_HOPS + 1):
            if url in _redirects:
                url = _redirects[url]
                continue
            if refusal := blocked(settings, url):
                raise FetchError("blocked", f"it is blocked by {refusal.rule}")
            with own.turn(client, url) if host_of(url) == own.visit.host.name else borrow(url, client, own):
                response = client.get(url, html_only=False, max_bytes=MAX_ISSUER_BYTES)
            if response.status == 200:
                return response.body
            if response.status not in REDIRECTS or not (location := response.location()):
                raise FetchError("bad_response", f"HTTP {response.status}")
            try:
                to = resolve_location(location, url)
            except BadUrl as error:
                raise FetchError("bad_response", f"it redirects, but {error}") from None
            _redirects[url], url = to, to
        raise FetchError("bad_response", f"more than {_MAX_HOPS} redirects")

    with VisitClient(settings) as client:
        client.seeks_issuers = False  # or one chain could lead to another without end
        client.meet(own.visit.host)
        learn_issuer(missing, download)
