"""Crawlee as its guide to scaling tunes it: python benchmarks/crawlee_tuned.py SEEDS OUTPUT DELAY

It does what the tuned Scrapy spider does, with its state in memory, and starts at its full concurrency. Crawlee has no
limit on the requests at once to one host, so unlike the others it is not held to one.
"""

import asyncio
import gzip
import hashlib
import sys
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urljoin

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

CONCURRENCY = 100


def origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


async def crawl(seeds: list[str], output: BinaryIO) -> None:
    origins, seen, hashes = set(map(origin_of, seeds)), set(seeds), set[bytes]()

    async def handle(context: ParselCrawlingContext) -> None:
        body = await context.http_response.read()
        if (digest := hashlib.sha256(body).digest()) not in hashes:
            hashes.add(digest)
            output.write(gzip.compress(body, compresslevel=1))
        hrefs = context.selector.xpath("//a/@href").getall()
        urls = dict.fromkeys(urljoin(context.request.url, href).partition("#")[0] for href in hrefs)
        new = [url for url in urls if url not in seen and origin_of(url) in origins]
        seen.update(new)  # far cheaper than `enqueue_links`, which builds a Request for each link
        await context.add_requests(new)

    crawler = ParselCrawler(
        request_handler=handle,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONCURRENCY, desired_concurrency=CONCURRENCY, max_concurrency=CONCURRENCY
        ),
        respect_robots_txt_file=True,
        use_session_pool=False,
        max_request_retries=0,
        configure_logging=False,
    )
    await crawler.run(seeds)


if __name__ == "__main__":
    seed_file, output_file, delay = sys.argv[1:]
    if float(delay):
        sys.exit("this crawler keeps no delay")
    with open(output_file, "wb") as pages:
        asyncio.run(crawl(Path(seed_file).read_text().split(), pages))
