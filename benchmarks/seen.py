"""Compare the Bloom filter with PostgreSQL's exact seen-check, on private servers: cost, size and mistakes."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from redis import Redis
from sqlalchemy import Connection, Engine, text

from longline.core.batch import FoundLink
from longline.pipeline.frontier.bloom import BloomFilter
from longline.runtime.private_servers.private import PrivateServers
from longline.state.batch_urls import known_links
from longline.state.db import schema
from longline.state.db.engine import open_engine

HOSTS = 10_000
ROUNDS = 10  # the ways take turns, so that they meet the same load

# A host's members arrive 50 at a time, between those of other hosts.
_FILL = text(f"""
    INSERT INTO members (url_id, parent, batch_id, depth, state)
    SELECT id, id, 1, 1, 'queued' FROM generate_series(:first, :last) AS n,
        LATERAL (SELECT CAST(left(md5((n / 50 % {HOSTS})::text), 16) || right(md5(n::text), 16) AS uuid) AS id) AS u
""")
_SAMPLE = text("SELECT url_id FROM members WHERE host_of(url_id) % :every = 0 ORDER BY url_id LIMIT :count")


class Meter:
    """Sums up elapsed time, our CPU time and the servers'."""

    def __init__(self, servers: Sequence[psutil.Process]) -> None:
        self._servers = servers
        self.totals: dict[str, list[float]] = {}

    @contextmanager
    def counting(self, name: str) -> Iterator[None]:
        before = self._clocks()
        yield
        totals = self.totals.get(name, [0.0] * 3)
        self.totals[name] = [
            sum_ + end - start for sum_, start, end in zip(totals, before, self._clocks(), strict=True)
        ]

    def _clocks(self) -> tuple[float, float, float]:
        return time.monotonic(), time.process_time(), sum(sum(server.cpu_times()[:2]) for server in self._servers)


def new_ids(rng: random.Random, beside: Sequence[str]) -> list[str]:
    return [known[:16] + rng.randbytes(8).hex() for known in beside]


def count_mistakes(seen: BloomFilter, known: Sequence[str], probes: int, label: str) -> None:
    rng = random.Random(label)
    wrong = sum(sum(seen.contains(1, new_ids(rng, rng.choices(known, k=5000)))) for _ in range(probes // 5000))
    assert all(seen.contains(1, known[:5000])), "the filter must still be answering"
    print(f"{label}: {wrong} of {probes:,} new URLs called seen, {wrong / probes:.1e}")


def fill(engine: Engine, first: int, last: int) -> None:
    with engine.begin() as connection:
        connection.execute(_FILL, {"first": first, "last": last})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE members"))


def exact(connection: Connection, links: Sequence[FoundLink]) -> int:
    return len(known_links(connection, 1, links))


def compare(
    connection: Connection, meter: Meter, seen: BloomFilter, spare: BloomFilter, checks: list[list[str]]
) -> None:
    rng = random.Random(1)
    for turn in range(ROUNDS):
        old = checks[turn::ROUNDS]
        for kind, calls in (("seen", old), ("new", [new_ids(rng, ids) for ids in old])):
            links = [[FoundLink(url, "", 1) for url in ids] for ids in calls]
            ways: dict[str, list[Callable[[], object]]] = {
                f"PostgreSQL, {kind} URLs": [partial(exact, connection, call) for call in links],
                f"contains, {kind} URLs": [partial(seen.contains, 1, ids) for ids in calls],
            }
            if kind == "new":
                ways["add, new URLs"] = [partial(spare.add, 1, ids) for ids in calls]
            for name, work in ways.items():
                with meter.counting(name):
                    for call in work:
                        call()
                connection.rollback()
    urls = sum(map(len, checks))
    print(f"µs a URL, {len(checks[0])} a call:   elapsed  client CPU  server CPU  all CPU")
    for name, totals in sorted(meter.totals.items()):
        elapsed, ours, theirs = (1e6 * total / urls for total in totals)
        print(f"  {name:24}{elapsed:7.2f}{ours:12.2f}{theirs:12.2f}{ours + theirs:9.2f}")


def run(engine: Engine, redis: Redis, members: int, rate: float, probes: int, checked: int) -> None:
    seen, spare = (BloomFilter(redis, prefix, members, rate) for prefix in ("seen:", "spare:"))
    redis_server = psutil.Process(redis.info("server")["process_id"])
    for label, first, last in (("half full", 1, members // 2), ("full", members // 2 + 1, members)):
        fill(engine, first, last)
        redis.flushall()
        meter = Meter([redis_server])
        with meter.counting("rebuild"):
            seen.rebuild_if_lost(engine)
        with engine.connect() as connection:
            known = connection.scalars(_SAMPLE, {"every": max(last // checked, 1), "count": checked}).all()
        count_mistakes(seen, known, probes, label)
    elapsed, ours, theirs = meter.totals["rebuild"]
    print(f"rebuild: {elapsed:.1f} s, with {ours + theirs:.1f} s of CPU in the client and Redis")

    with engine.connect() as connection:
        table, key = connection.execute(
            text("SELECT pg_total_relation_size('members'), pg_relation_size('members_pkey')")
        ).one()
        held = sum(redis.memory_usage(name) for name in redis.keys("seen:*"))
        print(
            f"bytes a URL: members {table / members:.0f}, of which its key {key / members:.0f};"
            f" the filter {seen.size / members:.2f}, for which Redis allocates {held / members:.2f}"
        )
        servers = [redis_server, psutil.Process(connection.scalar(text("SELECT pg_backend_pid()")))]
        assert exact(connection, [FoundLink(url, "", 1) for url in known[:100]]) == 100
        for size in (50, 1000):
            # As a visit's links do, a call's URLs lie on a few hosts.
            checks = [list(known[start : start + size]) for start in range(0, len(known), size)]
            random.Random(size).shuffle(checks)
            redis.delete(*redis.keys("spare:*"), "spare:")
            compare(connection, Meter(servers), seen, spare, checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=3_000_000, help="rows, and the filter's capacity")
    parser.add_argument("--error-rate", type=float, default=0.0001)
    parser.add_argument("--probes", type=int, default=2_000_000, help="new URLs with which mistakes are counted")
    parser.add_argument("--checks", type=int, default=300_000, help="URLs with which each way is timed")
    options = parser.parse_args()
    if options.members < 50_000 or options.probes < 5000 or options.checks < 10_000:
        parser.error("too few to measure: give at least 50,000 members, 5,000 probes and 10,000 checks")
    with tempfile.TemporaryDirectory() as folder, PrivateServers(Path(folder)) as servers:
        engine = open_engine(servers.database_url)
        schema.migrate(engine)
        with Redis.from_url(servers.redis_url) as redis:
            print(f"{options.members:,} members, error rate {options.error_rate:g}")
            run(engine, redis, options.members, options.error_rate, options.probes, options.checks)
        engine.dispose()


if __name__ == "__main__":
    main()
