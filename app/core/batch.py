"""A batch's options, and the links that are offered to it."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from longline.core.reasons import Reason
from longline.core.settings.batch_settings import BatchSettings

SCOPES = ("prefix", "host", "domain", "any")


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    scope: str = "host"
    include: list[str]
    exclude: list[str]
    max_pages: int | None = None
    max_pages_per_host: int | None = None
    max_depth: int | None = None
    priority: int = 0
    topic: str | None = None
    recrawl: str | None = None


@dataclass(frozen=True, kw_only=True)
class BatchRules(BatchOptions):
    """The options of a stored batch."""

    id: int
    name: str
    revision: int  # rises when they change, which outdates the workers' caches
    settings: BatchSettings


class PriorityFeatures(NamedTuple):
    """What speaks for fetching a URL, besides its depth. The column `merit` holds them in this order.

    It leaves out defaults at the end, so these must not change.
    """

    opic: float = 1.0  # OPIC score: a seed has 1, and each page shares most of its own among its links
    seed_weight: float = 1.0  # of the seed that it stems from
    topic: float = 0.0  # from 0 to 1
    off_topic_steps: float = 0  # the off-topic pages in a row that led to it
    scorer_points: float = 0.0  # from the user's scorer
    news: float = 0  # 1 if it is new in a feed, or in a sitemap or page that was read before


class FoundLink(Struct, frozen=True, gc=False):
    """A way to a URL. A seed, and whatever a seed redirects to, has depth 0."""

    id: str
    url: str
    depth: int
    parent: str | None = None
    hops: int = 0  # redirects
    weak: Reason | None = None  # why this link alone does not let the URL in: nofollow, or off topic
    features: PriorityFeatures = PriorityFeatures()
    anchor: str | None = None


class Hop(NamedTuple):
    """A URL on the trail of a seed's redirects, and what it answered."""

    url: str
    status: int | None


class FeedLink(NamedTuple):
    """A way to a sitemap or feed."""

    url: str
    kind: str | None  # a FeedKind, if that is known
    depth: int
    found_on: str | None  # None if a user gave it
    hops: int = 0  # the indexes and redirects that led to it
