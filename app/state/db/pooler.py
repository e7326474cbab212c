"""Tells whether a connection keeps its server process, without changing anything in that process."""

from collections.abc import Callable
from contextlib import closing

from psycopg2.extensions import connection as Driver

from longline.core.errors import LonglineError

_ROUNDS = 8  # the pool's other clients could make one round look right by chance


class SharedSessions(LonglineError):
    """Our settings, prepared statements and locks would end up with the pool's other clients."""


def is_pooled(connection: Driver) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    return _server_process(connection) != connection.get_backend_pid()


def require_own_session(connection: Driver, connect: Callable[[], Driver]) -> None:
    """In session mode, two clients each keep a process of their own.

    Otherwise, a pool that hands out the process last used gives both the same, and one that rotates changes them.
    """
    with closing(connect()) as other:
        own, others = set(), set()
        for _ in range(_ROUNDS):
            own |= {_server_process(connection), _server_process(connection)}
            others |= {_server_process(other), _server_process(other)}
            if len(own) > 1 or len(others) > 1 or own == others:
                raise SharedSessions(
                    "database_url leads to a pooler in transaction or statement mode, and Longline needs whole"
                    " sessions: set pool_mode = session for its database or user, or name PostgreSQL itself"
                )


def _server_process(connection: Driver) -> int:
    connection.autocommit = True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_catalog.pg_backend_pid()")
        [(process,)] = cursor.fetchall()
    connection.autocommit = False
    return int(process)
