"""Scrapy, tuned to be a fair opponent: python benchmarks/scrapy_spider.py SEEDS OUTPUT

It has the settings of Scrapy's guide to broad crawls and a seen-set of its own, and does less with a page than
Longline: links, a SHA-256 and the fastest gzip. Like Longline it obeys robots.txt and asks a host one thing at a time.

CONCURRENT_REQUESTS_PER_DOMAIN = 1 does not ensure that in Scrapy 2.19, which can start several downloads before it
marks the first as running. So the spider keeps a queue a host, which also spares it Scrapy's costlier fair scheduler.
"""

import gzip
import hashlib
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response, TextResponse

SETTINGS = {
    "ROBOTSTXT_OBEY": True,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "DOWNLOAD_DELAY": 0,
    "CONCURRENT_REQUESTS": 100,
    "CONCURRENT_ITEMS": 1,  # at its default, each response starts 100 tasks
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 50_000_000,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "REFERER_ENABLED": False,
    "REDIRECT_ENABLED": False,  # the generated web has none
    "METAREFRESH_ENABLED": False,
    "HTTPPROXY_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "WARNING",
}


def origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


class TunedSpider(Spider):
    name = "tuned"

    def __init__(self, seeds: list[str], output: BinaryIO, **options: Any) -> None:
        super().__init__(**options)
        self.output = output
        self.queues: dict[str, deque[str]] = {origin_of(seed): deque() for seed in seeds}
        self.busy: set[str] = set()
        for seed in seeds:
            self.queues[origin_of(seed)].append(seed)
        self.seen = set(seeds)  # far cheaper than building a Request for each link for Scrapy's filter to drop
        self.hashes: set[bytes] = set()

    async def start(self) -> AsyncIterator[Request]:
        for origin in self.queues:
            for request in self.next_request(origin):
                yield request

    def next_request(self, origin: str) -> Iterator[Request]:
        if origin not in self.busy and self.queues[origin]:
            self.busy.add(origin)
            yield Request(self.queues[origin].popleft(), errback=self.failed, dont_filter=True)

    def finished(self, url: str) -> Iterator[Request]:
        self.busy.discard(origin_of(url))
        return self.next_request(origin_of(url))

    def failed(self, failure: Any) -> Iterator[Request]:
        yield from self.finished(failure.request.url)

    def parse(self, response: Response, **_: Any) -> Iterator[Request]:
        if isinstance(response, TextResponse):
            self.store(response)
            yield from self.follow_links(response)
        yield from self.finished(response.url)

    def store(self, response: Response) -> None:
        digest = hashlib.sha256(response.body).digest()
        if digest not in self.hashes:
            self.hashes.add(digest)
            self.output.write(gzip.compress(response.body, compresslevel=1))

    def follow_links(self, response: TextResponse) -> Iterator[Request]:
        origin = origin_of(response.url)
        for href in response.selector.root.xpath("//a/@href", smart_strings=False):  # lxml, without parsel's wrappers
            if href.startswith(("http://", "https://")):
                url = href
            elif href.startswith("/") and not href.startswith("//"):
                url = origin + href
            else:
                url = urljoin(response.url, href)
            url = url.partition("#")[0]
            if url not in self.seen and (target := origin_of(url)) in self.queues:
                self.seen.add(url)
                self.queues[target].append(url)
                yield from self.next_request(target)


def main(seeds: str, output: str) -> None:
    with open(output, "wb") as pages:
        process = AsyncCrawlerProcess(SETTINGS)
        process.crawl(TunedSpider, seeds=Path(seeds).read_text().split(), output=pages)
        process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
