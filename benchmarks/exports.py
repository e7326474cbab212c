"""Time and peak memory of each export format at two sizes of corpus, and what the cache of documents saves."""

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import threading
import time
from pathlib import Path

import psutil

from longline import Crawler
from longline.query.export.export_plan import plan_export
from longline.query.export.exporter import carry_out
from longline.runtime.private_servers.private import PrivateServers
from longline.state.db.engine import open_engine
from longline.testweb import TestWeb
from longline.testweb.generated import generate

HOSTS = 20
CRAWL_SECONDS = 1800
READINGS = 300
EXPORTS = {
    "jsonl": ("jsonl", None),
    "jsonl +html,markdown": ("jsonl", ["+html,markdown"]),
    "csv": ("csv", None),
    "parquet": ("parquet", None),
    "parquet +html": ("parquet", ["+html"]),
    "warc": ("warc", None),
    "wacz": ("wacz", None),
    "text": ("text", None),
    "markdown": ("markdown", None),
}


def grow(web: TestWeb, data: Path, pages: int) -> str:
    """Crawls so many more pages, ranks them, and gives the URL of one."""
    with Crawler(data, delay=0) as crawler:
        sites = generate(web, HOSTS, max(pages // HOSTS, 1))
        if not crawler.enqueue([site.url() for site in sites]).wait(CRAWL_SECONDS):
            raise SystemExit(f"the crawl took more than {CRAWL_SECONDS} s")
        return next(crawler.documents()).url


def export(database_url: str, data: Path, name: str) -> tuple[int, float, int]:
    """Runs in a process of its own, whose memory nothing else has stretched."""
    us, done, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, us.memory_info().rss)

    format, fields = EXPORTS[name]
    (folder := data / "out").mkdir()
    plan, engine = plan_export(folder / "pages", format, fields=fields), open_engine(database_url)
    threading.Thread(target=watch, daemon=True).start()
    began = time.monotonic()
    count = carry_out(plan, engine, data / "warc", None, lambda warning: None).count
    seconds = time.monotonic() - began
    done.set()
    engine.dispose()
    shutil.rmtree(folder)
    return count, seconds, peak


def reading_times(data: Path, url: str, part: str) -> list[float]:
    """The median without the cache and with it, taken in turns."""
    with Crawler(data, document_cache_bytes=0) as without, Crawler(data) as cached:
        times: dict[Crawler, list[float]] = {without: [], cached: []}
        for crawler in [without, cached] * READINGS:
            began = time.monotonic()
            getattr(crawler.document(url), part)
            times[crawler].append(time.monotonic() - began)
        return list(map(statistics.median, times.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int, nargs="*", default=[10_000, 40_000], help="the sizes of the corpus")
    sizes = sorted(parser.parse_args().pages)
    with tempfile.TemporaryDirectory() as folder, PrivateServers(data := Path(folder)) as servers, TestWeb() as web:
        first_peaks: dict[str, int] = {}
        for had, pages in zip([0, *sizes], sizes, strict=False):
            url = grow(web, data, pages - had)
            print(f"{pages:,} pages", flush=True)
            for name in EXPORTS:
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    count, seconds, peak = pool.apply(export, (servers.database_url, data, name))
                growth = peak / first_peaks.setdefault(name, peak)
                print(
                    f"  {name:22}{count:9,} written, {count / seconds:7,.0f} a second,"
                    f" peak {peak / 1e6:4.0f} MB, {growth:.2f} times that of the first size",
                    flush=True,
                )
        for part in ("text", "html", "markdown"):
            without, cached = reading_times(data, url, part)
            print(f"crawler.document(url).{part}: {without * 1e3:.2f} ms, and {cached * 1e3:.2f} ms from the cache")


if __name__ == "__main__":
    main()
