"""The workers of one command: starts them, replaces those that die, and stops them."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from longline.db.engine import transact
from longline.errors import LonglineError
from longline.frontier import recovery
from longline.runtime.broker import CHORE_QUEUE, PROCESS_QUEUES
from longline.runtime.processes import (
    Child,
    fetchers_lock,
    start_beat,
    start_fetch_worker,
    start_process_worker,
    worker_name,
)
from longline.runtime.roster import Roster
from longline.runtime.servers import Servers
from longline.runtime.stages import OUTAGES
from longline.runtime.transit import discard_messages
from longline.storage.files import seal_abandoned_files

_FAILED_STARTS = 3
_START_SECONDS = 20.0  # a worker that exits by itself sooner than this never got going
_DRAIN_SECONDS = 3.0
_DYING_SECONDS = 1.0  # the workers of a command that was killed follow it well within this


@dataclass
class _Post:
    start: Callable[[], Child]
    child: Child
    failed_starts: int = 0


class Workers:
    def __init__(self, servers: Servers, events: bool, beat: bool) -> None:
        self._servers = servers
        self._events = events
        self._beat = beat
        self._roster = Roster(servers.redis, servers.prefix)
        self._logs = servers.local.settings.data_path / "logs"
        self._fetchers: dict[Child, str] = {}
        self._posts: list[_Post] = []

    def tend(self) -> None:
        """Starts the workers, or replaces those that have died."""
        if not self._posts:
            self._take_back_leases(patience=_DYING_SECONDS, count=False)
            starts = [*[self._start_fetcher] * self._servers.settings.refresh().fetch_workers, self._start_processor]
            for start in [*starts, *[self._start_beat] * self._beat]:
                self._posts.append(_Post(start, start()))
        for post in self._posts:
            if post.child.alive:
                continue
            post.child.kill()  # the children of its pool
            if name := self._fetchers.pop(post.child, None):
                self._roster.withdraw(name)
                self._take_back_leases(patience=0, count=True)
            failed = post.child.failed_within(_START_SECONDS)
            if failed and post.failed_starts + 1 == _FAILED_STARTS:
                raise LonglineError(f"a worker cannot start: {post.child.last_words()}")
            post.failed_starts = post.failed_starts + 1 if failed else 0
            post.child = post.start()

    def stop(self) -> None:
        """Gives the visits under way a moment to be stored. What is left of them is fetched again by the next run."""
        try:
            with suppress(*OUTAGES):
                self._drain()
        finally:
            for post in self._posts:
                post.child.kill()
        with suppress(*OUTAGES):
            for name in self._fetchers.values():
                self._roster.withdraw(name)
            self._take_back_leases(patience=0, count=False)
            seal_abandoned_files(self._servers.engine, self._servers.settings().storage_path)

    def _start_fetcher(self) -> Child:
        name = worker_name("fetch")
        child = start_fetch_worker(self._servers, name, self._logs / "fetch.log", self._events)
        self._fetchers[child] = name
        return child

    def _start_processor(self) -> Child:
        return start_process_worker(
            self._servers, (*PROCESS_QUEUES, CHORE_QUEUE), self._logs / "process.log", self._events
        )

    def _start_beat(self) -> Child:
        return start_beat(self._servers, self._logs / "beat.log")

    def _drain(self) -> None:
        for child in self._fetchers:
            child.ask_to_stop()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline and transact(self._servers.engine, recovery.recall_unstarted):
            time.sleep(0.02)

    def _take_back_leases(self, patience: float, count: bool) -> None:
        """On a data folder, a lock tells that no fetch worker is alive, and then no lease need wait for its expiry."""
        if not self._servers.private:
            return
        deadline = time.monotonic() + patience
        with fetchers_lock(self._servers) as lock:
            while not lock.take():
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)
            transact(self._servers.engine, lambda db: recovery.reclaim_all(db, count=count))
            for worker in self._roster.live():
                self._roster.withdraw(worker.name)
            discard_messages(self._servers.redis, self._servers.prefix)
