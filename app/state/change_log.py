"""Turns the log that a trigger on `pages` writes into the change feed and its events, and drops old deletes."""

import math
import time
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, Engine, text

from longline.core.events import EventType
from longline.core.urls.keys import short_id
from longline.state import batch_changes, events
from longline.state.db.engine import as_array, transact
from longline.state.versions import DIFFERS

_CHUNK = batch_changes.CHUNK
_IDS_AN_EVENT = 500

# The trigger sees only a new version or state. With no version before, the change is published whatever that said.
_NOTE_CHANGED = text("""
    INSERT INTO change_log (url_id, after)
    SELECT url_id, version_at FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[])) AND state = 'stored'
    ON CONFLICT (began_at, transaction_id, url_id) DO UPDATE SET before = NULL
""")
_TAKE_TURN_TO_EXPIRE = text("""
    SELECT FROM change_positions WHERE EXISTS (SELECT FROM changes WHERE deleted_at < :cutoff) FOR UPDATE
""")
_HEAD = text("SELECT head, (SELECT left(CAST(id AS text), 8) FROM corpus) FROM change_positions")
_MOVE_HEAD = text("UPDATE change_positions SET head = :head")
_NEXT = text("SELECT greatest(head, CAST(extract(epoch FROM now()) * 1e6 AS bigint)) FROM change_positions")
_IS_PENDING = "(EXISTS (SELECT FROM change_log) OR EXISTS (SELECT FROM batch_change_log))"
_IS_AWAITED = text(f"SELECT EXISTS (SELECT FROM batches WHERE receivers ? 'documents.changed') AND {_IS_PENDING}")
# Locking the row is a write, which a reader of a quiet feed should not make.
_TAKE_TURN_IF_PENDING = text(f"SELECT head FROM change_positions WHERE {_IS_PENDING} FOR UPDATE")
# Only committed rows are seen, so a transaction that commits late gets late positions, and holds nobody up.
# Positions also keep up with the clock: a corpus restored from an older dump does not give the same ones again.
_PUBLISH = text(f"""
    WITH taken AS (
        DELETE FROM change_log WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM change_log ORDER BY began_at, transaction_id LIMIT {_CHUNK})) RETURNING *
    ), changed AS (
        SELECT url_id, max(began_at) AS at FROM taken t
        WHERE similar_before IS DISTINCT FROM similar_after OR before IS DISTINCT FROM after AND NOT EXISTS (
            SELECT FROM versions o JOIN versions v USING (url_id)
            WHERE url_id = t.url_id AND o.fetched_at = t.before AND v.fetched_at = t.after AND NOT {DIFFERS} OFFSET 0)
        GROUP BY url_id
    ), placed AS (
        INSERT INTO changes
        SELECT url_id, row_number() OVER (ORDER BY at, url_id)
                   + (SELECT greatest(head, CAST(extract(epoch FROM now()) * 1e6 AS bigint)) FROM change_positions),
               CASE WHEN (SELECT state FROM pages WHERE url_id = c.url_id) IS DISTINCT FROM 'stored' THEN now() END
        FROM changed c
        ON CONFLICT (url_id) DO UPDATE SET position = excluded.position, deleted_at = excluded.deleted_at
        RETURNING url_id, position, deleted_at
    ), moved AS (
        UPDATE change_positions SET head = (SELECT max(position) FROM placed) WHERE EXISTS (SELECT FROM placed)
    )
    SELECT (SELECT count(*) FROM taken), ARRAY(SELECT url_id FROM placed WHERE deleted_at IS NOT NULL), (
        SELECT json_agg(json_build_array(m.batch_id, url_id) ORDER BY position) FROM placed, LATERAL (
            SELECT batch_id FROM members WHERE url_id = placed.url_id AND reached OFFSET 0) m
        WHERE m.batch_id IN (SELECT id FROM batches WHERE receivers ? 'documents.changed')
          AND EXISTS (SELECT FROM batches WHERE receivers ? 'documents.changed'))
""")
_EXPIRE = text(f"""
    WITH dropped AS (
        DELETE FROM changes WHERE url_id = ANY(ARRAY(
            SELECT url_id FROM changes WHERE deleted_at < :cutoff LIMIT {_CHUNK})) RETURNING position
    )
    UPDATE change_positions SET expired = greatest(expired, (SELECT max(position) FROM dropped))
    RETURNING (SELECT count(*) FROM dropped)
""")


def note_changed(connection: Connection, ids: Collection[str]) -> None:
    """For pages whose present version has come to say something else. It must be the last write to them."""
    connection.execute(_NOTE_CHANGED, {"ids": as_array(ids)})


def publish(engine: Engine, ends_at: float = math.inf) -> bool:
    """Gives each committed change its place in the feed. False if the monotonic clock passed `ends_at` first."""
    while transact(engine, _publish_some):
        if time.monotonic() > ends_at:
            return False
    return True


def is_awaited(connection: Connection) -> bool:
    """Whether there is something to publish, and a batch that wants events of it."""
    return bool(connection.scalar(_IS_AWAITED))


def cursor_at(connection: Connection, position: int | None = None) -> str:
    """None means the head."""
    head, corpus = connection.execute(_HEAD).one()
    return f"c{corpus}-{head if position is None else position:014x}"


def expire_deletes(engine: Engine, cutoff: datetime) -> int:
    """The rows of live documents stay, which is why cursor 0 always works."""

    def expire_some(connection: Connection) -> int:
        if not connection.execute(_TAKE_TURN_TO_EXPIRE, {"cutoff": cutoff}).rowcount:
            return 0
        return int(connection.scalar(_EXPIRE, {"cutoff": cutoff}))

    total = 0
    while count := transact(engine, expire_some):
        total += count
    return total


def _publish_some(connection: Connection) -> bool:
    """True if more may be left."""
    if (before := connection.scalar(_TAKE_TURN_IF_PENDING)) is None:
        return False
    taken, deleted, heard = connection.execute(_PUBLISH).one()
    batch_changes.note_copies(connection, deleted)
    more, last, of_batches = batch_changes.publish_some(connection, connection.scalar(_NEXT))
    if last:
        connection.execute(_MOVE_HEAD, {"head": last})
    by_batch: dict[int, dict[str, None]] = {}
    for batch, page in (*(heard or ()), *of_batches):
        by_batch.setdefault(batch, {})[short_id(page.replace("-", ""))] = None
    cursors = {"since": cursor_at(connection, before), "cursor": cursor_at(connection)} if by_batch else {}
    for batch, pages in by_batch.items():
        ids = list(pages)
        for start in range(0, len(ids), _IDS_AN_EVENT):
            events.add(connection, batch, EventType.CHANGED, {"ids": ids[start : start + _IDS_AN_EVENT], **cursors})
    return _CHUNK in (taken, more)
