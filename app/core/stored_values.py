"""What the store stage finds stored, as values that policies can judge."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from longline.core.parse_results import PluginFaults, Signature


class StoredPage(NamedTuple):
    id: str
    state: str
    reason: str | None
    version_at: datetime | None
    misses: int  # 404s in a row since it was last stored
    content_hash: bytes | None
    text_hash: bytes | None
    canonical: str | None
    has_sketch: bool
    media_type: str | None
    recipe: str | None
    title: str | None
    link_bytes: int  # as they are packed
    failing: bool = False  # its last answer was an error
    links_digest: str | None = None  # the MD5 of those bytes, as a literal


class KeptCopy(Struct, frozen=True, omit_defaults=True):
    """A visit that leaves the stored document as it is."""

    id: str
    misses: int
    detail: str | None = None
    plugin_faults: PluginFaults | None = None
    at: datetime | None = None  # unless it is now


class ComparedPage(NamedTuple):
    signature: Signature
    url: str
    text_hash: bytes
    failing: bool
    similar_to: str | None


class Resemblance(Struct, frozen=True):
    """Of a page that stays a document, though it is like others."""

    id: str
    similar_to: str | None
    similarity: float | None
    stands_in_for: str | None  # the failing page that it would else be folded into


class StoredFeed(NamedTuple):
    id: str
    url: str
    kind: str | None
    given: bool  # by a user
    depth: int
    hops: int
    state: str
    detail: str | None
    digest: bytes | None  # of its body, once it has been read
    checked_at: datetime | None
    seconds: float | None  # between its reads
    pushed: bool | None  # a hub has promised deliveries


class MirrorEvidence(NamedTuple):
    origin: str  # of the site that it seems to copy
    score: int = 0
    marked: bool = False
