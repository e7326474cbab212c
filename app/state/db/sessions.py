"""Opens a session with PostgreSQL, and makes it behave alike however the server is configured."""

import os
import re
import select
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg2

from longline.core.settings.database_address import database_address
from longline.state.db.host_order import connect_deadline, connect_in_turn
from longline.state.db.pooler import is_pooled, require_own_session
from longline.state.db.prepared import PreparedStatements
from longline.state.db.succession import WatchedSession, succession_of

SCHEMA = "longline"
_SETTINGS = {
    "search_path": SCHEMA,
    "timezone": "UTC",
    "default_transaction_isolation": "read committed",
    # JIT compilation costs more than any of our statements, and the tables that they probe are mostly in memory.
    "jit": "off",
    "random_page_cost": "1.1",
    # Left to choose, PostgreSQL plans our longest prepared statements anew each time.
    "plan_cache_mode": "force_generic_plan",
    # A frozen process must not hold its locks for good.
    "idle_in_transaction_session_timeout": "30s",
    # Exports, migrations and waits for our own locks grow with the corpus, and a held lock's session idles.
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    # The forms in which we and the driver read and write values.
    "bytea_output": "hex",
    "intervalstyle": "postgres",
    "extra_float_digits": "1",
}
_SINCE_17 = {"transaction_timeout": "0"}
# A rewritten WARC file is deleted right after the commit, which must therefore last. Every other value sees to that.
_DURABLE = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
_OPTIONS = {"connect_timeout": 10, "application_name": "longline"}
# A server whose machine has gone is given up within half a minute, and not after two hours.
_KEEPALIVES = {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}
_IDLE_SECONDS = 1.0

# Each is tried once in a process: that takes a second connection, for which a full pool would make us wait.
_fit_poolers: set[str] = set()


class Session(WatchedSession):
    prepared: PreparedStatements
    incarnation: int | None = None
    _taken_at = 0.0

    def has_ended_while_idle(self) -> bool:
        """For whoever takes it from the pool. Nothing is sent: a server has no other news for an idle session."""
        before, self._taken_at = self._taken_at, time.monotonic()
        if not before or self._taken_at - before < _IDLE_SECONDS:
            return False
        if self.closed:
            return True
        socket = select.poll()
        socket.register(self.fileno(), select.POLLIN)
        return bool(socket.poll(0))


def open_session(url: str) -> Session:
    succession = succession_of(url)
    for elsewhere in (False, True):
        session = _set_up_session(url, elsewhere)
        if succession.admits(session):
            if not session.info.host.startswith("/"):  # behind a Unix socket, no other can take over
                succession.watch(partial(connect, url, elsewhere=True))
            return session
        session.close()
    raise psycopg2.OperationalError("database_url leads to an old primary, which another has succeeded: stop it")


def _set_up_session(url: str, elsewhere: bool) -> Session:
    session = connect(url, elsewhere)
    try:
        if url not in _fit_poolers and is_pooled(session):
            require_own_session(session, partial(connect, url))
            _fit_poolers.add(url)
        with session, session.cursor() as cursor:
            cursor.execute(_set_up(session))
    except BaseException:
        session.close()
        raise
    session.prepared = PreparedStatements()
    return session


def connect(url: str, elsewhere: bool = False) -> Session:
    """With the server's own settings."""
    address = database_address(url)
    parameters: dict[str, Any] = {**_OPTIONS, **_KEEPALIVES, **address.parameters, "client_encoding": "utf8"}
    attempt: Callable[..., Session] = partial(psycopg2.connect, connection_factory=Session, cursor_factory=None)
    if not address.has_several_hosts:
        with connect_deadline(parameters["connect_timeout"]):
            return attempt(**parameters)
    # libpq would take the first host that answers, and so come back to a demoted one for good.
    if not (parameters.get("target_session_attrs") or os.getenv("PGTARGETSESSIONATTRS")):
        with suppress(psycopg2.OperationalError):  # a standby will do for reading
            return connect_in_turn(attempt, parameters | {"target_session_attrs": "read-write"}, elsewhere)
    return connect_in_turn(attempt, parameters, elsewhere)


def overruled_options(url: str) -> list[str]:
    """The settings in the URL's `options` that would have no effect."""
    options = database_address(url).parameters.get("options", "").lower()
    named = {name.replace("-", "_") for name in re.findall(r"(?:^|\s)(?:-c\s*|--)([\w-]+)=", options)}
    return sorted(named & {*_SETTINGS, *_SINCE_17})


def _set_up(session: Session) -> str:
    settings = _SETTINGS | _SINCE_17 if session.server_version >= 170_000 else _SETTINGS
    return "".join(f"SET {name} = '{value}'; " for name, value in settings.items()) + _DURABLE
