"""Owns `frontier`: the work that is left. Whoever adds to it must wake the host queues that are returned."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_UNCLAIMED = "NOT EXISTS (SELECT FROM claims WHERE url_id = f.url_id)"
_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"

_REMOVE_UNCLAIMED = text(f"DELETE FROM frontier f WHERE {_OF_IDS} AND {_UNCLAIMED}")


def remove_unclaimed(connection: Connection, ids: Collection[str]) -> None:
    """From every batch. A URL that a visit holds leaves the frontier with that visit."""
    connection.execute(_REMOVE_UNCLAIMED, {"ids": as_array(ids)})
