"""What the parse stage hands on, and what the dedup stage proposes."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

from longline.core.fetch_results import (
    AlreadyFetched,
    Capture,
    Deferred,
    NotModified,
    NotRequested,
    Redirected,
    Unusable,
    UrlResult,
)
from longline.core.reasons import Reason
from longline.core.requisites import Needs
from longline.core.states import FeedKind, Rendering, State
from longline.core.visit import Validators, VisitUrl
from longline.core.walls import Gist

PluginFaults = dict[str, str]  # for each plug-in that failed, a note that says how


class WarcRecord(Struct, frozen=True):
    """As one gzip member."""

    id: str
    data: bytes
    payload_digest: str = ""


class Archived(Struct, frozen=True):
    """A response that goes into the WARC files. Its body is in the record, and no longer in the capture."""

    capture: Capture
    record: WarcRecord
    request: WarcRecord | None = None


class Signature(Struct, frozen=True):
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
    reason: Reason


class Extracted(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was read out of a body."""

    signature: Signature
    text_hash: bytes  # covers the fields too, and the bytes of a file with little text
    outline_hash: bytes  # of its headings and link targets
    recipe: str
    text_record: WarcRecord
    size: int
    charset: str
    title: str | None
    description: str | None
    language: str | None
    published_at: str | None
    canonical_url: str | None
    media_type: str | None = None  # unless it is HTML
    fields: dict[str, Any] | None = None
    plain_hash: bytes | None = None  # of its text alone, if it has fields
    unmatched: tuple[str, ...] = ()  # the site rules that matched nothing
    plugin_faults: PluginFaults = {}  # of extractors
    fields_pending: bool = False  # the extractors wait for its DOM
    fallback_parser: bool = False  # the fast parser failed on it
    rendering: Rendering | None = None
    dom_record: WarcRecord | None = None


class Outlinks(Struct, frozen=True, omit_defaults=True):
    """Where a page leads. The dictionaries are keyed by URL id."""

    links: dict[str, str] = {}
    nofollow: dict[str, str] = {}
    anchors: dict[str, str] = {}  # the links' text, if a topic or a scorer needs it
    location: str | None = None  # where it redirects
    feeds: tuple[str, ...] = ()
    topic_score: float | None = None  # of its own text, which its links inherit


class LinkSource(Struct, frozen=True, gc=False):
    """A page, sitemap or feed with the links that its batch is to follow."""

    target: VisitUrl
    outlinks: Outlinks


class Echo(Struct, frozen=True):
    """As hashes, what a page says besides what it repeats from its URL."""

    without_tokens: int | None  # all of it, if the URL has a counter or a token
    without_facets: list[int]  # piece by piece, if its path looks like one of many combinations of words


class PageResult(UrlResult, frozen=True, kw_only=True):
    """What a request showed the page to be. The store stage decides whether that replaces what is stored."""

    state: State
    reason: Reason | None = None
    detail: str | None = None
    status: int | None = None
    validators: Validators = Validators()
    archived: Archived | None = None
    extracted: Extracted | None = None
    outlinks: Outlinks = Outlinks()
    phrases: dict[int, int] | None = None  # what it says, for finding traps
    echo: Echo | None = None
    gist: Gist | None = None  # for finding walls, if it is short or has no text record
    read_by: str | None = None  # the stamp of the handlers and extractors, if there are any and none failed
    handler_fault: PluginFaults | None = None
    captured_at: datetime | None = None  # of an imported answer, which is a version even if it is not archived
    requisites: Needs = field(default_factory=dict)  # if its batch archives


class RequisiteResult(UrlResult, frozen=True, kw_only=True):
    """What a request showed a requisite to be."""

    state: State
    reason: Reason | None = None
    detail: str | None = None
    status: int | None = None
    validators: Validators = Validators()
    archived: Archived | None = None
    content_hash: bytes | None = None
    size: int | None = None
    media_type: str | None = None
    needs: Needs = field(default_factory=dict)


class FeedEntries(Struct, frozen=True):
    """What a sitemap or feed says. The dictionaries are keyed by URL id."""

    kind: FeedKind
    digest: bytes  # of its body
    links: dict[str, str]
    nested: list[str]  # the sitemaps of an index
    modified: dict[str, datetime]
    periods: dict[str, float]
    hub: str | None
    topic_url: str | None
    ttl: float | None
    notes: tuple[str, ...]


class FeedRead(UrlResult, frozen=True):
    entries: FeedEntries
    validators: Validators


ParsedPageResult = PageResult | NotModified | Deferred | NotRequested | AlreadyFetched
ParsedFeedResult = FeedRead | NotModified | Redirected | Unusable | Deferred | NotRequested
ParsedRequisiteResult = RequisiteResult | NotModified | Deferred | NotRequested | AlreadyFetched
ParseResult = ParsedPageResult | ParsedFeedResult | ParsedRequisiteResult
