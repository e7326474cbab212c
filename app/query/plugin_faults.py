"""The faults of the user's plug-ins, by URL and by plug-in."""

from typing import NamedTuple

from sqlalchemy import Connection, text

# A URL's faults stand with its row in the batch, with its present version, or with its last visit.
_FAILING = text("""
    WITH faults AS (
        SELECT DISTINCT m.url_id, label, note
        FROM members m LEFT JOIN pages p ON p.url_id = m.url_id AND m.reached
        LEFT JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at),
        unnest(ARRAY[m.plugin_faults, v.plugin_faults, p.plugin_faults]) AS own, jsonb_each_text(own) f(label, note)
        WHERE (CAST(:batch AS int) IS NULL OR m.batch_id + 0 = :batch)
          AND coalesce(m.plugin_faults, v.plugin_faults, p.plugin_faults) IS NOT NULL
    )
    SELECT DISTINCT ON (label) count(*) OVER (PARTITION BY label), (SELECT url FROM urls WHERE id = url_id), note
    FROM faults ORDER BY label, url_id
""")


class Failing(NamedTuple):
    urls: int
    url: str  # one of them
    note: str


def failing_plugins(connection: Connection, batch_id: int | None) -> list[Failing]:
    """A row for each. This reads the whole batch, or with None the whole corpus."""
    return [Failing(*row) for row in connection.execute(_FAILING, {"batch": batch_id})]
