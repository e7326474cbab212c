"""Where the storing processes of one batch wait for each other, and the rate at which each lock would stop a cluster.

The servers are put at a distance by sleeping. One process first stores alone, which gives the time for which a lock is
held a page, and so its ceiling. Then all store together, beside rounds of leases and a reader of the feed, with the
distances stretched so that they outweigh the CPU. The exit status is 1 if a page was lost, repeated or miscounted.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import pytest
from harness import BenchmarkError
from lock_watch import SECTIONS, Distance, Seat, at_a_distance, sample_waits
from prepared_visits import PreparedBatch
from sqlalchemy import text
from throughput import positive

from longline import Crawler
from longline.core.visit import Visit
from longline.pipeline.frontier import recovery
from longline.pipeline.store.commit import Arrival, Store
from longline.runtime.dispatcher import Dispatcher
from longline.state import change_log, visits
from longline.state.db.engine import open_engine, transact
from longline.state.redis_connections import open_redis
from longline.state.worker_registry import FetchWorker, WorkerRegistry

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from s3_server import S3Server, use_only_the_test_server

VISIT_PAGES = {"full": 80, "polite": 6}
UNDER_WAY = {"full": 400, "polite": 5000}  # visits, at 5,000 pages a second
ALONE, WARMING = 13, 9  # transactions; a session prepares a statement at its ninth use
ROUNDS = 10
PATIENCE = 900
_DEADLOCKS = text("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()")
_SIZES = text("SELECT coalesce(sum(size), 0) FROM visits")
Group = Sequence[Visit]  # of one transaction


def show(label: str, figure: str) -> None:
    print(f"  {label:<44}{figure}", flush=True)


def show_ceiling(label: str, seconds: float, pages: int) -> None:
    show(label, f"{1000 * seconds:8.1f} ms for {pages:>6,} pages: {pages / seconds:>9,.0f} a second")


def store_alone(batch: PreparedBatch, groups: Sequence[Group], distance: Distance) -> None:
    store, pages = (
        Store(batch.engine, batch.servers.redis, batch.servers.prefix),
        sum(len(v.targets) for v in groups[0]),
    )
    arrivals = [list(map(batch.arrival, group)) for group in groups]
    with at_a_distance(batch.engine, distance) as watch:
        held = watch.held
        for group in arrivals:
            store.commit(group, batch.settings)
        change_log.publish(batch.engine)
    show_ceiling(SECTIONS["change_positions"], sum(held["change_positions"]), pages * len(groups))
    for section, label in SECTIONS.items():
        if len(held[section]) > max(WARMING, len(groups) / 2) and section != "change_positions":
            show_ceiling(label, median(held[section][WARMING:]), pages)
        elif section != "change_positions":
            show(label, f"taken by {len(held[section])} of {len(groups)} transactions")


def store_in_a_process(
    batch: PreparedBatch,
    arrivals: list[list[Arrival]],
    distance: Distance,
    seat: Seat,
    start: Any,
    done: Any,
    stored: Any,
) -> None:
    engine = open_engine(batch.servers.database_url)
    store = Store(engine, open_redis(batch.servers.redis_url), batch.servers.prefix)
    start.wait(PATIENCE)
    with ExitStack() as stack, at_a_distance(engine, distance, seat):
        stack.callback(done.set)  # also if it fails, or the sampler would wait for good
        for group in arrivals:
            store.commit(group, batch.settings)
            with stored.get_lock():
                stored.value += sum(len(one.results) for one in group)
    engine.dispose()


def store_together(
    crawler: Crawler, batch: PreparedBatch, groups: Sequence[Group], distance: Distance, count: int
) -> list[str]:
    """Gives the ids that the feed's reader saw. The waits are of the time in which all processes were at work."""
    fork, seats = multiprocessing.get_context("fork"), [Seat() for _ in range(count)]
    start, done, stored = fork.Barrier(count + 1), fork.Event(), fork.Value("q")
    arrivals = [list(map(batch.arrival, group)) for group in groups]
    processes = [
        fork.Process(target=store_in_a_process, args=(batch, arrivals[n::count], distance, seat, start, done, stored))
        for n, seat in enumerate(seats)
    ]
    for process in processes:
        process.start()

    def keep_leasing() -> None:
        with at_a_distance(batch.engine, distance._replace(upload=0)):
            while not done.wait(0.1):
                batch.lease()

    def read_feed() -> list[str]:
        seen, cursor, is_last = list[str](), "0", False
        while not is_last:
            time.sleep(0.5)
            is_last = ended.is_set()
            changes = crawler.changes(cursor, batch=batch.name)
            seen += [change.id for change in changes]
            cursor = changes.cursor
        return seen

    ended = fork.Event()
    with ThreadPoolExecutor() as threads:
        try:
            start.wait(PATIENCE)
            began, leasing, reading = time.monotonic(), threads.submit(keep_leasing), threads.submit(read_feed)
            waits = sample_waits(batch.engine, seats, done)
            for process in processes:
                process.join(PATIENCE)
            seconds = time.monotonic() - began
        finally:
            done.set()
            ended.set()
            for process in processes:
                process.kill()
    leasing.result()
    if any(process.exitcode for process in processes):
        raise BenchmarkError("a storing process failed")
    show(f"{count} together, at the stretched distances", f"{stored.value / seconds:8.0f} pages a second")
    show("  their time in waits for locks", f"{sum(waits.values()):8.1%}")
    for section, share in waits.items():
        if share >= 0.001:
            show(f"    {SECTIONS.get(section, f'rows of {section}')}", f"{share:8.1%}")
    return reading.result()


def measure_stores(crawler: Crawler, pages: int, visits_at_once: int, options: argparse.Namespace) -> None:
    alone = max(ALONE, 240 // (pages * visits_at_once))
    each = 0 if options.alone else max(2, 36 // (pages * visits_at_once))
    batch = PreparedBatch(crawler, visits_at_once * (alone + each * options.processes), pages)
    fetched, deadlocks = batch.fetch_all(), transact(batch.engine, lambda db: db.scalar(_DEADLOCKS))
    groups = [fetched[start : start + visits_at_once] for start in range(0, len(fetched), visits_at_once)]
    if options.mature:
        batch.learn_popular_sites()
    store_alone(batch, groups[:alone], options.distance)
    if options.alone:
        return
    seen = store_together(crawler, batch, groups[alone:], options.distance.times(options.stretch), options.processes)
    show("  deadlocks", f"{transact(batch.engine, lambda db: db.scalar(_DEADLOCKS)) - deadlocks:8}")
    counted = sum(run.new for run in crawler.batch(batch.name).runs())
    if not len(fetched) * pages == len(seen) == len(set(seen)) == counted:
        raise BenchmarkError(f"of {len(fetched) * pages} pages, the feed gave {len(seen)} and the run counts {counted}")


def measure_rounds(crawler: Crawler, pages: int, under_way: int, distance: Distance) -> None:
    """Of the real dispatcher, with its messages, chores and rests. Between rounds the oldest visits are taken back."""
    batch = PreparedBatch(crawler, under_way + 200, pages)
    engine, registry = batch.engine, WorkerRegistry(batch.servers.redis, batch.servers.prefix)
    tokens = deque(lease.token for leases in iter(partial(batch.lease, under_way), []) for lease in leases)
    workers, rounds = [FetchWorker(f"worker{n}", 500) for n in range(20)], []
    with closing(Dispatcher(batch.servers)) as dispatcher:
        for _ in range(ROUNDS):
            for worker in workers:
                registry.announce(worker)
            before = transact(engine, lambda db: db.scalar(_SIZES))
            with at_a_distance(engine, distance) as watch, mock.patch("longline.runtime.dispatcher.time") as clock:
                clock.monotonic = time.monotonic
                sent = dispatcher.dispatch(None)
                dispatcher.nap(0)
                seconds = watch.read() + sum(call.args[0] for call in clock.sleep.call_args_list)
            leased = transact(engine, lambda db: db.scalar(_SIZES)) - before
            rounds.append((watch.held["ROUND_LOCK"][0], seconds, leased))
            tokens.extend(set(transact(engine, visits.all_tokens)) - set(tokens))
            oldest = [tokens.popleft() for _ in range(sent)]
            transact(engine, partial(recovery.reclaim, tokens=oldest, early=True, count=False))
    locked, whole, leased = (sum(column) / ROUNDS for column in zip(*rounds, strict=True))
    show_ceiling("the round's lock", locked, round(leased))
    show_ceiling("the dispatcher", whole, round(leased))
    for worker in workers:
        registry.withdraw(worker.name)


def measure(place: str, shape: str, options: argparse.Namespace) -> None:
    print(f"{place}, {shape} visits; load average {os.getloadavg()[0]:.1f}")
    settings: dict[str, Any] = {"delay": 0, "sitemaps": False, "lease_seconds": 3600}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="longline-bench-")))
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        if place == "s3":
            server = S3Server(folder)
            use_only_the_test_server(stack.enter_context(pytest.MonkeyPatch.context()), server.endpoint)
            settings |= {"s3_url": "s3://corpus/bench", "s3_endpoint": stack.enter_context(server).endpoint}
        crawler, pages = stack.enter_context(Crawler(folder / "data", **settings)), VISIT_PAGES[shape]
        if place == "rounds":
            measure_rounds(crawler, pages, UNDER_WAY[shape], options.distance)
        else:
            measure_stores(crawler, pages, -(-options.object_pages // pages) if place == "s3" else 1, options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    places = ["folder", "s3", "rounds"]
    parser.add_argument("--only", nargs="+", choices=places, default=places)
    parser.add_argument("--visits", nargs="+", choices=list(VISIT_PAGES), default=list(VISIT_PAGES))
    parser.add_argument("--alone", action="store_true", help="only the ceilings, without the run together")
    parser.add_argument("--mature", action="store_true", help="the batch knows the popular front pages already")
    parser.add_argument("--processes", type=positive, default=16, help="default: 16")
    parser.add_argument("--object-pages", type=positive, default=160, help="to an S3 object; default: 160")
    parser.add_argument(
        "--ms", type=float, nargs=3, default=[0.5, 2, 30], help="a round trip, a commit, an upload; default: 0.5 2 30"
    )
    parser.add_argument("--stretch", type=positive, default=40, help="of those, for the run together; default: 40")
    options = parser.parse_args()
    options.distance = Distance(*options.ms).times(0.001)
    try:
        for place in options.only:
            for shape in options.visits:
                measure(place, shape, options)
    except BenchmarkError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
