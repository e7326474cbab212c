"""Measures a command from outside, by what all of its processes use."""

import contextlib
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

EXIT_POLL = 0.05  # seconds, as are the next three
CPU_SAMPLE = 0.5
MEMORY_SAMPLE = 5.0  # rarer, as it walks each process's page tables
WIND_DOWN = 15.0  # that a command gets to stop when asked, and its servers get after it

# A process is of the first kind whose word is in its name or command line, or else of its parent's kind.
KINDS = (
    ("postgres", "PostgreSQL"),
    ("initdb", "PostgreSQL"),
    ("redis-server", "Redis"),
    ("private_servers.supervisor", "servers' supervisor"),
    ("gevent", "fetch workers"),
    ("fetch", "fetch workers"),
    ("worker", "other workers"),
)


class BenchmarkError(Exception):
    """A run gave no figures."""


@dataclass(frozen=True)
class Usage:
    started: float
    exited: float
    cpu: dict[str, float]  # seconds, by kind of process
    memory: list[tuple[float, int]]  # bytes, at each of several moments
    left_running: int


@dataclass(eq=False)
class _Tracked:
    process: psutil.Process
    kind: str
    descendant: bool  # of the command, and so ours to end
    parent: "_Tracked | None" = None
    own_cpu: float = 0.0
    reaped_cpu: float = 0.0  # of the children that it has waited for
    last_seen: int = 0  # the number of the sample


class _Census:
    """Follows a command, its descendants, and the detached processes that name its folder."""

    def __init__(self, pid: int, folder: Path) -> None:
        self.command = _Tracked(psutil.Process(pid), "command", descendant=True)
        self.living = {pid: self.command}
        self.memory: list[tuple[float, int]] = []
        self._all = [self.command]
        self._folder = str(folder)
        self._pids: set[int] = set()
        self._samples = 0

    def sample(self) -> None:
        self._discover()
        self._samples += 1
        with_memory = self._samples % round(MEMORY_SAMPLE / CPU_SAMPLE) == 2
        memory = 0
        for pid, tracked in list(self.living.items()):  # parents first, so that a child's time is never in both
            try:
                with tracked.process.oneshot():
                    times = tracked.process.cpu_times()
                    tracked.parent = self.living.get(tracked.process.ppid())
                tracked.own_cpu = times.user + times.system
                tracked.reaped_cpu = times.children_user + times.children_system
                tracked.last_seen = self._samples
                if tracked.process.status() == psutil.STATUS_ZOMBIE:
                    continue
                if with_memory:
                    memory += memory_of(tracked.process)
                    tracked.kind = self._kind(tracked)  # it may have been found between fork and exec
            except psutil.NoSuchProcess:
                del self.living[pid]
            except psutil.AccessDenied:
                continue
        if with_memory:
            self.memory.append((time.monotonic(), memory))

    def running(self) -> list[_Tracked]:
        found = []
        for tracked in self.living.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                if tracked.process.status() != psutil.STATUS_ZOMBIE:
                    found.append(tracked)
        return found

    def cpu(self) -> dict[str, float]:
        """A process that lived between two samples shows in its parent's account, and counts as the parent's kind.

        macOS keeps no such account that others can read, so there it is missed. So is each process's last moment.
        """
        unseen = {tracked: tracked.reaped_cpu for tracked in self._all}
        for child in self._all:
            heir = child.parent
            while heir and heir.last_seen <= child.last_seen:  # it ended with its parent, and shows further up
                heir = heir.parent
            if heir:
                unseen[heir] -= child.own_cpu + child.reaped_cpu
        unseen[self.command] = 0.0  # its workers die with their pools, which they may or may not have waited for
        kinds: dict[str, float] = {}
        for tracked in self._all:
            kinds[tracked.kind] = kinds.get(tracked.kind, 0.0) + tracked.own_cpu + max(unseen[tracked], 0.0)
        return kinds

    def _discover(self) -> None:
        pids = set(psutil.pids())
        for pid in sorted(pids - self._pids - self.living.keys()):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                parent = self.living.get(process.ppid())
                if parent or self._folder in " ".join(process.cmdline()) or self._folder in process.cwd():
                    tracked = _Tracked(process, "other", bool(parent and parent.descendant), parent)
                    self.living[pid] = tracked
                    self._all.append(tracked)
                    tracked.kind = self._kind(tracked)
        self._pids = pids

    def _kind(self, tracked: _Tracked) -> str:
        if tracked is self.command:
            return tracked.kind
        words = [tracked.process.name(), *tracked.process.cmdline()]
        text = " ".join(word.rpartition("/")[2] for word in words).replace("prefetch", "")
        inherited = tracked.parent.kind if tracked.parent else tracked.kind
        return next((kind for word, kind in KINDS if word in text), inherited)


def memory_of(process: psutil.Process) -> int:
    """Proportional set size where the system has it: resident size counts shared pages once in each process."""
    return int(process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss)


def measure(command: Sequence[str], folder: Path, timeout: float) -> Usage:
    """Run a command in `folder`, whose path nothing else may name, until it and all that it started have ended."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LONGLINE_")}
    output = folder / "output.txt"
    with output.open("wb") as sink:
        started = time.monotonic()
        child = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
    census = _Census(child.pid, folder.resolve())
    try:
        exited = _follow(child, census, started + timeout)
    finally:
        left_running = _wind_down(child, census)
    if exited is None or child.returncode:
        cause = f"was stopped after {timeout:g} s" if exited is None else f"exited with {child.returncode}"
        raise BenchmarkError(f"the crawler {cause}. Its last words:\n{output.read_text(errors='replace')[-2000:]}")
    return Usage(started, exited, census.cpu(), census.memory, left_running)


def _follow(child: subprocess.Popen[bytes], census: _Census, deadline: float) -> float | None:
    """Sample until the command exits, and return that moment; None at the deadline."""
    next_sample = 0.0
    while (now := time.monotonic()) < deadline:
        if child.poll() is not None:
            return now
        if now >= next_sample:
            census.sample()
            next_sample = now + CPU_SAMPLE
        time.sleep(EXIT_POLL)
    return None


def _wind_down(child: subprocess.Popen[bytes], census: _Census) -> int:
    """Wait for the rest, which would slow the next run. Returns how many outstayed their time."""
    if child.returncode is None:
        child.terminate()
    deadline = time.monotonic() + WIND_DOWN
    census.sample()
    while census.running() and time.monotonic() < deadline:
        time.sleep(EXIT_POLL)
        census.sample()
    left = census.running()
    for tracked in left:
        if tracked.descendant:
            with contextlib.suppress(psutil.Error):
                tracked.process.kill()
    child.wait()
    return len(left)
