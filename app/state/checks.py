"""Owns `checks`: how to ask whether a page has changed, and how often it has."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_REMOVE = text("DELETE FROM checks WHERE url_id = ANY(CAST(:ids AS uuid[]))")


def remove(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_REMOVE, {"ids": as_array(ids)})
