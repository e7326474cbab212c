"""What the fetch stage is given: a leased host, and some of its URLs.

The records that travel between stages are Structs, which are several times cheaper than dataclasses to make and encode.
"""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from longline.core.batch import FoundLink, PriorityFeatures
from longline.core.reasons import Reason
from longline.core.requisites import Role
from longline.core.settings.batch_settings import NO_SETTINGS, BatchSettings, read_as
from longline.core.settings.model import Settings
from longline.core.states import FeedKind, Rendering, Work

# For the Last-Modified of a wall that was taken as real. The real page is older, and would get a 304 for good.
WITHHELD = ""


class Validators(Struct, frozen=True, omit_defaults=True):
    """What a conditional request sends back."""

    etag: str | None = None
    last_modified: str | None = None


class PreviousFetch(Struct, frozen=True, omit_defaults=True):
    """What the last visit to a URL found."""

    age: float  # seconds since
    is_document: bool
    status: int | None = None
    digest: bytes | None = None  # of a page's main text, or of the body of a sitemap or feed
    history: list[float] = []  # of its changes: see change_rate.py
    validators: Validators = Validators()
    pagerank: float | None = None  # times the number of pages, so that the average is 1
    rendering: Rendering | None = None
    content_hash: bytes | None = None
    recipe: str | None = None  # by which it was read
    read_by: str | None = None  # the stamp of the handlers and extractors that read it
    dropped_type: str | None = None  # its media type, if its body was left out for that
    media_type: str | None = None  # if a handler read it
    reader: BatchSettings | None = None  # of the batch that first stored it, if that is another
    lacks_headers: bool = False  # that batch sends the host a header which this one does not
    in_no_batch: bool = False  # as after `fetch`
    archived: bool = False  # its present version was stored with its request and its requisites
    checked_at: datetime | None = None  # on the database's clock; `age` is that of when the visit began


class VisitUrl(Struct, frozen=True, omit_defaults=True):
    """A URL that a visit holds."""

    id: str
    url: str
    depth: int
    parent: str | None = None
    hops: int = 0
    tries: int = 0
    lost: int = 0  # visits that held it and never ended
    fresh_enough: bool = False  # it was fetched so lately, perhaps for another batch, that only its links are wanted
    recrawl: bool = False
    features: PriorityFeatures = PriorityFeatures()
    topic: str | None = None  # of its batch
    previous: PreviousFetch | None = None
    period: float | None = None  # a sitemap's hint of how often it changes
    feed_kind: FeedKind | None = None  # if it is a sitemap or feed, and no page
    robots_token: str | None = None  # if a header for its host has named another agent than the settings do
    role: Role | None = None  # if it is a requisite, and no page; `depth` then counts from its page

    @property
    def is_page(self) -> bool:
        return self.feed_kind is None and self.role is None

    def settings(self, of_batch: Settings) -> Settings:
        return read_as(of_batch, self.previous.reader) if self.previous else of_batch

    def as_link(self) -> FoundLink:
        return FoundLink(self.id, self.url, self.depth, self.parent, self.hops, None, self.features)


@dataclass(frozen=True, slots=True)
class LeasedHost:
    """A host's row, as the holder of its lease found it."""

    id: int
    name: str
    seeded: bool = False  # a user named it, so it may have a private address
    crawl_delay: float = 0.0
    idle_for: float | None = None  # seconds since its last request ended
    failures: int = 0
    trouble: Reason | None = None
    trouble_detail: str | None = None
    trouble_status: int | None = None
    answering_origin: str | None = None
    mirror_of: str | None = None
    head_first: bool = False
    session: str | None = field(default=None, repr=False)  # its cookies and credentials, as JSON
    yields: str | None = None  # of its URL shapes, as JSON
    walled: bool = False  # a wall hides all its pages, so this visit is only a probe


@dataclass(frozen=True, slots=True)
class Visit:
    token: str
    batch_id: int
    host: LeasedHost
    targets: list[VisitUrl]
    kind: Work = Work.PAGE
    batch_name: str = ""
    urgent: bool = False  # somebody is waiting for its one page
    settings: BatchSettings = NO_SETTINGS
    shared_delay: float = 0.0  # the host's own, or the longest of the other batches that have work on it
    leased_for: float = 0.0  # seconds
