"""What travels down the chain: `fetch` makes an outcome for each URL, `parse` and `dedup` add to it.

Structs are several times cheaper to make, copy and encode than dataclasses.
"""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

# "fetched" awaits its verdict, "retry" stays in the frontier, and "known" was fetched before and is only walked.
State = Literal["fetched", "redirected", "skipped", "failed", "gone", "retry", "known"]

SOUP_NOTE = "read by Beautiful Soup"  # stored notes are known by this start


class Merit(NamedTuple):
    """What speaks for fetching a URL, besides its depth. It is stored as an array in this order."""

    cash: float = 1.0  # the running link score: a seed has 1, and each page shares most of its own among its links
    weight: float = 1.0  # of the seed that it stems from
    topic: float = 0.0  # from 0 to 1
    detour: float = 0  # the off-topic pages in a row that led to it
    custom: float = 0.0  # the user's scorer's points
    fresh: float = 0  # 1 if it is news: new in a feed, or in a sitemap or page that was read before


class Prior(Struct, frozen=True):
    """What the last visit to a URL found."""

    age: float  # seconds since
    is_document: bool
    status: int | None = None
    digest: bytes | None = None  # of a page's main text, or of a listing's body
    history: list[float] = []
    etag: str | None = None
    last_modified: str | None = None
    pagerank: float | None = None  # times the number of pages, so that the average is 1
    rendering: str | None = None  # as in Outcome
    read_by: str | None = None  # the stamp of the handlers and extractors that read it
    dropped: str | None = None  # its media type, if its body was left out for that
    media_type: str | None = None  # if a handler read it


class Target(Struct, frozen=True):
    """A URL that a visit holds."""

    id: str
    url: str
    depth: int
    parent: str | None = None
    hops: int = 0
    tries: int = 0
    lost: int = 0
    known: bool = False
    recrawl: bool = False
    merit: Merit = Merit()
    topic: str | None = None  # of its batch
    prior: Prior | None = None
    period: float | None = None  # a sitemap's hint of how often it changes
    listing: str | None = None  # "sitemap", "feed" or "unknown", if it is no page


class Capture(Struct, frozen=True):
    """A response as it came. `parse` moves its body into a WARC record."""

    head: bytes
    raw_body: bytes
    address: str
    at: datetime
    seconds: float
    cut: str | None
    notes: tuple[str, ...]
    media_type: str | None = None  # unless it is HTML


class Record(Struct, frozen=True):
    """A WARC record as one gzip member."""

    id: str
    data: bytes
    payload_digest: str = ""


class Print(Struct, frozen=True):
    """All that folding needs to know of a page."""

    id: str
    content_hash: bytes
    bands: list[int]
    sketch: bytes | None
    canonical: str | None


class Fold(Struct, frozen=True):
    """The finding that a page is a copy of `original`, as that was when it had `original_hash`."""

    id: str
    original: str
    original_hash: bytes
    similarity: float
    reason: str


class Parsed(Struct, frozen=True):
    print: Print
    text_hash: bytes  # covers the fields too, and the bytes of a file with little text
    text_record: Record
    size: int
    charset: str
    title: str | None
    description: str | None
    language: str | None
    published_at: str | None
    canonical_url: str | None
    media_type: str | None = None  # unless it is HTML
    fields: dict[str, Any] | None = None


class Listed(Struct, frozen=True):
    """What a sitemap or feed says, besides its links."""

    kind: str
    digest: bytes
    nested: list[str]
    modified: dict[str, datetime]  # by URL id
    periods: dict[str, float]
    hub: str | None
    topic_url: str | None
    ttl: float | None
    notes: tuple[str, ...]


class Outcome(Struct, frozen=True):
    target: Target
    state: State
    reason: str | None = None
    detail: str | None = None
    requested: bool = False  # the outcome is the URL's own, true for every batch
    status: int | None = None
    location: str | None = None
    retry_in: float = 0.0
    twin: str | None = None  # on a mirror, the URL of the original's page that stands in for this one
    capture: Capture | None = None
    record: Record | None = None
    parsed: Parsed | None = None
    links: dict[str, str] = {}
    nofollow: dict[str, str] = {}
    anchors: dict[str, str] = {}  # the links' text, if a topic or a scorer needs it
    topic_score: float | None = None
    phrases: dict[int, int] | None = None  # what it says, for finding traps
    etag: str | None = None
    last_modified: str | None = None
    sitemaps: tuple[str, ...] = ()  # that its host's robots.txt names
    feeds: tuple[str, ...] = ()
    listed: Listed | None = None
    rendering: str | None = None  # "shell" if it looks as if it needs a browser; then "rendered" or "failed"
    dom_record: Record | None = None
    read_by: str | None = None  # the stamp of the handlers and extractors, if there are any and none failed
