"""Owns `checks`: how to ask whether a page has changed, and how often it has."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.state.db.engine import as_array, as_json

_SAVE = text("""
    INSERT INTO checks SELECT * FROM json_populate_recordset(CAST(NULL AS checks), :rows)
    ON CONFLICT (url_id) DO UPDATE SET
        history = excluded.history, etag = excluded.etag, last_modified = excluded.last_modified
""")
_REMOVE = text("DELETE FROM checks WHERE url_id = ANY(CAST(:ids AS uuid[]))")


class PageCheck(Struct, frozen=True):
    url_id: str
    history: list[float]
    etag: str | None
    last_modified: str | None


def save(connection: Connection, checks: Sequence[PageCheck]) -> None:
    if checks:
        connection.execute(_SAVE, {"rows": as_json(checks)})


def remove(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_REMOVE, {"ids": as_array(ids)})
