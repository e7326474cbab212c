"""Where the index stands, and whose turn it is to change it. This loads no NumPy, so asking costs little."""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Row, text

from longline.state.db.engine import transact
from longline.state.db.locks import INDEX_LOCK

T = TypeVar("T")

FORMAT = 1  # of words and entries; an index of another format is built again

_STANDING = text("""
    SELECT i.format, EXISTS (SELECT FROM change_log) AS unpublished,
           (SELECT max(position) FROM changes) > i.position OR f.expired > i.swept AS behind,
           EXISTS (SELECT FROM search_segments WHERE ranked_at IS DISTINCT FROM c.ranked_at) AS outranked,
           (SELECT coalesce(sum(count), 0) FROM tallies WHERE batch_id = 0 AND state = 'stored') AS documents,
           (SELECT count(*) FROM search_unread) AS unread, c.ranked_pages,
           current_setting('transaction_read_only') = 'off'
               AND has_table_privilege('search_index', 'UPDATE') AS writable
    FROM search_index i, change_positions f, corpus c
""")
# The transaction idles while pages are read. The lock is no row's, so that it holds back no vacuum meanwhile.
MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = '10min'"
_TAKE_TURN = text(f"{MAY_IDLE}; SELECT pg_advisory_xact_lock({INDEX_LOCK})")
_IS_FREE = text(f"SELECT pg_try_advisory_xact_lock({INDEX_LOCK})")
_WAS_SEARCHED = text("SELECT format IS NOT NULL FROM search_index")


def standing(engine: Engine) -> Row[Any]:
    with engine.connect() as connection:
        return connection.execute(_STANDING).one()


def is_beats_turn(engine: Engine, setting: str) -> bool:
    """Whether `search_index` wants the index kept up, and nobody else is at it."""
    if setting == "on-demand":
        return False
    with engine.connect() as connection:
        return bool((setting == "always" or connection.scalar(_WAS_SEARCHED)) and connection.scalar(_IS_FREE))


def in_turn(engine: Engine, step: Callable[[Connection], T]) -> T:
    """One transaction that changes the index. Those who index take turns step by step, and share the work."""

    def work(connection: Connection) -> T:
        connection.execute(_TAKE_TURN)
        return step(connection)

    return transact(engine, work)
