"""The processes of one command: starts them, replaces those that die, and stops them."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from longline.core.errors import LonglineError
from longline.pipeline.frontier import recovery
from longline.pipeline.payload import discard_messages
from longline.pipeline.stage import OUTAGES
from longline.runtime.processes import Child, fetchers_lock
from longline.runtime.roles import ProcessRole, node_name
from longline.runtime.servers import Servers
from longline.state.connections import SERVER_ERRORS, server_trouble
from longline.state.db.engine import transact
from longline.state.warc.folder_writer import seal_abandoned_files
from longline.state.worker_registry import Presence, WorkerRegistry
from longline.state.worker_trouble import read_trouble

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # only a command that sets up logging shows restarts

_FAILED_STARTS = 3
_START_SECONDS = 20.0  # a process that exits by itself sooner than this never got going
_MAX_BACKOFF_SECONDS = 15.0  # between starts that fail
_MAX_MISSED_HEARTBEATS = 180  # counted by `keep_running`, a second apart, and only while the servers answer
_DYING_SECONDS = 1.0  # the workers of a command that was killed follow it well within this


@dataclass
class _Supervised:
    role: ProcessRole
    name: str = ""
    child: Child | None = None
    failed_starts: int = 0
    has_worked: bool = False
    start_at: float = 0.0
    missed_heartbeats: int = 0

    @property
    def is_working(self) -> bool:
        if self.child is None:
            return not self.role.wanted()
        return not self.missed_heartbeats and (not self.failed_starts or self.child.age > _START_SECONDS)


class Workers:
    """`logs` is a folder, or None for standard error. If `long_running`, what has once run is always restarted."""

    def __init__(
        self, servers: Servers, roles: Sequence[ProcessRole], logs: Path | None, long_running: bool = False
    ) -> None:
        self._servers = servers
        self._logs = logs
        self._long_running = long_running
        self._registry = WorkerRegistry(servers.redis, servers.prefix)
        self._presence = Presence(servers.redis, servers.prefix)
        self._processes = [_Supervised(role) for role in roles]
        self._fetchers = [process for process in self._processes if process.role.name == "fetch"]
        self._reclaim_leases(timeout=_DYING_SECONDS, count=False)

    def supervise(self, stopped: threading.Event, each_second: Callable[[], object]) -> None:
        """Keeps the processes running until `stopped` is set. Raises if the corpus is migrated meanwhile.

        Nothing is started while a server is down, as it could only fail.
        """
        settings, logged = self._servers.settings(), None
        try:
            while not stopped.is_set():
                try:
                    settings = self._servers.settings()
                    each_second()
                    reported = read_trouble(self._servers.redis, self._servers.prefix)
                    self.keep_running()
                    trouble = reported if self._logs else None  # else the workers have shown it
                    if settings.heartbeat_file and self.are_working():
                        Path(settings.heartbeat_file).touch()
                except OSError as error:  # a full disk, or no room for another process
                    trouble = str(error)
                except SERVER_ERRORS as error:
                    trouble = server_trouble(error)
                if trouble and trouble != logged:
                    log.warning("%s", trouble)
                logged = trouble
                stopped.wait(1.0)
            log.info("draining", extra={"seconds": settings.drain_seconds})
        finally:
            with suppress(*OUTAGES):
                self.stop(settings.drain_seconds if stopped.is_set() else 0)
        log.info("stopped")

    def keep_running(self) -> None:
        """Starts the processes, or replaces those that have died."""
        if self._long_running:
            self._kill_hung_workers()
        for process in self._processes:
            if process.child and not process.child.alive:
                self._handle_exit(process, process.child)
            if process.child:
                process.has_worked |= process.child.age > _START_SECONDS
                process.child.trim_log()
            elif time.monotonic() >= process.start_at and process.role.wanted():
                process.name = node_name(process.role.name)
                process.child = process.role.start(process.name, self._logs and self._logs / f"{process.role.name}.log")
                process.missed_heartbeats = int(process.role.takes_tasks)
                log.info("started", extra={"role": process.role.name, "node": process.name})

    def are_working(self) -> bool:
        """As of the last `keep_running`. A worker that is frozen, still loading or keeps failing does not count."""
        return all(process.is_working for process in self._processes)

    def stop(self, timeout: float) -> None:
        """Gives the visits under way this long to be stored. What is left of them is fetched again."""
        try:
            for process in self._processes:
                if process.child and not process.role.takes_tasks:
                    process.child.kill()
            with suppress(*OUTAGES):
                self._drain(time.monotonic() + timeout)
        finally:
            for child in _children(self._processes):
                child.kill()
        with suppress(*OUTAGES):
            for process in self._fetchers:
                self._registry.withdraw(process.name)
            self._reclaim_leases(timeout=0, count=False)
            if any(process.role.takes_tasks for process in self._processes):
                seal_abandoned_files(self._servers.engine, self._servers.settings().storage.folder)

    def _kill_hung_workers(self) -> None:
        """A worker that lives but no longer announces itself would stall the crawl forever."""
        announced = {worker.name for worker in self._registry.live()} | self._presence.names()
        for process in self._processes:
            if process.child and process.role.takes_tasks:
                process.missed_heartbeats = 0 if process.name in announced else process.missed_heartbeats + 1
                if process.missed_heartbeats > _MAX_MISSED_HEARTBEATS:
                    log.warning("a worker has hung", extra={"role": process.role.name, "node": process.name})
                    process.child.kill()

    def _handle_exit(self, process: _Supervised, child: Child) -> None:
        child.kill()  # the children of its pool
        process.child = None
        process.failed_starts = process.failed_starts + 1 if child.failed and child.age < _START_SECONDS else 0
        if process.failed_starts >= _FAILED_STARTS and not (self._long_running and process.has_worked):
            raise LonglineError(f"the {process.role.name} process cannot start: {child.exit_cause()}")
        log.warning(
            "a process has ended: %s", child.exit_cause(), extra={"role": process.role.name, "node": process.name}
        )
        process.start_at = time.monotonic() + min(2 ** min(process.failed_starts, 10) // 2, _MAX_BACKOFF_SECONDS)
        if process in self._fetchers:
            self._registry.withdraw(process.name)
            self._reclaim_leases(timeout=0, count=True)

    def _drain(self, deadline: float) -> None:
        def wait_while(condition: Callable[[], object]) -> None:
            while time.monotonic() < deadline and condition():
                time.sleep(0.02)

        others = {worker.name for worker in self._registry.live()} - {process.name for process in self._fetchers}
        fetchers, rest = _children(self._fetchers), _children([p for p in self._processes if p not in self._fetchers])
        for child in fetchers:
            child.ask_to_stop()
        # On a data folder `stop` takes every visit back, also those that another command's workers would store.
        can_store = any(child.alive for child in rest) or (self._servers.private and self._presence.by_stage()["store"])
        if fetchers and can_store and not others:  # every visit is ours to finish
            wait_while(lambda: transact(self._servers.engine, recovery.recall_unstarted))
            return
        wait_while(lambda: any(child.alive for child in fetchers))
        for child in rest:
            child.ask_to_stop()
        wait_while(lambda: any(child.alive for child in rest))

    def _reclaim_leases(self, timeout: float, count: bool) -> None:
        """On a data folder, a lock tells that no fetch worker is alive, and then no lease need wait for its expiry."""
        if not (self._servers.private and self._fetchers):
            return
        deadline = time.monotonic() + timeout
        with fetchers_lock(self._servers) as lock:
            while not lock.take():
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)
            transact(self._servers.engine, lambda db: recovery.reclaim_all(db, count=count))
            for worker in self._registry.live():
                self._registry.withdraw(worker.name)
            discard_messages(self._servers.redis, self._servers.prefix)


def _children(processes: Sequence[_Supervised]) -> list[Child]:
    return [process.child for process in processes if process.child]
