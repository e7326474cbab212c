"""Owns `batch_change_log` and `batch_changes`: what a batch's change feed has beyond the corpus's.

A batch lists a page that it has reached. Where it has only copies of a page, the first of them stands in.
"""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.state.db.engine import as_array

CHUNK = 5000

_IDS = "ANY(CAST(:ids AS uuid[]))"
_NOTE = text("INSERT INTO batch_change_log SELECT :batch, unnest(CAST(:ids AS uuid[]))")
_NOTE_LEFT = text(f"""
    INSERT INTO batch_change_log SELECT :batch, url_id, state = 'stored' FROM pages WHERE url_id = {_IDS}
""")
_NOTE_COPIES = text(f"""
    INSERT INTO batch_change_log SELECT batch_id, url_id FROM members
    WHERE url_id = {_IDS} AND reached AND state = 'duplicate'
    UNION SELECT batch_id, url_id FROM batch_changes WHERE url_id = {_IDS} AND original IS NOT NULL
""")
_HELD = "(SELECT reached FROM members WHERE (url_id, batch_id) = (p.url_id, g.batch_id))"
_PUBLISH = text(f"""
    WITH taken AS (
        DELETE FROM batch_change_log WHERE ctid = ANY(ARRAY(SELECT ctid FROM batch_change_log LIMIT {CHUNK}))
        RETURNING *
    ), groups AS (
        SELECT batch_id, coalesce((SELECT original FROM pages WHERE url_id = t.url_id), url_id) AS root FROM taken t
        WHERE batch_id IN (SELECT id FROM batches)
        UNION SELECT batch_id, original FROM taken JOIN batch_changes USING (url_id, batch_id)
        WHERE original IS NOT NULL
    ), listed AS MATERIALIZED (
        SELECT batch_id, root, coalesce(
            (SELECT url_id FROM pages p WHERE url_id = root AND state = 'stored' AND {_HELD}),
            (SELECT url_id FROM pages p WHERE original = root AND {_HELD} ORDER BY version_at LIMIT 1)) AS url_id
        FROM groups g
    ), news AS (
        SELECT batch_id, url_id, nullif(root, url_id) AS original FROM listed JOIN taken USING (batch_id, url_id)
        UNION SELECT batch_id, url_id, root FROM listed l WHERE url_id <> root AND root IS DISTINCT FROM (
            SELECT original FROM batch_changes WHERE (url_id, batch_id) = (l.url_id, l.batch_id))
        UNION SELECT batch_id, url_id, NULL FROM (
            SELECT c.batch_id, c.url_id FROM groups g
            JOIN batch_changes c ON (c.original, c.batch_id) = (root, g.batch_id)
            UNION SELECT batch_id, url_id FROM taken WHERE has_left AND batch_id IN (SELECT id FROM batches)
            EXCEPT SELECT batch_id, url_id FROM listed) ended
    ), placed AS (
        INSERT INTO batch_changes SELECT url_id, batch_id, :after + row_number() OVER (), original FROM news
        ON CONFLICT (url_id, batch_id) DO UPDATE SET position = excluded.position, original = excluded.original
        RETURNING *
    )
    SELECT (SELECT count(*) FROM taken), (SELECT max(position) FROM placed), (
        SELECT json_agg(json_build_array(batch_id, url_id) ORDER BY position) FROM placed
        WHERE batch_id IN (SELECT id FROM batches WHERE receivers ? 'documents.changed'))
""")
_REMOVE = text("DELETE FROM batch_changes WHERE batch_id = :batch")  # publishing drops its log


def note(connection: Connection, batch: int, ids: Collection[str]) -> None:
    """Pages that have joined the batch with no change of their own, or copies that have changed."""
    if ids:
        connection.execute(_NOTE, {"batch": batch, "ids": as_array(ids)})


def note_left(connection: Connection, batch: int, ids: Collection[str]) -> None:
    if ids:
        connection.execute(_NOTE_LEFT, {"batch": batch, "ids": as_array(ids)})


def note_copies(connection: Connection, ids: Collection[str]) -> None:
    """For pages that have changed outside a visit: in each batch in which they are copies, or stood in."""
    if ids:
        connection.execute(_NOTE_COPIES, {"ids": as_array(ids)})


def publish_some(connection: Connection, after: int) -> tuple[int, int | None, list[tuple[int, str]]]:
    """For whoever gives out positions. The rows taken, the last position, and each listening batch with its page."""
    taken, last, heard = connection.execute(_PUBLISH, {"after": after}).one()
    return taken, last, heard or []


def remove_batch(connection: Connection, batch: int) -> None:
    connection.execute(_REMOVE, {"batch": batch})
