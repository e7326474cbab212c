"""Puts the servers at a distance, and watches the locks: how long each is held, and who waits for it."""

import multiprocessing
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from unittest import mock

from sqlalchemy import Connection, Engine, event, text

from longline.core.urls.keys import host_id
from longline.state.db import locks
from longline.state.warc.bucket import Bucket

POPULAR_HOST = "popular1.test"
# What all stores of a batch, or of one domain, may want. Any other lock goes by its table's name.
SECTIONS = {
    "COMMIT_LOCK": "the S3 commit's lock",
    "batches": "the batch's row",
    "runs": "the run's row",
    "popular lane": "a popular host's queue",
    "domains": "one domain's budget",
    "change_positions": "the feed's position",
}
_LOCK_NAMES = {number: name for name, number in vars(locks).items() if name.endswith("_LOCK")}
_WRITTEN = re.compile(r"(?:INSERT INTO|DELETE FROM|(?<!DO )(?<!FOR )(?<!KEY )UPDATE) ([a-z_]+)")
_LOCKED = re.compile(r"FROM ([a-z_]+).*FOR (?:NO KEY |KEY )?(?:UPDATE|SHARE)", re.DOTALL)
_WAITING = text("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
_SAMPLE_SECONDS = 0.02


class Distance(NamedTuple):
    """Seconds that are added to each statement, to each synced commit, and to each upload."""

    round_trip: float
    commit: float
    upload: float

    def times(self, factor: float) -> "Distance":
        return Distance(*(seconds * factor for seconds in self))


@cache
def _table_of(statement: str) -> str | None:
    tables = [] if "SKIP LOCKED" in statement else _WRITTEN.findall(statement) or _LOCKED.findall(statement)
    return min(tables, key=lambda table: table not in SECTIONS, default=None)


def section_of(statement: str, values: Any) -> str | None:
    """The lock for which it may wait."""
    if "advisory_xact_lock" in statement:
        return _LOCK_NAMES.get(values.get("lock"), "an advisory lock")
    table = _table_of(statement)
    return "popular lane" if table == "lanes" and str(host_id(POPULAR_HOST)) in values.get("queues", "") else table


class Seat:
    """Where a process shows the sampler its session, and the lock that its present statement asks for."""

    def __init__(self) -> None:
        self.pid = multiprocessing.RawValue("i")
        self.section = multiprocessing.RawArray("c", 40)


class Stopwatch:
    """The time that one thread's work would take with cores to spare: its sleeps, its CPU and its sessions' CPU."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.held: defaultdict[str, list[float]] = defaultdict(list)  # by lock, for each transaction that took it
        self._cpu = time.thread_time()

    def read(self) -> float:
        return self.seconds + time.thread_time() - self._cpu


def _cpu_of(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid gives on Linux


@contextmanager
def at_a_distance(engine: Engine, distance: Distance, seat: Seat | None = None) -> Iterator[Stopwatch]:
    """It slows and times only the calling thread."""
    watch, taken_at, thread, put = Stopwatch(), dict[str, float](), threading.get_ident(), Bucket.put

    def wait(seconds: float) -> None:
        watch.seconds += seconds
        time.sleep(seconds)

    def before(connection: Connection, cursor: Any, statement: str, values: Any, *_: object) -> None:
        pid, section = cursor.connection.info.backend_pid, section_of(statement, values)
        connection.info["statement"] = pid, section, _cpu_of(pid)
        if "synchronous_commit = off" in statement:
            connection.info["unsynced"] = True
        if seat:
            seat.pid.value, seat.section.value = pid, (section or "other").encode()
        wait(distance.round_trip)

    def after(connection: Connection, *_: object) -> None:
        """A lock counts from before the server's work on the statement that takes it."""
        pid, section, cpu = connection.info["statement"]
        if section:
            taken_at.setdefault(section, watch.read())
        watch.seconds += _cpu_of(pid) - cpu

    def commit(connection: Connection) -> None:
        wait(distance.round_trip + (0 if connection.info.pop("unsynced", False) else distance.commit))
        while taken_at:
            section, since = taken_at.popitem()
            watch.held[section].append(watch.read() - since)

    def in_this_thread(listener: Callable[..., None]) -> Callable[..., None]:
        return lambda *arguments: listener(*arguments) if threading.get_ident() == thread else None

    def upload(*arguments: Any) -> None:
        wait(distance.upload)
        put(*arguments)

    listeners = {
        "begin": in_this_thread(lambda _: wait(distance.round_trip)),
        "before_cursor_execute": in_this_thread(before),
        "after_cursor_execute": in_this_thread(after),
        "commit": in_this_thread(commit),
    }
    for name, listener in listeners.items():
        event.listen(engine, name, listener)
    try:
        with mock.patch.object(Bucket, "put", upload):
            yield watch
    finally:
        for name, listener in listeners.items():
            event.remove(engine, name, listener)


def sample_waits(engine: Engine, seats: list[Seat], done: Any) -> dict[str, float]:
    """Until the event is set. By lock, the share of the processes' time that they spent waiting for it."""
    waits, samples = Counter[str](), 0
    while not done.wait(_SAMPLE_SECONDS):
        with engine.connect() as connection:
            waiting = set(connection.scalars(_WAITING))
        waits.update(seat.section.value.decode() for seat in seats if seat.pid.value in waiting)
        samples += len(seats)
    return {section: count / samples for section, count in waits.most_common()}
