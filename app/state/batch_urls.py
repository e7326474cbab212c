"""Owns `members`: what became of each URL in each batch. Once a URL is `reached`, its state follows its page's."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

_OF_IDS = "url_id = ANY(CAST(:ids AS uuid[]))"
_MARK_PURGED = text(f"""
    UPDATE members SET reached = true, state = 'skipped', reason = 'purged', detail = NULL,
        topic_score = NULL, due_at = NULL
    WHERE {_OF_IDS} AND (reached OR state = 'queued')
""")


def mark_purged(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(_MARK_PURGED, {"ids": as_array(ids)})
