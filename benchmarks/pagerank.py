"""Time and memory of ranking and of streaming the edges, on generated corpora in a private PostgreSQL."""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import Engine, text

from longline.query.graph.edges import edges
from longline.query.graph.id_arrays import as_url_ids
from longline.query.graph.pagerank import rank_pages, refresh_ranks
from longline.runtime.private_servers.private import PrivateServers
from longline.state.db import schema
from longline.state.db.engine import as_json, open_engine

HOST_PAGES = 300
MOST_STREAMED = 10_000_000  # links

_ADD = text("""
    WITH given AS (SELECT * FROM json_to_recordset(:pages) AS p(id uuid, links bytea)),
    named AS (INSERT INTO urls SELECT id, 'https://example.test/' || id FROM given),
    kept AS (
        INSERT INTO versions (url_id, fetched_at, record, status, seconds, url, notes)
        SELECT id, now(), id, 200, 0, 'https://example.test/' || id, '{}' FROM given
    )
    INSERT INTO pages (url_id, links, checked_at, version_at, attempts, state)
    SELECT id, links, now(), now(), 1, 'stored' FROM given
""")


def generate(engine: Engine, hosts: int, links: int) -> None:
    """Every link leads to a document, which is the most work. A tenth go to other hosts, and favour a few."""
    own_links = links - links // 10
    rng = np.random.default_rng(1)
    ids = rng.integers(0, 2**64, (hosts, HOST_PAGES, 2), np.uint64)
    ids[:, :, 0] = ids[:, :1, 0]
    everything = ids.reshape(-1, 2).astype(">u8")
    with engine.begin() as connection:
        connection.execute(text("TRUNCATE pages, urls, versions, ranks, tallies CASCADE"))
        for host in ids:
            own = host[rng.random((HOST_PAGES, HOST_PAGES)).argsort()[:, :own_links], 1].astype(">u8")
            others = everything[(rng.random((HOST_PAGES, links // 10)) ** 3 * len(everything)).astype(int)]
            pages = [
                {"id": page, "links": f"\\x{own_links:08x}{near.tobytes().hex()}{far.tobytes().hex()}"}
                for page, near, far in zip(as_url_ids(host), own, others, strict=True)
            ]
            connection.execute(_ADD, {"pages": as_json(pages)})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


def count_edges(engine: Engine) -> int:
    return sum(1 for _ in edges(engine))


def measure(database_url: str, work: Callable[[Engine], object], scratch: str) -> None:
    """Runs in a process of its own, whose memory nothing else has stretched."""
    tempfile.tempdir = scratch
    engine = open_engine(database_url)
    with engine.connect() as one, engine.connect() as other:
        backends = [psutil.Process(each.scalar(text("SELECT pg_backend_pid()"))) for each in (one, other)]
    us, done = psutil.Process(), threading.Event()
    peak = disk = 0

    def watch() -> None:
        nonlocal peak, disk
        while not done.wait(0.05):
            peak = max(peak, us.memory_info().rss)
            with suppress(FileNotFoundError):
                disk = max(disk, sum(file.stat().st_size for file in Path(scratch).rglob("*")))

    def clocks() -> tuple[float, float, float]:
        return time.monotonic(), time.process_time(), sum(sum(each.cpu_times()[:2]) for each in backends)

    threading.Thread(target=watch).start()
    before = clocks()
    try:
        work(engine)
    finally:
        done.set()
    elapsed, ours, theirs = (end - start for start, end in zip(before, clocks(), strict=True))
    print(
        f"  {work.__name__:14}{elapsed:6.2f} s elapsed, CPU {ours:.2f} s here and {theirs:.2f} s in PostgreSQL,"
        f" peak {max(peak, us.memory_info().rss) / 1e6:.0f} MB of memory and {disk / 1e6:.0f} MB of temporary files",
        flush=True,
    )
    engine.dispose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int, nargs="*", default=[120_000, 1_251_000], help="the size of each corpus")
    parser.add_argument("--links", type=int, default=80, choices=range(1, 301), metavar="N", help="on each page")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PrivateServers(Path(folder)) as servers:
        engine = open_engine(servers.database_url)
        schema.migrate(engine)
        for pages in options.pages:
            hosts = max(pages // HOST_PAGES, 1)
            generate(engine, hosts, options.links)
            links = hosts * HOST_PAGES * options.links
            print(f"{hosts * HOST_PAGES:,} pages, {links:,} links", flush=True)
            for work in (rank_pages, refresh_ranks, *[count_edges] * (links <= MOST_STREAMED)):
                arguments = (servers.database_url, work, tempfile.mkdtemp(dir=folder))
                process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
                process.start()
                process.join()
                if process.exitcode:
                    raise SystemExit(f"{work.__name__} failed: its error is above")
        engine.dispose()


if __name__ == "__main__":
    main()
