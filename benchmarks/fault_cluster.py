"""A cluster of real commands on this machine, and the faults that can be done to it."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import psutil
import redis

from longline.runtime.private_servers.private import PrivateServers
from longline.runtime.private_servers.server_paths import ServerPaths

T = TypeVar("T")

LONGLINE = [sys.executable, "-m", "longline"]
KINDS = ("fetch", "process", "pool child", "dispatch", "beat", "flower")


@dataclass
class Cluster:
    folder: Path
    servers: PrivateServers
    environment: dict[str, str]
    chance: random.Random
    commands: list[tuple[str, subprocess.Popen[bytes]]] = field(default_factory=list)

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*LONGLINE, *arguments], env=self.environment, capture_output=True, text=True, check=False
        )

    def start(self, kind: str) -> None:
        arguments = [kind] if kind in ("beat", "flower") else ["worker", kind]
        with (self.folder / f"{kind}.log").open("ab") as log:
            process = subprocess.Popen([*LONGLINE, *arguments], env=self.environment, stdout=log, stderr=log)
        self.commands.append((kind, process))

    def command(self, kind: str) -> subprocess.Popen[bytes]:
        running = [process for name, process in self.commands if name == kind and process.poll() is None]
        return self.chance.choice(running)

    def retire(self, kind: str) -> subprocess.Popen[bytes]:
        process = self.command(kind)
        self.commands = [(f"{name}, gone" if other is process else name, other) for name, other in self.commands]
        return process

    def process(self, kind: str) -> psutil.Process:
        """The one that does the work, beneath the command that looks after it."""
        command = psutil.Process(self.command("process" if kind == "pool child" else kind).pid)
        [child] = wait_for(command.children)
        return self.chance.choice(wait_for(child.children)) if kind == "pool child" else child

    def server(self, word: str) -> psutil.Process:
        """One of the processes that this run's private servers consist of."""
        keeper = next(p for p in psutil.process_iter(["cmdline"]) if self._is_keeper(p.info["cmdline"] or []))
        return keeper if word == "keeper" else next(p for p in keeper.children() if word in p.name())

    def _is_keeper(self, words: list[str]) -> bool:
        ours = ServerPaths(self.folder / "servers").tag() in " ".join(words)
        return ours and "longline.runtime.private_servers.supervisor" in words


@contextlib.contextmanager
def cluster_in(folder: Path, settings: dict[str, object], seed: int) -> Iterator[Cluster]:
    with PrivateServers(folder / "servers") as servers, socket.create_server(("127.0.0.1", 0)) as spare:
        settings = settings | {"database_url": servers.database_url, "redis_url": servers.redis_url}
        settings |= {"data": folder / "data", "flower_port": spare.getsockname()[1], "allow_networks": "127.0.0.0/8"}
        spare.close()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LONGLINE_")}
        environment |= {f"LONGLINE_{key.upper()}": str(value) for key, value in settings.items()}
        environment |= {"PYTHONPATH": str(Path(__file__).with_name("doubling")), "FAULTS_DOUBLE": str(folder / "twice")}
        cluster = Cluster(folder, servers, environment, random.Random(seed))
        try:
            yield cluster
        finally:
            for _, process in cluster.commands:
                process.kill()
                process.wait()


def wait_for(condition: Callable[[], T], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result


def kill(cluster: Cluster, *kinds: str) -> None:
    for victim in [cluster.process(kind) for kind in kinds]:
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()


def freeze(cluster: Cluster, seconds: float) -> None:
    worker = cluster.process("fetch")
    worker.suspend()
    try:
        time.sleep(seconds)
    finally:
        worker.resume()


def deliver_twice(cluster: Cluster, seconds: float) -> None:
    switch = Path(cluster.environment["FAULTS_DOUBLE"])
    switch.touch()
    time.sleep(seconds)
    count = Path(f"{switch}.count")
    if not wait_for(lambda: count.exists() and count.stat().st_size > 20):
        raise RuntimeError("no messages were doubled")
    switch.unlink()


def flush_redis(cluster: Cluster) -> None:
    with redis.Redis.from_url(cluster.servers.redis_url) as client:
        client.flushall()


def restart(cluster: Cluster, server: str, stop: signal.Signals, seconds: float) -> None:
    """The keeper, which would start it again at once, is held back meanwhile."""
    keeper, victim = cluster.server("keeper"), cluster.server(server)
    keeper.suspend()
    try:
        victim.send_signal(stop)
        time.sleep(seconds)
    finally:
        keeper.resume()


def fill_storage(cluster: Cluster, seconds: float, small_disk: Path | None) -> None:
    """Without a small file system to fill, a limit on the size of files makes the writes fail."""
    with _ballast(small_disk) if small_disk else _size_limit(cluster):
        with redis.Redis.from_url(cluster.servers.redis_url) as client:
            if not wait_for(lambda: any(b"cannot store" in (client.get(k) or b"") for k in client.keys("*:trouble"))):
                raise RuntimeError("no worker said that it cannot store")
        time.sleep(seconds)


@contextlib.contextmanager
def _ballast(folder: Path) -> Iterator[None]:
    path = folder / "ballast"
    try:
        with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
            for _ in range(4000):  # it is no small disk if it takes 4 GB
                file.write(bytes(1_000_000))
        yield
    finally:
        path.unlink()


@contextlib.contextmanager
def _size_limit(cluster: Cluster) -> Iterator[None]:
    worker = cluster.process("process")
    before = worker.rlimit(psutil.RLIMIT_FSIZE)

    def limit(size: int) -> None:
        for process in (worker, *worker.children()):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, before[1]))

    wait_for(worker.children)
    limit(1000)
    try:
        yield
    finally:
        limit(before[0])


def join_and_leave(cluster: Cluster) -> None:
    leaving = cluster.retire("fetch")
    cluster.start("fetch")
    leaving.terminate()
    if leaving.wait(60) != 0:
        raise RuntimeError("the worker that left did not end well")


def lose_machine(cluster: Cluster) -> None:
    """A command is killed with its worker, and one that joins takes their place."""
    cluster.retire("fetch").kill()
    cluster.start("fetch")
