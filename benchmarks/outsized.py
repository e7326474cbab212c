"""Responses of absurd size through the whole pipeline: what becomes of each, how soon, and in how much memory."""

import contextlib
import gzip
import tempfile
import time
from pathlib import Path

import psutil

from longline import Crawler
from longline.testweb import Reply, TestWeb, html

HTML = ("Content-Type", "text/html")


def cases() -> dict[str, Reply]:
    bomb = gzip.compress(b"<p>bomb</p>" + b" " * 10_000_000) * 100
    links = "".join(f"<a href={number:x}>" for number in range(1_000_000))
    return {
        "an ordinary page, and start-up": html("Plain", "Some text."),
        "a 1 GB gzip bomb": Reply(bomb, headers=[HTML, ("Content-Encoding", "gzip")]),
        "an endless body": Reply.endless(b"<p>more and more</p>" * 200),
        "100,000 nested tags": Reply(b"<div>" * 100_000 + b"deep", headers=[HTML]),
        "a million links": Reply(links.encode(), headers=[HTML]),
    }


def largest_worker() -> int:
    sizes = [0]
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "worker" in child.cmdline():
                sizes.append(child.memory_info().rss)
    return max(sizes)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, TestWeb() as web, Crawler(Path(folder, "data"), delay=0) as crawler:
        for name, reply in cases().items():
            site = web.site()
            site.route("/", reply)
            batch, began, peak = crawler.enqueue(site.url(), max_depth=0), time.monotonic(), 0
            while not batch.wait(0.02):
                peak = max(peak, largest_worker())
            found = crawler.why(site.url())
            print(
                f"{name:<32}{time.monotonic() - began:5.1f} s{peak / 1e6:6.0f} MB  {found.state}",
                *found.notes,
                sep="; ",
            )


if __name__ == "__main__":
    main()
