"""A corpus's publishers take turns, whatever their destinations: two names may well mean one place."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, text

from longline.state import publications
from longline.state.db.locks import PUBLISH_LOCK

_TRY = text(f"SELECT pg_try_advisory_lock({PUBLISH_LOCK})")
_LIMIT_IDLING = text("SET idle_session_timeout = '10min'")  # for a holder that is frozen
_NAP_SECONDS = 0.1
_QUIET_SECONDS = 2.0


@contextmanager
def publishers_turn(engine: Engine, warn: Callable[[str], None]) -> Iterator[Connection]:
    """The turn ends with the connection, and so does any snapshot of it."""
    with engine.connect() as connection:
        try:
            connection.execute(_LIMIT_IDLING)
            _wait(connection, lambda: connection.scalar(_TRY), lambda: warn("waiting for another round to end"))
            yield connection
        finally:
            connection.invalidate()


def await_writers(connection: Connection, warn: Callable[[str], None]) -> None:
    """Those that began before a destination was tracked log nothing for it, so its first snapshot must hold them."""
    earlier = publications.writers(connection)
    _wait(
        connection,
        lambda: not earlier & publications.writers(connection),
        lambda: warn("waiting for a transaction that writes to the corpus to end"),
    )


def _wait(connection: Connection, is_over: Callable[[], bool], tell: Callable[[], None]) -> None:
    tell_at: float | None = time.monotonic() + _QUIET_SECONDS
    while not is_over():
        connection.commit()
        if tell_at and time.monotonic() > tell_at:
            tell_at = None
            tell()
        time.sleep(_NAP_SECONDS)
    connection.commit()
