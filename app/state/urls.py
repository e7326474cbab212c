"""Owns `urls`: every URL that was ever seen, in the shortest spelling that a page or a seed gave it."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, text

from longline.core.batch import FoundLink
from longline.core.settings.model import LONGEST_URL
from longline.core.urls.keys import url_id
from longline.state.db.engine import as_array, as_json

# All writers insert in the order of the key, so they may wait for one another but never in a circle.
_ADD_URLS = text("""
    INSERT INTO urls SELECT id, url FROM json_to_recordset(:links) AS l(id uuid, url text)
    ORDER BY id ON CONFLICT (id) DO UPDATE SET url = excluded.url WHERE length(excluded.url) < length(urls.url)
""")
_ADD_URL = text("INSERT INTO urls VALUES (:id, :url) ON CONFLICT DO NOTHING")
_URLS = text("SELECT id, url FROM urls WHERE id = ANY(CAST(:ids AS uuid[]))")


def add(connection: Connection, links: Iterable[FoundLink]) -> None:
    rows = [{"id": link.id, "url": link.url[: LONGEST_URL + 1]} for link in links]
    connection.execute(_ADD_URLS, {"links": as_json(rows)})


def add_if_new(connection: Connection, url: str) -> None:
    """Unlike `add`, it leaves a row that exists unlocked."""
    connection.execute(_ADD_URL, {"id": url_id(url), "url": url})


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return dict(connection.execute(_URLS, {"ids": as_array(ids)}).all())
