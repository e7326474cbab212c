"""Narrows documents by batch, host, language and date, as conditions in SQL."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from longline.core.urls.keys import key_hash

# After `batch_id`, or after `batch_id + 0` to read a whole batch by its index.
AMONG_BATCHES = "= ANY(CAST(:batches AS int[]))"


@dataclass(frozen=True, slots=True)
class Filters:
    """The conditions are on a page as `p` and its version as `v`, and take `parameters`."""

    hosts: tuple[str, ...] | None = None
    languages: tuple[str, ...] | None = None
    fetched_from: datetime | None = None
    fetched_until: datetime | None = None
    published_from: date | None = None
    published_until: date | None = None
    batches: tuple[int, ...] | None = None
    at: datetime | None = None  # the corpus as it was then

    def of_batches(self, batches: Iterable[int] | None) -> "Filters":
        return replace(self, batches=None if batches is None else tuple(batches))

    @property
    def in_batches(self) -> str:
        """Whether one of them has reached the page. It is no part of `condition`, as a copy may speak for a page."""
        if self.batches is None:
            return "true"
        return f"EXISTS (SELECT FROM members m WHERE m.url_id = p.url_id AND m.batch_id {AMONG_BATCHES} AND m.reached)"

    @property
    def has_dates(self) -> bool:
        return any((self.fetched_from, self.fetched_until, self.published_from, self.published_until))

    @property
    def on_host(self) -> str:
        """An id starts with its host's hash, so each host is one range of the key."""
        if self.hosts is None:
            return "true"
        ranges = (f"p.url_id BETWEEN '{hashed:0<32}' AND '{hashed:f<32}'" for hashed in map(key_hash, self.hosts))
        return f"({' OR '.join(ranges) or 'false'})"

    @property
    def in_force(self) -> str:
        """Whether the version is its URL's current one, or was so `at` that time. It is no part of `condition`."""
        if self.at is None:
            return "v.superseded_at IS NULL"
        # An imported version may lie between another and a 304 that confirms that.
        return """v.fetched_at <= :at AND coalesce(v.superseded_at, 'infinity') > :at AND (
            SELECT superseded_at > :at FROM versions WHERE url_id = v.url_id AND fetched_at > v.fetched_at
              AND fetched_at <= :at ORDER BY fetched_at DESC LIMIT 1) IS NOT TRUE"""

    @property
    def on_content(self) -> str:
        """`on_version`, whenever it was fetched."""
        return replace(self, fetched_from=None, fetched_until=None).on_version

    @property
    def on_version(self) -> str:
        conditions = (
            (self.languages, "v.language = ANY(CAST(:languages AS text[]))"),
            (self.fetched_from, "v.fetched_at >= :fetched_from"),
            (self.fetched_until, "v.fetched_at <= :fetched_until"),
            (self.published_from, 'left(v.published_at, 10) COLLATE "C" >= :published_from'),
            (self.published_until, 'left(v.published_at, 10) COLLATE "C" <= :published_until'),
        )
        return " AND ".join(condition for given, condition in conditions if given is not None) or "true"

    @property
    def condition(self) -> str:
        return f"{self.on_host} AND {self.on_version}"

    @property
    def parameters(self) -> dict[str, Any]:
        return {
            "batches": list(self.batches or ()),
            "languages": list(self.languages or ()),
            "fetched_from": self.fetched_from,
            "fetched_until": self.fetched_until,
            "published_from": str(self.published_from),
            "published_until": str(self.published_until),
            "at": self.at,
        }


NO_FILTERS = Filters()


def on_host(url_id: str, host_id: str) -> str:
    """The condition that a URL is a host's, as a range of the key."""
    first, last = (f"CAST(lpad(to_hex({host_id}), 16, '0') || repeat('{digit}', 16) AS uuid)" for digit in "0f")
    return f"{url_id} BETWEEN {first} AND {last}"
