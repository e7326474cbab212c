"""A run: the dispatcher, flags and workers of one command, from its start to its end."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self, cast

from redis import RedisError
from sqlalchemy import text
from sqlalchemy.exc import InterfaceError, OperationalError

from longline.db.engine import cause_of, transact
from longline.errors import LonglineError
from longline.freshness.tick import recrawl_is_near, tick
from longline.frontier.lanes import has_work_soon
from longline.runtime.dispatcher import Dispatcher
from longline.runtime.endpoint import Endpoint
from longline.runtime.every import Every
from longline.runtime.preflight import require_ready
from longline.runtime.processes import start_flower
from longline.runtime.servers import Servers
from longline.runtime.stages import OUTAGES
from longline.runtime.transit import trouble_key
from longline.runtime.workers import Workers
from longline.servers.locks import Lock
from longline.settings.stored import CACHE_SECONDS, RunSettings

_SILENT_RUN_SECONDS = 3.0
_WORKERLESS_SECONDS = 15.0


class Run:
    """Commands on one data folder share one set of workers; when their owner leaves, another command starts its own.

    `patience` is how long the servers may be away before the run fails. A run without `beat` queues its own recrawls.
    """

    def __init__(
        self,
        servers: Servers,
        flags: Mapping[str, Any],
        *,
        workers: bool = True,
        flower: bool = False,
        beat: bool = False,
        serve: bool = False,
        patience: float = 60,
    ) -> None:
        self.trouble: str | None = None  # what is holding the crawl up, in words
        self.flower_url: str | None = None
        self._servers = servers
        self._flags = RunSettings(flags)
        self._needs_workers = workers
        self._events = flower
        self._beat = beat
        self._tick_due = Every(0.5)
        self._patience = patience
        self._workers: Workers | None = None
        self._each_second = Every(1)
        self._renewed_at = self._quiet_until = 0.0
        self._failing_since: float | None = None
        with ExitStack() as self._stack:
            self._dispatcher = Dispatcher(servers)
            self._stack.callback(self._dispatcher.close)
            self._stack.callback(self._withdraw_flags)
            self._renew_flags()
            servers.settings.flags = {}
            settings = servers.settings.refresh()
            if workers:
                require_ready(settings)
            if flower:
                self._stack.callback(
                    start_flower(servers, settings.flower_port, settings.data_path / "logs/flower.log").kill
                )
                self.flower_url = f"http://127.0.0.1:{settings.flower_port}"
            self._endpoint = Endpoint(servers) if serve else None
            if self._endpoint:
                self._stack.callback(self._endpoint.stop)
            self._runner = (
                self._stack.enter_context(Lock(settings.data_path / "run/runner.lock")) if servers.private else None
            )
            self._stack.callback(self._stop_workers)
            self._tend_workers()
            self._stack = self._stack.pop_all()

    def step(self, batches: Sequence[int] | None) -> bool:
        """Works for a moment, on these batches or on all. False if nothing is due within a minute."""
        try:
            busy = self._step(batches)
        except (OperationalError, InterfaceError, RedisError) as error:
            self._failing_since = self._failing_since or time.monotonic()
            self.trouble = f"cannot use {'Redis' if isinstance(error, RedisError) else 'PostgreSQL'}: {cause_of(error)}"
            if time.monotonic() - self._failing_since > self._patience:
                raise LonglineError(self.trouble) from error
            time.sleep(0.1)
            return True
        self._failing_since = None
        return busy

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _step(self, batches: Sequence[int] | None) -> bool:
        if self._each_second():
            self._renew_flags()
            self._tend_workers()
            endpoint_trouble = self._endpoint.tend() if self._endpoint else None
            self.trouble = self._read_trouble() or endpoint_trouble
        if self._tick_due() and not (self._beat and self._workers):
            self._tick(batches)
        sent = time.monotonic() > self._quiet_until and self._dispatcher.dispatch(batches)
        if not (sent or self._has_work(batches)):
            if not self._beat:
                self._tick(batches)
            if not (self._dispatcher.review_budgets(batches) or self._has_work(batches)):
                return False
        self._dispatcher.nap()
        return True

    def _has_work(self, batches: Sequence[int] | None) -> bool:
        delay = self._servers.settings().delay
        with self._servers.engine.connect() as connection:
            # One snapshot, as a tick elsewhere moves work from the one to the other.
            connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
            return has_work_soon(connection, batches, delay) or recrawl_is_near(connection, batches)

    def _tick(self, batches: Sequence[int] | None) -> None:
        tick(self._servers.engine, self._servers.settings(), batches)

    def _renew_flags(self) -> None:
        transact(self._servers.engine, self._flags.renew)
        if time.monotonic() - self._renewed_at > _SILENT_RUN_SECONDS:
            transact(self._servers.engine, lambda db: self._flags.drop_others(db, _SILENT_RUN_SECONDS))
            self._quiet_until = (
                time.monotonic() + CACHE_SECONDS
            )  # workers that are running must hear of the flags first
        self._renewed_at = time.monotonic()

    def _withdraw_flags(self) -> None:
        with suppress(*OUTAGES):
            transact(self._servers.engine, self._flags.end)

    def _tend_workers(self) -> None:
        if self._workers is None and self._needs_workers and (self._runner is None or self._runner.take()):
            if self._runner:  # the flags of a command that was killed a moment ago must not outlive it
                transact(self._servers.engine, lambda db: self._flags.drop_others(db, 0))
            self._workers = Workers(self._servers, self._events, self._beat)
        if self._workers:
            self._workers.tend()

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.stop()

    def _read_trouble(self) -> str | None:
        if self._dispatcher.seconds_without_workers > _WORKERLESS_SECONDS:
            return "no fetch worker is running: `longline up` starts the workers"
        reported = cast(bytes | None, self._servers.redis.get(trouble_key(self._servers.prefix)))
        return reported.decode() if reported else None
