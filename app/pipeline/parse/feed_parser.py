"""The parse stage of a sitemap or a feed."""

import hashlib

from msgspec.structs import replace

from longline.content.feeds.entries import NotAListing
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.core.http.headers import Headers, parse_head
from longline.core.outcomes import Listed, Outcome
from longline.core.plain_text import one_line
from longline.core.urls.keys import url_id


def parse_listing(outcome: Outcome) -> Outcome:
    """The same bytes as last time count as a 304."""
    capture, prior, outcome = outcome.capture, outcome.target.prior, replace(outcome, capture=None)
    if capture is None or outcome.state != "fetched":
        return outcome
    body = capture.raw_body
    if prior and prior.digest == hashlib.sha256(body).digest():
        return replace(outcome, status=304)
    try:
        links, listed = read_entries(body, outcome.target.url, parse_head(capture.head)[1], cut=bool(capture.cut))
    except NotAListing as error:
        return replace(outcome, state="failed", reason="not_a_listing", detail=one_line(str(error)))
    if capture.cut:  # the next read must not be told that nothing has changed
        listed = replace(listed, notes=(*listed.notes, "the body was cut"))
        outcome = replace(outcome, etag=None, last_modified=None)
    return replace(outcome, links=links, listed=listed)


def read_entries(body: bytes, url: str, headers: Headers, *, cut: bool = False) -> tuple[dict[str, str], Listed]:
    """The pages' URLs by id, and the rest that it says. Raises NotAListing."""
    listing = read_listing(body, url, headers, cut=cut)
    entries = {url_id(entry.url): entry for entry in listing.entries if not entry.nested}
    return {key: entry.url for key, entry in entries.items()}, Listed(
        kind=listing.kind,
        digest=hashlib.sha256(body).digest(),
        nested=[entry.url for entry in listing.entries if entry.nested],
        modified={key: entry.modified for key, entry in entries.items() if entry.modified},
        periods={key: entry.period for key, entry in entries.items() if entry.period},
        hub=next(iter(listing.hubs), None),
        topic_url=listing.self_url,
        ttl=listing.ttl,
        notes=tuple(map(one_line, listing.notes)),
    )
