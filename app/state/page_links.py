"""Reads the links that are stored with pages."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.parse_results import PageResult
from longline.core.stored_values import StoredPage
from longline.core.urls.packed_links import pack_links, unpack_links
from longline.state.db.engine import as_array

_LINKS = text("SELECT url_id, location, links, nofollow FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[]))")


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


def has_other_links(result: PageResult, old: StoredPage) -> bool:
    packed = pack_links(old.id, result.outlinks.links)
    return old.links_digest != hashlib.md5(packed.encode(), usedforsecurity=False).hexdigest()
