"""Reads the links that are stored with pages."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.parse_results import PageResult
from longline.core.stored_values import StoredPage
from longline.core.urls.packed_links import pack_links, unpack_links
from longline.state import link_lists
from longline.state.db.engine import as_array

# Of a page as `p`, in the form of `pack_links`.
FOLLOWED, NOFOLLOW = "packed_links(p.url_id, p.links)", "packed_links(p.url_id, p.nofollow)"

_READ_PAGES = 500
_LINKS = text(f"SELECT url_id, location, {FOLLOWED}, {NOFOLLOW} FROM pages p WHERE url_id = ANY(CAST(:ids AS uuid[]))")
_ALL_FOLLOWED = text("SELECT url_id, coalesce(links, '') FROM pages WHERE state = 'stored'")


class StoredLinks(NamedTuple):
    """As ids."""

    location: str | None
    links: list[str]
    nofollow: list[str]


def links_of(connection: Connection, ids: Collection[str]) -> dict[str, StoredLinks]:
    return {
        page: StoredLinks(location, unpack_links(page, links), unpack_links(page, nofollow))
        for page, location, links, nofollow in connection.execute(_LINKS, {"ids": as_array(ids)})
    }


def followed_links(connection: Connection) -> Iterator[Sequence[tuple[str, bytes]]]:
    """The id and the packed links of every document, some hundreds at a time and in no order."""
    for rows in connection.execute(_ALL_FOLLOWED, execution_options={"yield_per": _READ_PAGES}).partitions(_READ_PAGES):
        yield link_lists.resolve(connection, [(page, stored) for page, stored in rows])


def has_other_links(result: PageResult, old: StoredPage) -> bool:
    packed = pack_links(old.id, result.outlinks.links)
    return old.links_digest != hashlib.md5(packed.encode(), usedforsecurity=False).hexdigest()
