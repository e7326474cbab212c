"""The processes of one command: starts them, replaces those that die, and stops them."""

import logging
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
from longline.runtime.roles import Role, node_name
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.warc.folder_writer import seal_abandoned_files
from longline.state.worker_presence import Presence
from longline.state.worker_registry import WorkerRegistry

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # only a command that sets up logging shows restarts

_FAILED_STARTS = 3
_START_SECONDS = 20.0  # a process that exits by itself sooner than this never got going
_LONGEST_REST = 15.0  # between starts that fail
_SILENT_ROUNDS = 180  # of `tend`, a second apart, and only while the servers answer
_DYING_SECONDS = 1.0  # the workers of a command that was killed follow it well within this


@dataclass
class _Post:
    role: Role
    name: str = ""
    child: Child | None = None
    failed_starts: int = 0
    has_worked: bool = False
    start_at: float = 0.0
    silent_rounds: int = 0


class Workers:
    """`logs` is a folder, or None for standard error. With `for_good`, what has once run is never given up."""

    def __init__(self, servers: Servers, roles: Sequence[Role], logs: Path | None, for_good: bool = False) -> None:
        self._servers = servers
        self._logs = logs
        self.logs_elsewhere = logs is not None
        self._for_good = for_good
        self._registry = WorkerRegistry(servers.redis, servers.prefix)
        self._presence = Presence(servers.redis, servers.prefix)
        self._posts = [_Post(role) for role in roles]
        self._fetchers = [post for post in self._posts if post.role.name == "fetch"]
        self._take_back_leases(patience=_DYING_SECONDS, count=False)

    def tend(self) -> None:
        """Starts the processes, or replaces those that have died."""
        if self._for_good:
            self._end_the_hung()
        for post in self._posts:
            if post.child and not post.child.alive:
                self._bury(post, post.child)
            if post.child:
                post.has_worked |= post.child.age > _START_SECONDS
                post.child.trim_log()
            elif time.monotonic() >= post.start_at and post.role.wanted():
                post.name = node_name(post.role.name)
                post.child = post.role.start(post.name, self._logs and self._logs / f"{post.role.name}.log")
                post.silent_rounds = int(post.role.takes_tasks)
                log.info("started", extra={"role": post.role.name, "node": post.name})

    def are_working(self) -> bool:
        """As of the last `tend`. A worker that is frozen or has yet to load does not count, nor what keeps failing."""
        return all(
            not post.silent_rounds and (not post.failed_starts or post.child.age > _START_SECONDS)
            if post.child
            else not post.role.wanted()
            for post in self._posts
        )

    def stop(self, patience: float) -> None:
        """Gives the visits under way this long to be stored. What is left of them is fetched again."""
        try:
            for post in self._posts:
                if post.child and not post.role.takes_tasks:
                    post.child.kill()
            with suppress(*OUTAGES):
                self._drain(time.monotonic() + patience)
        finally:
            for child in _children(self._posts):
                child.kill()
        with suppress(*OUTAGES):
            for post in self._fetchers:
                self._registry.withdraw(post.name)
            self._take_back_leases(patience=0, count=False)
            if any(post.role.takes_tasks for post in self._posts):
                seal_abandoned_files(self._servers.engine, self._servers.settings().storage.folder)

    def _end_the_hung(self) -> None:
        """A worker that lives but no longer announces itself would stall the crawl for good."""
        heard = {worker.name for worker in self._registry.live()} | self._presence.names()
        for post in self._posts:
            if post.child and post.role.takes_tasks:
                post.silent_rounds = 0 if post.name in heard else post.silent_rounds + 1
                if post.silent_rounds > _SILENT_ROUNDS:
                    log.warning("a worker has hung", extra={"role": post.role.name, "node": post.name})
                    post.child.kill()

    def _bury(self, post: _Post, child: Child) -> None:
        child.kill()  # the children of its pool
        post.child = None
        post.failed_starts = post.failed_starts + 1 if child.failed and child.age < _START_SECONDS else 0
        if post.failed_starts >= _FAILED_STARTS and not (self._for_good and post.has_worked):
            raise LonglineError(f"the {post.role.name} process cannot start: {child.last_words()}")
        log.warning("a process has ended: %s", child.last_words(), extra={"role": post.role.name, "node": post.name})
        post.start_at = time.monotonic() + min(2 ** min(post.failed_starts, 10) // 2, _LONGEST_REST)
        if post in self._fetchers:
            self._registry.withdraw(post.name)
            self._take_back_leases(patience=0, count=True)

    def _drain(self, deadline: float) -> None:
        def wait_while(condition: Callable[[], object]) -> None:
            while time.monotonic() < deadline and condition():
                time.sleep(0.02)

        others = {worker.name for worker in self._registry.live()} - {post.name for post in self._fetchers}
        fetchers, rest = _children(self._fetchers), _children([p for p in self._posts if p not in self._fetchers])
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

    def _take_back_leases(self, patience: float, count: bool) -> None:
        """On a data folder, a lock tells that no fetch worker is alive, and then no lease need wait for its expiry."""
        if not (self._servers.private and self._fetchers):
            return
        deadline = time.monotonic() + patience
        with fetchers_lock(self._servers) as lock:
            while not lock.take():
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)
            transact(self._servers.engine, lambda db: recovery.reclaim_all(db, count=count))
            for worker in self._registry.live():
                self._registry.withdraw(worker.name)
            discard_messages(self._servers.redis, self._servers.prefix)


def _children(posts: Sequence[_Post]) -> list[Child]:
    return [post.child for post in posts if post.child]
