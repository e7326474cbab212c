"""Taking the URLs from markup: a sitemap, a feed, an OPML outline, a bookmarks file or any saved page."""

import re
from collections.abc import Iterator

from longline.content.feeds.entries import NotAListing, is_absolute
from longline.content.feeds.sitemap_or_feed import read_listing
from longline.content.html.markup import TokenKind, attributes, tokens
from longline.content.seeds.seed_line import SeedLine, bad_line, seed_line
from longline.core.http.headers import Headers
from longline.core.urls.resolve import BadUrl, resolve

# A tag or a declaration, but not <https://example.com/> or <example.com>.
is_markup = re.compile(r"<(?:[?!]|[a-z][\w-]*+(?::[a-z][\w-]*+)?(?:\s|/?>))", re.IGNORECASE).match

_NOWHERE = "http://saved.invalid"  # a file has no address for its relative URLs to resolve against
_RELATIVE = "a relative URL, and the file does not say of which site"
# An outline names a feed and its site. The site is a seed too, as the feed's entries lie there.
_URL_ATTRIBUTES = {"a": ("href",), "area": ("href",), "bookmark": ("href",), "outline": ("xmlurl", "htmlurl", "url")}
_SAVED_FROM = re.compile(r"<!-- saved from url=\(\d+\)(\S+)")  # as browsers mark a page that they save


def listed_seeds(text: str) -> list[SeedLine] | None:
    """None if it is no sitemap or feed. Entries are numbered as if each were a line."""
    body = text.encode(errors="replace")
    try:
        listing = read_listing(body, _NOWHERE + "/", Headers([]))
    except NotAListing:
        return None
    own = listing.self_url
    if own and not own.startswith(_NOWHERE) and any(entry.url.startswith(_NOWHERE) for entry in listing.entries):
        listing = read_listing(body, own, Headers([]))
    seeds = [
        bad_line(number, entry.url.removeprefix(_NOWHERE), _RELATIVE)
        if entry.url.startswith(_NOWHERE)
        else seed_line(number, entry.url, entry.url)
        for number, entry in enumerate(listing.entries, 1)
    ]
    notes = [note for note in listing.notes if "encoding" not in note]  # the text was decoded before
    notes += [] if seeds else ["it lists no URL"]
    return seeds + [bad_line(len(seeds) + 1, f"the {listing.kind}", note) for note in notes]


def linked_seeds(text: str) -> Iterator[SeedLine]:
    number = 0
    for number, (href, base) in enumerate(_links(text), 1):
        try:
            url = href if is_absolute(href) else resolve(href, base or _NOWHERE + "/")
        except BadUrl as error:
            yield bad_line(number, href, str(error))
        else:
            yield bad_line(number, href, _RELATIVE) if url.startswith(_NOWHERE) else seed_line(number, href, url)
    if not number:
        yield bad_line(1, text[:100], "markup without links, and neither a sitemap nor a feed")


def _links(text: str) -> Iterator[tuple[str, str | None]]:
    """Each with the base that the file has declared by then."""
    base = _as_base(found[1], None) if (found := _SAVED_FROM.search(text, 0, 2000)) else None
    # In XML, <title/> is whole. As HTML it would swallow the rest.
    for kind, name, source in tokens(re.sub(r"<title\s*/>", "", text)):
        if kind is TokenKind.START and name == "base":
            base = _as_base(attributes(source).get("href", ""), base)
        elif kind is TokenKind.START and name in _URL_ATTRIBUTES:
            given = attributes(source)
            hrefs = (given.get(attribute, "").strip() for attribute in _URL_ATTRIBUTES[name])
            yield from ((href, base) for href in hrefs if href and href[0] != "#")


def _as_base(href: str, base: str | None) -> str | None:
    try:
        return resolve(href, base or "")
    except BadUrl:
        return base
