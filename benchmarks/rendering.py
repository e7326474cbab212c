"""Crawl client-rendered sites, and show the render worker's memory as the pages go by. Also time the shell test.

python benchmarks/rendering.py [--pages N] [--recycle N]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress

import psutil

from longline import Crawler
from longline.content.html.page import ParseOptions, parse_page
from longline.core.http.headers import Headers
from longline.pipeline.policies.render_policy import looks_like_shell
from longline.testweb import Site, TestWeb, html
from longline.testweb.generated import article
from longline.testweb.scripted import scripted_site

HOSTS = 4
PARTS = 5
SAMPLE_SECONDS = 1.0
SECONDS_A_PAGE = 10  # after which the crawl is given up


def render_worker_bytes(command: psutil.Process) -> int:
    """With its drivers and browsers. Shared pages count once where the system can tell."""
    total = 0
    for worker in command.children():
        with suppress(psutil.Error):
            if "--queues=longline.render" in worker.cmdline():
                for process in (worker, *worker.children(recursive=True)):
                    with suppress(psutil.Error):
                        memory = process.memory_full_info()
                        total += getattr(memory, "pss", memory.uss)
    return total


def pages_drawn(sites: list[Site]) -> int:
    return sum(target.startswith("/api/") for site in sites for target in site.targets())


def share_of_shell_test() -> float:
    """Of the time that parsing an ordinary page takes."""
    body = html("Ordinary", article("ordinary", 900), [f"/{number}" for number in range(80)]).body
    assert isinstance(body, bytes)
    arguments = (body, "http://a.test/", Headers(), ParseOptions())
    text = parse_page(*arguments).content.page_text
    parsing = min(timeit.repeat(lambda: parse_page(*arguments), number=20)) / 20
    return min(timeit.repeat(lambda: looks_like_shell(text, body), number=2000)) / 2000 / parsing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--recycle", type=int, default=100, help="render_recycle")
    options = parser.parse_args()
    each = options.pages // HOSTS
    pages, peaks = each * HOSTS, [0] * PARTS
    with tempfile.TemporaryDirectory() as data, TestWeb() as web:
        sites = [web.site() for _ in range(HOSTS)]
        for site in sites:
            scripted_site(site, each)
        command = [sys.executable, "-m", "longline", "crawl", *(site.url() for site in sites), "--data", data]
        command += ["--delay=0", f"--max-time={60 + SECONDS_A_PAGE * pages}"]
        command += ["--set=render=auto", f"--set=render_recycle={options.recycle}"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as crawl:
            while crawl.poll() is None:
                part = min(PARTS * pages_drawn(sites) // pages, PARTS - 1)
                with suppress(psutil.Error):
                    peaks[part] = max(peaks[part], render_worker_bytes(crawl))
                time.sleep(SAMPLE_SECONDS)
        with Crawler(data) as crawler:
            rendered = sum(document.rendered for document in crawler.documents())
    if rendered != pages:
        sys.exit(f"only {rendered:,} of {pages:,} pages were rendered")
    times = [entry.started for site in sites for entry in site.log]
    overlaps = sum(site.shortest_gap() < 0 for site in sites)
    print(f"{pages:,} pages rendered, {pages / (max(times) - min(times)):.2f} a second; {overlaps} hosts saw overlaps")
    print("Peak memory in each fifth of the pages:", ", ".join(f"{peak / 1e6:,.0f} MB" for peak in peaks))
    print(f"The last fifth against the first: {peaks[-1] / peaks[0]:.2f}")
    print(f"The shell test takes {share_of_shell_test():.3%} of an ordinary page's parse")


if __name__ == "__main__":
    main()
