"""Where the corpus stands, as against an index's cursor."""

from typing import Any

from sqlalchemy import Engine, Row, text

from longline.query.search.engine import FORMAT, Cursor
from longline.state.incarnations import IS_LOST

# A page's place in the feed only ever moves on. If the witness's is behind the cursor, the database is an older one.
_STANDING = text(f"""
    SELECT f.head, f.expired, EXISTS (SELECT FROM change_log) AS unpublished,
           coalesce((SELECT max(position) FROM changes) > :position, false) AS behind,
           (SELECT coalesce(max(number), 0) FROM search_erasures) AS erased,
           coalesce((SELECT position FROM changes WHERE url_id = :witness), f.expired) < :position
               OR {IS_LOST} AS restored,
           pg_is_in_recovery() AS is_replica,
           coalesce(CAST(c.ranked_at AS text), 'never') AS ranking, c.ranked_pages,
           (SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id = 0 AND state = 'stored') AS documents,
           current_setting('transaction_read_only') = 'off' AND has_table_privilege('changes', 'INSERT') AS writable
    FROM change_positions f, corpus c
""")
_LEFT = text("SELECT count(*) FROM changes WHERE position > :position AND position <= :head")


def standing(database: Engine, cursor: Cursor | None = None) -> Row[Any]:
    cursor = cursor or Cursor()
    with database.connect() as connection:
        return connection.execute(_STANDING, {"position": cursor.position, "witness": cursor.witness}).one()


def is_usable(cursor: Cursor, now: Row[Any]) -> bool:
    """An index may be ahead of a replica, as one who uses the primary may keep it up."""
    is_ahead = now.restored or cursor.cleared > now.erased
    return cursor.format == FORMAT and (now.is_replica or not is_ahead)


def is_audit_due(cursor: Cursor, now: Row[Any]) -> bool:
    missed_deletes = now.expired > max(cursor.position, cursor.swept)
    return cursor.audit_at is not None or cursor.audited != now.ranking or missed_deletes


def first_cursor(database: Engine) -> Cursor:
    """An empty index has nothing to lose by earlier deletes and purges."""
    now = standing(database)
    return Cursor(cleared=now.erased, erased=now.erased, swept=now.head, audited=now.ranking)


def changes_between(database: Engine, position: int, head: int) -> int:
    with database.connect() as connection:
        return int(connection.scalar(_LEFT, {"position": position, "head": head}))
