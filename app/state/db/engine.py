"""Connections to PostgreSQL, and the few conventions that all our SQL shares."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import psycopg2
import psycopg2.extensions
from sqlalchemy import Connection, Engine, Row, TextClause, create_engine, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, DisconnectionError, OperationalError

from longline.state.db.sessions import Session, open_session

T = TypeVar("T")

_DEADLOCK = "40P01"
_DEADLOCK_TRIES = 8
_READ_ONLY = "25006"

# Ids are 32 hex digits everywhere in the program; building UUID objects for them would only cost time.
_ID = psycopg2.extensions.new_type((2950,), "ID", lambda value, _: value and str(value).replace("-", ""))
_BYTES = psycopg2.extensions.new_type((17,), "BYTES", lambda value, _: value and bytes.fromhex(str(value)[2:]))
_TYPES = (_ID, psycopg2.extensions.new_array_type((2951,), "IDS", _ID), _BYTES)


def open_engine(url: str, pool_size: int = 10) -> Engine:
    # Connections are made as needed and then kept, as each has its prepared statements.
    pool = {"pool_size": pool_size, "max_overflow": 0, "pool_use_lifo": True}
    engine = create_engine("postgresql+psycopg2://", creator=lambda: open_session(url), hide_parameters=True, **pool)
    event.listen(engine, "connect", _read_ids_as_text)
    event.listen(engine, "checkout", _replace_if_ended)
    event.listen(engine, "checkin", _note_return)
    event.listen(engine, "do_execute", _execute)
    event.listen(engine, "handle_error", _read_only_as_outage)
    return engine


def _replace_if_ended(session: Session, _record: object, _proxy: object) -> None:
    """A proxy may close idle connections. SQLAlchemy's own ping would cost every transaction a round trip."""
    if session.has_ended_while_idle():
        raise DisconnectionError
    session.in_use_since = time.monotonic()


def _note_return(session: Session | None, _record: object) -> None:
    if session is not None:
        session.in_use_since = None


def _read_only_as_outage(context: ExceptionContext) -> Exception | None:
    """The server was demoted, or its disk is nearly full. New connections may find one that can write."""
    error = context.original_exception
    if getattr(error, "pgcode", None) != _READ_ONLY:
        return None
    context.is_disconnect = True
    return OperationalError(context.statement, None, error, hide_parameters=True, connection_invalidated=True)


def _execute(cursor: Any, statement: str, values: Any, _context: object) -> bool:
    """False leaves it to SQLAlchemy."""
    if not isinstance(values, dict):
        return False
    cursor.connection.prepared.execute(cursor, statement, values)
    return True


def _read_ids_as_text(connection: psycopg2.extensions.connection, _record: object) -> None:
    for caster in _TYPES:
        psycopg2.extensions.register_type(caster, connection)


def transact(engine: Engine, work: Callable[[Connection], T]) -> T:
    """Runs `work` in a transaction, and again if PostgreSQL ends it to break a deadlock."""
    tries = 0
    while True:
        try:
            with engine.begin() as connection:
                return work(connection)
        except DBAPIError as error:
            tries += 1
            if getattr(error.orig, "pgcode", None) != _DEADLOCK or tries == _DEADLOCK_TRIES:
                raise
            time.sleep(random.uniform(0, 0.05 * tries))


def as_json(value: Any) -> str:
    """Many rows as one parameter, for `json_to_recordset`: far cheaper than a parameter a value."""
    return msgspec.json.encode(value).decode()


def as_bytea(value: bytes | None) -> str | None:
    return None if value is None else "\\x" + value.hex()


def as_array(items: Any) -> str:
    """Ids or numbers as an array literal, which PostgreSQL reads faster than an ARRAY[…] expression."""
    return "{" + ",".join(map(str, items)) + "}"


def keep_alive(connection: Connection) -> Callable[[], object]:
    """To call while a transaction waits for something else, as PostgreSQL ends one that stays idle."""
    return lambda: connection.execute(text("SELECT 1"))


def allow_idling(connection: Connection) -> None:
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))


def commit_without_sync(connection: Connection) -> None:
    """For a transaction whose loss in a crash would do no harm."""
    connection.execute(text("SET LOCAL synchronous_commit = off"))


def database_time(connection: Connection) -> datetime:
    now: datetime = connection.execute(text("SELECT now()")).scalar_one()
    return now


def cause_of(error: Exception) -> str:
    """The first line of a driver's error, without the statement."""
    lines = str(getattr(error, "orig", None) or error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def stream(engine: Engine, query: TextClause, parameters: Mapping[str, Any]) -> Iterator[Row[Any]]:
    """The rows of one snapshot, a thousand at a time, however slowly they are taken."""
    with engine.connect() as connection:
        connection.execute(
            text("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL cursor_tuple_fraction = 1")
        )
        try:
            if engine.get_execution_options().get("holds_rows"):
                yield from _held_rows(connection, query, parameters)
            else:
                yield from connection.execution_options(yield_per=1000).execute(query, parameters)
        except GeneratorExit:
            connection.invalidate()  # the reader may have left for good, and the private server with it
            raise


def _held_rows(connection: Connection, query: TextClause, parameters: Mapping[str, Any]) -> Iterator[Row[Any]]:
    """For a reader that may be very slow. PostgreSQL keeps a copy, as an open snapshot would hold back vacuuming."""
    connection.execute(text(f"DECLARE held NO SCROLL CURSOR WITH HOLD FOR {query.text}"), parameters)
    connection.commit()
    while rows := connection.execute(text("FETCH 1000 FROM held")).all():
        connection.commit()
        yield from rows
    connection.execute(text("CLOSE held"))
