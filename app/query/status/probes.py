"""Asks PostgreSQL and Redis within a deadline, on connections that nothing else uses."""

import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from redis import Redis, RedisError
from redis import TimeoutError as RedisTimeout
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from longline.core.errors import LonglineError
from longline.query.status.sample import Outage
from longline.state.connections import Connections
from longline.state.db.engine import cause_of, open_engine
from longline.state.redis_connections import open_redis

D = TypeVar("D")
R = TypeVar("R")

_BEGIN = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL statement_timeout = {:.0f}"


class Probes(Generic[D, R]):
    """A question for each server. Callers share one that is under way, so threads never pile up behind a hang."""

    def __init__(
        self,
        servers: Connections,
        of_database: Callable[[Connection], D],
        of_redis: Callable[[Redis], R],
        seconds: float,
    ) -> None:
        self._of_database = of_database
        self._of_redis = of_redis
        self._seconds = seconds
        self._engine = open_engine(servers.database_url, 1)
        self._redis_url = servers.redis_url
        self._redis: Redis | None = None
        self._lock = threading.Lock()
        self._asked: dict[str, Future[Any]] = {}
        self._line: socket.socket | None = None  # the database connection's socket, while a question is on it
        self._was_cut = False

    def ask(self) -> tuple[D | None, R | None, list[Outage]]:
        asked = {"PostgreSQL": self._start(self._ask_database), "Redis": self._start(self._ask_redis)}
        answered = wait(asked.values(), self._seconds).done
        if asked["PostgreSQL"] not in answered:
            self._cut_line()
        answers = [future.result() if future in answered else self._silent(name) for name, future in asked.items()]
        database, redis = (None if isinstance(answer, Outage) else answer for answer in answers)
        return database, redis, [answer for answer in answers if isinstance(answer, Outage)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cut_line()
        self._engine.dispose()
        if self._redis:
            self._redis.close()

    def _start(self, question: Callable[[], Any]) -> Future[Any]:
        with self._lock:
            future = self._asked.get(question.__name__)
            if future is None or future.done():
                future = self._asked[question.__name__] = Future()
                # An executor's threads would be waited for at exit, however long the server hangs.
                threading.Thread(target=_fulfil, args=(future, question), daemon=True).start()
            return future

    def _ask_database(self, again: bool = True) -> D | Outage:
        self._was_cut = False
        try:
            with self._engine.connect() as connection:
                driver: Any = connection.connection.dbapi_connection
                with socket.socket(fileno=os.dup(driver.fileno())) as self._line:
                    connection.execute(text(_BEGIN.format(1000 * (self._seconds + 1))))
                    return self._of_database(connection)
        except DBAPIError as error:
            if self._was_cut:
                return self._silent("PostgreSQL")
            if error.connection_invalidated and again:  # the server has restarted since the last question
                return self._ask_database(again=False)
            return Outage("PostgreSQL", "PostgreSQL cannot be used", cause_of(error))
        except LonglineError as error:
            return Outage("PostgreSQL", "PostgreSQL's schema or settings do not fit this release", str(error))

    def _ask_redis(self) -> R | Outage:
        try:
            self._redis = self._redis or open_redis(self._redis_url, self._seconds)
            return self._of_redis(self._redis)
        except RedisTimeout:
            return self._silent("Redis")
        except (RedisError, OSError, ValueError) as error:
            return Outage("Redis", "Redis cannot be used", cause_of(error))

    def _cut_line(self) -> None:
        """psycopg2 has no timeout for an answer, and would wait for good on a server that has vanished."""
        if line := self._line:
            with suppress(OSError):
                self._was_cut = True
                line.shutdown(socket.SHUT_RDWR)

    def _silent(self, server: str) -> Outage:
        return Outage(server, f"{server} does not answer within {self._seconds:g} s")


def _fulfil(future: Future[Any], question: Callable[[], Any]) -> None:
    try:
        future.set_result(question())
    except Exception as error:
        future.set_exception(error)
