"""Owns `losses`: the versions whose records `verify` found damaged, and wrote off."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, text

from longline.state.db.engine import as_json

_ADD = text("""
    INSERT INTO losses SELECT url_id, fetched_at
    FROM json_to_recordset(:rows) AS r(url_id uuid, fetched_at timestamptz) JOIN versions USING (url_id, fetched_at)
    ON CONFLICT DO NOTHING
""")


def add(connection: Connection, keys: Sequence[Mapping[str, Any]]) -> None:
    """Those of the versions, each a `url_id` and `fetched_at`, that still exist."""
    connection.execute(_ADD, {"rows": as_json(keys)})
