"""Read a sitemap or a feed, whichever the bytes turn out to be. No I/O."""

from datetime import UTC, datetime

from longline.content.feeds.body_text import BodyText
from longline.content.feeds.entries import EntryCollector, NotAListing, SitemapOrFeed
from longline.content.feeds.feed_kind import DetectedFormat, sniff
from longline.content.feeds.json_feed import read_json_feed
from longline.content.feeds.rss_atom import FeedReader
from longline.content.feeds.sitemap import SitemapReader, read_url_list
from longline.content.feeds.xml_events import BrokenXml, LenientScanner, parse
from longline.content.html.directives import header_links
from longline.core.http.headers import Headers
from longline.core.urls.resolve import escape_header


def read_listing(
    body: bytes, url: str, headers: Headers, *, cut: bool = False, now: datetime | None = None
) -> SitemapOrFeed:
    """Read `body`, which came from the resolved URL `url` and may be gzip. Raises NotAListing.

    `cut` says that it broke off. `now` decides which dates lie in the future.
    """
    now = now or datetime.now(UTC)
    text = BodyText(body, headers.content_type(), url)
    head, _ = text.open()
    if not head and text.cut_note:
        raise NotAListing(f"nothing to read ({text.cut_note})")
    found = sniff(head)
    if found.name == "json":
        read_json_feed(text.blocks(), collector := EntryCollector(url, now))
    elif found.name == "text":
        read_url_list(text, collector := EntryCollector(url, now), cut)
    else:
        collector = _read_xml(text, found, url, now)
    collector.notes[:0] = filter(None, (text.cut_note, text.charset_note))

    announced = EntryCollector(url, now)
    for href, relations, _ in header_links(headers.get_all("link")):
        announced.add_link(relations, escape_header(href), url)
    collector.hubs = announced.hubs or collector.hubs
    collector.self_url = announced.self_url or collector.self_url
    return collector.result("feed" if found.name in ("feed", "json") else "sitemap")


def _read_xml(text: BodyText, found: DetectedFormat, url: str, now: datetime) -> EntryCollector:
    new_reader = SitemapReader if found.name == "sitemap" else FeedReader
    reader = new_reader(EntryCollector(url, now), found.root)
    notes = ["text before the XML passed over"] if found.has_junk else []
    if found.entities:
        notes.append("the DTD's entities are not expanded")
    try:
        with reader.collector.until_limit():
            parse(text.blocks(found.start), reader)
    except BrokenXml as fault:
        if not (fault.is_at_end and text.cut_note):  # a cut has a note of its own
            notes.append(f"broken XML repaired: {fault}")
            reader = new_reader(EntryCollector(url, now), found.root)
            with reader.collector.until_limit():
                LenientScanner(reader, found.entities).scan(text.blocks(found.start))
    with reader.collector.until_limit():
        reader.finish()
    reader.collector.notes[:0] = notes
    return reader.collector
