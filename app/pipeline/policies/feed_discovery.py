"""Which sitemaps and feeds a visit's pages and robots.txt point to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from longline.core.batch import FeedLink
from longline.core.fetch_results import Deferred, NotRequested
from longline.core.parse_results import PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import FeedKind, State
from longline.core.urls.resolve import BadUrl, origin_of, resolve, target_of

_MOST_SITEMAPS = 1000  # from one robots.txt
_has_feed_name = re.compile(
    r"(?:\.(?:xml|rss|atom|rdf)|/(?:sitemap|urls)[^/]*\.txt|/feed\.json)(?:\.gz)?$|/(?:feed|rss|atom)/?$"
).search
_has_feed_type = re.compile(r"xml|rss|atom|json|gzip|text/plain|octet-stream").search


def named_like_feed(url: str) -> bool:
    """Or like a sitemap."""
    return _has_feed_name(target_of(url).partition("?")[0].lower()) is not None


def feed_links_in(results: Sequence[ParsedPageResult], scope: str, settings: Settings) -> Iterator[FeedLink]:
    """Under scope `any`, only the seeds' sitemaps and feeds are read: a farm could name them without end."""
    for result in results:
        url, depth = result.target.url, result.target.depth
        if depth == 0 and _may_be_feed(result):
            yield FeedLink(url, None, 0, None)
            continue
        trusted = depth == 0 or scope != "any"
        if result.robots_sitemaps and settings.sitemaps and trusted:
            robots = origin_of(url) + "/robots.txt"
            for named in result.robots_sitemaps[:_MOST_SITEMAPS]:
                with suppress(BadUrl):
                    yield FeedLink(resolve(named, robots), FeedKind.SITEMAP, 1, robots)
        if depth == 0 and settings.sitemaps and _has_answered(result):
            yield FeedLink(origin_of(url) + "/sitemap.xml", FeedKind.SITEMAP, 1, url)
        if isinstance(result, PageResult) and settings.feeds and trusted:
            feeds = (feed for feed in result.outlinks.feeds if not _is_of_comments(feed, result))
            yield from (FeedLink(feed, FeedKind.FEED, depth + 1, url) for feed in feeds)


def _may_be_feed(result: ParsedPageResult) -> bool:
    if isinstance(result, PageResult) and result.reason is Reason.NOT_HTML:
        return _has_feed_type(result.detail or "") is not None  # the detail is its media type
    return isinstance(result, NotRequested) and result.reason is Reason.LISTING


def _has_answered(result: ParsedPageResult) -> bool:
    """With anything but a redirect."""
    if isinstance(result, PageResult):
        return bool(result.status) and result.state is not State.REDIRECTED
    return bool(result.status) if isinstance(result, Deferred) else not isinstance(result, NotRequested)


def _is_of_comments(feed: str, page: PageResult) -> bool:
    """Blogs give each post a feed of its comments, under the post's own path."""
    is_post = page.extracted is not None and page.extracted.published_at is not None and page.target.depth > 0
    return "comments" in target_of(feed).lower() or (is_post and feed.startswith(page.target.url))
