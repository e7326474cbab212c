"""Keeps the faults of filters and scorers with the URLs that they befell, and counts all plug-ins' faults."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.plugins.runner import FAULT_MARK, FAULT_PREFIX
from longline.state.db.engine import as_json

Faults = dict[str, list[str]]  # notes, by URL id


class Failing(NamedTuple):
    urls: int
    url: str  # one of them
    note: str


_NOTE = text("""
    UPDATE members m SET notes = f.notes FROM json_to_recordset(:rows) AS f(id uuid, notes text[])
    WHERE (m.url_id, m.batch_id) = (f.id, :batch)
""")
_NOTES = text("SELECT DISTINCT unnest(notes) FROM members WHERE url_id = :url ORDER BY 1")
# A URL's faults stand with its membership, with its present version, or in the detail of its last visit.
_FAILING = text("""
    WITH faults AS (
        SELECT DISTINCT m.url_id, substr(note, strpos(note, :prefix)) AS note
        FROM members m LEFT JOIN pages p ON p.url_id = m.url_id AND m.reached
        LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at),
        unnest(m.notes || v.notes || p.detail) AS note
        WHERE (CAST(:batch AS int) IS NULL OR m.batch_id + 0 = :batch) AND note LIKE :pattern
    )
    SELECT DISTINCT ON (split_part(note, :mark, 1)) count(*) OVER (PARTITION BY split_part(note, :mark, 1)),
           (SELECT url FROM urls WHERE id = url_id), note
    FROM faults ORDER BY split_part(note, :mark, 1), url_id
""")


def note_faults(connection: Connection, batch_id: int, faults: Mapping[str, list[str]]) -> None:
    """For members whose rows the caller has locked."""
    if faults:
        rows = [{"id": url_id, "notes": notes} for url_id, notes in faults.items()]
        connection.execute(_NOTE, {"batch": batch_id, "rows": as_json(rows)})


def faults_of(connection: Connection, url_id: str) -> list[str]:
    return list(connection.scalars(_NOTES, {"url": url_id}))


def failing_plugins(connection: Connection, batch_id: int | None) -> list[Failing]:
    """A row for each. This reads the whole batch, or with None the whole corpus."""
    words = {"prefix": FAULT_PREFIX, "mark": FAULT_MARK, "pattern": f"%{FAULT_PREFIX}%{FAULT_MARK}%"}
    return [Failing(*row) for row in connection.execute(_FAILING, words | {"batch": batch_id})]
