"""The fetch stage: takes one visit through its URLs, on one connection."""

import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from longline.core.fetch_results import (
    AlreadyFetched,
    Downloaded,
    FetchResult,
    NotModified,
    NotRequested,
    Redirected,
    Unusable,
)
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import host_of, origin_of
from longline.core.urls.session_links import is_logout
from longline.core.visit import VisitUrl
from longline.net.fetch_error import FetchError
from longline.net.robots_txt import RobotsRules
from longline.pipeline.fetch.pacer import FetchTools, Pacer, VisitClient
from longline.pipeline.fetch.requester import Requester, is_to_be_archived, must_be_read
from longline.pipeline.fetch.responses import describe_status, retry_or
from longline.pipeline.fetch.robots_cache import Robots, RobotsUnavailable
from longline.pipeline.fetch.screening import screen
from longline.pipeline.fetch.session_keeper import SessionKeeper
from longline.pipeline.fetch.session_screening import logout_links, with_new_rights
from longline.pipeline.fetch.shutdown import Interrupted
from longline.pipeline.frontier.leasing import SINGLY_AFTER
from longline.pipeline.frontier.link_refusals import refusals
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.policies.feed_discovery import named_like_feed
from longline.pipeline.policies.session_signs import TEMPORARY_REDIRECTS
from longline.plugins.active import wanted_after_all
from longline.state import urls, visits
from longline.state.batches import read_rules
from longline.state.db.engine import transact

_MAX_VISIT_BYTES = 16_000_000  # decoded; what a later stage must hold at once
_LONGEST_INLINE_GAP = 10.0  # with a longer gap, a redirect waits in the frontier unless it needs its cookies

RobotsAnswer = RobotsRules | FetchError | RobotsUnavailable


def start_visits(tools: FetchTools, tokens: Sequence[str]) -> list[Pacer]:
    """Less those that are not ours: their message came twice, or too late."""
    asked_at, settings = time.monotonic(), tools.settings()
    started = transact(tools.engine, lambda db: visits.start_visits(db, tokens, settings))
    return [Pacer(tools, visit, asked_at) for visit in started]


def fetch_visit(
    tools: FetchTools, robots: Robots, pacer: Pacer, hand_on: Callable[[Iterator[FetchResult]], int]
) -> int:
    """`hand_on` counts the pages. Unless this raises, the pacer has yet to release its host."""
    try:
        with VisitClient(pacer.settings()) as client:
            client.meet(pacer.visit.host)
            pages = hand_on(_Fetcher(tools, robots, client, pacer).results())
    except BaseException:
        pacer.release()
        raise
    pacer.free_slot(unless_spare=True)
    return pages


class _Fetcher:
    def __init__(self, tools: FetchTools, robots: Robots, client: VisitClient, pacer: Pacer) -> None:
        self._tools = tools
        self._robots = robots
        self._client = client
        self._pacer = pacer
        self._visit = pacer.visit
        self._settings = pacer.settings()
        self._pending: dict[str, VisitUrl] = {}
        self._robots_answers: dict[str, RobotsAnswer] = {}
        self._redirected: set[str] = set()
        self._ends_at = time.monotonic() + self._settings.visit_seconds
        self._keeper = SessionKeeper(tools, pacer, client)
        self._requester = Requester(client, pacer, self._keeper, tools)
        self._jar = pacer.session.site.jar
        self._cookies_may_help = True
        self._must_end = self._told_sitemaps = False

    def results(self) -> Iterator[FetchResult]:
        taken, refused = screen(self._tools.engine, self._visit, self._settings)
        refused |= logout_links(self._tools.engine, self._pacer.session, taken)
        self._pending = {target.id: target for target in with_new_rights(self._pacer.session, taken)}
        try:
            while self._pending and not self._must_end:
                target = self._pending.pop(next(iter(self._pending)))
                self._settings = self._pacer.settings()
                passed_over = self._without_request(target) or refused.get(target.id)
                yield from [passed_over] if passed_over else self._reach(target)
        except Interrupted as interruption:
            self._pacer.health.pause = max(self._pacer.health.pause, interruption.pause)

    def _without_request(self, target: VisitUrl) -> FetchResult | None:
        settings, previous = self._settings, target.previous
        if target.lost >= SINGLY_AFTER + settings.max_tries:
            detail = f"{target.lost} visits that held it never ended"
            return NotRequested(Reason.CRASH, detail, State.FAILED, target=target)
        if target.fresh_enough and not _is_wanted_anew(target, settings):
            return AlreadyFetched(target=target)
        if refusal := blocked(settings, target.url):
            return NotRequested(refusal.reason, refusal.rule, target=target)
        if target.depth == target.tries == 0 and not (target.feed_kind or previous) and named_like_feed(target.url):
            return NotRequested(Reason.LISTING, target=target)
        return None

    def _reach(self, target: VisitUrl) -> list[FetchResult]:
        self._keeper.require_credentials()
        answer = self._robots_of(origin_of(target.url))
        if not isinstance(answer, RobotsRules):
            return self._without_robots(target, answer)
        if rule := answer.refusal(target.url):
            return [NotRequested(Reason.ROBOTS, one_line(rule), target=target)]
        if self._out_of_time():
            raise Interrupted
        self._keeper.enter()
        if not target.is_page:  # its redirects become work of their own, so that each is fetched once
            return [self._request(target)]
        if self._pacer.health.needs_page_probe:
            self._probe(target, answer)
        results = self._follow_with_cookies(target)
        if results and answer.sitemaps and (target.depth == 0 or not self._told_sitemaps):
            results[0], self._told_sitemaps = replace(results[0], robots_sitemaps=answer.sitemaps), True
        return results

    def _probe(self, target: VisitUrl, robots: RobotsRules) -> None:
        """Asks again for the page that linked here: if that works, the errors are the URLs' and not the host's."""
        with self._tools.engine.connect() as connection:
            url = urls.by_id(connection, [target.parent]).get(target.parent) if target.parent else None
        if (
            url
            and origin_of(url) == origin_of(target.url)
            and not (robots.refusal(url) or blocked(self._settings, url))
        ):
            self._request(VisitUrl(url_id(url), url, 0))
            if self._must_end:
                raise Interrupted

    def _out_of_time(self) -> bool:
        wait = self._pacer.wait_needed()
        if self._requester.bytes == 0:  # a slow robots.txt must not keep every visit from its first page
            return wait > self._settings.visit_seconds
        return time.monotonic() + max(wait, 0) > self._ends_at or self._requester.bytes > _MAX_VISIT_BYTES

    def _robots_of(self, origin: str) -> RobotsAnswer:
        health = self._pacer.health
        if origin not in self._robots_answers:
            probing = health.needs_probe
            try:
                self._robots_answers[origin] = self._robots.rules(origin, self._client, self._pacer, fresh=probing)
                if probing or health.answering_origin is None:
                    health.answered(origin)
            except (FetchError, RobotsUnavailable) as error:
                self._robots_answers[origin] = error
                self._blame_host(origin, error)
        answer = self._robots_answers[origin]
        if isinstance(answer, RobotsRules):
            self._pacer.obey_crawl_delay(answer.crawl_delay or 0.0)
        return answer

    def _is_host_trouble(self, origin: str, error: FetchError | RobotsUnavailable) -> bool:
        """Whether waiting may help the host as a whole, as against a dead port or a bad certificate on a live one."""
        answering = self._pacer.health.answering_origin
        if isinstance(error, FetchError) and not error.transient:
            return error.reason is Reason.DNS and answering is not None
        return answering in (None, origin)

    def _blame_host(self, origin: str, error: FetchError | RobotsUnavailable) -> None:
        health = self._pacer.health
        if isinstance(error, RobotsUnavailable) and error.retry_after is not None:
            health.asked_to_wait(error.retry_after, f"robots.txt: HTTP {error.status} with Retry-After")
        elif self._is_host_trouble(origin, error):
            health.failed(*_describe(error), at_once=True)
        self._must_end = isinstance(error, RobotsUnavailable) and health.pause > 0

    def _without_robots(self, target: VisitUrl, error: FetchError | RobotsUnavailable) -> list[FetchResult]:
        reason, detail = _describe(error)
        if reason in (Reason.ADDRESS, Reason.BLOCKED):
            return [NotRequested(reason, detail, target=target)]
        if self._must_end or self._is_host_trouble(origin_of(target.url), error):
            return []  # it stays queued, at no cost
        tries = self._settings.max_tries if isinstance(error, RobotsUnavailable) or error.transient else 1
        return [retry_or(NotRequested(reason, detail, State.FAILED, target=target), tries)]

    def _follow_with_cookies(self, first: VisitUrl) -> list[FetchResult]:
        """A site may send whoever lacks a cookie to a page that sets it, and never back. The URL gets a second try."""
        changes = self._jar.changes
        results = self._follow(first)
        own, last = results[first.id], next(reversed(results.values()))
        if not (self._cookies_may_help and isinstance(own, Redirected) and own.status in TEMPORARY_REDIRECTS):
            return list(results.values())
        try:
            unfollowed = last.location if isinstance(last, Redirected) else None
            if unfollowed and self._jar.has_one_from(unfollowed) and self._may_ask_again(unfollowed, first):
                self._cookies_may_help = False
                self._request(VisitUrl(url_id(unfollowed), unfollowed, 0))
            if self._jar.changes > changes and not self._must_end:
                again = self._request(first)
                self._cookies_may_help = isinstance(again, Downloaded | NotModified)
                results[first.id] = again if self._cookies_may_help else own
        except Interrupted:
            del results[first.id]  # it stays queued
            self._must_end = True
        return list(results.values())

    def _may_ask_again(self, url: str, first: VisitUrl) -> bool:
        rules = self._robots_answers.get(origin_of(url))
        if self._must_end or origin_of(url) != origin_of(first.url) or not isinstance(rules, RobotsRules):
            return False
        return not (rules.refusal(url) or blocked(self._settings, url) or self._is_logout(url))

    def _is_logout(self, url: str) -> bool:
        return self._pacer.session.site.has_credentials and is_logout(url)

    def _follow(self, first: VisitUrl) -> dict[str, FetchResult]:
        """Fetches a URL and its redirects within the host. A URL's last answer in the chain is its result."""
        held, most = {first.id: first}, self._settings.max_redirects
        results: dict[str, FetchResult] = {}
        received, target = self._jar.received, first
        for hops in range(first.hops + 1, max(first.hops, most) + 2):
            result = self._request(target)
            if target.id in held:
                results[target.id] = result
            if not (isinstance(result, Redirected) and (to := result.location)):
                break
            self._redirected.add(target.id)
            if hops > most:
                if target.id in held:
                    results[target.id] = replace(result, location=None)
                detail = f"more than {most} redirects"
                results[first.id] = Unusable(Reason.TOO_MANY_REDIRECTS, detail, result.status, target=first)
                break
            hop = VisitUrl(url_id(to), to, first.depth, target.id, hops, features=first.features, topic=first.topic)
            if not self._may_run_inline(hop, held, self._jar.received > received):
                break
            target = replace(held[hop.id], url=hop.url) if hop.id in held else hop
        return results

    def _request(self, target: VisitUrl) -> FetchResult:
        answer = self._requester.ask(target, self._settings)
        self._must_end = self._pacer.health.pause > 0
        return answer

    def _may_run_inline(self, hop: VisitUrl, held: dict[str, VisitUrl], has_cookies: bool) -> bool:
        """If not, `store` admits the hop like any link, which gives it its reason. A hop that is ours joins `held`."""
        if host_of(hop.url) != self._visit.host.name or self._is_logout(hop.url):
            return False
        needed = has_cookies or hop.id in held
        if not needed and self._pacer.wait_needed() > _LONGEST_INLINE_GAP:
            return False
        with self._tools.engine.connect() as connection:
            rules = read_rules(connection, self._visit.batch_id)
            if refusals(connection, rules, self._settings, [hop.as_link()]):
                return False
        answer = self._robots_of(origin_of(hop.url))
        if not isinstance(answer, RobotsRules) or answer.refusal(hop.url):
            return False
        if hop.id in held:
            return True
        if hop.id in self._pending and not self._pending[hop.id].fresh_enough:
            held[hop.id] = replace(self._pending.pop(hop.id), url=hop.url)
            return True
        claim = transact(self._tools.engine, lambda db: visits.claim_hop(db, self._visit.token, hop.id, has_cookies))
        if claim == "claimed":
            held[hop.id] = hop
        # A known redirect is passed through again only for the sake of its cookies.
        return claim == "claimed" or (has_cookies and (claim == "redirects" or hop.id in self._redirected))


def _is_wanted_anew(target: VisitUrl, settings: Settings) -> bool:
    """A file that now has a handler, a page that is yet to be archived, or one of no batch that is read otherwise."""
    if (previous := target.previous) is None or not target.is_page:
        return False
    if is_to_be_archived(target, settings):
        return True
    adopted = previous.in_no_batch and previous.is_document and must_be_read(target, settings)
    return adopted or wanted_after_all(previous.dropped_type, previous.read_by, settings)


def _describe(error: FetchError | RobotsUnavailable) -> tuple[Reason, str]:
    if isinstance(error, FetchError):
        return error.reason, error.detail
    return Reason.ROBOTS_UNAVAILABLE, f"robots.txt gave {describe_status(error.status)}"
