"""Finds the batch whose settings read a page: the one that first stored it."""

from collections.abc import Collection

from sqlalchemy import Connection, text

from longline.core.settings.batch_settings import BatchSettings
from longline.state.db.engine import as_array

# Of a page, as `p`.
READER_ID = """coalesce(
    (SELECT id FROM batches WHERE id = p.reader),
    (SELECT min(batch_id) FROM members WHERE url_id = p.url_id AND reached))"""
# Joins it as `r`. Its settings travel through Redis, and so leave out the secrets.
READER = f"""LEFT JOIN LATERAL (
    SELECT id, settings - 'host_headers' - 'webhook_secret' AS settings, command FROM batches WHERE id = {READER_ID}
) r ON true"""
READERS_SETTINGS = "coalesce(CAST(r.settings AS text), '{}'), r.command"
_READERS = text(f"SELECT url_id, {READERS_SETTINGS} FROM pages p {READER} WHERE url_id = ANY(CAST(:ids AS uuid[]))")


def readers_of(connection: Connection, ids: Collection[str]) -> dict[str, BatchSettings]:
    return {page: BatchSettings(*row) for page, *row in connection.execute(_READERS, {"ids": as_array(ids)})}
