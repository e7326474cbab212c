"""Gives pages that were not fetched in this visit the links that are stored for them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, text

from longline.core.outcomes import Outcome
from longline.core.urls.keys import url_id
from longline.core.urls.packed_links import unpack_links
from longline.core.urls.resolve import origin_of, target_of
from longline.state.db.engine import as_array


class _Stored(NamedTuple):
    location: str | None
    links: list[str]
    nofollow: list[str]


_STORED = text("SELECT url_id, location, links, nofollow FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[]))")
_URLS = text("SELECT id, url FROM urls WHERE id = ANY(CAST(:ids AS uuid[]))")


def with_stored_links(connection: Connection, outcomes: Sequence[Outcome], kept: Collection[str]) -> list[Outcome]:
    """A known or `kept` page gets its own links. A mirror's page gets its twin's, turned to point at the mirror."""
    sources = {
        o.target.id: url_id(o.twin) if o.twin else o.target.id
        for o in outcomes
        if o.twin or o.state == "known" or o.target.id in kept
    }
    if not sources:
        return list(outcomes)
    pages = {
        page: _Stored(location, unpack_links(page, links), unpack_links(page, nofollow))
        for page, location, links, nofollow in connection.execute(_STORED, {"ids": as_array(sources.values())})
    }
    ids = {link for page in pages.values() for link in (page.location, *page.links, *page.nofollow) if link}
    urls: dict[str, str] = dict(connection.execute(_URLS, {"ids": as_array(ids)}).all())

    def walked(outcome: Outcome) -> Outcome:
        page = pages.get(sources.get(outcome.target.id, ""))
        if page is None:
            return outcome
        links = {link: urls[link] for link in page.links if link in urls}
        if outcome.twin:
            original, mirror = origin_of(outcome.twin), origin_of(outcome.target.url)
            turned = (mirror + target_of(url) for url in links.values() if origin_of(url) == original)
            return replace(outcome, links={url_id(url): url for url in turned})
        nofollow = {link: urls[link] for link in page.nofollow if link in urls}
        return replace(outcome, links=links, nofollow=nofollow, location=urls.get(page.location or ""))

    return [walked(outcome) for outcome in outcomes]
