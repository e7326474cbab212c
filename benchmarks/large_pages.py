"""Many hosts of large pages at once: the peak memory of the fetch worker and Redis together."""

import argparse
import contextlib
import random
import tempfile
import time
from pathlib import Path

import psutil

from longline import Crawler
from longline.testweb import Reply, TestWeb

HTML = ("Content-Type", "text/html")
LINKS = b"<a href=/1>1</a><a href=/2>2</a>"


def memory(redis_pid: int) -> tuple[int, int]:
    fetching = 0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any("gevent" in word for word in child.cmdline()):
                fetching += child.memory_info().rss
    return fetching, psutil.Process(redis_pid).memory_info().rss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[5], help="the hosts take these sizes in turn")
    parser.add_argument("--budget", type=int, default=200_000_000, help="max_bytes_in_flight")
    options = parser.parse_args()
    # A comment of noise: it does not compress, and costs the parser little, so storing is as quick as it gets.
    noise = [random.Random(1).randbytes(int(size * 500_000)).hex().encode() for size in options.megabytes]
    settings = {"delay": 0, "max_bytes_in_flight": options.budget, "detect_mirrors": False, "sitemaps": False}
    with (
        tempfile.TemporaryDirectory() as folder,
        TestWeb() as web,
        Crawler(Path(folder, "data"), **settings) as crawler,
    ):
        sites = [web.site() for _ in range(options.hosts)]
        for number, site in enumerate(sites):
            filling = noise[number % len(noise)]
            for target in ("/", "/1", "/2"):
                start = f"<title>{site.url(target)}</title><p>The page at {site.url(target)}</p>".encode() + LINKS
                site.route(target, Reply([start + b"<!--", filling, b"-->"], headers=[HTML]))
        batch, began, peak = crawler.enqueue(site.url() for site in sites), time.monotonic(), (0, 0)
        redis_pid = crawler._open().redis.info("server")["process_id"]
        while not batch.wait(0.05):
            peak = max(peak, memory(redis_pid), key=sum)
        asked = sum(target != "/robots.txt" for site in sites for target in site.targets())
        print(
            f"{batch.progress().stored} of {3 * len(sites)} pages in {time.monotonic() - began:.0f} s, with {asked}",
            f"requests; peak {sum(peak) / 1e6:.0f} MB: {peak[0] / 1e6:.0f} fetching, {peak[1] / 1e6:.0f} in Redis",
        )


if __name__ == "__main__":
    main()
