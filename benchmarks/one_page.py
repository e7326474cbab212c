"""What `Crawler.fetch` adds to a site's own time, with idle workers and beside a crawl of other hosts."""

import statistics
import tempfile
import threading
import time
from urllib.request import urlopen

from longline import Crawler
from longline.testweb import TestWeb, html
from longline.testweb.generated import article
from longline.testweb.site import Site

PAGES = 100


def milliseconds(crawler: Crawler, site: Site, folder: str) -> str:
    added = []
    for number in range(PAGES):
        began = time.perf_counter()
        urlopen(site.url(f"/{folder}/{number}")).read()
        direct = time.perf_counter()
        assert crawler.fetch(site.url(f"/{folder}/{number}")).text
        added.append(1000 * ((time.perf_counter() - direct) - (direct - began)))
    return f"median {statistics.median(added):.0f} ms, nine in ten under {statistics.quantiles(added, n=10)[-1]:.0f} ms"


def main() -> None:
    with TestWeb() as web, tempfile.TemporaryDirectory() as data, Crawler(data, delay=0) as crawler:
        site, *others = (web.site(address=f"127.0.1.{number}") for number in range(1, 22))
        for one in (site, *others):
            one.fallback(lambda request, one=one: html(request.target, article(one.host + request.target, 600)))
        crawler.fetch(site.url())
        print("Idle workers:", milliseconds(crawler, site, "idle"))

        with Crawler(data) as team:
            batch = team.enqueue([one.url(f"/{number}") for one in others for number in range(500)])
            crawling = threading.Thread(target=batch.wait)
            crawling.start()
            print("Beside 20 hosts at the usual gap:", milliseconds(crawler, site, "busy"))
            batch.cancel()
            crawling.join()


if __name__ == "__main__":
    main()
