"""Our advisory locks. Their numbers stand in one place, so that no two are alike."""

from sqlalchemy import Connection, text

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
RULES_LOCK = 0x4C4C_0020  # the trigger on `hosts` shares it
INDEX_LOCK = 0x4C4C_0070
ERASURE_LOCK = 0x4C4C_0071

_TAKE = text("SELECT pg_advisory_xact_lock(:lock)")
_TAKE_FOR = text("SELECT pg_advisory_xact_lock(:lock, :key)")
_TRY_FOR = text("SELECT pg_try_advisory_xact_lock(:lock, :key)")


def take_lock(connection: Connection, lock: int, key: int | None = None) -> None:
    """Waits for the lock, or for its instance for `key`, and holds it until the transaction ends."""
    connection.execute(_TAKE if key is None else _TAKE_FOR, {"lock": lock, "key": key})


def try_lock(connection: Connection, lock: int, key: int) -> bool:
    return bool(connection.scalar(_TRY_FOR, {"lock": lock, "key": key}))
