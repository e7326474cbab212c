"""The kinds of process that a command can start, and how each is started."""

import socket
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from longline.core.queue_names import PERIODIC_QUEUE, PINNED_QUEUE_PREFIX, PROCESS_QUEUES, RENDER_QUEUE
from longline.net.browser.install import require_browser
from longline.pipeline.policies.render_policy import is_on
from longline.runtime.processes import Child, share_fetchers_lock
from longline.runtime.servers import Servers

# The queues of each role that runs in a prefork pool.
_QUEUES = {
    "process": (*PROCESS_QUEUES, PERIODIC_QUEUE),
    **{queue.removeprefix("longline."): (queue,) for queue in (*PROCESS_QUEUES, PERIODIC_QUEUE, RENDER_QUEUE)},
}
WORKER_ROLES = ("fetch", *_QUEUES, "dispatch")


@dataclass(frozen=True)
class ProcessRole:
    name: str
    start: Callable[[str, Path | None], Child]  # given a name for this start, and a log file
    wanted: Callable[[], bool] = lambda: True  # it is not started while this is false

    @property
    def takes_tasks(self) -> bool:
        return self.name == "fetch" or self.name in _QUEUES


def node_name(role: str) -> str:
    return f"{role}-{uuid.uuid4().hex[:6]}@{socket.gethostname()}"


def worker_role(
    servers: Servers, role: str, *, events: bool = False, concurrency: int | None = None, queue: str | None = None
) -> ProcessRole:
    options = ["--without-mingle", "--without-gossip", *["-E"] * events]
    options += [f"--concurrency={concurrency}"] * bool(concurrency)
    if role == "dispatch":
        return ProcessRole(role, lambda _, log: Child(servers, ["dispatch"], log))
    if role == "fetch":
        options += [f"--queues={PINNED_QUEUE_PREFIX}{queue}"] * bool(queue)
        return ProcessRole(role, partial(_start_fetch_worker, servers, options))
    options += ["--pool=prefork", f"--queues={','.join(_QUEUES[role])}"]
    return ProcessRole(role, lambda name, log: Child(servers, ["worker", f"--hostname={name}", *options], log))


def crawl_roles(servers: Servers, events: bool, renders: bool = False) -> list[ProcessRole]:
    """The workers that one machine needs to take pages from fetch to store. The browser may wait for a first page."""
    names = [*["fetch"] * servers.settings.refresh().fetch_workers, "process"]
    if renders or is_on(servers.settings()):
        require_browser(servers.settings())

    def wanted() -> bool:
        return renders or is_on(servers.settings()) or bool(servers.redis.llen(servers.prefix + RENDER_QUEUE))

    render = replace(worker_role(servers, "render", events=events), wanted=wanted)
    return [*(worker_role(servers, name, events=events) for name in names), render]


def beat_role(servers: Servers) -> ProcessRole:
    return ProcessRole("beat", lambda _, log: Child(servers, ["beat"], log))


def _start_fetch_worker(servers: Servers, options: Sequence[str], name: str, log: Path | None) -> Child:
    lock = share_fetchers_lock(servers)  # the worker inherits this share
    try:
        arguments = ["worker", "--pool=gevent", f"--hostname={name}", *options]
        return Child(servers, arguments, log, inherit=[lock.descriptor] if lock else [])
    finally:
        if lock:
            lock.close()
