"""How one URL is asked for: as a page, perhaps with HEAD first, as a sitemap, or as a feed."""

import re
import time
from functools import partial

from msgspec.structs import replace
from redis import Redis
from requests_cache.backends.redis import RedisCache

from longline.core.outcomes import Outcome, Target
from longline.core.settings.model import Settings
from longline.core.urls.resolve import origin_of
from longline.net.adapter import exact_request, from_session
from longline.net.cached_session import cached_session
from longline.net.cookies import ChainCookies
from longline.net.fetch_error import FetchError
from longline.net.response import Response
from longline.pipeline.fetch.pacer import Pacer, VisitClient
from longline.pipeline.fetch.responses import judge_error, judge_response
from longline.pipeline.fetch.validators import conditions_for, shows_no_change, validators_of
from longline.pipeline.policies.render_policy import needs_body
from longline.plugins.active import read_by_others, wanted_by

MAX_SITEMAP_BYTES = 50 * 2**20
# Scripts often serve these as text/html.
_is_xml_listing = re.compile(rb"[^<]*+(?:<[?!][^>]*+>\s*+)*+<(?:urlset|sitemapindex|rss|feed)[\s>]").match
_FEED_SECONDS = 7 * 86_400  # how long a feed is kept for revalidating; each poll asks the server


def feed_cache(redis: Redis, prefix: str) -> RedisCache:
    return RedisCache(f"{prefix}feeds", connection=redis, serializer="json", ttl_offset=0)


class Asker:
    """For one visit."""

    def __init__(self, client: VisitClient, pacer: Pacer, feeds: RedisCache) -> None:
        self._client = client
        self._pacer = pacer
        self._feeds = feeds
        self._began = 0.0
        self.bytes = 0  # decoded, and one for each request

    def ask(self, target: Target, cookies: ChainCookies, settings: Settings) -> tuple[Outcome, bool]:
        """The outcome, and whether the answer set a cookie."""
        health, conditions = self._pacer.health, conditions_for(target)
        if (
            conditions
            and not target.listing
            and (needs_body(target, settings) or read_by_others(target.prior, settings))
        ):
            conditions = {}
        self.bytes += 1
        try:
            if conditions and self._pacer.visit.host.head_first and target.listing != "feed":
                with self._pacer.turn(self._client, target.url):
                    response = self._client.head(target.url)
                if response.status == 200 and shows_no_change(conditions, response.headers):
                    health.answered(origin_of(target.url))
                    return Outcome(target, "failed", "http_304", "HEAD shows no change", True, 304), False
                if response.status in (429, 503):
                    return judge_response(target, response, 0, health, settings.max_tries), False
            response = (
                self._feed(target, settings)
                if target.listing == "feed"
                else self._get(target, conditions, cookies, settings)
            )
        except FetchError as error:
            return judge_error(target, error, health, settings.max_tries), False
        self.bytes += len(response.body)
        outcome = judge_response(target, response, time.monotonic() - self._began, health, settings.max_tries)
        if target.listing and outcome.capture:  # it is not archived, so only the decoded body matters
            outcome = replace(outcome, capture=replace(outcome.capture, raw_body=response.body))
        elif target.depth == 0 and outcome.state == "fetched" and _is_xml_listing(response.body[:2000]):
            outcome = replace(outcome, state="skipped", reason="not_html", detail="text/xml", capture=None)
        return outcome, response.headers.get("set-cookie") is not None

    def _get(self, target: Target, conditions: dict[str, str], cookies: ChainCookies, settings: Settings) -> Response:
        cap = MAX_SITEMAP_BYTES if target.listing else None
        wanted = False if cap else wanted_by(settings)
        with self._pacer.turn(self._client, target.url):
            self._began = time.monotonic()
            return self._client.get(target.url, headers=conditions, html_only=wanted, max_bytes=cap, cookies=cookies)

    def _feed(self, target: Target, settings: Settings) -> Response:
        """After a 304 the cache gives the body again, so a poll whose result was lost loses no entry."""
        adapter, turn = self._client.adapter_for(settings.max_page_bytes), partial(self._pacer.turn, self._client)
        session = cached_session(self._feeds, adapter, turn, _FEED_SECONDS, (200,))
        session.settings.always_revalidate = True
        session.settings.filter_fn = lambda response: any(validators_of(from_session(response).headers))
        return from_session(session.send(exact_request(target.url), allow_redirects=False))
