"""Our advisory locks. Their numbers stand in one place, so that no two are alike."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

MIGRATION_LOCK = 0x4C4C_0001
ROUND_LOCK = 0x4C4C_0002
NAMING_LOCK = 0x4C4C_0003
TRUST_LOCK = 0x4C4C_0005
RENEWAL_LOCK = 0x4C4C_0006
PURGE_LOCK = 0x4C4C_0007
RANKING_LOCK = 0x4C4C_0010
REMOVAL_LOCK = 0x4C4C_0011
HOLD_LOCK = 0x4C4C_0012
COMMIT_LOCK = 0x4C4C_0013
BLOOM_LOCK = 0x4C4C_0014
WALL_LOCK = 0x4C4C_0015
RUN_LOCK = 0x4C4C_0016
TALLY_LOCK = 0x4C4C_0017
RULES_LOCK = 0x4C4C_0020  # the trigger on `hosts` shares it
INDEX_LOCK = 0x4C4C_0070
ERASURE_LOCK = 0x4C4C_0071
PUBLISH_LOCK = 0x4C4C_0080

_TAKE = text("SELECT pg_advisory_xact_lock(:lock)")
_TAKE_FOR = text("SELECT pg_advisory_xact_lock(:lock, :key)")
_TRY = text("SELECT pg_try_advisory_xact_lock(:lock)")
_TRY_FOR = text("SELECT pg_try_advisory_xact_lock(:lock, :key)")


def take_lock(connection: Connection, lock: int, key: int | None = None) -> None:
    """Waits for the lock, or for its instance for `key`, and holds it until the transaction ends."""
    connection.execute(_TAKE if key is None else _TAKE_FOR, {"lock": lock, "key": key})


def try_lock(connection: Connection, lock: int, key: int | None = None) -> bool:
    return bool(connection.scalar(_TRY if key is None else _TRY_FOR, {"lock": lock, "key": key}))


@contextmanager
def session_lock(engine: Engine, lock: int, wait: bool) -> Iterator[bool]:
    """Holds it across transactions, but a frozen process only for ten minutes. False if it is taken.

    The connection is its own: those who wait would otherwise use up the pool that the holder needs.
    """
    own = Engine(engine.pool.recreate(), engine.dialect, engine.url)
    try:
        with own.connect() as connection:
            connection.execute(text("SET idle_session_timeout = '10min'"))
            taken = connection.scalar(text(f"SELECT pg_{'' if wait else 'try_'}advisory_lock({lock})")) is not False
            connection.commit()
            try:
                yield taken
            finally:
                with suppress(DBAPIError):  # closing would free it too, but only a moment later
                    connection.execute(text("SELECT pg_advisory_unlock_all()"))
    finally:
        own.dispose()
