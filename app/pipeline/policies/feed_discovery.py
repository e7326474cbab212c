"""Which sitemaps and feeds a visit's pages and robots.txt point to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from longline.core.outcomes import Outcome
from longline.core.settings.model import Settings
from longline.core.urls.resolve import BadUrl, origin_of, resolve, target_of

_MOST_SITEMAPS = 1000  # from one robots.txt
_has_listing_name = re.compile(
    r"(?:\.(?:xml|rss|atom|rdf)|/(?:sitemap|urls)[^/]*\.txt|/feed\.json)(?:\.gz)?$|/(?:feed|rss|atom)/?$"
).search
_has_listing_type = re.compile(r"xml|rss|atom|json|gzip|text/plain|octet-stream").search


class Source(NamedTuple):
    url: str
    kind: str | None  # "sitemap" or "feed", if that is known
    depth: int
    found_on: str | None  # None if a user gave it
    hops: int = 0


def named_like_listing(url: str) -> bool:
    return _has_listing_name(target_of(url).partition("?")[0].lower()) is not None


def sources_in(outcomes: Sequence[Outcome], scope: str, settings: Settings) -> Iterator[Source]:
    """Under scope `any`, only the seeds' sitemaps and feeds are read: a farm could name them without end."""
    for outcome in outcomes:
        url, depth = outcome.target.url, outcome.target.depth
        if depth == 0 and (
            outcome.reason == "listing" or (outcome.reason == "not_html" and _has_listing_type(outcome.detail or ""))
        ):
            yield Source(url, None, 0, None)
            continue
        if outcome.sitemaps and settings.sitemaps and (depth == 0 or scope != "any"):
            robots = origin_of(url) + "/robots.txt"
            for named in outcome.sitemaps[:_MOST_SITEMAPS]:
                with suppress(BadUrl):
                    yield Source(resolve(named, robots), "sitemap", 1, robots)
        answered = outcome.state == "known" or (outcome.status and outcome.state != "redirected")
        if depth == 0 and settings.sitemaps and answered:
            yield Source(origin_of(url) + "/sitemap.xml", "sitemap", 1, url)
        if settings.feeds and (depth == 0 or scope != "any"):
            yield from (
                Source(feed, "feed", depth + 1, url) for feed in outcome.feeds if not _is_of_comments(feed, outcome)
            )


def _is_of_comments(feed: str, page: Outcome) -> bool:
    """Blogs give each post a feed of its comments, under the post's own path."""
    is_post = page.parsed is not None and page.parsed.published_at is not None and page.target.depth > 0
    return "comments" in target_of(feed).lower() or (is_post and feed.startswith(page.target.url))
