"""Turns the log that a trigger on `pages` writes into the change feed, and drops the feed's old deletes."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, Engine, text

from longline.state.db.engine import as_array, transact
from longline.state.versions import DIFFERS

_CHUNK = 5000

# The trigger sees only a new version or state. With no version before, the change is published whatever that said.
_NOTE_CHANGED = text("""
    INSERT INTO change_log (url_id, after)
    SELECT url_id, version_at FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[])) AND state = 'stored'
    ON CONFLICT (began_at, transaction_id, url_id) DO UPDATE SET before = NULL
""")
_TAKE_TURN = text("SELECT FROM change_positions FOR UPDATE")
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
               (SELECT now() FROM pages WHERE url_id = c.url_id AND state <> 'stored')
        FROM changed c
        ON CONFLICT (url_id) DO UPDATE SET position = excluded.position, deleted_at = excluded.deleted_at
        RETURNING position
    ), moved AS (
        UPDATE change_positions SET head = (SELECT max(position) FROM placed) WHERE EXISTS (SELECT FROM placed)
    )
    SELECT count(*) FROM taken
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


def publish(engine: Engine) -> None:
    """Gives each committed change its place in the feed."""
    while transact(engine, _publish_some) == _CHUNK:
        pass


def expire_deletes(engine: Engine, cutoff: datetime) -> int:
    """The rows of live documents stay, which is why cursor 0 always works."""

    def expire_some(connection: Connection) -> int:
        connection.execute(_TAKE_TURN)
        return int(connection.scalar(_EXPIRE, {"cutoff": cutoff}))

    total = 0
    while count := transact(engine, expire_some):
        total += count
    return total


def _publish_some(connection: Connection) -> int:
    connection.execute(_TAKE_TURN)
    return int(connection.scalar(_PUBLISH))
