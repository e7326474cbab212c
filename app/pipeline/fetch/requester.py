"""How one URL is asked for: as a page, perhaps with HEAD first, as a sitemap, a feed or a requisite."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace
from redis import Redis
from requests_cache.backends.redis import RedisCache

from longline.core.fetch_results import (
    Deferred,
    Downloaded,
    FetchResult,
    NotModified,
    NotRequested,
    Redirected,
    Unusable,
)
from longline.core.reasons import Reason
from longline.core.settings.model import Settings, robots_token
from longline.core.settings.recipe import recipe_for
from longline.core.states import FeedKind, State
from longline.core.urls.resolve import host_of, origin_of
from longline.core.visit import Validators, VisitUrl
from longline.net.adapter import exact_request, from_session
from longline.net.cached_session import cached_session
from longline.net.fetch_error import FetchError
from longline.net.response import Response
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.responses import judge_error, judge_response
from longline.pipeline.fetch.session_keeper import NoAnswer, SessionKeeper
from longline.pipeline.fetch.validators import conditions_for, shows_no_change, validators_of
from longline.pipeline.policies.render_policy import needs_body
from longline.plugins.active import read_by_others, wanted_by

MAX_SITEMAP_BYTES = 50 * 2**20
# Scripts often serve these as text/html.
_is_xml_feed = re.compile(rb"[^<]*+(?:<[?!][^>]*+>\s*+)*+<(?:urlset|sitemapindex|rss|feed)[\s>]").match
_FEED_SECONDS = 7 * 86_400  # how long a feed is kept for revalidating; each poll asks the server


def feed_cache(redis: Redis, prefix: str) -> RedisCache:
    return RedisCache(f"{prefix}feeds", connection=redis, serializer="json", ttl_offset=0)


class Requester:
    """For one visit."""

    def __init__(self, client: VisitClient, pacer: Pacer, keeper: SessionKeeper, tools: FetchTools) -> None:
        self._keeper = keeper
        self._client = client
        self._pacer = pacer
        self._feeds, self._budget = tools.feeds, tools.budget
        self._began = 0.0
        self._sent = b""
        self.bytes = 0  # decoded, and one for each request

    def ask(self, target: VisitUrl, settings: Settings) -> FetchResult:
        visit = self._pacer.visit
        if not visit.urgent:
            self._budget.before_request(visit.token, partial(self._pacer.keep_waiting, target.url))
        result = self._ask(target, settings)
        if isinstance(result, Downloaded | Redirected | Unusable) and result.capture:
            self._budget.charge(visit.token, len(result.capture.raw_body))
        return result

    @contextmanager
    def _turn(self, url: str) -> Iterator[None]:
        """For a request whose body may have to wait for room."""
        client, visit = self._client, self._pacer.visit
        download = self._budget.download(visit.token, partial(self._pacer.keep_waiting, url, client.deadline))
        with self._pacer.turn(client, url):
            self._began = time.monotonic()
            client.meter_with(None if visit.urgent else download.meter)
            try:
                yield
            finally:
                client.meter_with(None)
                download.close()
                self._began += download.waited

    def _ask(self, target: VisitUrl, settings: Settings) -> FetchResult:
        health, conditions, settings = self._pacer.health, conditions_for(target), target.settings(settings)
        if conditions and target.is_page and must_be_read(target, settings):
            conditions = {}
        self.bytes += 1
        try:
            if (token := robots_token(self._client.user_headers(target.url)["user-agent"])) != settings.robots_token:
                target = replace(target, robots_token=token)
            if conditions and self._pacer.visit.host.head_first and target.feed_kind is not FeedKind.FEED:
                with self._pacer.turn(self._client, target.url):
                    response = self._client.head(target.url)
                if response.status == 200 and shows_no_change(conditions, response.headers):
                    health.answered(origin_of(target.url))
                    return NotModified(target=target)
                if response.status in (429, 503):
                    return judge_response(target, response, 0, health, settings.max_tries)
            send = (
                partial(self._feed, target, settings)
                if target.feed_kind is FeedKind.FEED
                else partial(self._get, target, conditions, settings)
            )
            was_document = bool(target.is_page and target.previous and target.previous.is_document)
            response = self._keeper.fetch(target.url, send, is_page=target.is_page, was_document=was_document)
        except NoAnswer as error:
            return _without_answer(target, error)
        except FetchError as error:
            return judge_error(target, error, health, settings.max_tries)
        self.bytes += len(response.body)
        if target.role and response.status < 300 and response.cut == "length":
            detail = f"it has more than {settings.max_requisite_bytes:,} bytes"
            return Unusable(Reason.TOO_LARGE, detail, response.status, state=State.SKIPPED, target=target)
        seconds = time.monotonic() - self._began
        result = judge_response(target, response, seconds, health, settings.max_tries, self._sent)
        if isinstance(result, Downloaded) and target.feed_kind:  # it is not archived, so only the decoded body matters
            result = replace(result, capture=replace(result.capture, raw_body=response.body))
        elif isinstance(result, Downloaded) and target.depth == 0 and _is_xml_feed(response.body[:2000]):
            result = Unusable(Reason.NOT_HTML, "text/xml", result.status, state=State.SKIPPED, target=target)
        return result

    def _get(self, target: VisitUrl, conditions: dict[str, str], settings: Settings) -> Response:
        cap = MAX_SITEMAP_BYTES if target.feed_kind else settings.max_page_bytes
        wanted = wanted_by(settings) if target.is_page else False
        with self._turn(target.url):
            if target.role:
                response = self._client.get_whole(target.url, conditions, settings.max_requisite_bytes)
            else:
                response = self._client.get(target.url, headers=conditions, html_only=wanted, max_bytes=cap)
        self._sent = self._client.last_request() if settings.archive or target.role else b""
        return response

    def _feed(self, target: VisitUrl, settings: Settings) -> Response:
        """After a 304 the cache gives the body again, so a poll whose result was lost loses no entry."""
        adapter = self._client.adapter_for(settings.max_page_bytes)
        session = cached_session(self._feeds, adapter, self._turn, _FEED_SECONDS, (200,))
        session.settings.always_revalidate = True
        session.settings.filter_fn = lambda response: validators_of(from_session(response).headers) != Validators()
        return from_session(session.send(exact_request(target.url), allow_redirects=False))


def _without_answer(target: VisitUrl, error: NoAnswer) -> FetchResult:
    """Each of these leaves a stored copy as it is."""
    if error.undecided:
        return Deferred(error.reason, str(error), 0.0, target=target)
    if error.reason is Reason.LOGOUT or (error.is_login_page and not (target.previous and target.previous.is_document)):
        return NotRequested(error.reason, str(error), target=target)
    return Unusable(error.reason, str(error), error.status, target=target)


def must_be_read(page: VisitUrl, settings: Settings) -> bool:
    """Whether a 304 will not do, as it would keep an outdated reading or hide what scripts have changed."""
    outdated = page.previous and recipe_for(settings, host_of(page.url)).has_other_choices(page.previous.recipe)
    if outdated or is_to_be_archived(page, settings):
        return True
    return read_by_others(page.previous, settings) or needs_body(page, settings)


def is_to_be_archived(page: VisitUrl, settings: Settings) -> bool:
    return bool(settings.archive and page.previous and page.previous.is_document and not page.previous.archived)
