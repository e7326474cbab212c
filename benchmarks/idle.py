"""What an idle `longline up` writes, reads and uses in a minute, on a corpus of finished batches.

Of every three batches one ran to its end, one stopped at `max_pages`, and one did so with scope `any`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from harness import memory_of
from sqlalchemy import Engine, text
from throughput import positive

from longline import Crawler
from longline.testweb import TestWeb, html

KINDS: list[dict[str, Any]] = [{}, {"max_pages": 1}, {"max_pages": 1, "scope": "any"}]
SETTLE_SECONDS = 80  # for the last sums of `throughput`, and the vacuuming after them
CPU, MEMORY = "ms of CPU, all processes", "KB of memory at the end"
_TOTALS = text("""
    SELECT pg_current_wal_insert_lsn() - '0/0' AS "bytes of WAL",
           CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text) AS bigint) AS "transaction ids"
""")
_TABLES = text("""
    SELECT relname, n_tup_ins + n_tup_upd + n_tup_del, seq_tup_read + coalesce(idx_scan + idx_tup_fetch, 0)
    FROM pg_stat_user_tables
""")


def finish_batches(data: Path, count: int) -> None:
    with TestWeb() as web, Crawler(data, delay=0) as crawler:
        site = web.site()
        site.route("/", html("First", "The first page", ["/next"]))
        site.route("/next", html("Next", "Another page"))
        batches = [crawler.enqueue([site.url("/")], name=f"b{n}", **KINDS[n % 3]) for n in range(count)]
        if not all(batch.wait(1200) for batch in reversed(batches)):
            sys.exit("the batches did not finish")


def processes_of(up: int, data: Path) -> list[psutil.Process]:
    """With the private servers, whose supervisor is no child of the command."""
    command = psutil.Process(up)
    supervisor = psutil.Process(int(next(data.rglob("postmaster.pid")).read_text().split()[0])).parent()
    assert supervisor
    return [command, *command.children(recursive=True), supervisor, *supervisor.children(recursive=True)]


def counters(engine: Engine, data: Path, up: int) -> Counter[str]:
    with engine.connect() as connection:
        counts = Counter({name: int(value) for name, value in connection.execute(_TOTALS).one()._mapping.items()})
        for table, written, read in connection.execute(_TABLES):
            counts.update({"rows written": written, f"  in {table}": written})
            counts.update({"rows and indexes read": read, f"  of {table}": read})
    for process in processes_of(up, data):
        with suppress(psutil.NoSuchProcess):
            counts[CPU] += int(1000 * sum(process.cpu_times()[:4]))
            counts[MEMORY] += memory_of(process) // 1000
    return counts


def idle_minute(data: Path) -> Counter[str]:
    command = [sys.executable, "-m", "longline", "up", "--data", str(data)]
    with Crawler(data) as crawler:
        engine = crawler._open().engine
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as up:
            try:
                time.sleep(SETTLE_SECONDS)
                before = counters(engine, data, up.pid)
                time.sleep(60)
                if up.poll() is not None:
                    sys.exit(f"`longline up` exited with {up.returncode}")
                counts = counters(engine, data, up.pid)
                del before[MEMORY]
                counts.subtract(before)
                return counts
            finally:
                up.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=positive, default=1000, help="default: 1000")
    parser.add_argument("--data", type=Path, help="a folder in which the corpus is made once, and kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="longline-bench-") as name:
        Path(name).chmod(0o755)  # under root, PostgreSQL runs as another user
        data = options.data or Path(name, "data")
        if not data.exists():
            finish_batches(data, options.batches)
        counts = idle_minute(data)
    for total, part in (("rows written", "  in"), ("rows and indexes read", "  of")):
        parts = [(label, count) for label, count in counts.most_common() if label.startswith(part) and count]
        for label, count in [(total, counts[total]), *parts[:5]]:
            print(f"{label:<28}{count:>12,}")
    for label in ("bytes of WAL", "transaction ids", CPU, MEMORY):
        print(f"{label:<28}{counts[label]:>12,}")


if __name__ == "__main__":
    main()
