"""The parse stage of a sitemap or a feed."""

import hashlib

from msgspec.structs import replace

from longline.content.feeds.entries import NotAListing
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.core.fetch_results import AlreadyFetched, Downloaded, FetchResult, NotModified, Unusable
from longline.core.http.headers import Headers, parse_head
from longline.core.parse_results import FeedEntries, FeedRead, ParsedFeedResult
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.states import FeedKind
from longline.core.urls.keys import url_id
from longline.core.visit import Validators


def parse_feed(result: FetchResult) -> ParsedFeedResult:
    """It is not archived, so no body travels on. The same bytes as last time count as not modified."""
    assert not isinstance(result, AlreadyFetched)
    if not isinstance(result, Downloaded):
        return replace(result, capture=None) if isinstance(result, Unusable | NotModified) else result
    target, capture = result.target, result.capture
    if target.previous and target.previous.digest == hashlib.sha256(capture.raw_body).digest():
        return NotModified(target=target)
    try:
        entries = read_entries(capture.raw_body, target.url, parse_head(capture.head)[1], cut=bool(capture.cut))
    except NotAListing as error:
        return Unusable(Reason.NOT_A_LISTING, one_line(str(error)), result.status, target=target)
    if capture.cut:  # without validators, the next read cannot be told that nothing has changed
        return FeedRead(replace(entries, notes=(*entries.notes, "the body was cut")), Validators(), target=target)
    return FeedRead(entries, result.validators, target=target)


def read_entries(body: bytes, url: str, headers: Headers, *, cut: bool = False) -> FeedEntries:
    """Raises NotAListing."""
    feed = read_listing(body, url, headers, cut=cut)
    entries = {url_id(entry.url): entry for entry in feed.entries if not entry.nested}
    return FeedEntries(
        kind=FeedKind(feed.kind),
        digest=hashlib.sha256(body).digest(),
        links={key: entry.url for key, entry in entries.items()},
        nested=[entry.url for entry in feed.entries if entry.nested],
        modified={key: entry.modified for key, entry in entries.items() if entry.modified},
        periods={key: entry.period for key, entry in entries.items() if entry.period},
        hub=next(iter(feed.hubs), None),
        topic_url=feed.self_url,
        ttl=feed.ttl,
        notes=tuple(map(one_line, feed.notes)),
    )
