"""The dispatcher, flags and workers of one command, from its start to its end."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from sqlalchemy import Connection

from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import BatchSettings, as_stored, for_batch
from longline.core.timer import Every
from longline.pipeline.frontier.recrawl_scheduler import tick
from longline.pipeline.frontier.requeue import follow_settings
from longline.pipeline.frontier.run_endings import end_runs
from longline.pipeline.policies.render_policy import is_on
from longline.pipeline.stage import OUTAGES
from longline.runtime.dispatcher import Dispatcher
from longline.runtime.flower import flower_greeting, flower_role
from longline.runtime.preflight import require_fit_redis, require_ready
from longline.runtime.processes import runner_lock
from longline.runtime.roles import crawl_roles
from longline.runtime.run_flags import StoredFlags
from longline.runtime.servers import Servers
from longline.runtime.workers import Workers
from longline.state import visits
from longline.state.batch_activity import any_is_busy
from longline.state.batches import pauses_of, work_on
from longline.state.connections import SERVER_ERRORS, server_trouble
from longline.state.db.engine import transact
from longline.state.worker_trouble import read_trouble

_WORKERLESS_SECONDS = 15.0
_MAX_OUTAGE_SECONDS = 60.0
_DRAIN_SECONDS = 3.0
_URGENT_NAP = 0.05
_NO_WORKERS = "no fetch worker is running: `longline up` starts the workers"


class CrawlLoop(ExitStack):
    """Commands on one data folder share one set of workers; when their owner leaves, another command starts its own."""

    def __init__(
        self,
        servers: Servers,
        flags: Mapping[str, Any],
        batch_flags: Mapping[str, Any] | None = None,
        *,
        workers: bool = True,
        flower: bool = False,
    ) -> None:
        """`batch_flags` are only for the batches that it is told to `work_on`."""
        super().__init__()
        self.trouble: str | None = None  # what is holding the crawl up, in words
        self.flower_greeting: str | None = None
        self._servers = servers
        self._needs_workers = workers
        self._tick_due = Every(0.5)
        self._workers: Workers | None = None
        self._flower: Workers | None = None
        self._each_second = Every(1)
        self._failing_since: float | None = None
        self._batch_flags = BatchSettings(as_stored(batch_flags or {}))
        self._awaited: Sequence[int] = ()
        if workers:
            require_fit_redis(servers)
        with ExitStack() as stack:
            self._dispatcher = stack.enter_context(closing(Dispatcher(servers)))
            self._flags = stack.enter_context(closing(StoredFlags(servers, flags, batch_flags)))
            settings = servers.settings()
            self._logs = settings.data_path / "logs"
            if workers:
                require_ready(settings)
            if flower:
                self._flower = Workers(servers, [flower_role(servers, settings)], self._logs)
                stack.callback(self._flower.stop, 0)
                self.flower_greeting = flower_greeting(settings)
            self._runner = stack.enter_context(runner_lock(servers)) if servers.private else None
            stack.callback(self._stop_workers)
            self._keep_workers_running()
            self.push(stack.pop_all())

    def work_on(self, batch: int) -> None:
        """Has the command's flags govern the batch where that has no values of its own."""

        def lend(connection: Connection) -> None:
            work_on(connection, [batch], self._servers.settings.command)
            follow_settings(connection, [batch], self._servers.settings())

        transact(self._servers.engine, lend)

    def hurry(self, batch: int) -> str | None:
        """One round for a batch that has all its settings, and is waited for. Says if no worker can serve it."""
        self.tend()
        with self._servers.engine.connect() as connection:
            is_sent = visits.of_batch(connection, batch)
        if self._flags.corpus_has_heard and (not is_sent or self._tick_due()):
            self._dispatcher.dispatch([batch], urgent=True)
        self._dispatcher.nap(_URGENT_NAP, rest=False)
        return (
            _NO_WORKERS
            if self._dispatcher.seconds_without_workers > _WORKERLESS_SECONDS and not self._needs_workers
            else None
        )

    def deliver_events(self, batches: Sequence[int] | None, stopped: threading.Event | None = None) -> None:
        """Waits up to half a minute for their receivers."""
        with suppress(*OUTAGES):
            self._dispatcher.courier.flush(batches, stopped)

    def step(self, batches: Sequence[int] | None) -> bool:
        """Works for a moment, on these batches or on all. False once they are done."""
        self._awaited = batches or ()
        try:
            busy = self._step(batches)
        except SERVER_ERRORS as error:
            self._failing_since = self._failing_since or time.monotonic()
            self.trouble = server_trouble(error)
            if time.monotonic() - self._failing_since > _MAX_OUTAGE_SECONDS:
                raise LonglineError(self.trouble) from error
            time.sleep(0.1)
            return True
        self._failing_since = None
        return busy

    def tend(self) -> None:
        """Keeps the flags in force and the workers running, and hands out no visit."""
        if self._each_second():
            self._flags.renew()
            self._keep_workers_running()
            self.trouble = self._read_trouble()

    def _step(self, batches: Sequence[int] | None) -> bool:
        self.tend()
        if self._tick_due():
            self._tick(batches)
        sent = self._flags.are_in_effect and self._dispatcher.dispatch(batches)
        if not (sent or self._has_work(batches)):
            self._tick(batches)
            if not (self._dispatcher.review_budgets(batches) or self._has_work(batches)):
                end_runs(self._servers.engine, batches)
                return False
        self._dispatcher.nap()
        return True

    def _has_work(self, batches: Sequence[int] | None) -> bool:
        with self._servers.engine.connect() as connection:
            return any_is_busy(connection, batches)

    def _tick(self, batches: Sequence[int] | None) -> None:
        tick(self._servers.engine, self._servers.settings(), batches)

    def _keep_workers_running(self) -> None:
        if self._workers is None and self._needs_workers and (self._runner is None or self._runner.take()):
            if self._runner:  # the flags of a command that was killed a moment ago must not outlive it
                self._flags.drop_others(0)
            renders = is_on(for_batch(self._servers.settings(), self._batch_flags))
            self._workers = Workers(self._servers, crawl_roles(self._servers, bool(self._flower), renders), self._logs)
        for processes in filter(None, (self._workers, self._flower)):
            processes.keep_running()

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.stop(_DRAIN_SECONDS)

    def _read_trouble(self) -> str | None:
        controls = self._servers.settings().controls
        if controls.paused:
            return "the crawl is paused: `longline resume` goes on"
        if halted := [batch for batch in self._awaited if batch in controls.halted]:
            with self._servers.engine.connect() as connection:
                for name, why in pauses_of(connection, halted).items():
                    return f"batch {name} is paused ({why}): `longline batches resume` goes on"
        if self._dispatcher.seconds_without_workers > _WORKERLESS_SECONDS:
            return _NO_WORKERS
        reported = read_trouble(self._servers.redis, self._servers.prefix)
        if reported:
            return reported
        if paused := controls.paused_hosts:
            return f"paused until `longline resume HOST`: {', '.join(paused[:5])}{' and more' * (len(paused) > 5)}"
        return None
