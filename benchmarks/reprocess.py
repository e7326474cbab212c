"""Times `reprocess` beside the crawl that stored the pages, which have 45 KB and 80 links.

python benchmarks/reprocess.py [--hosts 100] [--pages 100]
"""

import argparse
import tempfile
import time

from webs import WebPlan, served

from longline import Crawler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=100, help="on each host")
    options = parser.parse_args()
    plan = WebPlan(options.hosts, options.pages)
    with served(plan) as (web, _), tempfile.TemporaryDirectory() as data, Crawler(data, delay=0) as crawler:
        batch, began = crawler.enqueue(web.seeds), time.monotonic()
        batch.wait()
        crawled = batch.progress().stored / (time.monotonic() - began)
        print(f"{'the crawl':40}{crawled:8.0f} pages a second")
        for name, rule in (
            ("a rule that changes no text", "#nothing"),
            ("one that changes every text", "p:first-of-type"),
        ):
            crawler.set_host("*", drop=rule)
            began = time.monotonic()
            report = crawler.reprocess()
            rate = report.read / (time.monotonic() - began)
            print(f"{name:40}{rate:8.0f}, or {rate / crawled:.2f} times; {report.changed:,} of {report.read:,} changed")


if __name__ == "__main__":
    main()
