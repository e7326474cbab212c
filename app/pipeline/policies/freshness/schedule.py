"""When each page, sitemap and feed of a batch is next due, and what a visit adds to the knowledge behind that."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from longline.core.fetch_results import AlreadyFetched, NotModified
from longline.core.parse_results import FeedEntries, PageResult
from longline.core.settings.model import Settings
from longline.core.states import FeedKind, State
from longline.core.stored_values import StoredFeed
from longline.net.response import BROKE_OFF
from longline.pipeline.policies.freshness.change_rate import observe
from longline.pipeline.policies.freshness.interval import next_interval, next_poll
from longline.pipeline.policies.freshness.recrawl_rule import Rule, parse_rule

_IMPORTANCE_BY_DEPTH = {0: 12.0, 1: 2.0}  # new links appear on seeds and the pages next to them
_MISSING = (404, 410)

ReachedPage = PageResult | NotModified | AlreadyFetched


class Bounds(NamedTuple):
    shortest: float
    typical: float
    longest: float


class NextVisit(NamedTuple):
    """`at` a time, or so many `seconds` after the last one; with neither, never."""

    at: datetime | None = None
    seconds: float | None = None


@lru_cache(maxsize=256)
def rule_of(stored: str | None) -> Rule:
    return parse_rule(stored or "adaptive")


def bounds_of(settings: Settings) -> Bounds:
    longest = settings.recrawl_longest
    shortest = min(settings.recrawl_shortest, longest)
    typical = settings.recrawl_typical or math.sqrt(shortest * longest)
    return Bounds(shortest, min(max(typical, shortest), longest), longest)


def next_period(rule: Rule, settings: Settings, now: datetime) -> datetime | None:
    """When the rule next comes round. For `adaptive`, a period is the typical interval."""
    return now + timedelta(seconds=bounds_of(settings).typical) if rule.kind == "adaptive" else rule.next_after(now)


def usual_visit(rule: Rule, settings: Settings, now: datetime) -> NextVisit:
    """For a page of which nothing is known."""
    if rule.kind == "cron":
        return NextVisit(at=rule.next_after(now))
    return NextVisit(seconds=bounds_of(settings).typical if rule.kind == "adaptive" else rule.seconds)


def next_visits(pages: Sequence[ReachedPage], rule: Rule, settings: Settings) -> list[NextVisit]:
    if rule.kind != "adaptive":
        return [usual_visit(rule, settings, datetime.now(UTC))] * len(pages)
    bounds = bounds_of(settings)
    return [NextVisit(seconds=_adaptive_wait(page, bounds)) for page in pages]


def change_history(page: ReachedPage) -> list[float]:
    """A change is one of the main text. A failure, or a body that broke off, shows nothing either way.

    Nor does another text from other bytes, if it was read in another way too.
    """
    previous = page.target.previous
    if previous is None or isinstance(page, AlreadyFetched):
        return previous.history if previous else []
    changed = False
    if isinstance(page, PageResult):
        failed = page.state is State.FAILED and page.status not in _MISSING
        if failed or (page.archived and page.archived.capture.cut in BROKE_OFF):
            return previous.history
        read = page.extracted
        if not (read and previous.digest) or (read.recipe, page.read_by) == (previous.recipe, previous.read_by):
            changed = (read.text_hash if read else None) != previous.digest
        elif read.signature.content_hash != previous.content_hash and read.text_hash != previous.digest:
            return previous.history
    return list(observe(previous.history, previous.age, changed))


def feed_pace(
    feed: StoredFeed, entries: FeedEntries | None, rule: Rule, settings: Settings, *, read: bool, answered: bool
) -> tuple[float, float | None]:
    """The seconds between reads that a sitemap or feed itself suggests, and those until its next one, if there is any.

    There are `entries` if it has changed.
    """
    now, bounds = datetime.now(UTC), bounds_of(settings)
    is_feed = (entries.kind if entries else feed.kind) == FeedKind.FEED
    if is_feed:
        longest = settings.feed_longest
        times, ttl = (list(entries.modified.values()), entries.ttl) if entries else ([], None)
        news = bool(entries) and (not times or not feed.checked_at or max(times) > feed.checked_at)
        seconds = next_poll(times, now, feed.seconds, news, ttl, min(settings.feed_shortest, longest), longest)
        wait = longest if feed.pushed else seconds
    elif read or feed.digest:
        seconds = (feed.seconds * (0.5 if entries else 1.5)) if feed.seconds and feed.digest else bounds.typical / 2
        wait = seconds = min(max(seconds, bounds.shortest), bounds.typical)
    else:
        wait = seconds = bounds.longest if answered else bounds.typical
    if rule.kind == "adaptive":
        return seconds, wait
    by_rule = rule.next_after(now)
    if by_rule is None:
        return seconds, None
    until = (by_rule - now).total_seconds()
    return seconds, min(until, wait) if is_feed else until if read or feed.digest else max(until, wait)


def _adaptive_wait(page: ReachedPage, bounds: Bounds) -> float:
    target, previous = page.target, page.target.previous
    status, in_doubt = previous.status if previous and isinstance(page, AlreadyFetched) else None, False
    if isinstance(page, PageResult):
        status = page.status
        in_doubt = page.state is State.FAILED and status != 410 and previous is not None and previous.is_document
    if status in _MISSING and not in_doubt and target.depth > 0:
        return bounds.longest
    pagerank = previous and previous.pagerank
    importance = _IMPORTANCE_BY_DEPTH.get(target.depth, 1.0) * min(max(math.sqrt(pagerank or 1), 0.5), 4)
    wait = next_interval(change_history(page), importance=importance, hinted_period=target.period, **bounds._asdict())
    return min(wait, bounds.typical) if in_doubt else wait
