"""One snapshot of the database that several processes read, for as long as its holder keeps its transaction open."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, Engine, text

# The limit on idling frees vacuum from a process that is frozen.
_BEGIN = """
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL cursor_tuple_fraction = 1
"""
_EXPORT = text("SELECT pg_export_snapshot(), statement_timestamp(), CAST(pg_current_xact_id() AS text)")
_IS_HELD = text("SELECT pg_xact_status(CAST(:holder AS xid8)) = 'in progress'")


class Snapshot(Struct, frozen=True):
    name: str
    taken_at: datetime
    holder: str  # its transaction


def begin_snapshot(connection: Connection) -> None:
    connection.execute(text(_BEGIN))


def share_snapshot(connection: Connection) -> Snapshot:
    return Snapshot(*connection.execute(_EXPORT).one())


@contextmanager
def reading_in(engine: Engine, snapshot: Snapshot) -> Iterator[Connection]:
    with engine.connect() as connection:
        connection.execute(text(f"{_BEGIN}; SET TRANSACTION SNAPSHOT :name"), {"name": snapshot.name})
        yield connection


def is_held(connection: Connection, snapshot: Snapshot) -> bool:
    return bool(connection.scalar(_IS_HELD, {"holder": snapshot.holder}))
