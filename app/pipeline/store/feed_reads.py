"""Stores a visit to sitemaps and feeds: their entries, what became of each, and when to read it again."""

from sqlalchemy import Connection

from longline.core.batch import BatchRules, FeedLink, FoundLink
from longline.core.fetch_results import NotModified, NotRequested, Redirected, Unusable
from longline.core.parse_results import FeedRead
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import FeedKind, FeedState, Work
from longline.core.stored_values import StoredFeed
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.feed_admission import add_feed_links, take_entries
from longline.pipeline.policies.feed_discovery import named_like_feed
from longline.pipeline.policies.freshness.schedule import feed_pace, rule_of
from longline.pipeline.store.ended_visit import EndedVisit, dequeue
from longline.pipeline.store.shared_rows import SharedRows
from longline.state import batch_urls, frontier, pages, sitemaps_and_feeds
from longline.state.batch_urls import Refused
from longline.state.host_queues import HostQueue
from longline.state.sitemaps_and_feeds import FeedCheck

_Answered = FeedRead | NotModified | Redirected | Unusable | NotRequested


def store_feed_reads(connection: Connection, visit: EndedVisit, settings: Settings, shared: SharedRows) -> None:
    rules, queues, checked = visit.rules, set[HostQueue](), []
    dequeue(connection, rules.id, visit.results)
    stored = sitemaps_and_feeds.lock(connection, rules.id, [result.target.id for result in visit.results])
    for result in visit.results:
        if (feed := stored.get(result.target.id)) and isinstance(result, _Answered):
            checked.append(_check_of(result, feed, rules, settings))
            queues |= _follow(connection, rules, settings, result, feed)
            if feed.given and not feed.digest:
                queues |= _tell_seed(connection, rules.id, result)
    sitemaps_and_feeds.note_checks(connection, rules.id, checked)
    shared.wake(visit, queues, {})


def _check_of(result: _Answered, feed: StoredFeed, rules: BatchRules, settings: Settings) -> FeedCheck:
    entries = result.entries if isinstance(result, FeedRead) else None
    state, reason, detail, answered = FeedState.READ, None, None, True
    match result:
        case FeedRead():
            detail = "; ".join(result.entries.notes) or None
        case NotModified() if feed.digest:
            detail = feed.detail if feed.state == FeedState.READ else None
        case NotModified():
            state, reason, detail = FeedState.FAILED, Reason.of_status(304), "HTTP 304 Not Modified"
        case Redirected():
            state, reason, detail = FeedState.REDIRECTED, Reason.REDIRECT, result.location
        case _:
            state, reason, detail = FeedState(result.state), result.reason, result.detail
            answered = isinstance(result, Unusable) and result.status is not None
    pace = feed_pace(feed, entries, rule_of(rules.recrawl), settings, read=state is FeedState.READ, answered=answered)
    return FeedCheck(feed.id, state, reason, detail, *pace)


def _follow(
    connection: Connection, rules: BatchRules, settings: Settings, result: _Answered, feed: StoredFeed
) -> set[HostQueue]:
    """Takes in its entries and nested sitemaps, or where it redirects."""
    if isinstance(result, FeedRead):
        news = feed.digest is not None or (feed.given and result.entries.kind is FeedKind.FEED)
        queues = take_entries(connection, rules, settings, result.target.url, result.target.depth, result.entries, news)
        nested = (FeedLink(url, FeedKind.SITEMAP, feed.depth, feed.url, feed.hops + 1) for url in result.entries.nested)
        queues |= add_feed_links(connection, rules, settings, nested)
        sitemaps_and_feeds.note_read(connection, rules.id, result)
        return queues
    if not (isinstance(result, Redirected) and result.location):
        return set()
    if feed.given and (as_page := _try_as_page(connection, rules.id, feed.url)):
        return as_page
    onward = FeedLink(result.location, feed.kind, feed.depth, None if feed.given else feed.url, feed.hops + 1)
    return add_feed_links(connection, rules, settings, [onward])


def _tell_seed(connection: Connection, batch: int, result: _Answered) -> set[HostQueue]:
    """A seed that was taken for a sitemap or feed learns what it is."""
    seed = url_id(result.target.url)
    if isinstance(result, FeedRead):
        pages.mark_as_feed(connection, seed)
        batch_urls.mark_as_feed(connection, seed)
    elif isinstance(result, Unusable | NotRequested):
        if result.reason is Reason.NOT_A_LISTING:
            return _try_as_page(connection, batch, result.target.url)
        batch_urls.fail_seed(connection, batch, Refused(seed, result.reason, result.detail, result.state))
    return set()


def _try_as_page(connection: Connection, batch: int, url: str) -> set[HostQueue]:
    """For a seed that only its name made out to be a sitemap or feed."""
    if not (named_like_feed(url) and batch_urls.requeue_mistaken_seed(connection, batch, url_id(url))):
        return set()
    queues = frontier.add(connection, batch, [(FoundLink(url_id(url), url, 0), Work.PAGE)])
    frontier.mark_tried(connection, batch, url_id(url))  # or its name would mislead again
    return queues
