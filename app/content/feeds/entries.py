"""What a sitemap or a feed lists, and the bounded collection of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from longline.content.feeds.dates import read_date
from longline.core.settings.model import LONGEST_URL
from longline.core.urls.resolve import BadUrl, host_of, resolve

MAX_URLS = 50_000  # this and the size are the limits of the sitemaps protocol
MAX_BYTES = 50 * 2**20
MAX_HUBS = 10
UNREADABLE = "\ufffd"  # stands for bytes or an entity that could not be read; a URL with it leads nowhere

is_absolute = re.compile(r"https?://", re.IGNORECASE).match
_has_space = re.compile(r"\s").search
_has_second_url = re.compile(r"\shttps?://", re.IGNORECASE).search


class NotAListing(ValueError):
    """The body is neither a sitemap nor a feed. The message says what it is."""


class LimitReached(Exception):
    """A limit ends the reading. The message is the note."""


@dataclass(frozen=True, slots=True)
class Entry:
    url: str
    nested: bool = False  # a sitemap that an index names
    modified: datetime | None = None  # in UTC
    period: float | None = None  # changefreq, in seconds


@dataclass
class SitemapOrFeed:
    kind: Literal["sitemap", "feed"]
    entries: list[Entry]
    hubs: tuple[str, ...] = ()
    self_url: str | None = None
    ttl: float | None = None  # the seconds that a feed asks for between polls
    notes: tuple[str, ...] = ()


def resolve_listed(text: str, base: str) -> str | None:
    """Resolve a listed URL, or return None if it is no URL."""
    text = text.strip()
    if not text or text[0] == "#" or len(text) > LONGEST_URL or UNREADABLE in text:
        return None
    if _has_space(text) and (_has_second_url(text) or not (is_absolute(text) or text[0] == "/")):
        return None  # words would pass for a relative URL
    if not is_absolute(text) and _begins_with_host(text, base):
        text = f"//{text}"
    try:
        url = resolve(text, base)
    except BadUrl:
        return None
    return url if len(url) <= LONGEST_URL else None


def _begins_with_host(text: str, base: str) -> bool:
    first = text.partition("/")[0].lower()
    return first.startswith("www.") or first == host_of(base).removeprefix("www.")


class EntryCollector:
    """What one pass over a sitemap or a feed has found."""

    def __init__(self, url: str, now: datetime) -> None:
        self.url = url
        self.hubs: list[str] = []
        self.self_url: str | None = None
        self.ttl: float | None = None
        self.notes: list[str] = []
        self._now = now
        self._entries: dict[str, Entry] = {}
        self._listed = self._bad = self._characters = 0

    @contextmanager
    def until_limit(self) -> Iterator[None]:
        """A limit ends the block with a note, and what was found before it is kept."""
        try:
            yield
        except LimitReached as limit:
            self.notes.append(str(limit))

    def add(self, url: str | None, *dates: str | None, nested: bool = False, period: float | None = None) -> None:
        """Take an entry with the first of `dates` that is sound. A `url` of None counts as a bad one."""
        self._listed += 1
        if self._listed > MAX_URLS:
            raise LimitReached(f"cut at {MAX_URLS:,} URLs")
        if url is None:
            self._bad += 1
            return
        self._characters += len(url)
        if self._characters > MAX_BYTES:  # a long base is copied into every relative URL
            raise LimitReached(f"cut at {MAX_BYTES >> 20} MiB of URLs")
        modified = None
        for date in dates:
            if date and (modified := read_date(date, self._now)):
                break
        if (known := self._entries.get(url)) is None:
            self._entries[url] = Entry(url, nested, modified, period)
        elif modified and (known.modified is None or modified > known.modified):
            self._entries[url] = replace(known, modified=modified)

    def add_link(self, relations: str, href: str, base: str) -> None:
        """Take a link of the feed's own, if it is one that WebSub looks for."""
        words = relations.lower().split()
        is_hub = "hub" in words and len(self.hubs) < MAX_HUBS
        is_self = "self" in words and self.self_url is None
        if (is_hub or is_self) and (url := resolve_listed(href, base)):
            if is_hub and url not in self.hubs:
                self.hubs.append(url)
            if is_self:
                self.self_url = url

    def result(self, kind: Literal["sitemap", "feed"]) -> SitemapOrFeed:
        bad = [f"{self._bad:,} bad URL{'s' if self._bad > 1 else ''} left out"] if self._bad else []
        notes = tuple(dict.fromkeys(self.notes + bad))
        return SitemapOrFeed(kind, list(self._entries.values()), tuple(self.hubs), self.self_url, self.ttl, notes)
