"""Tells what a visit meant for each page, as its batch sees it: new, changed, unchanged, gone or failed."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array
from longline.state.versions import DIFFERS

# The batch last saw the page as `o`, and now as `v`. A recrawl that another batch's request has served counts from
# when it came due.
_OUTCOMES = text(f"""
    SELECT i.id, p.state = 'duplicate', CASE
        WHEN p.state = 'failed' OR (p.failing AND p.state IN ('stored', 'duplicate')) THEN 'failed'
        WHEN NOT (SELECT reached FROM members WHERE (url_id, batch_id) = (i.id, :batch))
        THEN CASE WHEN p.state IN ('stored', 'duplicate') THEN 'new' WHEN p.state = 'gone' THEN 'gone' END
        ELSE (
            SELECT CASE WHEN p.state NOT IN ('stored', 'duplicate') THEN CASE WHEN o.state = 'stored' THEN 'gone' END
                        WHEN o.state IS DISTINCT FROM 'stored' THEN 'new'
                        WHEN {DIFFERS} THEN 'changed' ELSE 'unchanged' END
            FROM versions v LEFT JOIN LATERAL (
                SELECT * FROM versions WHERE url_id = i.id AND fetched_at < CASE
                    WHEN i.id = ANY(CAST(:written AS uuid[])) THEN p.version_at
                    WHEN i.id = ANY(CAST(:served AS uuid[]))
                    THEN (SELECT due_at FROM frontier WHERE (url_id, batch_id) = (i.id, :batch))
                    ELSE 'infinity' END
                ORDER BY fetched_at DESC LIMIT 1) o ON true
            WHERE (v.url_id, v.fetched_at) = (i.id, p.version_at)) END
    FROM unnest(CAST(:ids AS uuid[])) AS i(id),
         LATERAL (SELECT state, failing, version_at FROM pages WHERE url_id = i.id OFFSET 0) p
""")


class Outcome(NamedTuple):
    id: str
    is_copy: bool
    name: str | None  # none for what neither is nor was a document, such as a redirect


def outcomes_of(
    connection: Connection, batch: int, ids: Collection[str], written: Collection[str], served: Collection[str]
) -> list[Outcome]:
    """Once the pages are written, and before the batch's own rows are. The `written` have a new version."""
    given = {"ids": as_array(ids), "written": as_array(written), "served": as_array(served), "batch": batch}
    return [Outcome(*row) for row in connection.execute(_OUTCOMES, given)] if ids else []
