"""Times the rounds of `publish` on crawled pages of 45 KB and 80 links, and gives their memory and the tables' sizes.

python benchmarks/publish.py [--hosts 100] [--pages 200]
"""

import argparse
import json
import os
import random
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from sqlalchemy import text
from webs import WebPlan, served

from longline import Crawler, PublishReport


class Cost(NamedTuple):
    report: PublishReport
    seconds: float
    cpu: float  # of the command, the workers and PostgreSQL
    worker_bytes: int  # the most that one pool process had
    command_bytes: int


def cpu_of(*roots: psutil.Process) -> float:
    """With their descendants, living or reaped."""
    total = 0.0
    for process in {one for root in roots for one in (root, *root.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def timed_round(crawler: Crawler, tables: Path) -> Cost:
    us, done, peaks = psutil.Process(), threading.Event(), {"worker": 0, "command": 0}
    with crawler._reading() as connection:
        postgres = psutil.Process(psutil.Process(connection.scalar(text("SELECT pg_backend_pid()"))).ppid())
    pools = [one for one in us.children() if "prefork" in " ".join(one.cmdline())]

    def watch() -> None:
        while not done.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                sizes = (child.memory_info().rss for pool in pools for child in pool.children())
                peaks["worker"] = max([peaks["worker"], *sizes])
            peaks["command"] = max(peaks["command"], us.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began, cpu = time.monotonic(), cpu_of(us, postgres)
    report = crawler.publish(tables, grace=0)
    seconds = time.monotonic() - began
    done.set()
    return Cost(report, seconds, cpu_of(us, postgres) - cpu, peaks["worker"], peaks["command"])


def show(name: str, cost: Cost, first: Cost) -> None:
    written = cost.report.bytes_written / first.report.bytes_written
    print(
        f"{name:34}{cost.report.urls:8,} URLs {cost.seconds:7.2f} s; of the first round"
        f" {cost.seconds / first.seconds:.3f} of the time, {cost.cpu / first.cpu:.3f} of the CPU,"
        f" {written:.3f} of the bytes; worker {cost.worker_bytes / 1e6:.0f} MB,"
        f" command {cost.command_bytes / 1e6:.0f} MB",
        flush=True,
    )


def show_sizes(tables: Path, report: PublishReport) -> None:
    current = json.loads((tables / "current.json").read_text())
    for table, rows in report.rows.items():
        size = sum((tables / path).stat().st_size for path in current[table]) / report.rows["documents"]
        print(f"  {table:10}{rows:12,} rows in {len(current[table]):3} files, {size:7,.0f} bytes a page")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=200, help="on each host")
    options = parser.parse_args()
    plan, chance = WebPlan(options.hosts, options.pages), random.Random(1)
    with served(plan) as (web, _), tempfile.TemporaryDirectory() as folder:
        data, tables = Path(folder, "data"), Path(folder, "tables")
        os.chmod(folder, 0o755)
        with Crawler(data, delay=0) as crawler:
            crawler.enqueue(web.seeds, name="all", max_pages_per_host=options.pages * 99 // 100).wait()
        with Crawler(data, delay=0) as crawler:  # with workers that parsing has not stretched
            crawler.fetch(web.seeds[0])
            first = timed_round(crawler, tables)
            pages = first.report.rows["documents"]
            print(f"{pages / first.seconds:,.0f} pages a second, and {pages / first.cpu:,.0f} a second of CPU")
            show_sizes(tables, first.report)
            show("the first round", first, first)
            show("nothing changed", timed_round(crawler, tables), first)

            batch = crawler.enqueue(web.seeds, name="all", max_pages_per_host=options.pages)
            batch.wait()
            show("1% new, on all hosts", timed_round(crawler, tables), first)
            urls = sorted(one.url for one in crawler.urls(state="stored"))
            scattered = chance.sample(urls, len(urls) // 100)
            for name, again in (
                ("1% fetched again, on one host", urls[: len(scattered)]),
                ("1% fetched again, on all hosts", scattered),
                ("the same 1% once more", scattered),
            ):
                crawler.recrawl(again)
                batch.wait()
                show(name, last := timed_round(crawler, tables), first)
            show_sizes(tables, last.report)
    print(f"load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
